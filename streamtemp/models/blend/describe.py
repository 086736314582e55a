"""Compiles the table of features into one kernel, which describes a source's candidates."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy import float32

from streamtemp.models.blend.contact_lists import (
    AGE,
    BACK,
    CONTACT,
    COUNTS,
    NEVER,
    NODE,
    TOTALS,
    ContactArrays,
    prefetch_node,
    read_node,
)
from streamtemp.models.blend.features import FEATURES
from streamtemp.models.blend.signals import Pair, products_of, walks_to
from streamtemp.models.blend.walks import OWN, THREE, TWO, WalkTable, entry_of
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch_row

WIDTH = len(FEATURES)
_COMPILED: tuple[Any, ...] = tuple(inline(feature.compute) for feature in FEATURES)
for _feature in _COMPILED:  # Python never calls them, and its wrappers would take most of the compiling time.
    _feature.targetoptions.update(no_cpython_wrapper=True, no_cfunc_wrapper=True)


@intrinsic  # type: ignore[untyped-decorator]
def _write_features(typing: Any, pair: Any, row: Any) -> Any:
    """`row[column] = FEATURES[column].compute(pair)` for every column, unrolled, which a numba loop cannot do."""
    kinds = [typing.resolve_value_type(feature) for feature in _COMPILED]
    calls = [(kind, typing.resolve_function_type(kind, (pair,), {})) for kind in kinds]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(row)(context, builder, arguments[1]).data
        values = [context.get_function(kind, call)(builder, arguments[:1]) for kind, call in calls]
        for column, (value, (_, call)) in enumerate(zip(values, calls, strict=True)):
            value = context.cast(builder, value, call.return_type, types.float32)
            builder.store(value, builder.gep(data, [context.get_constant(types.intp, column)]))

    return types.void(pair, row), generate


@inline
def _take_logarithms(values: Array) -> None:
    """x ← log₂(1 + x), to within 0.008 and at most 31, read off the float's own bits."""
    for i in range(len(values)):
        bits = float32(values[i] + float32(1)).view(np.int32)
        whole = float32(np.int32(bits - 0x3F800000)) * float32(2**-23)
        part = float32(np.int32(bits & 0x7FFFFF)) * float32(2**-23)
        values[i] = min(whole + float32(0.3466) * part * (float32(1) - part), float32(31))


@kernel
def describe(
    contacts: ContactArrays,
    vectors: Array,
    table: WalkTable,
    source: int,
    counts: Array,
    tastes: Array,
    candidates: Array,
    features: Array,
) -> None:
    """Write a row of `features` for each candidate. `counts` is the source's contact list, `table` its walks."""
    totals, met = np.empty(2 * TOTALS, float32), np.zeros((len(counts) + 1) * COUNTS, float32)
    met[AGE] = met[BACK + AGE] = NEVER  # The first record stands for a candidate that is no contact.
    for i, count in enumerate(counts.reshape(-1)):
        met[COUNTS + i] = count
    nodes, records, of_candidate = totals.view(NODE), met.view(CONTACT), totals[TOTALS:]
    read_node(contacts, source, totals)
    for i, candidate in enumerate(candidates):
        ahead = candidates[min(i + 6, len(candidates) - 1)]
        prefetch_node(contacts.totals, contacts.stamps, ahead)
        prefetch_row(vectors, ahead)
        read_node(contacts, candidate, of_candidate)
        entry = entry_of(table.slots, table.nodes, candidate)
        contact = records[np.uint32(table.notes[OWN, entry])]
        pair = Pair(
            source=nodes[0],
            candidate=nodes[1],
            sent=contact.sent,
            received=contact.received,
            two_steps=walks_to(table, TWO, entry),
            three_steps=walks_to(table, THREE, entry),
            vector=products_of(vectors, tastes, candidate),
            contacts=len(counts),
            known=candidate >= 0,
        )
        _write_features(pair, features[i])
    _take_logarithms(features.reshape(-1))
