"""One closed window, as a model learns it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamtemp.numeric.arrays import distinct_pairs
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array


class Arcs(NamedTuple):
    """Directed contacts between rows, in time order."""

    src: Array
    dst: Array
    time: Array
    weight: Array


@dataclass(frozen=True)
class Snapshot:
    """A window's events in time order, and the graph that they form."""

    number: int  # Counts the windows that held events, from 1.
    start: int  # Microseconds. A straggler's time lies before this.
    end: int
    elapsed: float  # Windows since the last snapshot: 1, or a few after a gap.
    clock: float  # The sum of `elapsed` so far: the models' own time at the end of this window.
    src: Array  # int32 rows
    dst: Array
    time: Array
    weight: Array | None  # None where the log has no weights.
    undirected: bool
    nodes: Array  # The rows that occur, ascending. Node i of `graph` is row `nodes[i]`.
    new: Array  # Which of `nodes` occur for the first time.
    local_src: Array  # Each event's ends as places in `nodes`.
    local_dst: Array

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

    def ages(self, time: Array) -> Array:
        """How long before the window's end some of its events came, as a share of the window."""
        share: Array = np.minimum((self.end - time) / (self.end - self.start), 1.0)
        return share
