"""The users' ids, and the rows that stand for them."""

import numpy as np
import pyarrow as pa

from streamtemp.kernels import ids as table
from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks
from streamtemp.stream.state import State, table_size, with_room

_NO_ROWS = np.empty(0, np.int32)
_BLOCK = 16_384


class IdMap:
    """Maps text or integer ids to rows and back. Each side of a bipartite network is its own name space."""

    def __init__(self) -> None:
        self._integers = False
        self._slots = np.zeros((table_size(0), 2), np.int64)
        self._entries = 0
        self._text, self._text_size = np.zeros(0, np.uint8), 0
        self._starts, self._lengths = np.zeros(0, np.int64), np.zeros(0, np.int32)

    def find(self, ids: pa.Array, side: int) -> Array:
        """The row of each id, or -1."""
        offsets, data = _bytes_of(ids)

        def look_up(i: int, j: int) -> Array:
            return table.find(
                self._slots, self._text, self._starts, offsets[i : j + 1], data, side, _NO_ROWS
            )[0]

        return (
            look_up(0, len(ids))
            if len(ids) <= _BLOCK
            else np.concatenate(over_blocks(look_up, len(ids), _BLOCK))
        )

    def add(self, ids: pa.Array, side: int, spare: Array) -> tuple[Array, int]:
        """Give absent ids rows from the front of `spare`. Returns each id's row, and how many were taken."""
        self._integers = pa.types.is_integer(ids.type)
        self._starts = with_room(self._starts, int(spare.max()) + 1)
        self._lengths = with_room(self._lengths, len(self._starts))
        if table_size(self._entries + len(ids)) > len(self._slots):
            self._refill(table_size(self._entries + len(ids)), np.zeros(len(self._starts), bool))
        offsets, data = _bytes_of(ids)
        rows, added = table.find(self._slots, self._text, self._starts, offsets, data, side, spare)
        self._entries += len(added)
        self._keep(rows[added], data, offsets[added].astype(np.int64), offsets[added + 1] - offsets[added])
        return rows, len(added)

    def names(self, rows: Array) -> pa.Array:
        """The ids of some rows, as they were given."""
        offsets, data = table.gather(self._text, self._starts[rows], self._lengths[rows])
        if self._integers:
            return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(data)])
        if len(data) < 2**31:  # A cast would take longer than the rest of a small query's naming.
            return pa.StringArray.from_buffers(
                len(rows), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)
            )
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.large_string(), len(rows), buffers).cast(pa.string())

    def drop(self, rows: Array) -> None:
        """Remove some rows, and every byte of their ids."""
        gone = np.zeros(len(self._starts), bool)
        gone[rows] = True
        self._refill(len(self._slots), gone)
        self._entries -= len(rows)
        self._lengths[rows] = 0
        kept = np.flatnonzero(self._lengths)
        text, self._text, self._text_size = self._text, np.zeros(0, np.uint8), 0
        self._keep(kept, text, self._starts[kept], self._lengths[kept])

    def state(self, rows: Array) -> State:
        return {"ids": self.names(rows)}

    def restore(self, state: State, side: int) -> None:
        """Take back the `ids` of some `rows`."""
        if len(state["rows"]):
            self.add(state["ids"], side, state["rows"])

    def _keep(self, rows: Array, data: Array, starts: Array, lengths: Array) -> None:
        offsets, text = table.gather(data, starts, lengths)
        self._text = with_room(self._text, self._text_size + len(text))
        self._text[self._text_size : self._text_size + len(text)] = text
        self._starts[rows], self._lengths[rows] = self._text_size + offsets[:-1], lengths
        self._text_size += len(text)

    def _refill(self, size: int, gone: Array) -> None:
        slots = np.zeros((size, 2), np.int64)
        table.refill(self._slots, slots, gone)
        self._slots = slots


def _bytes_of(ids: pa.Array) -> tuple[Array, Array]:
    """Offsets and bytes, without a copy. An integer id is its eight bytes."""
    buffers, end = ids.buffers(), ids.offset + len(ids) + 1
    if pa.types.is_integer(ids.type):
        offsets = np.arange(8 * ids.offset, 8 * end, 8, dtype=np.int32)
    else:
        offsets = np.frombuffer(buffers[1], np.int32, end)[ids.offset :]
    data = np.frombuffer(buffers[-1] or b"", np.uint8)
    # Whether an array is writable is part of its type to numba, and each type is compiled anew.
    offsets.flags.writeable = data.flags.writeable = False
    return offsets, data
