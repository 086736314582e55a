"""Small steps that kernels of every folder use: dot products, decay, prefetching, sorting and binary search."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamtemp.numeric.jit import Array, inline
from streamtemp.numeric.simd import item_address


@inline
def dot(left: Array, i: Any, right: Array, j: Any) -> np.float32:
    """Row i of one float32 matrix times row j of another."""
    total = np.float32(0)
    for column in range(left.shape[1]):
        total += left[i, column] * right[j, column]
    return total


@inline
def decay(half_lives: np.float32) -> np.float32:
    """What is left of 1 after 0 to 126 half-lives, to six digits. Unlike `np.exp2`, it calls no library."""
    whole = np.int32(half_lives + np.float32(0.5))
    x, series = (np.float32(whole) - half_lives) * np.float32(np.log(2)), np.float32(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * x + np.float32(coefficient)
    return series * np.int32((127 - whole) << 23).view(np.float32)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading one whole record, or the item at a flat index of a contiguous array. Any index is safe."""
    size = array.dtype.size if isinstance(array.dtype, types.Record) else 1

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, word = item_address(context, builder, signature, arguments, flat=True), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for offset in range(0, size, 64):
            builder.call(function, [builder.gep(address, [word(offset)]), word(0), word(3), word(1)])

    return types.void(array, index), generate


@inline
def prefetch_row(matrix: Array, row: Any) -> None:
    """Start loading a whole row of a contiguous matrix of four-byte items."""
    width = matrix.shape[1]
    for column in range(0, width, 16):
        prefetch(matrix, row * width + column)
    prefetch(matrix, row * width + width - 1)


@inline
def sort(values: Array, start: Any, stop: Any) -> None:
    """Sort `values[start:stop]` by Shell's method. numba's own sort is slower on short runs, and slow to compile."""
    gap = (stop - start) // 5 | 1 if stop - start > 24 else 1
    while gap:
        for i in range(start + gap, stop):
            value, place = values[i], i
            while place >= start + gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
        gap = gap * 5 // 11 | 1 if gap > 1 else 0


@inline
def holds(ordered: Array, start: Any, stop: Any, value: Any) -> bool:
    """Whether the ascending `ordered[start:stop]` holds a value."""
    low, high = np.int64(start), np.int64(stop)
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low < stop and ordered[low] == value  # type: ignore[no-any-return]
