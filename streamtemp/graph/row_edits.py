"""Merges and retractions among the rows of known nodes, through which their lists and pairs can be read."""

from collections.abc import Callable

import numpy as np

from streamtemp.numeric.arrays import distinct, pair_keys, spans
from streamtemp.numeric.jit import Array

_NO_ROWS = np.empty(0, np.int32)


class RowEdits:
    """Some rows have moved into others, their *holders*, and some pairs of holders have been retracted.

    Until the next window is learned, the tables stay as they are and queries read them through this.
    """

    def __init__(self) -> None:
        self._moved = self._holders = self._src = self._dst = _NO_ROWS  # The first ascends.
        self._touched: set[int] = set()  # The rows whose own lists have changed.
        self._in_lists = False  # Whether a row that has moved may be in any other's list.
        self._keys: Array | None = None

    def __bool__(self) -> bool:
        return bool(self._touched)

    def merge(self, rows: Array, holders: Array, in_lists: bool = True) -> "RowEdits":
        """Move distinct rows into others that have not moved. `in_lists` is false for sources that nothing reaches."""
        order = np.argsort(rows)
        rows, holders = rows[order], holders[order]
        places = self._moved.searchsorted(rows)
        self._holders = np.insert(_mapped(self._holders, rows, holders), places, holders)
        self._moved, self._keys = np.insert(self._moved, places, rows), None
        self._touched.update(rows.tolist(), holders.tolist())
        self._in_lists |= in_lists
        return self

    def retract(self, src: Array, dst: Array) -> "RowEdits":
        self._src, self._dst, self._keys = np.append(self._src, src), np.append(self._dst, dst), None
        self._touched.update(src.tolist(), dst.tolist())
        return self

    def touch(self, rows: Array) -> bool:
        """Whether any of these rows may read differently through the edits."""
        return self._in_lists or not self._touched.isdisjoint(rows.tolist())

    def holders(self, rows: Array) -> Array:
        return _mapped(rows, self._moved, self._holders)

    def members(self, rows: Array) -> tuple[Array, Array]:
        """Each row, and then all that have moved into one: the holder's place in `rows`, and the row."""
        order = np.argsort(self._holders, kind="stable")
        holders = self._holders[order]
        places, entries = spans(holders.searchsorted(rows), holders.searchsorted(rows, "right"))
        return np.append(np.arange(len(rows)), places), np.append(rows, self._moved[order[entries]])

    def retracted(self, src: Array, dst: Array) -> Array:
        """Whether each pair of holders has been retracted."""
        if self._keys is None:
            keys = distinct(pair_keys(self.holders(self._src), self.holders(self._dst)))
            self._keys = np.append(keys, np.iinfo(np.int64).max)
        keys = pair_keys(src, dst)
        found: Array = self._keys[self._keys.searchsorted(keys)] == keys
        return found

    def lists(self, rows: Array, read: Callable[[Array], tuple[Array, ...]]) -> tuple[Array, ...]:
        """The entries of some holders' lists, with those of their members: places in `rows`, holders, and the rest.

        `read` gives stored lists as offsets, rows and any further columns. Retracted pairs are still there, and a
        holder may occur twice in one list.
        """
        places, members = self.members(rows)
        offsets, others, *columns = read(members)
        places, others = places.repeat(np.diff(offsets)), self.holders(others)
        kept = np.flatnonzero(others != rows[places])
        return places[kept], others[kept], *(column[kept] for column in columns)


def _mapped(rows: Array, old: Array, new: Array) -> Array:
    """The rows, with each of the ascending `old` ones replaced by its `new` one."""
    if not len(old):
        return rows
    places = old.searchsorted(rows).clip(max=len(old) - 1)
    return np.where(old[places] == rows, new[places], rows)
