"""Plain numpy steps that several folders share: aligned and growing arrays, distinct values, and pair keys."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks

_COPIED = 1 << 23  # The bytes that one thread copies at a time.

State: TypeAlias = dict[str, Any]
"""What a part of the engine saves: a dict of numpy arrays, Arrow arrays, plain JSON values and such dicts."""


def with_room(array: Array, rows: int) -> Array:
    """The array itself if it has that many rows, or else a copy with zeros to spare."""
    if rows <= len(array):
        return array
    grown = aligned_zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    block = _COPIED // max(array[:1].nbytes, 1) + 1
    over_blocks(lambda i, j: np.copyto(grown[i:j], array[i:j]), len(array), block)
    return grown


def read_only(buffer: Any, dtype: DTypeLike) -> Array:
    """A buffer as an array that cannot be written. numba compiles a kernel anew for each of the two kinds."""
    return np.frombuffer(memoryview(buffer).toreadonly(), dtype)


def table_size(entries: int) -> int:
    """The number of slots, a power of two, that keeps a hash table at most two thirds full."""
    return 1 << max(entries * 3 // 2, 15).bit_length()


def distinct(values: Array) -> Array:
    """The distinct values, ascending. Sorting is several times faster here than `np.unique`."""
    ordered, first = values.copy(), np.empty(len(values), bool)
    ordered.sort()
    first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return ordered[first]


def is_among(values: Array, others: Array) -> Array:
    """Whether each value is one of the others. For many pair keys, `np.isin` takes several times as long."""
    if not len(others):
        return np.zeros(values.shape, bool)
    ordered = np.sort(others)
    found: Array = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return found


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that fetching a row takes no more lines than it fills."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 128, np.uint8)
    start = -raw.ctypes.data % 128
    return raw[start : start + size].view(dtype).reshape(shape)


def pair_keys(src: Array, dst: Array) -> Array:
    """One integer for each pair of rows, which sorts by source and then by destination."""
    keys: Array = src.astype(np.int64) << 32 | dst
    return keys


def distinct_pairs(src: Array, dst: Array, mirrored: bool = False) -> Array:
    """The ascending keys of the distinct pairs, and if `mirrored` of their reverses too."""
    keys = pair_keys(src, dst)
    return distinct(np.concatenate([keys, pair_keys(dst, src)]) if mirrored else keys)


def spans(firsts: Array, lasts: Array) -> tuple[Array, Array]:
    """All the ranges from `firsts[i]` up to `lasts[i]`, laid end to end: each entry's i, and the entries."""
    sizes = lasts - firsts
    owners = np.arange(len(sizes)).repeat(sizes)
    return owners, np.arange(len(owners)) + (lasts - sizes.cumsum())[owners]


def floats(fields: str) -> np.dtype[Any]:
    """A record of float32 fields, whose names are given with spaces between them."""
    return np.dtype([(name, np.float32) for name in fields.split()])
