"""Sums over a node's neighbours: the retrofitting sweep, and the products of the spectral base.

These wait for memory, so a matrix may be *halved*: uint16, holding the upper halves of float32 numbers
(bfloat16). Its rows may lie apart, but each row must be contiguous.

A whole row is one value here, which stays in registers while a node's neighbours are added to it. numba has no
such type, so the few operations on it are written as LLVM instructions. Plain loops take four times as long.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from streamtemp.kernels.jit import Array, inline, kernel
from streamtemp.kernels.primitives import dot, draw, prefetch

_AHEAD = 16
_WORD = ir.IntType(32)


class _Row(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__(f"Row({width})")
        self.width = width


@register_model(_Row)
class _RowModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.VectorType(ir.FloatType(), row.width))


@cache
def _record(dtype: np.dtype, width: int) -> np.dtype:
    return np.dtype([("row", dtype, (width,))])


def _rows(matrix: Array) -> Array:
    """The matrix as records, so that its width is part of its type."""
    return matrix.view(_record(matrix.dtype, matrix.shape[1]))[:, 0]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the row that the first two arguments name."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    offset = builder.mul(builder.extract_value(array.strides, 0), row)
    return builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])


@intrinsic  # type: ignore[untyped-decorator]
def _scaled(_: Any, rows: Any, row: Any, weight: Any) -> Any:
    """weight·rows[row]"""
    stored = rows.dtype.typeof("row")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, words = context.get_value_type(signature.return_type), ir.VectorType(_WORD, stored.nitems)
        kind = ir.VectorType(context.get_data_type(stored.dtype), stored.nitems)
        address = builder.bitcast(_address(context, builder, signature, arguments), kind.as_pointer())
        values = builder.load(address, align=1)
        if stored.dtype == types.uint16:
            values = builder.bitcast(
                builder.shl(builder.zext(values, words), words([16] * kind.count)), floats
            )
        factor = builder.insert_element(floats(None), arguments[2], _WORD(0))
        return builder.fmul(builder.shuffle_vector(factor, factor, words(None)), values, flags=["contract"])

    return _Row(stored.nitems)(rows, row, types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def _sum(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, rows: builder.fadd(
        *rows, flags=["contract"]
    )


@intrinsic  # type: ignore[untyped-decorator]
def _store(_: Any, matrix: Any, row: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), align=1)

    return types.void(matrix, row, values), generate


@intrinsic  # type: ignore[untyped-decorator]
def _fetch(_: Any, rows: Any, row: Any) -> Any:
    """Start loading a row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _WORD, _WORD, _WORD])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for offset in range(0, rows.dtype.size, 64):
            builder.call(function, [builder.gep(address, [_WORD(offset)]), _WORD(0), _WORD(3), _WORD(1)])

    return types.void(rows, row), generate


@inline
def _halved(value: np.float32) -> np.uint16:
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


def blend_neighbours(
    indptr: Array,
    indices: Array,
    weights: Array,
    vectors: Array,
    share: Array,
    prior: Array,
    own: Array,
    out: Array,
) -> None:
    """out[v] = own[v]·prior[v] + share[v]·Σ weight(v, u)·vectors[u]. `out` may have further columns."""
    _blend(indptr, indices, weights, _rows(vectors), share, _rows(prior), own, out)


@kernel
def _blend(
    indptr: Array,
    indices: Array,
    weights: Array,
    vectors: Array,
    share: Array,
    prior: Array,
    own: Array,
    out: Array,
) -> None:
    last = len(indices) - 1
    for node in range(len(out)):
        _fetch(prior, node + _AHEAD)
        total = _scaled(prior, node, own[node])
        for edge in range(indptr[node], indptr[node + 1]):
            _fetch(vectors, indices[min(edge + _AHEAD, last)])
            total = _sum(total, _scaled(vectors, indices[edge], share[node] * weights[edge]))
        _store(out, node, total)


@kernel
def neighbour_sums(indptr: Array, indices: Array, weights: Array, values: Array) -> Array:
    """Σ weight(v, u)·values[u] for each v."""
    sums, last = np.empty(len(indptr) - 1, np.float32), len(indices) - 1
    for node in range(len(sums)):
        total = np.float32(0)
        for edge in range(indptr[node], indptr[node + 1]):
            prefetch(values, indices[min(edge + 2 * _AHEAD, last)])
            total += weights[edge] * values[indices[edge]]
        sums[node] = total
    return sums


def widen(halved: Array, out: Array) -> None:
    """Copy a halved matrix into the first columns of `out`."""
    _widen(_rows(halved), out)


@kernel
def _widen(halved: Array, out: Array) -> None:
    for row in range(len(out)):
        _store(out, row, _scaled(halved, row, 1))


@kernel
def halve(matrix: Array, pairs: Array, side: int) -> None:
    """Round the first columns of a matrix into `pairs[:, side]`."""
    for row in range(len(matrix)):
        for column in range(pairs.shape[2]):
            pairs[row, side, column] = _halved(matrix[row, column])


@kernel
def halve_with_noise(matrix: Array, lengths: Array, key: int, pairs: Array) -> None:
    """Into `pairs[:, 0]`: each row at the given length, plus random signs: faint ones, unless it was zero."""
    width = matrix.shape[1]
    for row in range(len(matrix)):
        square = dot(matrix, row, matrix, row)
        scale = lengths[row] / np.sqrt(square) if square > 0 else np.float32(0)
        noise = lengths[row] * np.float32((0.1 if square > 0 else 1.0) / np.sqrt(width))
        for first in range(0, width, 32):
            bits = np.uint32(draw(draw(key, row), first))
            values, out = matrix[row, first : first + 32], pairs[row, 0, first : first + 32]
            for column in range(len(values)):
                out[column] = _halved(scale * values[column] + (noise if bits >> column & 1 else -noise))
