"""What the engine itself knows of the network, and shares with every model."""

from collections.abc import Callable

import numpy as np

from streamtemp.graph.nodes import DST, SRC, Nodes
from streamtemp.graph.seen import SeenPairs
from streamtemp.numeric.arrays import State, distinct, with_room
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Part, Parts, Share
from streamtemp.windows.snapshot import Snapshot
from streamtemp.windows.windower import Window


class Network:
    """The nodes and the seen pairs. While a model scores or learns a window, they do not yet include it."""

    def __init__(self, bipartite: bool = False, undirected: bool = False, seed: int = 0) -> None:
        self.bipartite, self.seed = bipartite, seed
        self.undirected = undirected and not bipartite  # Links between two sides have no direction to drop.
        self.nodes = Nodes(bipartite)
        self.seen = SeenPairs(self.nodes)
        self.windows = 0
        self.clock = 0.0  # The last snapshot's `clock`.
        self.now = 0  # The last snapshot's `end`.
        self._places = np.empty(0, np.int32)

    @property
    def pool(self) -> Array:
        """The rows that can be recommended."""
        return self.nodes.members(DST)

    def memory(self, model: str, kind: Callable[[Share], Part]) -> Parts[Part]:
        """A model's neighbour lists, which no table can hold, with a part in each shard."""
        return Parts(kind(Share()))

    def find(self, window: Window) -> tuple[Array, Array]:
        """The rows of a window's sources and destinations, with -1 for unknown nodes."""
        return self.nodes.find(window.events.src, SRC), self.nodes.find(window.events.dst, DST)

    def admit(self, window: Window, src: Array, dst: Array) -> tuple[Array, Array]:
        """Complete what `find` gave, with rows for the window's new nodes."""
        self.nodes.window = self.windows + 1
        return self.nodes.admit(window.events.src, src, SRC), self.nodes.admit(window.events.dst, dst, DST)

    def snapshot(self, window: Window, src: Array, dst: Array) -> Snapshot:
        rows = distinct(np.concatenate([src, dst]))
        self._places = with_room(self._places, self.nodes.size)
        self._places[rows] = np.arange(len(rows), dtype=np.int32)
        return Snapshot(
            number=self.windows + 1,
            start=window.start,
            end=window.end,
            elapsed=window.elapsed,
            clock=self.clock + window.elapsed,
            src=src,
            dst=dst,
            time=window.events.time,
            weight=window.events.weight,
            undirected=self.undirected,
            nodes=rows,
            new=self.nodes.last_active.values.take(rows) == 0,
            local_src=self._places.take(src),
            local_dst=self._places.take(dst),
        )

    def absorb(self, snapshot: Snapshot) -> None:
        """Make a learned window part of what is known."""
        self.nodes.mark_active(snapshot.nodes)
        self.seen.add(*snapshot.arcs[:3])
        self.windows, self.clock, self.now = snapshot.number, snapshot.clock, snapshot.end

    def drop(self, gone: Array) -> None:
        """Forget the nodes whose rows are marked in `gone`."""
        self.seen.drop(gone)
        self.nodes.drop(np.flatnonzero(gone))

    def state(self) -> State:
        return {"clock": self.clock, "now": self.now, "nodes": self.nodes.state(), "seen": self.seen.state()}

    def restore(self, state: State) -> None:
        self.nodes.restore(state["nodes"])
        self.seen.restore(state["seen"])
        self.windows, self.clock, self.now = self.nodes.window, state["clock"], state["now"]
