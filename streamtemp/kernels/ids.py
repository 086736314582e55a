"""A hash table from byte strings to rows, read straight from Arrow's buffers.

A slot is two words: the id itself if it has at most eight bytes, or else its hash; then its length, its
side and its row. Short ids are therefore found without a second trip to memory.
"""

import numpy as np

from streamtemp.kernels.jit import Array, inline, kernel
from streamtemp.kernels.primitives import mix, prefetch

_AHEAD = 16


@inline
def _key(data: Array, start: int, stop: int) -> np.int64:
    key = np.uint64(0)
    for first in range(start, stop, 8):
        word = np.uint64(0)
        for place in range(first, min(first + 8, stop)):
            word = (word << np.uint64(8)) | np.uint64(data[place])
        key = mix(key) ^ word
    return np.int64(key)


@inline
def _home(slots: Array, key: np.int64, tag: int) -> int:
    return np.int64(mix(key + (tag << 56)) >> np.uint64(1)) & (len(slots) - 1)  # type: ignore[return-value]


@inline
def _same(left: Array, i: int, right: Array, j: int, length: int) -> bool:
    for place in range(length):  # noqa: SIM110
        if left[i + place] != right[j + place]:
            return False
    return True


@kernel
def find(
    slots: Array, text: Array, starts: Array, offsets: Array, data: Array, side: int, spare: Array
) -> tuple[Array, Array]:
    """The row of each id, and the places of the ids that were added.

    With no `spare` rows, an absent id gives -1. Otherwise it takes the next of them, and the caller then
    copies it to `text` and notes where in `starts`.
    """
    count = len(offsets) - 1
    keys, rows, added = np.empty(count, np.int64), np.empty(count, np.int32), np.empty(len(spare), np.int64)
    used = 0
    for ahead in range(count + _AHEAD):
        if ahead < count:
            keys[ahead] = _key(data, offsets[ahead], offsets[ahead + 1])
            prefetch(slots, 2 * _home(slots, keys[ahead], 2 * (offsets[ahead + 1] - offsets[ahead]) + side))
        i = ahead - _AHEAD
        if i < 0:
            continue
        length = offsets[i + 1] - offsets[i]
        tag, row = 2 * length + side, -1
        slot = _home(slots, keys[i], tag)
        while slots[slot, 1] != 0:
            label = slots[slot, 1]
            if slots[slot, 0] == keys[i] and label >> 32 == tag:
                found = label & 0xFFFFFFFF
                # A row added by this very call has no text yet: its start holds ~offset into `data`.
                if length <= 8 or (
                    _same(text, starts[found], data, offsets[i], length)
                    if starts[found] >= 0
                    else _same(data, ~starts[found], data, offsets[i], length)
                ):
                    row = found
                    break
            slot = (slot + 1) & (len(slots) - 1)
        if row < 0 and len(spare):
            row, added[used] = spare[used], i
            used += 1
            slots[slot, 0], slots[slot, 1], starts[row] = keys[i], tag << 32 | row, ~np.int64(offsets[i])
        rows[i] = row
    return rows, added[:used]


@kernel
def refill(old: Array, slots: Array, gone: Array) -> None:
    """Move every entry of `old` into the empty `slots`, but for those whose row is marked as gone."""
    for place in range(len(old)):
        if place + _AHEAD < len(old):
            prefetch(slots, 2 * _home(slots, old[place + _AHEAD, 0], old[place + _AHEAD, 1] >> 32))
        key, label = old[place, 0], old[place, 1]
        if label != 0 and not gone[label & 0xFFFFFFFF]:
            slot = _home(slots, key, label >> 32)
            while slots[slot, 1] != 0:
                slot = (slot + 1) & (len(slots) - 1)
            slots[slot, 0], slots[slot, 1] = key, label


@kernel
def gather(text: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Pieces of a text laid end to end: their offsets, and the bytes."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for i in range(len(starts)):
        offsets[i + 1] = offsets[i] + lengths[i]
    data = np.empty(offsets[-1], np.uint8)
    for i in range(len(starts)):
        for place in range(lengths[i]):
            data[offsets[i] + place] = text[starts[i] + place]
    return offsets, data
