"""The contract of a streaming model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from streamtemp.graph.network import Network
from streamtemp.graph.node_table import NodeTable
from streamtemp.models.settings import Settings
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.retrieval.retriever import Retriever
from streamtemp.windows.snapshot import Snapshot

Apply: TypeAlias = Callable[[], None]
"""Makes a change that was worked out beforehand. It runs while queries wait, so it must be quick."""


class Model(ABC):
    """Learns closed windows, and scores pairs of nodes. Subclass it to run a model of your own.

    A subclass writes `learn`, `score` and `candidates`. It sees nodes as int32 rows, with -1 for a node that
    is not known. Keep what is known of each node in a `table`, which the engine grows, saves and clears. Only
    a model that keeps something else needs `state`, `restore` and `drop`.

    Parameters
    ----------
    network
        The known nodes and the pairs seen so far, which all of an engine's models share.
    settings
        An instance of the class attribute `schema`, or None for its defaults.
    name
        The name under which the model is reported and saved.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> class MostReached(Model):
    ...     def __init__(self, network, settings=None, name="most-reached"):
    ...         super().__init__(network, settings, name)
    ...         self.reached = self.table("reached")
    ...     def learn(self, snapshot, train=True):
    ...         np.add.at(self.reached.values, snapshot.dst, 1)
    ...     def score(self, src, dst):
    ...         return self.reached.read(dst)
    ...     def candidates(self, src, k):
    ...         return self.network.pool
    >>> engine = Engine("1d", MostReached, bipartite=True)
    >>> _ = engine.push(["ann", "bob", "bob"], ["tea", "tea", "jam"], 0), engine.flush()
    >>> engine.recommend("ann")
    [('tea', 2.0), ('jam', 1.0)]
    """

    schema: ClassVar[type[Settings]] = Settings
    """The model's settings, with their defaults."""

    drifted = False
    """`learn` may set this to say that the last window changed how well the model predicts."""

    def __init__(self, network: Network, settings: Any = None, name: str = "model") -> None:
        self.network, self.name = network, name
        self.settings: Any = self.schema() if settings is None else settings

    @abstractmethod
    def learn(self, snapshot: Snapshot, train: bool = True) -> None:
        """Take in a closed window. Nothing else may change the model.

        Parameters
        ----------
        snapshot
            The window's events and their graph. `self.network.seen` does not yet include them.
        train
            False where a benchmark protocol freezes the weights: update only what is remembered of the events.
        """

    @abstractmethod
    def score(self, src: Array, dst: Array) -> Array:
        """Return a finite number for each pair `(src[i], dst[i])`, higher where a link is likelier."""

    @abstractmethod
    def candidates(self, src: int, k: int) -> Array:
        """Return the rows of about `k` promising destinations for one source, in any order.

        The engine scores them, and asks again with a larger `k` if too few pass the query's filters.
        """

    def vectors(self, nodes: Array) -> Array | None:
        """Return a float32 matrix with a vector for each node, or None if the model has no vectors."""
        return None

    def state(self) -> State:
        """Return what the model knows beside its tables, as a dict of arrays, plain values and such dicts."""
        return {}

    def restore(self, state: State) -> None:  # noqa: B027
        """Take back what `state` returned. The tables have been restored already."""

    def drop(self, gone: Array) -> None:  # noqa: B027
        """Remove any mention of the rows that are true in `gone`. The engine clears their rows in tables."""

    def drop_pairs(self) -> None:  # noqa: B027
        """Optional: free what is kept for pairs that are no longer in `network.seen`, which has shed some."""

    def retract_pairs(self, src: Array, dst: Array) -> None:
        """Optional: forget some pairs, which have just left `network.seen`. By default this calls `drop_pairs`."""
        self.drop_pairs()

    def merge_nodes(self, aliases: Array, into: Array) -> None:  # noqa: B027
        """Optional: add what is known of each of the distinct `aliases` to its row in `into`. `drop` follows.

        `network.seen` has been merged already. A node that is merged into an unknown one is only given its id.
        """

    def catalog_changed(self) -> None:  # noqa: B027
        """Take note that `self.network.catalog` has new entries, or has refreshed its tokens."""

    def table(self, name: str, shape: tuple[int, ...] = (), dtype: DTypeLike = np.float32) -> NodeTable:
        """Add a table with a row for each node, which starts as zeros. Call this in `__init__`.

        Parameters
        ----------
        name
            Unique within this model.
        shape, dtype
            Of one node's row. By default it is a single float32.
        """
        return self.network.nodes.table(f"{self.name}.{name}", shape, dtype)

    def key(self, snapshot: Snapshot, purpose: str) -> int:
        """Return a seed for one purpose in one window, as in `np.random.default_rng(self.key(snapshot, "noise"))`."""
        return key_for(self.network.seed, snapshot.number, purpose)

    @property
    def shardable(self) -> bool:
        """Whether the model can run on a cluster, where its tables have no `values`."""
        return False

    def retriever(self) -> Retriever:
        """Return what answers queries for this model. The default needs only the methods above."""
        return Retriever(self)


class StagedModel(Model):
    """A model that works out its changes aside, so that queries go on while it trains.

    A subclass writes `prepare` in place of `learn`. The window may be scored on another thread meanwhile.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> class MostReached(StagedModel):
    ...     def __init__(self, network, settings=None, name="most-reached"):
    ...         super().__init__(network, settings, name)
    ...         self.reached = self.table("reached")
    ...     def prepare(self, snapshot, train=True):
    ...         counts = self.reached.read(snapshot.nodes)  # A copy, which queries do not see.
    ...         np.add.at(counts, snapshot.local_dst, 1)
    ...         return lambda: self.reached.write(snapshot.nodes, counts)
    ...     def score(self, src, dst):
    ...         return self.reached.read(dst)
    ...     def candidates(self, src, k):
    ...         return self.network.pool
    >>> engine = Engine("1d", MostReached, bipartite=True)
    >>> _ = engine.push(["ann", "bob", "bob"], ["tea", "tea", "jam"], 0), engine.flush()
    >>> engine.recommend("ann")
    [('tea', 2.0), ('jam', 1.0)]
    """

    @abstractmethod
    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        """Do the work of `learn` without changing what queries read, and return a function that applies it."""

    def learn(self, snapshot: Snapshot, train: bool = True) -> None:
        """Prepare a window, and apply it at once."""
        self.prepare(snapshot, train)()


def prepared(model: Model, snapshot: Snapshot, train: bool = True) -> Apply:
    """Do as much of any model's learning as can be done while queries go on, and return the rest."""
    if isinstance(model, StagedModel):
        return model.prepare(snapshot, train)
    return lambda: model.learn(snapshot, train)
