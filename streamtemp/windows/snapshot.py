"""One closed window, as a model learns it."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamtemp.numeric.arrays import distinct_pairs
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array


class Asking(Enum):
    """When a model is asked about a window's events, and what it may see then."""

    ANY_TIME = auto()  # As an engine's users ask: before windows, at events, and with baskets.
    BEFORE_WINDOW = auto()  # As the window before ends.
    AT_TIMES = auto()  # At each event's time, with all the window's events hidden.
    AT_EVENTS = auto()  # At each event's time, with every event of an earlier time known.


class Arcs(NamedTuple):
    """Directed contacts between rows, in time order."""

    src: Array
    dst: Array
    time: Array
    weight: Array


@dataclass(frozen=True)
class Snapshot:
    """A closed window as `Model.learn` receives it: its events in time order, and the graph that they form.

    Nodes are int32 rows, and times are microseconds since 1970. Do not change the arrays: all models share them.

    Attributes
    ----------
    number : int
        Counts the windows that held events, from 1.
    start, end : int
        The window's bounds. An event that came late has a time before `start`.
    elapsed : float
        Windows since the last snapshot: 1, or up to 4 after a gap.
    clock : float
        The sum of `elapsed` so far, which is the models' time at the end of this window.
    src, dst, time, weight : array
        The events. `weight` is None where the log has no weights.
    undirected : bool
        Whether each event also counts in reverse. `arcs` then holds both directions.
    nodes, new : array
        The rows that occur, ascending, and whether each occurs for the first time.
    local_src, local_dst : array
        Each event's ends as places in `nodes`. Node i of `graph` and `links` is row `nodes[i]`.
    asking : Asking
        The kind of question that the model will get, so that it can train on the same. Only protocols set it.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> from streamtemp.models.baselines import EdgeBank
    >>> class Curious(EdgeBank):
    ...     def learn(self, snapshot, train=True):
    ...         print(snapshot.src, snapshot.dst, snapshot.graph.strengths, snapshot.links.strengths)
    >>> engine = Engine("1h", Curious)
    >>> _ = engine.push("ann", ["bob", "bob", "cy"], [0, 1, 2]) + engine.flush()
    [0 0 0] [1 1 2] [3. 2. 1.] [2. 1. 1.]
    """

    number: int
    start: int
    end: int
    elapsed: float
    clock: float
    src: Array
    dst: Array
    time: Array
    weight: Array | None
    undirected: bool
    nodes: Array
    new: Array
    local_src: Array
    local_dst: Array
    asking: Asking = Asking.ANY_TIME

    @cached_property
    def graph(self) -> Graph:
        """The undirected graph of the window's nodes. An edge weighs as much as its events together."""
        return Graph.from_edges(len(self.nodes), self.local_src, self.local_dst, self.weight)

    @cached_property
    def links(self) -> Graph:
        """The same graph with every edge weighing 1, unless the log has weights of its own."""
        return self.graph.unweighted() if self.weight is None else self.graph

    @cached_property
    def arcs(self) -> Arcs:
        """The events, each followed by its mirror image if the network is undirected."""
        weight = np.ones(len(self.time), np.float32) if self.weight is None else self.weight
        if not self.undirected:
            return Arcs(self.src, self.dst, self.time, weight)
        ends = np.stack([self.src, self.dst], axis=1)
        return Arcs(ends.ravel(), ends[:, ::-1].ravel(), self.time.repeat(2), weight.repeat(2))

    @property
    def edges(self) -> int:
        """The number of distinct pairs."""
        return self.graph.edges if self.undirected else len(distinct_pairs(self.src, self.dst))

    @property
    def known(self) -> Array:
        """Which events join two nodes that were known before this window."""
        mask: Array = ~(self.new[self.local_src] | self.new[self.local_dst])
        return mask
