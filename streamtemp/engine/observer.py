"""Lets queries see the events of open windows.

A query first has the events that came since the last one appended to the network's log of recent events. Nodes that
no window has admitted get provisional rows past the last. All this is taken back when a window closes, and is never
saved, so learning does not depend on whether anyone asked.
"""

import numpy as np
import pyarrow as pa

from streamtemp.graph.ids import IdMap
from streamtemp.graph.network import Network
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.arrays import distinct, with_room
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import sort
from streamtemp.windows.buffer import EventBuffer

_NO_ROWS = np.empty(0, np.int32)


class Observer:
    """Call every method with the learner's lock held."""

    def __init__(self, network: Network, buffer: EventBuffer) -> None:
        self._network, self._buffer = network, buffer
        self._asked = False
        self._ids, self._provisional = IdMap(), 0  # Of the nodes that only open windows hold.
        self._pool: Array | None = None  # Built when a query first needs it, with room to grow.
        self._unpooled: list[Array] = []  # New destinations that are not in it yet.
        self.resume()

    def catch_up(self) -> None:
        """Observe the events that have been accepted since the last call, unless a window is being learned."""
        self._asked = True
        if not self._paused:
            if self._epoch != self._buffer.epoch:
                self._start_again(_NO_ROWS)
            if self._observed < self._buffer.accepted_count:
                self._observe(self._buffer.accepted(self._observed))

    def pause(self, newcomers: Array = _NO_ROWS) -> None:
        """Leave the log as it is while closed windows are learned. `newcomers` are those just admitted."""
        self._paused = True
        self._start_again(newcomers)
        if self._asked and len((found := self._buffer.windower.open_events())[0]):
            self._observe_open(*found)

    def resume(self) -> None:
        """Have the next query observe the pending events anew."""
        self._paused, self._epoch = False, -1

    @property
    def size(self) -> int:
        """Every row, provisional ones included, lies below this."""
        return self._network.nodes.size + self._provisional

    @property
    def now(self) -> int:
        """The time of a question that names none: that of a later `advance`, or else when the next event is due.

        Training asks at the times of events, so the latest event should be as old as it usually is then. One that
        came late does not turn this clock back, and one with a wild time moves it only until the next.
        """
        recent, announced = self._network.recent, self._buffer.windower.announced
        if recent.size == recent.closed:
            return max(self._network.now, announced)
        latest, gap = _pace(recent.arrays.time, recent.size)
        return announced if announced > latest else latest + gap

    @property
    def pool(self) -> Array:
        """The rows that can be recommended, those of open windows included."""
        if self._pool is None:
            self._pool = self._network.listed_pool.copy()
            self._pooled = len(self._pool)
        for rows in self._unpooled:
            self._pool = with_room(self._pool, self._pooled + len(rows))
            self._pool[self._pooled : self._pooled + len(rows)] = rows
            self._pooled += len(rows)
        self._unpooled = []
        return self._pool[: self._pooled]

    def find(self, ids: pa.Array, end: int) -> Array:
        """The row of each id, which may be provisional, or -1."""
        nodes = self._network.nodes
        rows = nodes.ids.find(ids, nodes.side(end))
        if self._provisional and len(absent := (rows < 0).nonzero()[0]):
            found = self._ids.find(ids.take(absent), nodes.side(end))
            rows[absent] = np.where(found < 0, -1, found + nodes.size)
        return rows

    def names(self, rows: Array) -> pa.Array:
        """The ids of some rows, which may be provisional."""
        nodes = self._network.nodes
        if not self._provisional or not (new := rows >= nodes.size).any():
            return nodes.names(rows)
        names = self._ids.names(rows[new] - nodes.size)
        if new.all():
            return names
        return pa.concat_arrays([nodes.names(rows[~new]), names]).take(
            np.argsort(np.argsort(new, kind="stable"))
        )

    def _start_again(self, newcomers: Array) -> None:
        nodes = self._network.nodes
        self._network.recent.take_back()
        self._epoch, self._observed = self._buffer.epoch, 0
        if self._provisional:
            self._ids, self._provisional = IdMap(), 0
        self._pool, self._unpooled = None, []
        if len(newcomers):
            newcomers = newcomers[~self._network.catalog.holds(newcomers)]
            self._unpooled = [distinct(newcomers[nodes.sides.values[newcomers] == nodes.side(DST)])]

    def _observe_open(self, events: EventBatch, serials: Array) -> None:
        self._observe(events)

    def _observe(self, events: EventBatch) -> None:
        network = self._network
        if network.bipartite:
            src, dst = self._rows_for(events.src, SRC), self._rows_for(events.dst, DST)
        else:  # Rows are given in the order of the events, so that the sizes of batches do not matter.
            order = np.arange(2 * len(events)).reshape(2, -1).T.ravel()
            src, dst = (
                self._rows_for(pa.concat_arrays([events.src, events.dst]).take(order), DST).reshape(-1, 2).T
            )
        network.recent.append(src, dst, events.time, events.weight, network.undirected)
        self._observed += len(events)

    def _rows_for(self, ids: pa.Array, end: int) -> Array:
        """The row of each id, which is a new provisional one if need be."""
        nodes = self._network.nodes
        rows = nodes.ids.find(ids, nodes.side(end))
        if len(absent := (rows < 0).nonzero()[0]):
            spare = np.arange(self._provisional, self._provisional + len(absent), dtype=np.int32)
            found, taken = self._ids.add(ids.take(absent), nodes.side(end), spare)
            rows[absent], self._provisional = found + nodes.size, self._provisional + taken
            if end == DST and taken:
                self._unpooled.append(spare[:taken] + np.int32(nodes.size))
        return rows


@kernel
def _pace(time: Array, size: int) -> tuple[int, int]:
    """The latest of the last events' times that is not wild, and the median step between them."""
    count = min(size, 32)
    times, gaps, steps = np.empty(count, np.int64), np.zeros(count, np.int64), 0
    for i, event in enumerate(range(size - count, size)):
        times[i], gaps[steps] = time[event], max(time[event] - time[event - 1], 0) if i else 0
        steps += gaps[steps] > 0
    sort(times, 0, count)
    sort(gaps, 0, steps)
    return max(time[size - 1], times[max(count - 3, 0)]), gaps[max(steps - 1, 0) // 2]
