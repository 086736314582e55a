"""Maps the users' ids to rows and back, with a hash table that reads straight from Arrow's buffers.

A slot is two 64-bit words. The first is the id itself if it has at most eight bytes, or else its hash. The second
holds its length, side and row. A short id is therefore found with one memory access.
"""

import numpy as np
import pyarrow as pa

from streamtemp.ingest.columns import text_buffers
from streamtemp.numeric.arrays import State, read_only, table_size, with_room
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.random import mix
from streamtemp.numeric.threads import over_blocks

_NO_ROWS = np.empty(0, np.int32)
_BLOCK = 16_384
_AHEAD = 16  # Slots are prefetched this many ids ahead.


class IdMap:
    """Maps text or integer ids to rows and back. Each side of a bipartite network is its own name space."""

    def __init__(self) -> None:
        self._type = pa.string()
        self._slots = np.zeros((table_size(0), 2), np.int64)
        self._entries = 0
        self._text, self.text_bytes = np.zeros(0, np.uint8), 0
        self._starts, self._lengths = np.zeros(0, np.int64), np.zeros(0, np.int32)

    def find(self, ids: pa.Array, side: int) -> Array:
        """The row of each id, or -1."""
        (offsets, data), table = _bytes_of(ids), (self._slots, self._text, self._starts)
        if len(ids) <= _BLOCK:
            return find(*table, offsets, data, side, _NO_ROWS)[0]
        return np.concatenate(
            over_blocks(
                lambda i, j: find(*table, offsets[i : j + 1], data, side, _NO_ROWS)[0], len(ids), _BLOCK
            )
        )

    def add(self, ids: pa.Array, side: int, spare: Array) -> tuple[Array, int]:
        """Give absent ids rows from the front of `spare`. Returns each id's row, and how many were taken."""
        self._type = ids.type
        self._starts = with_room(self._starts, int(spare.max()) + 1)
        self._lengths = with_room(self._lengths, len(self._starts))
        if table_size(self._entries + len(ids)) > len(self._slots):
            self._refill(table_size(self._entries + len(ids)), np.zeros(len(self._starts), bool))
        offsets, data = _bytes_of(ids)
        rows, added = find(self._slots, self._text, self._starts, offsets, data, side, spare)
        self._entries += len(added)
        self._keep(rows[added], data, offsets[added].astype(np.int64), offsets[added + 1] - offsets[added])
        return rows, len(added)

    def names(self, rows: Array) -> pa.Array:
        """The ids of some rows, as they were given."""
        offsets, data = gather(self._text, self._starts[rows], self._lengths[rows])
        if pa.types.is_integer(self._type):
            return pa.Array.from_buffers(self._type, len(rows), [None, pa.py_buffer(data)])
        small = len(data) < 2**31  # Then no cast is needed, which would be most of a small query's cost.
        buffers = [None, pa.py_buffer(offsets.astype(np.int32) if small else offsets), pa.py_buffer(data)]
        names = pa.Array.from_buffers(pa.string() if small else pa.large_string(), len(rows), buffers)
        return names if small else names.cast(pa.string())

    def drop(self, rows: Array) -> None:
        """Remove some rows, and every byte of their ids."""
        gone = np.zeros(len(self._starts), bool)
        gone[rows] = True
        self._refill(len(self._slots), gone)
        self._entries -= len(rows)
        self._lengths[rows] = 0
        kept = np.flatnonzero(self._lengths)
        text, self._text, self.text_bytes = self._text, np.zeros(0, np.uint8), 0
        self._keep(kept, text, self._starts[kept], self._lengths[kept])

    def state(self, rows: Array) -> State:
        return {"ids": self.names(rows)}

    def restore(self, state: State, side: int) -> None:
        """Take back the `ids` of some `rows`."""
        if len(state["rows"]):
            self.add(state["ids"], side, state["rows"])

    def index(self) -> State:
        """The whole table, which `adopt` takes in place of `restore`."""
        arrays = {"slots": self._slots, "starts": self._starts, "lengths": self._lengths}
        return arrays | {
            "text": self._text[: self.text_bytes],
            "entries": self._entries,
            "type": str(self._type),
        }

    def adopt(self, index: State) -> None:
        self._slots, self._starts, self._lengths, self._text, self._entries, kind = index.values()
        self._type, self.text_bytes = pa.type_for_alias(kind), len(self._text)

    def _keep(self, rows: Array, data: Array, starts: Array, lengths: Array) -> None:
        """Append the ids of some rows, which are pieces of `data`, to the stored text."""
        offsets, text = gather(data, starts, lengths)
        self._text = with_room(self._text, self.text_bytes + len(text))
        self._text[self.text_bytes : self.text_bytes + len(text)] = text
        self._starts[rows], self._lengths[rows] = self.text_bytes + offsets[:-1], lengths
        self.text_bytes += len(text)

    def _refill(self, size: int, gone: Array) -> None:
        slots = np.zeros((size, 2), np.int64)
        refill(self._slots, slots, gone)
        self._slots = slots


def _bytes_of(ids: pa.Array) -> tuple[Array, Array]:
    """Offsets and bytes, without a copy. An integer id is its eight bytes."""
    if isinstance(ids, pa.StringArray):
        return text_buffers(ids)
    offsets = np.arange(8 * ids.offset, 8 * (ids.offset + len(ids) + 1), 8, dtype=np.int32)
    return read_only(offsets, np.int32), read_only(ids.buffers()[-1] or b"", np.uint8)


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
    """Look up the ids `data[offsets[i] : offsets[i + 1]]`. Returns each one's row, and which ids were added.

    With no `spare` rows, an absent id gives -1. Otherwise it takes the next spare row, which writes `slots` and
    `starts`; the caller must then copy the id to `text` and set its `starts`.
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
    """Lay the pieces `text[starts[i] : starts[i] + lengths[i]]` end to end. Returns their offsets and the bytes."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for i in range(len(starts)):
        offsets[i + 1] = offsets[i] + lengths[i]
    data = np.empty(offsets[-1], np.uint8)
    for i in range(len(starts)):
        for place in range(lengths[i]):
            data[offsets[i] + place] = text[starts[i] + place]
    return offsets, data
