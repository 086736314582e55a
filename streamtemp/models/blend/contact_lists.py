"""The arrays that hold each node's strongest contacts and its totals, and the kernels that read and move them.

Counts fade at four speeds. They are stored as of the node's last window, and faded to the present when read.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import holds, prefetch

LONGEST = 512  # The most contacts that a node keeps.

FADING = np.dtype([(speed, float32) for speed in ("instant", "fast", "slow", "lasting")])
"""One count at four speeds, whose half-lives are 1/4, 2, 16 and 256 windows."""

DIRECTION = np.dtype([(name, float32) for name in ("slow", "lasting", "habit", "age")])
"""A pair's events in one direction: two fading counts, a count that halves with every three of the node's own
events, and the seconds since the last one."""

CONTACT = np.dtype([("sent", DIRECTION), ("received", DIRECTION)])
"""A row of `counts`."""

NODE = np.dtype(
    [(name, FADING) for name in ("links_out", "links_in", "new_out", "new_in")]
    + [(name, float32) for name in ("mass", "degree", "since_sent", "since_reached", "since_first")]
)
"""A row of `totals`. A link is a pair that met in a window, and a new one had never met before. `mass` is the sum
of the node's pulls, `degree` counts its distinct links ever, and the last three are ages in seconds."""


def columns(record: np.dtype) -> list[int]:
    """Where each field of a record starts, and then its length, as columns of a float32 matrix."""
    return [offset // 4 for _, offset in (record.fields or {}).values()] + [record.itemsize // 4]  # type: ignore[misc]


SPEEDS = columns(FADING)[-1]
LATELY, EVER, HABIT, AGE, _ = columns(DIRECTION)
_, BACK, COUNTS = columns(CONTACT)
OUT, IN, FRESH_OUT, FRESH_IN, MASS, DEGREE, SENT, REACHED, BORN, TOTALS = columns(NODE)
SECONDS = SPEEDS  # The last column of `stamps` and `now`.
NEVER = float32(1e18)  # The age of what has not happened.
TRACE = float32(1e-20)  # Keeps a fading count clear of slow subnormal numbers.


class ContactArrays(NamedTuple):
    """What the kernels read. All lists share `others` and `pulls`."""

    others: Array  # (entries,) The contact's row.
    pulls: Array  # (entries,) The weight by which a walk chooses it.
    spans: Array  # (nodes, 3) A list's start, length and room.
    totals: Array  # (nodes, TOTALS)
    stamps: Array  # (nodes, SPEEDS + 1) What `now` was when the node's counts were stored.
    now: Array  # The half-lives gone by at each speed, and then the time in seconds.


@inline
def left(stamps: Array, row: Any, now: Array, speed: int) -> float32:
    """The share of a node's counts at one speed that has not yet faded."""
    return np.exp2(float32(max(stamps[row, speed] - now[speed], -40)))  # type: ignore[no-any-return]


@inline
def read_node(arrays: ContactArrays, row: Any, out: Array) -> None:
    """Write a node's totals, as they are now, to the first `TOTALS` numbers of `out`. Row -1 has done nothing."""
    if row < 0:
        for column in range(TOTALS):
            out[column] = NEVER if column >= SENT else 0
        return
    totals, row = arrays.totals, np.uint32(row)
    for speed in range(SPEEDS):
        share = left(arrays.stamps, row, arrays.now, speed)
        for column in range(speed, MASS, SPEEDS):
            out[column] = totals[row, column] * share
    out[MASS], out[DEGREE] = totals[row, MASS], totals[row, DEGREE]
    idle = float32(arrays.now[SECONDS] - arrays.stamps[row, SECONDS])
    for column in range(SENT, TOTALS):
        out[column] = totals[row, column] + idle


@inline
def prefetch_node(totals: Array, stamps: Array, row: int) -> None:
    """Start loading what `read_node` reads."""
    for total in (0, TOTALS // 2, TOTALS - 1):
        prefetch(totals, TOTALS * row + total)
    for clock in (0, SECONDS):
        prefetch(stamps, (SPEEDS + 1) * row + clock)


@inline
def pull(counts: Array, i: int) -> float32:
    """The strength of contact i, from its counts in both directions."""
    lately, ever = counts[i, LATELY] + counts[i, BACK + LATELY], counts[i, EVER] + counts[i, BACK + EVER]
    return np.sqrt(lately + float32(0.02) * ever)  # type: ignore[no-any-return]


@inline
def copy_aged(
    old: Array, new: Array, stamps: Array, row: int, now: Array, habits: tuple[float32, float32]
) -> None:
    """Copy a node's counts from `old` to `new`, faded to the present. `habits` scale its habit counts, out and in."""
    lately, ever = left(stamps, row, now, 2), left(stamps, row, now, 3)
    idle = float32(now[SECONDS] - stamps[row, SECONDS])
    for i in range(len(old)):
        for way in (0, BACK):
            new[i, way + LATELY] = old[i, way + LATELY] * lately + TRACE
            new[i, way + EVER] = old[i, way + EVER] * ever + TRACE
            new[i, way + HABIT] = old[i, way + HABIT] * habits[way // BACK] + TRACE
            new[i, way + AGE] = old[i, way + AGE] + idle


@kernel
def lists_now(
    lists: tuple[Array, Array, Array], spans: Array, stamps: Array, now: Array, rows: Array
) -> tuple[Array, Array, Array]:
    """The lists of some nodes, faded to the present: offsets, contacts and counts."""
    offsets = np.zeros(len(rows) + 1, np.int64)
    for i in range(len(rows)):
        offsets[i + 1] = offsets[i] + (spans[rows[i], 1] if rows[i] >= 0 else 0)
    others, counts = np.empty(offsets[-1], np.int32), np.empty((offsets[-1], COUNTS), float32)
    for i in range(len(rows)):
        start, size = spans[rows[i], 0], offsets[i + 1] - offsets[i]
        for entry in range(size):
            others[offsets[i] + entry] = lists[0][start + entry]
        unfaded = float32(1), float32(1)
        copy_aged(lists[1][start : start + size], counts[offsets[i] :], stamps, rows[i], now, unfaded)
    return offsets, others, counts


@kernel
def allot(spans: Array, rows: Array, extra: Array) -> tuple[Array, Array]:
    """Those of some rows whose lists may outgrow their room, and the larger room that each should have."""
    tight, rooms, count = np.empty_like(rows), np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        prefetch(spans, 3 * rows[min(i + 8, len(rows) - 1)] + 1)
        needed = min(spans[rows[i], 1] + extra[i], LONGEST)
        tight[count], rooms[count] = rows[i], min(needed * 3 // 2 + 1, LONGEST)
        count += needed > spans[rows[i], 2]
    return tight[:count], rooms[:count]


@kernel
def move_lists(
    spans: Array,
    rows: Array,
    rooms: Array,
    starts: Array,
    old: tuple[Array, Array, Array],
    new: tuple[Array, Array, Array],
    gone: Array,
) -> None:
    """Copy some lists to new rooms, without the contacts marked in `gone`."""
    for i in range(len(rows)):
        prefetch(spans, 3 * rows[min(i + 12, len(rows) - 1)] + 1)
        ahead = spans[rows[min(i + 4, len(rows) - 1)], 0]
        prefetch(old[0], ahead)
        prefetch(old[2], ahead)
        for entry in range(ahead, ahead + 8, 2):
            prefetch(old[1], COUNTS * entry)
        row, place = rows[i], starts[i]
        for entry in range(spans[row, 0], spans[row, 0] + spans[row, 1]):
            if not (len(gone) and gone[old[0][entry]]):
                new[0][place], new[2][place] = old[0][entry], old[2][entry]
                for column in range(COUNTS):
                    new[1][place, column] = old[1][entry, column]
                place += 1
        spans[row, 0], spans[row, 1], spans[row, 2] = starts[i], place - starts[i], rooms[i]


@kernel
def contenders(rows: Array, without: Array, totals: Array, stamps: Array, now: Array) -> tuple[Array, Array]:
    """The rows that can be trending, and how popular each is. Those in the ascending `without` are left out."""
    kept, heat, size = np.empty_like(rows), np.empty(len(rows), float32), 0
    for i in range(len(rows)):
        prefetch_node(totals, stamps, rows[min(i + 8, len(rows) - 1)])
        row = rows[i]
        fast = (totals[row, IN + 1] + 2 * totals[row, FRESH_IN + 1]) * left(stamps, row, now, 1)
        kept[size], heat[size] = row, fast + 0.1 * totals[row, FRESH_IN + 2] * left(stamps, row, now, 2)
        size += totals[row, REACHED] < NEVER and not holds(without, 0, len(without), row)
    return kept[:size], heat[:size]
