"""A row of 64 floats that a kernel holds in registers.

numba keeps an array's running sums in memory, which makes a small matrix product several times slower than the
processor allows. `Lanes` know `+`, `*` and `>` (which gives 1 or 0), with each other or with a number.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_WORD = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, Lanes):
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, LANES)(None))


def _lanewise(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let kernels call a function on lanes, with other lanes or a number as its second argument."""
    type_callable(function)(lambda _: lambda left, right: Lanes() if isinstance(left, Lanes) else None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, arguments[0], _spread(context, builder, arguments[1], signature.args[1]))

    for other in (Lanes, types.Number):
        lower_builtin(function, Lanes, other)(generate)


_lanewise(operator.add, lambda builder, left, right: builder.fadd(left, right))
_lanewise(operator.mul, lambda builder, left, right: builder.fmul(left, right))
_lanewise(
    operator.gt, lambda builder, left, right: builder.uitofp(builder.fcmp_ordered(">", left, right), _VECTOR)
)


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, matrix: Any, row: Any) -> Any:
    """A row of a contiguous float32 matrix that is `LANES` wide."""
    return Lanes()(matrix, row), lambda *call: call[1].load(_row(*call), align=4)


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.void(matrix, row, lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        add = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(add, [ir.FloatType()(0), arguments[0]], fastmath=("reassoc",))

    return types.float32(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def signs(_: Any, lanes: Any) -> Any:
    """A word with a bit for each lane, set where that is at least 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">=", arguments[0], _VECTOR(None)), ir.IntType(LANES))

    return types.int64(lanes), generate
