"""The few steps that kernels of every file share: random draws, dot products, prefetching, selection.

Random draws are pure functions of a key and a counter, so that they depend on neither order nor thread.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamtemp.kernels.jit import Array, inline


@inline
def mix(value: Any) -> np.uint64:
    """SplitMix64's finaliser: every bit of the result depends on every bit of the value."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def draw(key: Any, counter: Any) -> int:
    """The `counter`-th 63 random bits of a key. The result can serve as a key itself."""
    step = (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mix(np.uint64(key) + step) >> np.uint64(1))  # type: ignore[return-value]


@inline
def below(key: Any, counter: Any, limit: Any) -> int:
    """A random integer in [0, limit), for limits up to 2³¹."""
    return ((draw(key, counter) >> 31) * np.int64(limit)) >> 32  # type: ignore[return-value]


@inline
def uniform(key: Any, counter: Any) -> float:
    """A random number in [0, 1)."""
    return (draw(key, counter) >> 10) * 2.0**-53


@inline
def dot(left: Array, i: Any, right: Array, j: Any) -> np.float32:
    """Row i of one float32 matrix times row j of another."""
    total = np.float32(0)
    for column in range(left.shape[1]):
        total += left[i, column] * right[j, column]
    return total


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading the item at a flat offset of a contiguous array. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(place, cgutils.voidptr_t), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(array, offset), generate


@inline
def prefetch_row(matrix: Array, row: Any) -> None:
    """Start loading a whole row of a contiguous matrix of four-byte items."""
    width = matrix.shape[1]
    for column in range(0, width, 16):
        prefetch(matrix, row * width + column)
    prefetch(matrix, row * width + width - 1)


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


@inline
def keep_best(scores: Array, rows: Array, score: Any, row: Any) -> None:
    """Replace the worst entry of a heap, which stands at 0. Among equal scores the higher row is worse.

    A heap starts as scores of -inf and rows of -1; call this when a score beats `scores[0]`.
    """
    place, size = 0, len(scores)
    while 2 * place + 1 < size:
        child = 2 * place + 1
        other = min(child + 1, size - 1)
        if scores[other] < scores[child] or (scores[other] == scores[child] and rows[other] > rows[child]):
            child = other
        if scores[child] > score or (scores[child] == score and rows[child] < row):
            break
        scores[place], rows[place] = scores[child], rows[child]
        place = child
    scores[place], rows[place] = score, row
