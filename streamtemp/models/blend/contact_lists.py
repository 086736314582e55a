"""Bounded lists of each node's contacts, strongest first, and each node's totals.

All lists share three arrays: `others`, `counts` and `pulls`, the weight by which walks choose. `spans[node]` is a
list's start, length and room. A node's figures are as of `stamps[node]`, which like `now` holds the half-lives
gone by at each of four speeds, and then the time in seconds.
"""

from typing import Any

import numpy as np
from numpy import float32

from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import holds, prefetch

LONGEST = 512
SPEEDS = SECONDS = 4
# A contact's counts, outgoing and then from BACK on incoming: at the two slowest speeds, fading with each
# of the node's own events, and the seconds since the last.
LATELY, EVER, HABIT, AGE, BACK, COUNTS = 0, 1, 2, 3, 4, 8
# A node's totals. At each speed: links out and in, and first-time links out and in. Then the sum of its pulls,
# its degree, and the seconds since its last event out, its last event in, and its first.
OUT, IN, FRESH_OUT, FRESH_IN, MASS, DEGREE, SENT, REACHED, BORN, TOTALS = 0, 4, 8, 12, 16, 17, 18, 19, 20, 21
NEVER = float32(1e18)
TRACE = float32(1e-20)  # Keeps a fading count clear of slow subnormal numbers.


@inline
def left(stamps: Array, row: Any, now: Array, speed: int) -> float32:
    """The share of a node's counts at one speed that has not yet faded."""
    return np.exp2(float32(max(stamps[row, speed] - now[speed], -40)))  # type: ignore[no-any-return]


@inline
def prefetch_node(totals: Array, stamps: Array, row: int) -> None:
    for total in (0, TOTALS // 2, TOTALS - 1):
        prefetch(totals, TOTALS * row + total)
    for clock in (0, SECONDS):
        prefetch(stamps, (SPEEDS + 1) * row + clock)


@inline
def pull(counts: Array, i: int) -> float32:
    lately, ever = counts[i, LATELY] + counts[i, BACK + LATELY], counts[i, EVER] + counts[i, BACK + EVER]
    return np.sqrt(lately + float32(0.02) * ever)  # type: ignore[no-any-return]


@inline
def copy_aged(
    old: Array, new: Array, stamps: Array, row: int, now: Array, habits: tuple[float32, float32]
) -> None:
    """Copy a node's counts, brought to the present, with so much left of its habits in each direction."""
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
        copy_aged(
            lists[1][start : start + size],
            counts[offsets[i] :],
            stamps,
            rows[i],
            now,
            (float32(1), float32(1)),
        )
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
    """Those of some rows that have been reached, and are not in the ascending `without`, and how popular they are."""
    kept, heat, size = np.empty_like(rows), np.empty(len(rows), float32), 0
    for i in range(len(rows)):
        prefetch_node(totals, stamps, rows[min(i + 8, len(rows) - 1)])
        row = rows[i]
        fast = (totals[row, IN + 1] + 2 * totals[row, FRESH_IN + 1]) * left(stamps, row, now, 1)
        kept[size], heat[size] = row, fast + 0.1 * totals[row, FRESH_IN + 2] * left(stamps, row, now, 2)
        size += totals[row, REACHED] < NEVER and not holds(without, 0, len(without), row)
    return kept[:size], heat[:size]
