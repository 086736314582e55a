"""SIMD for kernels: a row of floats as one value, which stays in registers.

numba keeps an array's running sums in memory and checks every short loop, which makes products of short rows
several times slower than the processor allows. `Lanes` support `+`, `*` and `>` (which gives 1 or 0), with each
other or with a number. LLVM maps them onto whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from streamtemp.numeric.jit import Array

LANES = 64  # The width of a plain matrix's rows. For any other width, see `as_rows`.
_WORD = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    """numba's type of this many float32 numbers in registers."""

    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes({width})")
        self.width, self.vector = width, ir.VectorType(ir.FloatType(), width)


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def as_rows(matrix: Array) -> Array:
    """View a matrix as one record a row, so that its width is known when a kernel is compiled.

    Each row must be contiguous. A uint16 matrix holds bfloat16 numbers: the upper halves of float32 ones.
    """
    return matrix.view(_record(matrix.dtype, matrix.shape[1]))[:, 0]


@cache
def _record(dtype: np.dtype, width: int) -> np.dtype:
    return np.dtype([("row", dtype, (width,))])


def _lanewise(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let kernels call a function on lanes, with other lanes or a number as its second argument."""
    type_callable(function)(lambda _: lambda left, right: left if isinstance(left, Lanes) else None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (left, right), (lanes, kind) = arguments, signature.args
        if not isinstance(kind, Lanes):
            number = context.cast(builder, right, kind, types.float32)
            first = builder.insert_element(lanes.vector(None), number, _WORD(0))
            right = builder.shuffle_vector(first, first, ir.VectorType(_WORD, lanes.width)(None))
        return emit(builder, left, right)

    for other in (Lanes, types.Number):
        lower_builtin(function, Lanes, other)(generate)


_lanewise(operator.add, lambda builder, left, right: builder.fadd(left, right, flags=["contract"]))
_lanewise(operator.mul, lambda builder, left, right: builder.fmul(left, right, flags=["contract"]))
_lanewise(
    operator.gt,
    lambda builder, left, right: builder.uitofp(builder.fcmp_ordered(">", left, right), left.type),
)


def item_address(context: Any, builder: Any, signature: Any, arguments: Any, flat: bool = False) -> Any:
    """For an intrinsic that takes an array and an index: a byte pointer to that row, or to that `flat` item."""
    kind, array = signature.args[0], context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    stride = builder.extract_value(array.strides, 0)
    if kind.layout == "C" if kind.ndim == 1 else flat:  # A constant stride saves a multiplication.
        stride = index.type(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    return builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [builder.mul(stride, index)])


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, rows: Any, row: Any) -> Any:
    """One row of `as_rows(matrix)`, or of a float32 matrix that is `LANES` wide."""
    stored = rows.dtype.typeof("row") if rows.ndim == 1 else types.NestedArray(rows.dtype, (LANES,))
    lanes, words = Lanes(stored.nitems), ir.VectorType(_WORD, stored.nitems)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(stored.dtype), lanes.width)
        address = builder.bitcast(item_address(context, builder, signature, arguments), kind.as_pointer())
        values = builder.load(address, align=1)
        if stored.dtype == types.uint16:
            values = builder.shl(builder.zext(values, words), words([16] * lanes.width))
        return builder.bitcast(values, lanes.vector)

    return lanes(rows, row), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, rows: Any, row: Any, lanes: Any) -> Any:
    """Write lanes to the start of a float32 row, or round them into a bfloat16 row of `as_rows(matrix)`."""
    is_halved = isinstance(rows.dtype, types.Record) and rows.dtype.typeof("row").dtype == types.uint16

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = item_address(context, builder, signature, arguments)
        values, words = arguments[2], ir.VectorType(_WORD, lanes.width)
        if is_halved:
            values = builder.add(builder.bitcast(values, words), words([0x8000] * lanes.width))
            values = builder.lshr(values, words([16] * lanes.width))
            values = builder.trunc(values, ir.VectorType(ir.IntType(16), lanes.width))
        builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=1)

    return types.void(rows, row, lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), lanes.vector])
        add = cgutils.get_or_insert_function(
            builder.module, shape, f"llvm.vector.reduce.fadd.v{lanes.width}f32"
        )
        return builder.call(add, [ir.FloatType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def signs(_: Any, lanes: Any) -> Any:
    """A word with a bit for each of 64 lanes, set where that lane is at least 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(
            builder.fcmp_ordered(">=", arguments[0], lanes.vector(None)), ir.IntType(LANES)
        )

    return types.int64(lanes), generate
