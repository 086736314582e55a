"""Retractions and merges in the index of the recent events, so that the very next query sees them.

Only the lists of the nodes concerned are touched, and never the saved columns. The next window to be learned starts
from a new index. Votes and heat stay as they were until then.
"""

import numpy as np

from streamtemp.graph.recent import (
    EVENT,
    LENGTH,
    OTHER,
    PAUSE,
    PLACE,
    RECEIVED,
    ROOM,
    SENT,
    START,
    STEP,
    RecentArrays,
    RecentEvents,
    before,
)
from streamtemp.numeric.arrays import with_room
from streamtemp.numeric.jit import Array, inline, kernel


def retract_events(recent: RecentEvents, src: Array, dst: Array) -> None:
    """Take every event of some pairs out of the lists. Any row is allowed, -1 too."""
    order = np.argsort(src)
    recent.edited |= _retract(recent.arrays, src[order].astype(np.int32), dst[order].astype(np.int32))


def move_events(recent: RecentEvents, row: int, holder: int) -> None:
    """Give all of one row's events to another. Those between the two go."""
    retract_events(recent, np.array([row, holder]), np.array([holder, row]))
    spans = with_room(recent.arrays.spans, max(row, holder) + 1)
    if spans[row, :, LENGTH].any():
        entries = with_room(recent.arrays.entries, recent.used + int(spans[[row, holder], :, LENGTH].sum()))
        recent.arrays, recent.edited = recent.arrays._replace(entries=entries, spans=spans), True
        recent.used = _move(recent.arrays, row, holder, recent.used)


@inline
def _shorten(log: RecentArrays, node: int, direction: int, start: int) -> None:
    """Let a list start later. If that empties it, its last entry still stands just before it, where trends look."""
    lost = start - log.spans[node, direction, START]
    log.spans[node, direction, START] += lost
    log.spans[node, direction, LENGTH] -= lost
    log.spans[node, direction, ROOM] -= lost


@inline
def _remove(log: RecentArrays, node: int, direction: int, other: int) -> bool:
    """Take another node's entries out of a list. Says whether there were any."""
    start, first = before(log, node, direction, len(log.src))
    for entry in range(first - 1, start - 1, -1):
        if log.entries[entry, OTHER] != other:
            first -= 1
            for column in range(3):
                log.entries[first, column] = log.entries[entry, column]
    if first > start:
        _shorten(log, node, direction, first)
    return first > start


@inline
def _renumber(log: RecentArrays, source: int) -> None:
    """Write the steps of a source's events anew, and their source and place in the lists of their destinations."""
    (start, stop), step = before(log, source, SENT, len(log.src)), 0
    for entry in range(start, stop):
        event = log.entries[entry, EVENT]
        gap = abs(log.time[event] - log.time[log.entries[max(entry - 1, start), EVENT]])
        step += (gap > 0) + 2 * (gap > PAUSE)
        visit = before(log, log.entries[entry, OTHER], RECEIVED, event)[1]
        log.entries[entry, STEP], log.entries[visit, OTHER], log.entries[visit, PLACE] = (
            step,
            source,
            entry - start,
        )


@kernel
def _retract(log: RecentArrays, src: Array, dst: Array) -> bool:
    """Writes `entries` and `spans`. Says whether any pair had an event. Each source's pairs must stand together."""
    changed = shortened = False
    for i in range(len(src)):
        if _remove(log, src[i], SENT, dst[i]):
            changed = shortened = _remove(log, dst[i], RECEIVED, src[i])
        if shortened and (i + 1 == len(src) or src[i + 1] != src[i]):
            _renumber(log, src[i])
            shortened = False
    return changed


@kernel
def _move(log: RecentArrays, row: int, holder: int, used: int) -> int:
    """Join two nodes' lists, in the free `entries` from `used` on. Returns the entries that are then in use."""
    entries, everything = log.entries, len(log.src)
    start, stop = before(log, row, RECEIVED, everything)
    for visit in range(start, stop):
        entries[log.spans[entries[visit, OTHER], SENT, START] + entries[visit, PLACE], OTHER] = holder
    for direction in (SENT, RECEIVED):
        (i, stop), (j, end) = (
            before(log, row, direction, everything),
            before(log, holder, direction, everything),
        )
        if i == stop:
            continue
        _shorten(log, row, direction, stop)
        span = log.spans[holder, direction]
        span[START], span[LENGTH], span[ROOM] = used, stop - i + end - j, stop - i + end - j
        while i < stop or j < end:
            is_own = i == stop or (j < end and entries[j, EVENT] < entries[i, EVENT])
            for column in range(3):
                entries[used, column] = entries[j if is_own else i, column]
            i, j, used = i + (not is_own), j + is_own, used + 1
    _renumber(log, holder)
    return used
