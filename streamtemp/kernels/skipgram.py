"""Skip-gram with negative sampling, one position of a walk at a time.

A centre x and the m nodes around it give the objective Σ log σ(x·c) + m·K·E log σ(−x·c'), with c' drawn from
the noise. word2vec estimates the second term from m·K draws. Here a quarter as many weigh four times as much,
which is the same gradient in expectation. With m = 1, as in LINE, the step is exactly word2vec's.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import below, draw, prefetch, uniform

LANES = 32
_SIGMOID = (1 / (1 + np.exp(-np.linspace(-8, 8, 1025)))).astype(np.float32)
_AHEAD = 16
_MOST_MOVED = np.float32(0.75)


def lane_matrix(rows: int, dim: int) -> Array:
    """Zeros in the shape that `descend` needs: rows padded to whole lanes, and aligned to cache lines."""
    width = -(-dim // LANES) * LANES
    room = np.zeros(rows * width + 16, np.float32)
    skip = -room.ctypes.data % 64 // 4
    return room[skip : skip + rows * width].reshape(rows, width)


def quantiles(shares: Array, size: int) -> Array:
    """A table in which each node appears in proportion to its share, so that a draw is one look-up."""
    ends = np.cumsum(shares, dtype=np.float64)
    counts = np.diff(np.rint(ends * (size / ends[-1])).astype(np.int64), prepend=0)
    return np.repeat(np.arange(len(shares), dtype=np.int32), counts)


@kernel
def descend(
    vectors: Array,
    contexts: Array,
    walks: Array,
    rates: Array,
    noise: Array,
    kept: Array,
    window: int,
    negatives: int,
    key: int,
) -> None:
    """Train two lane matrices, which may be the same one, on each walk in turn at that walk's rate.

    `noise` is a table of quantiles, and `kept` holds each node's chance of staying in a walk.
    """
    width, most = vectors.shape[1], 2 * window * (negatives + 1)
    path, rows, steps = (
        np.empty(walks.shape[1], np.int64),
        np.empty(most, np.int64),
        np.empty(most, np.float32),
    )
    noise_key, reach_key, keep_key = draw(key, 0), draw(key, 1), draw(key, 2)
    # Negatives are drawn a little before they are used, so that their rows have time to arrive.
    coming, drawn = np.empty(_AHEAD, np.int64), _AHEAD
    for i in range(_AHEAD):
        coming[i] = noise[below(noise_key, i, len(noise))] * width

    for walk in range(len(walks)):
        rate, length = np.float32(rates[walk]), 0
        for place in range(len(path)):
            path[length] = walks[walk, place] * width
            length += uniform(keep_key, walk * len(path) + place) < kept[walks[walk, place]]
            later = walks[min(walk + 1, len(walks) - 1), place] * width
            for column in range(0, width, 16):
                prefetch(vectors, later + column)
                prefetch(contexts, later + column)

        for place in range(length):
            centre, reach, near = path[place], 1 + below(reach_key, walk * len(path) + place, window), 0
            for other in range(max(place - reach, 0), min(place + reach + 1, length)):
                rows[near] = path[other]
                near += other != place
            far = max(negatives, (near * negatives + 3) >> 2)
            for i in range(near, near + far):
                fresh = noise[below(noise_key, drawn, len(noise))] * width
                for column in range(0, width, 16):
                    prefetch(contexts, fresh + column)
                rows[i], coming[drawn & (_AHEAD - 1)] = coming[drawn & (_AHEAD - 1)], fresh
                drawn += 1

            push, moved = -rate * np.float32(near * negatives / far), np.float32(0)
            for i in range(near + far):
                terms = _spread(np.float32(0))
                for column in range(0, width, LANES):
                    terms = _fma(_load(vectors, centre + column), _load(contexts, rows[i] + column), terms)
                score = min(np.float32(8), max(np.float32(-8), _total(terms)))
                chance = _SIGMOID[np.uint32(score * np.float32(64) + np.float32(512.5))]
                steps[i] = rate - rate * chance if i < near else push * chance
                moved += abs(steps[i])
            # Around a hub many of the steps fall on one row. Were their sum to pass 1, it would diverge.
            if moved > _MOST_MOVED:
                for i in range(near + far):
                    steps[i] *= _MOST_MOVED / moved

            for column in range(0, width, LANES):
                before = after = _load(vectors, centre + column)
                for i in range(near + far):
                    step, context = _spread(steps[i]), _load(contexts, rows[i] + column)
                    after = _fma(step, context, after)
                    _store(contexts, rows[i] + column, _fma(step, before, context))
                _store(vectors, centre + column, after)


# Rows are so short that the checks around an automatically vectorised loop cost more than its arithmetic.
# So the kernel holds LANES floats as one value, which LLVM maps onto whatever registers the processor has.
class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes, _VECTOR = _Lanes("lanes"), ir.VectorType(ir.FloatType(), LANES)
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: Any, *flags: str) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, fastmath=flags)


@intrinsic  # type: ignore[untyped-decorator]
def _load(_: Any, matrix: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _lanes(matrix, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store(_: Any, matrix: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.void(matrix, types.intp, _lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def _spread(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def _fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", _VECTOR, arguments)

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def _total(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(
            builder, "vector.reduce.fadd", ir.FloatType(), [ir.FloatType()(-0.0), *arguments], "reassoc"
        )

    return types.float32(_lanes), generate
