"""A small hash table that numbers the rows which one query touches, and a fast choice of the best of them.

`slots` leads from a row to its entry, and `rows[entry]` back. Entries count from 1, in the order of their making.
Entry 0 stands for every row that is absent, so arrays that are indexed by entry hold zeros there.
"""

import numpy as np
from numpy import uint32

from streamtemp.numeric.jit import Array, inline, kernel


@inline
def _slot(slots: Array, rows: Array, row: int) -> uint32:
    mask = uint32(len(slots) - 1)
    slot = uint32(uint32(uint32(row) * uint32(2654435761)) >> uint32(16)) & mask
    rows[0] = row  # So one test finds both the row and an empty slot.
    while rows[slots[slot]] != row:
        slot = (slot + uint32(1)) & mask
    return slot


@inline
def entry_of(slots: Array, rows: Array, row: int) -> int:
    """A row's entry, or 0."""
    return slots[_slot(slots, rows, row)]  # type: ignore[no-any-return]


@inline
def enter(slots: Array, rows: Array, entries: int, row: int) -> tuple[np.uint16, int]:
    """A row's entry, which is made if need be, and the new number of entries. `slots` is uint16."""
    slot = _slot(slots, rows, row)
    fresh = slots[slot] == 0
    entry = np.uint16(slots[slot] + fresh * entries)
    slots[slot], rows[entry] = entry, row
    return entry, entries + fresh


@kernel
def highest(scores: Array, count: int) -> Array:
    """The places of the `count` highest scores above 0. Those within about a tenth of each other count as tied.

    A tally of the floats' leading bits finds the threshold several times faster than a heap would.
    """
    bits, tally, top = scores.view(uint32), np.zeros(4096, np.int16), uint32(0)
    for i in range(len(bits)):
        tally[bits[i] >> uint32(20)] += 1
        top = max(top, bits[i] >> uint32(20))
    floor, ties = np.int64(top), min(count, len(bits) - tally[0])
    while tally[floor] < ties:
        floor, ties = floor - 1, ties - tally[floor]
    places, size = np.empty(count + 1, np.int32), 0
    for i in range(len(bits)):
        level = np.int64(bits[i] >> uint32(20))
        tied = (level == floor) & (ties > 0)
        places[size], size, ties = i, size + ((level > floor) | tied), ties - tied
    return places[:size]
