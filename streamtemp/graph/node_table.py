"""A row for each node."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from streamtemp.numeric.arrays import aligned_zeros, with_room
from streamtemp.numeric.dense import gather, scatter
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Parts, Share
from streamtemp.numeric.threads import over_blocks

_BLOCK = 16_384


class Owner(Protocol):
    capacity: int
    size: int
    window: int
    share: Share

    def members(self, end: int) -> Array: ...


class NodeTable:
    """A row for each node, which starts as zeros. It grows, is saved and is cleared along with the nodes.

    Kernels may work on `values` directly. That array is replaced when it grows, so keep no reference to it.
    """

    def __init__(self, nodes: Owner, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.nodes = nodes
        self.values: Array = np.zeros((nodes.capacity, *shape), dtype)
        self.changed: Array = np.zeros(nodes.capacity, np.int32)  # The last window to `write` each row.
        self._spare: Array = np.empty(0)
        self._words = self.values.size > 0 and self.values.itemsize % 4 == 0  # Rows that kernels can move.

    @property
    def parts(self) -> Parts["NodeTable"]:
        return Parts(self)

    def read(self, rows: Array, out: Array | None = None) -> Array:
        """A copy of some rows, with zeros for row -1."""
        values = self.values
        out = np.empty((len(rows), *values.shape[1:]), values.dtype) if out is None else out
        if self._words and len(rows) and values.flags.c_contiguous:
            rows, matrix, into = rows.astype(np.int32, copy=False), _as_words(values), _as_words(out)
            over_blocks(lambda i, j: gather(matrix, rows[i:j], into[i:j]), len(rows), _BLOCK)
        else:
            out[:] = values[rows]
            out[rows < 0] = 0
        return out

    def view(self, *columns: Array) -> tuple[Array, ...]:
        """A matrix that holds some columns of rows, which must not be changed, and their places in it."""
        return self.values, *columns

    def last_changed(self, rows: Array) -> Array:
        windows: Array = self.changed[rows]
        return windows

    def raise_to(self, rows: Array, values: Array) -> None:
        """Give each row, which may occur many times, the greatest of its values and its own."""
        np.maximum.at(self.values, rows, values)

    def write(self, rows: Array, values: Array) -> None:
        """Set some distinct rows."""
        own = self.values
        if (
            self._words
            and len(rows)
            and own.flags.c_contiguous
            and values.shape == (len(rows), *own.shape[1:])
        ):
            rows, matrix = rows.astype(np.int32, copy=False), _as_words(own)
            words = _as_words(np.ascontiguousarray(values, own.dtype))
            over_blocks(lambda i, j: scatter(matrix, rows[i:j], words[i:j]), len(rows), _BLOCK)
        else:
            own[rows] = values
        self.changed[rows] = self.nodes.window

    @property
    def has_spare(self) -> bool:
        return self._spare.shape == self.values.shape

    def spare(self) -> Array:
        """An array for a `replacement`, of which every row in use must be set. The two then take turns."""
        if not self.has_spare:
            self._spare = aligned_zeros(self.values.shape, self.values.dtype)
        return self._spare

    def replacement(self, values: Array, changed: Array) -> Callable[[], None]:
        """Prepare to swap in an array of the table's own shape. The result does so at once, however large it is."""
        windows = self.changed.copy()
        windows[: len(changed)][changed] = self.nodes.window

        def replace() -> None:
            self._spare = self.values if values is self._spare else self._spare
            self.values, self.changed = values, windows

        return replace

    def grow(self, rows: int) -> None:
        self._spare = np.empty(0)
        self.values, self.changed = with_room(self.values, rows), with_room(self.changed, rows)


def _as_words(values: Array) -> Array:
    return values.reshape(len(values), -1).view(np.float32)
