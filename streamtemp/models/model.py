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
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.retrieval.exact import search
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.top import Top
from streamtemp.windows.snapshot import Snapshot

Apply: TypeAlias = Callable[[], None]

_FEW = 2048  # A pool this small is scored whole.


class Model(ABC):
    """Learns snapshots and scores pairs. Nodes are int32 rows, and -1 is a node that is not known.

    Keep what is known of each node in a `table`, and anything else in `state`. Only `learn` may change
    either, and random draws take their seed from `key`.
    """

    schema: ClassVar[type[Settings]] = Settings

    def __init__(self, network: Network, settings: Any = None, name: str = "model") -> None:
        self.network, self.name = network, name
        self.settings: Any = self.schema() if settings is None else settings

    @abstractmethod
    def learn(self, snapshot: Snapshot, train: bool = True) -> None:
        """Take in a closed window. Without `train`, update memory but no weights."""

    @abstractmethod
    def score(self, src: Array, dst: Array) -> Array:
        """A finite number for each pair, higher where a link is likelier."""

    @abstractmethod
    def candidates(self, src: int, k: int) -> Array:
        """About k promising destinations for one source, in any order."""

    def vectors(self, nodes: Array) -> Array | None:
        """A float32 vector for each node, or None if the model has no vectors."""
        return None

    def forecast(self, nodes: Array) -> Array | None:
        """The vectors expected in the next window."""
        return self.vectors(nodes)

    @property
    def forecasts(self) -> bool:
        """Whether the forecast differs from the vectors."""
        return type(self).forecast is not Model.forecast

    @property
    def shardable(self) -> bool:
        """Whether the model can run on a cluster, where its tables have `parts` but no `values`."""
        return False

    def changed(self, nodes: Array) -> Array:
        """The last window in which each node's vector may have moved."""
        return np.full(len(nodes), self.network.windows)

    def drifted(self) -> bool:
        """Whether the last window showed a change in how well the model predicts."""
        return False

    def reasons(self, src: int, dst: Array) -> list[tuple[str, int]]:
        """For each destination, `seen`, `trending`, or `similar` with the row that it is similar to."""
        sources = np.full(len(dst), src, np.int32)
        seen, past = (
            self.network.seen.holds(sources, dst),
            self.network.seen.destinations(sources[:1], 256)[1],
        )
        return [
            ("seen", -1) if old else reason for old, reason in zip(seen, self.closest(past, dst), strict=True)
        ]

    def closest(self, past: Array, dst: Array) -> list[tuple[str, int]]:
        """For each destination, the reason that it is `similar` to one of the past ones, if vectors can tell."""
        vectors, earlier = self.vectors(dst), self.vectors(past)
        if vectors is None or earlier is None or not len(past):
            return [("trending", -1)] * len(dst)
        cosines = vectors @ earlier.T / (np.linalg.norm(earlier, axis=1) + 1e-30)
        return [("similar", row) for row in past[cosines.argmax(axis=1)].tolist()]

    def for_basket(self, items: Array, k: int, filters: CandidateFilter) -> Top | None:
        """The best k for a visitor known only by these destinations, or None if the model cannot tell."""
        vectors = self.vectors(items)
        if vectors is None:
            return None
        query = np.array(vectors.mean(axis=0, keepdims=True), np.float32)
        normalise(query)
        return self.nearest(query, k, filters)

    def nearest(self, queries: Array, k: int, filters: CandidateFilter) -> Top:
        """For each query of unit length, the k nodes that pass the sieve whose vectors have the highest cosine."""
        return search(self.all_vectors(), queries, k, filters)

    def all_vectors(self) -> Array:
        """The vectors as one matrix by row, which must not be changed."""
        return np.ascontiguousarray(
            self.vectors(np.arange(self.network.nodes.size, dtype=np.int32)), np.float32
        )

    def top(self, sources: Array, k: int, filters: CandidateFilter) -> Top:
        """Each source's best k that pass the sieve. Retrieval widens until it has k, or there are no more."""
        top = Top.empty(len(sources), k)
        for i, source in enumerate(sources.tolist()):
            wanted, rows = k + len(filters.banned(i)), filters.pool[:0]
            while len(rows) < k and max(4 * wanted, _FEW) < len(filters.pool):
                rows = filters.passing(i, np.unique(self.candidates(source, wanted)).astype(np.int32))
                wanted *= 4
            rows = filters.passing(i, filters.pool) if len(rows) < k else rows
            top.fill(i, rows, np.asarray(self.score(np.full(len(rows), source, np.int32), rows)))
        return top

    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        """The engine calls this while queries go on, and then the result while they wait."""
        return lambda: self.learn(snapshot, train)

    def drop(self, gone: Array) -> None:  # noqa: B027
        """Remove any mention of the rows marked in `gone`. Their own rows in tables are cleared anyway."""

    def state(self) -> State:
        """Whatever the model knows beside its tables, as named arrays and plain values."""
        return {}

    def restore(self, state: State) -> None:  # noqa: B027
        """Take back what `state` gave."""

    def table(self, name: str, shape: tuple[int, ...] = (), dtype: DTypeLike = np.float32) -> NodeTable:
        """Add a table with a row for each node. Call this in `__init__`."""
        return self.network.nodes.table(f"{self.name}.{name}", shape, dtype)

    def key(self, snapshot: Snapshot, purpose: str) -> int:
        """A seed for one purpose in one window."""
        return key_for(self.network.seed, snapshot.number, purpose)


class StagedModel(Model):
    """A model that works out its changes aside, so that queries go on while it trains."""

    @abstractmethod
    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        """Do the work of learning, but change nothing that a query reads. The result applies it, quickly."""

    def learn(self, snapshot: Snapshot, train: bool = True) -> None:
        self.prepare(snapshot, train)()
