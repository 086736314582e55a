"""Compiles the table of features into one kernel, which describes a source's candidates."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy import float32

from streamtemp.graph.activity import read_activity
from streamtemp.graph.associations import ASSOCIATION
from streamtemp.graph.recent import RECEIVED, SENT
from streamtemp.models.blend.context import (
    ACQUAINTED,
    ALIKE_SOURCES,
    HOT,
    RELATED,
    WARM,
    Context,
    Knowledge,
    Scratch,
    evidence,
    learned,
    placed,
)
from streamtemp.models.blend.features import FEATURES
from streamtemp.models.blend.likings import match
from streamtemp.models.blend.signals import Asked, Pair, products_of, standing, walks_to
from streamtemp.models.blend.walks import OWN, THREE, TWO
from streamtemp.models.contacts.contact_lists import (
    AGE,
    BACK,
    CONTACT,
    COUNTS,
    NEVER,
    NODE,
    TOTALS,
    prefetch_node,
    read_node,
)
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch_row
from streamtemp.numeric.row_map import entry_of

WIDTH = len(FEATURES)
_COMPILED: tuple[Any, ...] = tuple(inline(feature.compute) for feature in FEATURES)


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
    knowledge: Knowledge, scratch: Scratch, context: Context, candidates: Array, features: Array
) -> None:
    """Write a row of `features` for each of a question's candidates."""
    contacts, vectors, (walks, history, found) = knowledge.contacts, knowledge.vectors, scratch
    activities = read_activity(knowledge.log, candidates, context.cut, context.time)
    totals, met = np.empty(2 * TOTALS, float32), np.zeros((len(context.counts) + 1) * COUNTS, float32)
    met[AGE] = met[BACK + AGE] = NEVER  # The first record stands for a candidate that is no contact.
    for i, count in enumerate(context.counts.reshape(-1)):
        met[COUNTS + i] = count
    nodes, records, of_candidate = totals.view(NODE), met.view(CONTACT), totals[TOTALS:]
    associations = found.counts.reshape(-1).view(ASSOCIATION)
    read_node(contacts, learned(knowledge, context.source), totals)
    since_close = max(context.time - knowledge.closed_at, 0) * 1e-6
    asked = Asked(
        float32(since_close),
        float32(context.cut - knowledge.closed),
        float32(context.basket),
        float32(len(context.counts)),
    )
    for i, candidate in enumerate(candidates):
        ahead = candidates[min(i + 6, len(candidates) - 1)]
        prefetch_node(contacts.totals, contacts.stamps, ahead)
        prefetch_row(vectors, ahead)
        row = learned(knowledge, candidate)
        read_node(contacts, row, of_candidate)
        walked = entry_of(walks.slots, walks.nodes, candidate)
        contact = records[np.uint32(walks.notes[OWN, walked])]
        lately, associated = (
            entry_of(history.slots, history.rows, candidate),
            entry_of(found.slots, found.rows, candidate),
        )
        activity = activities[i]
        pair = Pair(
            source=nodes[0],
            candidate=nodes[1],
            sent=contact.sent,
            received=contact.received,
            two_steps=walks_to(walks, TWO, walked),
            three_steps=walks_to(walks, THREE, walked),
            vector=products_of(vectors, context.tastes, placed(knowledge, candidate)),
            known=row >= 0,
            match=match(knowledge.catalog, context.likings, candidate),
            asked=asked,
            to=history.events[lately, SENT],
            back=history.events[lately, RECEIVED],
            outgoing=history.summary[SENT],
            incoming=history.summary[RECEIVED],
            goes=associations[associated],
            activity=activity,
            related=standing(context.leads, RELATED, evidence(found.counts, associated, RELATED)),
            alike=standing(context.leads, ALIKE_SOURCES, evidence(found.counts, associated, ALIKE_SOURCES)),
            acquainted=standing(context.leads, ACQUAINTED, evidence(found.counts, associated, ACQUAINTED)),
            hot=standing(context.leads, HOT, activity.heat_256),
            warm=standing(context.leads, WARM, activity.heat_2048),
        )
        _write_features(pair, features[i])
    _take_logarithms(features.reshape(-1))
