"""What the engine itself knows of the network, and shares with every model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamtemp.graph.aliases import Aliases
from streamtemp.graph.blocklist import Blocklist
from streamtemp.graph.catalog import Catalog
from streamtemp.graph.nodes import DST, SRC, Nodes
from streamtemp.graph.questions import Questions
from streamtemp.graph.recent import RecentEvents, has_events
from streamtemp.graph.seen import SeenPairs
from streamtemp.numeric.arrays import State, distinct, with_room
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Part, Parts, Share
from streamtemp.windows.snapshot import Snapshot
from streamtemp.windows.windower import Window


class Network:
    """The nodes and the seen pairs, which every model reads as `self.network` and none may change.

    While a model scores a window, the network knows nothing of that window. While it learns one, the window's new
    nodes have rows, but are not yet in `pool`, and its pairs are not yet in `seen`.

    Attributes
    ----------
    nodes : Nodes
        The rows of the ids. `nodes.names(rows)` gives the ids, and every row in use is below `nodes.size`.
    seen : SeenPairs
        Every pair so far, with the time of its last contact.
    catalog : Catalog
        The attributes of the listed nodes.
    pool : array of int32
        The rows that can be recommended.
    windows : int
        The number of windows learned.
    clock : float
        The models' time: the windows gone by, with a long gap counting as four.
    now : int
        The end of the last window learned, in microseconds since 1970.
    bipartite, undirected, seed
        As the engine was given them.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> from streamtemp.models.baselines import EdgeBank
    >>> class Curious(EdgeBank):
    ...     def learn(self, snapshot, train=True):
    ...         print(self.network.windows, self.network.nodes.names(self.network.pool).to_pylist())
    >>> engine = Engine("1h", Curious)
    >>> _ = engine.push(["ann", "ann"], ["bob", "cy"], [0, 3600]) + engine.flush()
    0 []
    1 ['ann', 'bob']
    """

    def __init__(self, bipartite: bool = False, undirected: bool = False, seed: int = 0) -> None:
        self.bipartite, self.seed = bipartite, seed
        self.undirected = undirected and not bipartite  # Links between two sides have no direction to drop.
        self.nodes = Nodes(bipartite)
        self.seen = SeenPairs(self.nodes)
        self.recent = RecentEvents()
        self.catalog = Catalog(self.nodes)
        self.aliases, self.blocklist = Aliases(), Blocklist()
        self.windows = 0
        self.clock = 0.0
        self.now = 0
        self.part_kinds: dict[tuple[str, str], Any] = {}  # The classes given to `partitioned`.
        self.places = np.empty(0, np.int32)  # In `snapshot.nodes`, of each row that is among them.

    @property
    def pool(self) -> Array:
        """The rows that can be recommended."""
        return self.nodes.members(DST)

    @property
    def listed_pool(self) -> Array:
        """The pool, and the listed destinations that no closed window has held."""
        return np.concatenate([self.pool, self.catalog.untouched(DST)]) if len(self.catalog) else self.pool

    def partitioned(self, model: str, key: str, kind: Callable[[Share], Part]) -> Parts[Part]:
        """Make an object that no table can hold, such as neighbour lists, with a part in each shard.

        The model saves the parts' state in its own, under `key`. Besides `state` and `restore`, `kind` has a
        static method `divided(states, share)`, which gives one share's state from those that any shards saved.
        """
        self.part_kinds[model, key] = kind
        return self._make_parts(model, key, kind)

    def _make_parts(self, model: str, key: str, kind: Callable[[Share], Part]) -> Parts[Part]:
        return Parts(kind(Share()))

    def find(self, window: Window) -> tuple[Array, Array]:
        """The rows of a window's sources and destinations, with -1 for unknown nodes."""
        return self.nodes.find(window.events.src, SRC), self.nodes.find(window.events.dst, DST)

    def at_close(self, sources: Array) -> Questions:
        """The questions that some sources would have asked as the last learned window ended."""
        return Questions.of(sources, self.recent.closed, self.now)

    def as_of(self, rows: Array, cuts: Array) -> Array:
        """The rows, with -1 for each that was unheard of before its cut in the recent events."""
        return np.where(
            (self.nodes.learned(rows) >= 0)
            | self.catalog.holds(rows)
            | has_events(self.recent.arrays, rows, cuts),
            rows,
            -1,
        )

    def admit(self, window: Window, src: Array, dst: Array) -> tuple[Array, Array]:
        """Give the window's new nodes rows. Takes what `find` gave, and returns it without -1."""
        self.nodes.window, events = self.windows + 1, window.events
        return self.nodes.admit(events.src, src, SRC), self.nodes.admit(events.dst, dst, DST)

    def log(self, window: Window, src: Array, dst: Array) -> None:
        """Put the window's events in the place of all open ones in `recent`, given the rows from `admit`."""
        self.recent.take_back()
        self.recent.append(src, dst, window.events.time, window.events.weight, self.undirected)
        self.recent.learning = self.recent.size

    def open(self, window: Window, src: Array, dst: Array) -> Snapshot:
        """`admit`, `log` and `snapshot`, for a network that nobody queries meanwhile."""
        self.log(window, *(rows := self.admit(window, src, dst)))
        return self.snapshot(window, *rows)

    def snapshot(self, window: Window, src: Array, dst: Array) -> Snapshot:
        """The window as models see it, given the rows from `admit`."""
        rows = distinct(np.concatenate([src, dst]))
        self.places = with_room(self.places, self.nodes.size)
        self.places[rows] = np.arange(len(rows), dtype=np.int32)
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
            local_src=self.places.take(src),
            local_dst=self.places.take(dst),
        )

    def absorb(self, snapshot: Snapshot) -> None:
        """Make a learned window part of what is known."""
        self.nodes.mark_active(snapshot.nodes)
        self.seen.add(*snapshot.arcs[:3], snapshot.end)
        self.recent = self.recent.close()
        self.windows, self.clock, self.now = snapshot.number, snapshot.clock, snapshot.end

    def drop_aliases(self, rows: Array) -> None:
        """Forget the aliases of some nodes."""
        for side in range(1 + self.bipartite if len(self.aliases) else 0):
            self.aliases.drop(self.nodes.names(rows[self.nodes.sides.values[rows] == side]), side)

    def drop(self, gone: Array) -> None:
        """Forget the nodes whose rows are marked in `gone`."""
        self.seen.drop(gone)
        self.recent = self.recent.without(gone)
        self.nodes.drop(np.flatnonzero(gone))
        self.catalog.drop(gone)

    def state(self) -> State:
        parts: State = {"nodes": self.nodes.state(), "seen": self.seen.state(), "recent": self.recent.state()}
        parts |= {"catalog": self.catalog.state(), "aliases": self.aliases.state()}
        return {"clock": self.clock, "now": self.now, "blocklist": self.blocklist.state()} | parts

    def restore(self, state: State) -> None:
        self.nodes.restore(state["nodes"])
        self.seen.restore(state["seen"])
        self.catalog.restore(state["catalog"])
        self.aliases.restore(state["aliases"])
        self.blocklist.restore(state["blocklist"])
        self.recent.restore(state["recent"])
        self.windows, self.clock, self.now = self.nodes.window, state["clock"], state["now"]
