"""An array with a row for each node, in which models keep what they know."""

import weakref
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from streamtemp.numeric.arrays import with_room
from streamtemp.numeric.dense import gather, scatter
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Parts, Share
from streamtemp.numeric.threads import over_blocks

_BLOCK = 16_384
_FEW = 64  # numpy writes so few rows sooner than a kernel is called.


class Owner(Protocol):
    """What a table needs to know of its `Nodes`."""

    capacity: int
    size: int
    window: int
    share: Share

    def members(self, end: int) -> Array: ...


class NodeTable:
    """An array with a row for each node. A model makes one with `self.table(name, shape, dtype)`.

    A row starts as zeros. The engine grows the table as nodes arrive, saves it in every checkpoint, and clears the
    row of a node that is dropped.

    Attributes
    ----------
    values : array of shape (capacity, *shape)
        The rows, for numpy or a kernel to work on directly. Growing replaces this array, so keep no reference to it.
        A model that runs on a cluster has no `values`, and uses `read` and `write`.

    Examples
    --------
    >>> from streamtemp.graph.nodes import Nodes
    >>> nodes = Nodes(bipartite=False)
    >>> table = nodes.table("counts", (2,))
    >>> table.write(np.array([3]), np.array([[1.0, 2.0]]))
    >>> table.read(np.array([3, -1])).tolist()
    [[1.0, 2.0], [0.0, 0.0]]
    """

    def __init__(self, nodes: Owner, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.nodes: Owner = weakref.proxy(nodes)  # A cycle would keep the arrays until the collector runs.
        self.values: Array = np.zeros((nodes.capacity, *shape), dtype)
        self.changed: Array = np.zeros(nodes.capacity, np.int32)  # The last window to `write` each row.
        self._words = self.values.size > 0 and self.values.itemsize % 4 == 0  # Rows that kernels can move.

    @property
    def parts(self) -> Parts["NodeTable"]:
        """The table's part in each shard, for work that is sent to where the rows are."""
        return Parts(self)

    def read(self, rows: Array, out: Array | None = None) -> Array:
        """A copy of some rows, with zeros for row -1. It is written to `out`, if that is given."""
        values = self.values
        out = np.empty((len(rows), *values.shape[1:]), values.dtype) if out is None else out
        if self._words and len(rows) and values.flags.c_contiguous:
            rows, matrix, into = rows.astype(np.int32, copy=False), _as_words(values), _as_words(out)
            over_blocks(lambda i, j: gather(matrix, rows[i:j], into[i:j]), len(rows), _BLOCK)
        else:
            out[:] = values.take(rows, axis=0, mode="clip")
            out[(rows < 0) | (rows >= len(values))] = 0
        return out

    def view(self, *columns: Array) -> tuple[Array, ...]:
        """A read-only matrix that holds the rows named in some arrays, then each array as places in that matrix."""
        return self.values, *columns

    def last_changed(self, rows: Array) -> Array:
        """The last window in which each row was set by `write` or by a `replacement`."""
        windows: Array = self.changed[rows]
        return windows

    def raise_to(self, rows: Array, values: Array, ceiling: float = np.inf) -> None:
        """Raise each row to its value, if that is greater. A row may occur many times.

        A row that is above the ceiling starts again from zero.
        """
        self.values[rows[self.values[rows] > ceiling]] = 0
        np.maximum.at(self.values, rows, values)

    def write(self, rows: Array, values: Array) -> None:
        """Set some distinct rows, and note that they changed in the present window."""
        own, shape = self.values, (len(rows), *self.values.shape[1:])
        if self._words and len(rows) > _FEW and own.flags.c_contiguous and values.shape == shape:
            rows, matrix = rows.astype(np.int32, copy=False), _as_words(own)
            words = _as_words(np.ascontiguousarray(values, own.dtype))
            over_blocks(lambda i, j: scatter(matrix, rows[i:j], words[i:j]), len(rows), _BLOCK)
        else:
            own[rows] = values
        self.changed[rows] = self.nodes.window

    def replacement(self, values: Array, changed: Array) -> Callable[[], None]:
        """Return a call that swaps in `values`, an array like the table's. `changed` marks the rows that differ."""
        windows = self.changed.copy()
        windows[: len(changed)][changed] = self.nodes.window

        def replace() -> None:
            self.values, self.changed = values, windows

        return replace

    def grow(self, rows: int) -> None:
        # Zeros that nothing has written take no memory, and `changed` stays so in a table that only kernels write.
        self.values, written = with_room(self.values, rows), self.changed.any()
        self.changed = with_room(self.changed, rows) if written else np.zeros(len(self.values), np.int32)

    def clear(self, rows: Array) -> None:
        self.values[rows], self.changed[rows[self.changed[rows] > 0]] = 0, 0


def _as_words(values: Array) -> Array:
    return values.reshape(len(values), -1).view(np.float32)
