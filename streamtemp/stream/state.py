"""What state is made of, and how its arrays grow."""

from typing import Any, TypeAlias

import numpy as np

from streamtemp.kernels.dense import aligned_zeros
from streamtemp.kernels.jit import Array

State: TypeAlias = dict[str, Any]
"""Named numpy arrays, Arrow arrays, plain JSON values, and further states."""


def with_room(array: Array, rows: int) -> Array:
    """The array itself if it has that many rows, or else a copy with zeros to spare."""
    if rows <= len(array):
        return array
    grown = aligned_zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def table_size(entries: int) -> int:
    """The number of slots, a power of two, that keeps a hash table at most two thirds full."""
    return 1 << max(entries * 3 // 2, 15).bit_length()


def distinct(values: Array) -> Array:
    """The distinct values, ascending. Sorting is several times faster here than `np.unique`."""
    ordered = np.sort(values)
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return ordered[first]
