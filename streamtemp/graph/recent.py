"""The latest events in the order of their coming, indexed by source and by destination.

The log is read *as of* an event number, its cut. A query reads as of now, a training example as of just before its
own timestamp, and a window's score as of the window's start. One piece of code thus serves all three, and none of
them can look ahead.

Only the events of closed windows are saved. The index can be made from them again, and no answer depends on its layout.
A retracted event leaves a hole in the saved columns, so that the journal need not write all the later ones again.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamtemp.numeric.arrays import State, with_room
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import decay, prefetch

MOST, KEPT = 1_500_000, 750_000  # Once the closed windows hold the most events, all but the last are let go.
SENT, RECEIVED = range(2)  # A node's two lists.
START, LENGTH, ROOM = range(3)  # Of a list, in `spans`.

# An entry of a list: the event's other end, its number in the log, and a third column. In a SENT list that is the
# source's STEP, which rises by 1 with each new timestamp and by 3 after a pause. In a RECEIVED list it is the
# event's PLACE in its source's SENT list.
OTHER, EVENT, STEP, PLACE = 0, 1, 2, 2
PAUSE = 30 * 60 * 10**6

# An event is a vote for its destination, unless its source is among the last `_VOTERS` to have reached it.
# A destination's heat is its count of votes, which decays with the votes of the whole stream at these half-lives.
HALF_LIVES = np.array([32, 256, 2048, 16_384], np.float32)
_VOTERS = 8
_SAVED = {"src": np.int32, "dst": np.int32, "time": np.int64, "weight": np.float32}


class RecentArrays(NamedTuple):
    """The log as kernels read it. The first six have a row for each event."""

    src: Array
    dst: Array
    time: Array
    weight: Array
    votes: Array  # The votes cast so far. So no one source can make a destination hot, or age the others.
    heat: Array  # (events, 4) The destination's votes at each half-life, this event's included.
    entries: Array  # (entries, 3) All the lists, each oldest first.
    spans: Array  # (nodes, 2, 3)


class RecentEvents:
    """Holds the events of closed windows, then those of the window being learned, then those of open windows."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.closed = self.learning = self.size = 0  # Where each of the three parts ends.
        derived = np.zeros(0, np.int32), np.zeros((0, len(HALF_LIVES)), np.float32)
        index = np.zeros((64, 3), np.int32), np.zeros((1, 2, 3), np.int32)
        self.arrays = RecentArrays._make([*(np.zeros(0, kind) for kind in _SAVED.values()), *derived, *index])
        self.used = 0  # Of the entries.
        self.edited = False  # Whether `recent_edits` has changed the index, so that it must be made anew.
        self._holes = np.empty(0, np.int64)  # For each, ascending, the events before it.
        self._shorter: RecentEvents | None = None

    def append(
        self, src: Array, dst: Array, time: Array, weight: Array | None, mirrored: bool = False
    ) -> None:
        """Add events between rows, and if `mirrored` each one's reverse too."""
        if mirrored:
            ends = np.stack([src, dst], axis=1)
            src, dst, time = ends.ravel(), ends[:, ::-1].ravel(), time.repeat(2)
            weight = None if weight is None else weight.repeat(2)
        if not len(src):
            return
        arrays, stop, nodes = self.arrays, self.size + len(src), max(src.max(), dst.max()) + 1
        if stop > len(arrays.src) or nodes > len(arrays.spans):
            columns = (with_room(column, stop) for column in arrays[:6])
            arrays = RecentArrays._make([*columns, arrays.entries, with_room(arrays.spans, nodes)])
        for column, values in zip(arrays, (src, dst, time, 1 if weight is None else weight), strict=False):
            column[self.size : stop] = values
        if not self.size:  # Each list can be given its room at once.
            self.used = _allot(arrays.spans, arrays.src[:stop], arrays.dst[:stop])
            # Room that is never written takes no memory, and spares the copies of growing.
            arrays = arrays._replace(entries=with_room(arrays.entries, 5 * self.used))
        while self.size < stop:
            self.size, self.used, needed = _index(arrays, self.size, stop, self.used)
            if needed:
                arrays = arrays._replace(entries=with_room(arrays.entries, needed))
        self.arrays = arrays

    def take_back(self) -> None:
        """Remove the events of open windows, and any edits."""
        if self.edited:
            self.size, self.edited, self.arrays.spans[:] = 0, False, 0
            self._extend(self.arrays, np.s_[: self.learning])
        if self.size > self.learning:
            _unindex(self.arrays, self.learning, self.size)
        self.size = self.learning

    def prepare_to_close(self) -> None:
        """If the window being learned makes the log too long, index its last part aside, while queries go on."""
        if self.learning > MOST and self._shorter is None:
            self._shorter = self._of(np.s_[self.learning - KEPT : self.learning])

    def close(self) -> "RecentEvents":
        """Count the window being learned as closed. Returns the log to go on with."""
        self.prepare_to_close()
        self.closed = self.learning
        return self._shorter or self

    def without(self, gone: Array) -> "RecentEvents":
        """The closed windows' events, but none with a row that is true in `gone`."""
        src, dst = self.arrays.src[: self.closed], self.arrays.dst[: self.closed]
        kept = ~(gone[src] | gone[dst])
        return (
            self
            if kept.all() and self.size == self.closed and not self.edited
            else self._of(np.flatnonzero(kept))
        )

    def corrected(self, src: Array, dst: Array, kept: Array) -> "RecentEvents":
        """The marked events of the closed windows, with these ends. Queries may go on meanwhile."""
        log, dead = RecentEvents(), np.flatnonzero(~kept)
        log._extend((src, dst, self.arrays.time[: self.closed], self.arrays.weight[: self.closed]), kept)
        log.closed = log.learning = log.size
        if len(holes := np.sort(np.append(self._holes, dead))) <= log.size:
            log._holes = holes - dead.searchsorted(holes)
        return log

    def state(self) -> State:
        columns = {name: column[: self.closed] for name, column in zip(_SAVED, self.arrays, strict=False)}
        if not len(self._holes):
            return columns
        return {name: np.insert(column, self._holes, -1) for name, column in columns.items()}

    def index(self) -> State | None:
        """What `restore` would otherwise build, or None if there are more events than those of closed windows."""
        if self.edited or self.size != self.closed:
            return None
        votes, heat, entries, spans = self.arrays[len(_SAVED) :]
        return {
            "votes": votes[: self.size],
            "heat": heat[: self.size],
            "entries": entries[: self.used],
            "spans": spans,
        }

    def restore(self, state: State) -> None:
        """Become the saved log. A replica's log is usually the start of it, and then only the rest is indexed."""
        holes = np.flatnonzero(state["src"] < 0)
        columns = [np.delete(state[name], holes) if len(holes) else state[name] for name in _SAVED]
        if index := state.get("index"):
            self.arrays = RecentArrays._make([*columns, *index.values()])
            self.size, self.used = len(self.arrays.src), len(self.arrays.entries)
        else:
            pairs = zip(self.arrays, columns, strict=False)
            if self.edited or not all(
                np.array_equal(own[: self.closed], new[: self.closed]) for own, new in pairs
            ):
                self._clear()
            self.learning = self.closed
            self.take_back()
            self._extend(columns, np.s_[self.closed :])
        self.closed = self.learning = self.size
        self._holes = holes - np.arange(len(holes))

    def _extend(self, columns: Sequence[Array], events: Any) -> None:
        src, dst, time, weight = (column[events] for column in columns[: len(_SAVED)])
        self.append(src, dst, time, weight)

    def _of(self, events: Any) -> "RecentEvents":
        log = RecentEvents()
        log.restore({name: column[events] for name, column in zip(_SAVED, self.arrays, strict=False)})
        return log


@inline
def before(log: RecentArrays, node: int, direction: int, cut: int) -> tuple[int, int]:
    """Where a node's list starts in `entries`, and where it ends as of a cut. Any row is allowed, -1 too."""
    if not 0 <= node < len(log.spans):
        return 0, 0
    start = np.int64(log.spans[node, direction, START])
    stop = start + log.spans[node, direction, LENGTH]
    if stop > start and log.entries[stop - 1, EVENT] >= cut:
        size = 4  # Cuts lie near the end, so the search gallops back from there.
        while stop - size > start and log.entries[stop - size - 1, EVENT] >= cut:
            stop, size = stop - size, 8 * size
        size = min(size, stop - start)
        while size > 1:
            stop -= size // 2 * (log.entries[stop - size // 2 - 1, EVENT] >= cut)
            size -= size // 2
        stop -= 1
    return start, stop  # type: ignore[return-value]


@inline
def heat_of(log: RecentArrays, event: int, cut: int, speed: int) -> np.float32:
    """The heat of an event's destination as of a cut, if that event is the last to reach it."""
    half_lives = np.float32(log.votes[cut - 1] - log.votes[event]) / HALF_LIVES[speed]
    return log.heat[event, speed] * decay(min(half_lives, np.float32(60)))  # type: ignore[no-any-return]


@kernel
def reached_since(log: RecentArrays, sources: Array, first: int, cuts: Array) -> tuple[Array, Array]:
    """Each source's events from number `first` to its cut: the source's place in `sources`, and the destination."""
    bounds, size = np.empty((len(sources), 2), np.int64), 0
    for i, source in enumerate(sources):
        bounds[i, 0], bounds[i, 1] = (
            before(log, source, SENT, first)[1],
            before(log, source, SENT, cuts[i])[1],
        )
        size += bounds[i, 1] - bounds[i, 0]
    places, rows, size = np.empty(size, np.int64), np.empty(size, np.int32), 0
    for i in range(len(sources)):
        for entry in range(bounds[i, 0], bounds[i, 1]):
            places[size], rows[size], size = i, log.entries[entry, OTHER], size + 1
    return places, rows


@kernel
def has_events(log: RecentArrays, rows: Array, cuts: Array) -> Array:
    """Whether each row has an event before its cut."""
    present = np.zeros(len(rows), np.bool_)
    for i, row in enumerate(rows):
        for direction in (SENT, RECEIVED):
            start, stop = before(log, row, direction, cuts[i])
            present[i] |= stop > start
    return present


@kernel
def _allot(spans: Array, src: Array, dst: Array) -> int:
    """Lay out empty lists with room for some events. Returns the entries that they take."""
    spans[:] = 0
    for event in range(len(src)):
        prefetch(spans, 6 * src[min(event + 16, len(src) - 1)] + ROOM)
        prefetch(spans, 6 * dst[min(event + 16, len(src) - 1)] + 3 + ROOM)
        spans[src[event], SENT, ROOM] += 1
        spans[dst[event], RECEIVED, ROOM] += 1
    used = 0
    for span in spans.reshape(-1, 3):
        span[START], span[ROOM] = used, span[ROOM] * 5 // 4
        used += span[ROOM]
    return used


@inline
def _prefetch_lists(log: RecentArrays, ends: Array, direction: int, event: int, last: int) -> None:
    """A node leads to its span, that to its list's end, and that to its last event. Load each for a later event."""
    prefetch(log.spans, 6 * ends[min(event + 24, last)] + 3 * direction + LENGTH)
    node = np.uint32(ends[min(event + 16, last)])
    start, length = log.spans[node, direction, START], log.spans[node, direction, LENGTH]
    prefetch(log.entries, 3 * (start + max(length - _VOTERS, 0)))
    prefetch(log.entries, 3 * (start + max(length - 1, 0)))
    prefetch(log.entries, 3 * (start + length) + 2)
    node = np.uint32(ends[min(event + 8, last)])
    end = log.spans[node, direction, START] + log.spans[node, direction, LENGTH]
    previous = log.entries[max(end - 1, 0), EVENT]
    if direction == SENT:
        prefetch(log.time, previous)
    else:
        prefetch(log.votes, previous)
        prefetch(log.heat, len(HALF_LIVES) * previous)


@kernel
def _index(log: RecentArrays, first: int, stop: int, used: int) -> tuple[int, int, int]:
    """Add events to their lists. Returns how far it came, the entries in use, and how many it needs to go on."""
    entries, spans = log.entries, log.spans
    for event in range(first, stop):
        _prefetch_lists(log, log.src, SENT, event, stop - 1)
        _prefetch_lists(log, log.dst, RECEIVED, event, stop - 1)
        source, target = log.src[event], log.dst[event]
        for node, direction in ((source, SENT), (target, RECEIVED)):
            start, length = spans[node, direction, START], spans[node, direction, LENGTH]
            if length == spans[node, direction, ROOM]:  # A full list moves to the end, with twice the room.
                if used + 2 * length + 2 > len(entries):
                    return event, used, used + 2 * length + 2
                for i in range(length):
                    for column in range(3):
                        entries[used + i, column] = entries[start + i, column]
                spans[node, direction, START], spans[node, direction, ROOM] = used, 2 * length + 2
                used += 2 * length + 2

        place, step = spans[source, SENT, LENGTH], 0
        end = spans[source, SENT, START] + place
        if place:
            gap = abs(log.time[event] - log.time[entries[end - 1, EVENT]])
            step = entries[end - 1, STEP] + (gap > 0) + 2 * (gap > PAUSE)
        entries[end, OTHER], entries[end, EVENT], entries[end, STEP] = target, event, step
        spans[source, SENT, LENGTH] += 1

        visits, vote = spans[target, RECEIVED, LENGTH], True
        end = spans[target, RECEIVED, START] + visits
        for visit in range(end - min(visits, _VOTERS), end):
            vote &= entries[visit, OTHER] != source
        log.votes[event] = (log.votes[event - 1] if event else 0) + vote
        for speed in range(len(HALF_LIVES)):
            log.heat[event, speed] = vote + (
                heat_of(log, entries[end - 1, EVENT], event + 1, speed) if visits else 0
            )
        entries[end, OTHER], entries[end, EVENT], entries[end, PLACE] = source, event, place
        spans[target, RECEIVED, LENGTH] += 1
    return stop, used, 0


@kernel
def _unindex(log: RecentArrays, first: int, stop: int) -> None:
    for event in range(first, stop):
        log.spans[log.src[event], SENT, LENGTH] -= 1
        log.spans[log.dst[event], RECEIVED, LENGTH] -= 1
