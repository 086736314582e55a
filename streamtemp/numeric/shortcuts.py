"""A compiler pass that writes the commonest calls in a kernel straight as LLVM code.

numba implements `min`, `max` and the making of arrays in Python, which it compiles anew for every type and shape.
The results are the same.
"""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic


def _extreme(beats: Any) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def extreme(typing: Any, first: Any, second: Any) -> Any:
        kind = typing.unify_types(first, second)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            second_wins = context.get_function(beats, types.boolean(kind, kind))(builder, values[::-1])
            return builder.select(second_wins, values[1], values[0])

        return kind(kind, kind), generate

    return extreme


def _allocation(shape: Any, dtype: Any, zeroed: bool) -> Any:
    kind = types.Array(parse_dtype(dtype), parse_shape(shape), "C")

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        from numba.np.arrayobj import _empty_nd_impl, _parse_shape

        array = _empty_nd_impl(context, builder, kind, _parse_shape(context, builder, shape, values[0]))
        if zeroed:
            cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
        return array._getvalue()

    return kind(shape, dtype), generate


_SHORTCUTS = {
    min: _extreme(operator.lt),
    max: _extreme(operator.gt),
    np.empty: intrinsic(lambda _, shape, dtype: _allocation(shape, dtype, zeroed=False)),
    np.zeros: intrinsic(lambda _, shape, dtype: _allocation(shape, dtype, zeroed=True)),
}


@register_pass(mutates_CFG=False, analysis_only=False)
class TakeShortcuts(FunctionPass):  # type: ignore[misc]
    """Replaces those calls where they have two plain arguments."""

    _name = "streamtemp_shortcuts"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        namings = {
            own.target.name: own for block in code.blocks.values() for own in block.find_insts(ir.Assign)
        }
        for block in code.blocks.values():
            for call in block.find_exprs("call"):
                if len(call.args) == 2 and not call.kws and (new := _SHORTCUTS.get(_callee(code, call))):
                    namings[call.func.name].value = ir.Global(new.__name__, new, call.loc)
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True


def _callee(code: Any, call: Any) -> Any:
    """The function that is called, if it is a global one or numpy's."""
    named = ir_utils.guard(code.get_definition, call.func)
    if isinstance(named, ir.Expr) and named.op == "getattr":
        owner = ir_utils.guard(code.get_definition, named.value)
        return getattr(np, named.attr) if isinstance(owner, ir.Global) and owner.value is np else None
    return named.value if isinstance(named, ir.Global) else None
