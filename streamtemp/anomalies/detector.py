"""The state behind surprises and alerts: it takes the learned events, and looks ahead at the pending ones."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.anomalies.incidents import Incidents, gather
from streamtemp.anomalies.surprise import MOST_PAIRS, Counts, score
from streamtemp.graph.ids import IdMap
from streamtemp.graph.network import Network
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.arrays import State, with_room
from streamtemp.numeric.jit import Array

KEPT = 10_000  # Past this many alerts, the older half goes.


class Detector:
    """Scores events between rows, and keeps the alerts that they raise.

    `ids` holds the source and the destination of the event that raised each of `incidents.alerts`, so that an alert
    outlives the rows of its nodes.
    """

    def __init__(self, network: Network, budget: float) -> None:
        self.network, self.budget = network, budget
        self.counts, self.incidents = Counts.empty(), Incidents.empty()
        self.ids: list[pa.Array] = [pa.nulls(0), pa.nulls(0)]

    @classmethod
    def from_recent(cls, network: Network, budget: float) -> "Detector":
        """A detector for a stream that has run without one. It starts from the network's log of recent events."""
        detector = cls(network, budget)
        detector.learn(*recent_events(network), None)
        return detector

    def learn(
        self, src: Array, dst: Array, time: Array, seen: Callable[[Array, Array], Array] | None
    ) -> Array:
        """Take a closed window's events, and return their surprises. `seen` says which pairs had met before it."""
        nodes, full = self.network.nodes, len(self.counts.pairs) == MOST_PAIRS
        self.make_room(nodes.size)
        met = seen(src, dst) if seen and full else np.zeros(len(src), bool)
        surprises = self.scan(src, dst, time, met, nodes.names)
        if len(self.incidents.alerts) > KEPT:
            self.incidents = self.incidents._replace(alerts=self.incidents.alerts[-KEPT // 2 :].copy())
            self.ids = [pa.concat_arrays([ids[-KEPT // 2 :]]) for ids in self.ids]
        return surprises

    def scan(
        self, src: Array, dst: Array, time: Array, met: Array, names: Callable[[Array], pa.Array]
    ) -> Array:
        """Score some events, and raise their alerts. `names` gives the ids of rows."""
        undirected, before = self.network.undirected, len(self.incidents.alerts)
        self.counts, surprises, outliers = score(self.counts, src, dst, time, met, undirected)
        if len(outliers):
            self.incidents = gather(self.incidents, outliers, src, dst, time, undirected, self.budget)
        if len(events := self.incidents.alerts["event"][before:]):
            new = names(src[events]), names(dst[events])
            self.ids = [
                pa.concat_arrays([old.cast(ids.type), ids]) for old, ids in zip(self.ids, new, strict=True)
            ]
        return surprises

    @property
    def node_arrays(self) -> tuple[Array, Array, Array]:
        """The arrays that have a row for each node."""
        return self.counts.nodes, self.counts.numbers, self.incidents.nodes

    @node_arrays.setter
    def node_arrays(self, arrays: Any) -> None:
        series, numbers, incidents = arrays
        self.counts = self.counts._replace(nodes=series, numbers=numbers)
        self.incidents = self.incidents._replace(nodes=incidents)

    @property
    def row_bytes(self) -> int:
        """What one node takes. All else is bounded."""
        return sum(array.itemsize * int(np.prod(array.shape[1:])) for array in self.node_arrays)

    def make_room(self, rows: int) -> None:
        self.node_arrays = (with_room(array, rows) for array in self.node_arrays)

    def drop(self, gone: Array) -> None:
        """Clear the marked rows. Their pairs can then be neither found nor traced to them, and age out."""
        rows = np.flatnonzero(gone[: len(self.counts.numbers)])
        for array in self.node_arrays:
            array[rows] = 0

    def forget(self, node: pa.Array, end: int) -> None:
        """Take an id out of the alerts."""
        for own in [end] if self.network.bipartite else [SRC, DST]:
            if pa.types.is_null(self.ids[own].type):
                continue
            names = [None if name == node[0].as_py() else name for name in self.ids[own].to_pylist()]
            self.ids[own] = pa.array(names, self.ids[own].type)  # Made anew, so that no byte of the id stays.

    def state(self) -> State:
        sized = copy(self)
        sized.node_arrays = (array[: self.network.nodes.size] for array in self.node_arrays)
        return {
            "counts": {name: _as_words(array) for name, array in sized.counts._asdict().items()},
            "incidents": {name: _as_words(array) for name, array in sized.incidents._asdict().items()},
            "ids": {"src": self.ids[SRC], "dst": self.ids[DST]} if len(self.ids[SRC]) else None,
        }

    def restore(self, state: State) -> None:
        self.counts = Counts._make(_shaped(Counts.empty(), state["counts"]))
        self.incidents = Incidents._make(_shaped(Incidents.empty(), state["incidents"]))
        self.ids = [state["ids"]["src"], state["ids"]["dst"]] if state["ids"] else self.ids


class Preview:
    """A copy of a detector that takes the pending events, so that an alert need not wait for its window to close.

    It copies only the nodes that those events name. Where they come in order of time, it raises exactly the alerts
    that the detector will.
    """

    def __init__(self, base: Detector) -> None:
        self._base, self._rows, self._size = base, IdMap(), 0
        self.detector = own = copy(base)
        own.node_arrays = (array[:0] for array in base.node_arrays)
        own.counts = Counts._make(array.copy() for array in own.counts)
        own.incidents = Incidents._make(array.copy() for array in own.incidents)

    def take(self, events: EventBatch) -> None:
        if not len(events):
            return
        events = events.take(np.argsort(events.time, kind="stable"))
        src, dst = self._rows_for(events.src, SRC), self._rows_for(events.dst, DST)
        self.detector.scan(src, dst, events.time, np.zeros(len(src), bool), self._rows.names)

    def _rows_for(self, ids: pa.Array, end: int) -> Array:
        nodes, first = self._base.network.nodes, self._size
        spare = np.arange(first, first + len(ids), dtype=np.int32)
        rows, taken = self._rows.add(ids, nodes.side(end), spare)
        self._size += taken
        self.detector.make_room(self._size)
        if taken:
            known = nodes.find(self._rows.names(spare[:taken]), end)
            places = np.flatnonzero((known >= 0) & (known < len(self._base.counts.numbers)))
            for own, base in zip(self.detector.node_arrays, self._base.node_arrays, strict=True):
                own[first + places] = base[known[places]]
        return rows


def recent_events(network: Network) -> tuple[Array, Array, Array]:
    """A copy of the sources, destinations and times of the closed windows' latest events."""
    log = network.recent
    events = np.s_[: log.closed : 1 + network.undirected]  # An undirected log holds each event both ways.
    return log.arrays.src[events].copy(), log.arrays.dst[events].copy(), log.arrays.time[events].copy()


def _as_words(array: Array) -> Array:
    """A checkpoint holds no records, so they are saved as plain numbers."""
    return array.reshape(-1).view(np.int64)


def _shaped(models: Any, saved: State) -> list[Array]:
    return [
        saved[name].view(like.dtype).reshape(-1, *like.shape[1:]) for name, like in models._asdict().items()
    ]
