"""The arrays that hold each node's strongest contacts and its totals, and the kernels that read and move them.

Counts fade at four speeds. They are stored as of the node's last window, and faded to the present when read. An age
is negative only if the clock has been set back, and then counts by its size.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import float32

from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import decay, holds, prefetch

LONGEST = 512  # The most contacts that a node keeps.

FADING = np.dtype([(speed, float32) for speed in ("instant", "fast", "slow", "lasting")])
"""One count at four speeds, whose half-lives are 1/4, 2, 16 and 256 windows."""

DIRECTION = np.dtype([(name, float32) for name in ("slow", "lasting", "habit", "age")])
"""A pair's events in one direction: two fading counts, a count that halves with every three of the node's own
events, and the seconds since the last one."""

CONTACT = np.dtype([("sent", DIRECTION), ("received", DIRECTION)])
"""A row of `counts`. In a bipartite network a node has only one direction, and in an undirected one both are the
same, so there only one is stored."""

NODE = np.dtype(
    [(name, FADING) for name in ("links_out", "links_in", "new_out", "new_in")]
    + [(name, float32) for name in ("mass", "degree", "since_sent", "since_reached", "since_first", "stamp")]
)
"""A row of `totals`. A link is a pair that met in a window, and a new one had never met before. `mass` is the sum
of the node's pulls, `degree` counts its distinct links ever, the next three are ages in seconds, and `stamp` is the row
of `stamps` as of which the node is stored, or 0 if it has had no window."""


def columns(record: np.dtype) -> list[int]:
    """Where each field of a record starts, and then its length, as columns of a float32 matrix."""
    return [offset // 4 for _, offset in (record.fields or {}).values()] + [record.itemsize // 4]  # type: ignore[misc]


SPEEDS = columns(FADING)[-1]
LATELY, EVER, HABIT, AGE, _ = columns(DIRECTION)
_, BACK, COUNTS = columns(CONTACT)
OUT, IN, FRESH_OUT, FRESH_IN, MASS, DEGREE, SENT, REACHED, BORN, STAMP, TOTALS = columns(NODE)
SECONDS = SPEEDS  # The last column of `stamps` and `now`.
NEVER = float32(1e18)  # The age of what has not happened.
TRACE = float32(1e-20)  # Keeps a fading count clear of slow subnormal numbers.


Lists: TypeAlias = tuple[Array, Array, Array]
"""The entries of all lists: `others`, the stored counts, and `pulls`."""


class ContactArrays(NamedTuple):
    """What the kernels read. All lists share `others` and `pulls`."""

    others: Array  # (entries,) The contact's row.
    pulls: Array  # (entries,) The weight by which a walk chooses it.
    spans: Array  # (nodes, 3) A list's start, length and room.
    totals: Array  # (nodes, TOTALS)
    stamps: Array  # (windows, SPEEDS + 1) What `now` was after some earlier windows.
    now: Array  # The half-lives gone by at each speed, and then the time in seconds.


@inline
def left(stamps: Array, stamp: Any, now: Array, speed: int) -> float32:
    """The share of the counts with some stamp, at one speed, that has not yet faded."""
    return decay(float32(min(now[speed] - stamps[stamp, speed], 40)))


@inline
def read_node(arrays: ContactArrays, row: Any, out: Array) -> None:
    """Write a node's totals, as they are now, to the first `TOTALS` numbers of `out`. Row -1 has done nothing."""
    if row < 0:
        for column in range(TOTALS):
            out[column] = NEVER if column >= SENT else 0
        return
    totals, row = arrays.totals, np.uint32(row)
    stamp = np.uint32(totals[row, STAMP])
    for speed in range(SPEEDS):
        share = left(arrays.stamps, stamp, arrays.now, speed)
        for column in range(speed, MASS, SPEEDS):
            out[column] = totals[row, column] * share
    out[MASS], out[DEGREE] = totals[row, MASS], totals[row, DEGREE]
    idle = float32(arrays.now[SECONDS] - arrays.stamps[stamp, SECONDS])
    for column in range(SENT, STAMP):
        out[column] = abs(totals[row, column] + idle)


@inline
def prefetch_node(totals: Array, stamps: Array, row: int) -> None:
    """Start loading what `read_node` reads."""
    for total in (0, TOTALS // 2, TOTALS - 1):
        prefetch(totals, TOTALS * row + total)


@inline
def pull(counts: Array, i: int) -> float32:
    """The strength of contact i, from its counts in both directions."""
    lately, ever = counts[i, LATELY] + counts[i, BACK + LATELY], counts[i, EVER] + counts[i, BACK + EVER]
    return np.sqrt(lately + float32(0.02) * ever)  # type: ignore[no-any-return]


@inline
def copy_aged(
    old: Array, new: Array, node: Array, stamps: Array, now: Array, habits: tuple[float32, float32]
) -> None:
    """Copy a node's stored counts to `new` (contacts, COUNTS), faded to the present.

    `node` is its row of `totals`, and `habits` scale its habit counts, out and in.
    """
    stamp = np.uint32(node[STAMP])
    lately, ever = left(stamps, stamp, now, 2), left(stamps, stamp, now, 3)
    idle = float32(now[SECONDS] - stamps[stamp, SECONDS])
    for way in range(2):
        source, target, habit = BACK * way % old.shape[1], BACK * way, habits[way]
        if node[SENT + way] < NEVER / 2:
            for i in range(len(old)):
                new[i, target + LATELY] = old[i, source + LATELY] * lately + TRACE
                new[i, target + EVER] = old[i, source + EVER] * ever + TRACE
                new[i, target + HABIT] = old[i, source + HABIT] * habit + TRACE
                new[i, target + AGE] = abs(old[i, source + AGE] + idle)
        else:
            for i in range(len(old)):
                new[i, target + LATELY] = new[i, target + EVER] = new[i, target + HABIT] = TRACE
                new[i, target + AGE] = NEVER


def as_given(offsets: Array, others: Array, counts: Array) -> Array:
    """Finished lists in the place of stored counts. A row ends in its list's number and its contact."""
    owners = np.arange(len(offsets) - 1, dtype=np.int32).repeat(np.diff(offsets))
    return np.column_stack([counts.view(np.int32), owners, others]).view(float32)


@kernel
def lists_now(arrays: ContactArrays, stored: Array, rows: Array) -> tuple[Array, Array, Array]:
    """The lists of some nodes, with their `stored` counts faded to the present: offsets, contacts and counts."""
    offsets, spans, unfaded = np.zeros(len(rows) + 1, np.int64), arrays.spans, (float32(1), float32(1))
    if stored.shape[1] > COUNTS:  # From `as_given`.
        others, counts = np.empty(len(stored), np.int32), np.empty((len(stored), COUNTS), float32)
        for entry in range(len(stored)):
            offsets[float32(stored[entry, COUNTS]).view(np.int32) + 1] += 1
            others[entry] = float32(stored[entry, COUNTS + 1]).view(np.int32)
            for column in range(COUNTS):
                counts[entry, column] = stored[entry, column]
        for i in range(len(rows)):
            offsets[i + 1] += offsets[i]
        return offsets, others, counts
    for i in range(len(rows)):
        offsets[i + 1] = offsets[i] + (spans[rows[i], 1] if rows[i] >= 0 else 0)
    others, counts = np.empty(offsets[-1], np.int32), np.empty((offsets[-1], COUNTS), float32)
    for i in range(len(rows)):
        start, size, node = spans[rows[i], 0], offsets[i + 1] - offsets[i], arrays.totals[rows[i]]
        for entry in range(size):
            others[offsets[i] + entry] = arrays.others[start + entry]
        copy_aged(
            stored[start : start + size], counts[offsets[i] :], node, arrays.stamps, arrays.now, unfaded
        )
    return offsets, others, counts


@kernel
def allot(spans: Array, rows: Array, extra: Array) -> tuple[Array, Array]:
    """Those of some rows whose lists may outgrow their room, and the larger room that each should have.

    A new list gets no room to spare, since most nodes never return.
    """
    tight, rooms, count = np.empty_like(rows), np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        prefetch(spans, 3 * rows[min(i + 8, len(rows) - 1)] + 1)
        needed = min(spans[rows[i], 1] + extra[i], LONGEST)
        tight[count], rooms[count] = (
            rows[i],
            min(needed * 3 // 2 + 1, LONGEST) if spans[rows[i], 2] else needed,
        )
        count += needed > spans[rows[i], 2]
    return tight[:count], rooms[:count]


@kernel
def move_lists(spans: Array, rows: Array, rooms: Array, starts: Array, old: Lists, new: Lists) -> None:
    """Copy some lists from `old` to rooms at `starts` in `new`, and write their `spans`."""
    width = old[1].shape[1]
    for i in range(len(rows)):
        prefetch(spans, 3 * rows[min(i + 12, len(rows) - 1)] + 1)
        ahead = np.int64(spans[rows[min(i + 4, len(rows) - 1)], 0])
        prefetch(old[0], ahead)
        prefetch(old[2], ahead)
        for entry in range(ahead, ahead + 8, 2):
            prefetch(old[1], width * entry)
        row, place = rows[i], starts[i]
        for entry in range(spans[row, 0], spans[row, 0] + spans[row, 1]):
            _copy_entry(old, entry, new, place)
            place += 1
        spans[row, 0], spans[row, 2] = starts[i], rooms[i]


@inline
def _copy_entry(old: Lists, entry: int, new: Lists, place: int) -> None:
    new[0][place], new[2][place] = old[0][entry], old[2][entry]
    for column in range(old[1].shape[1]):
        new[1][place, column] = old[1][entry, column]


@kernel
def keep_contacts(spans: Array, totals: Array, lists: Lists, rows: Array, kept: Array) -> None:
    """Shorten some lists in place. `kept` marks which of their entries stay, with the lists laid end to end."""
    marks = 0
    for row in rows:
        start, size, mass = spans[row, 0], 0, 0.0
        for entry in range(start, start + spans[row, 1]):
            if kept[marks + entry - start]:
                _copy_entry(lists, entry, lists, start + size)
                size, mass = size + 1, mass + lists[2][entry]
        marks += spans[row, 1]
        spans[row, 1], totals[row, MASS] = size, mass


@kernel
def trend_candidates(
    rows: Array, without: Array, totals: Array, stamps: Array, now: Array
) -> tuple[Array, Array]:
    """The rows that can be trending, and how popular each is. Those in the ascending `without` are left out."""
    kept, heat, size = np.empty_like(rows), np.empty(len(rows), float32), 0
    for i in range(len(rows)):
        prefetch_node(totals, stamps, rows[min(i + 8, len(rows) - 1)])
        row, stamp = rows[i], np.uint32(totals[rows[i], STAMP])
        fast = (totals[row, IN + 1] + 2 * totals[row, FRESH_IN + 1]) * left(stamps, stamp, now, 1)
        kept[size], heat[size] = row, fast + 0.1 * totals[row, FRESH_IN + 2] * left(stamps, stamp, now, 2)
        size += totals[row, REACHED] < NEVER and not holds(without, 0, len(without), row)
    return kept[:size], heat[:size]
