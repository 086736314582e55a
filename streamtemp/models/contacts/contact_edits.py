"""Contact lists and totals as they are after merges and retractions."""

from collections.abc import Callable

import numpy as np

from streamtemp.graph.row_edits import RowEdits
from streamtemp.models.contacts.contact_lists import (
    AGE,
    BACK,
    BORN,
    DEGREE,
    EVER,
    LATELY,
    LONGEST,
    MASS,
    NEVER,
    SECONDS,
    SENT,
    SPEEDS,
    STAMP,
    TRACE,
)
from streamtemp.numeric.arrays import pair_keys
from streamtemp.numeric.jit import Array

_NO_EVENTS = np.where(np.arange(BACK) == AGE, NEVER, TRACE)  # In one direction.
_AGES = [AGE, BACK + AGE]


def edited_lists(
    rows: Array, edits: RowEdits, read: Callable[[Array], tuple[Array, Array, Array]]
) -> tuple[Array, Array, Array]:
    """Some nodes' lists, as `read` gives them but with the edits: offsets, contacts and counts, strongest first."""
    places, others, counts = edits.lists(rows, read)
    counts[edits.retracted(rows[places], others), :BACK] = _NO_EVENTS
    counts[edits.retracted(others, rows[places]), BACK:] = _NO_EVENTS
    keys, firsts, entries = np.unique(pair_keys(places, others), return_index=True, return_inverse=True)
    sums = counts[firsts]
    if len(again := np.flatnonzero(firsts[entries] != np.arange(len(entries)))):
        ages = sums[:, _AGES]
        np.minimum.at(ages, entries[again], counts[again][:, _AGES])
        np.add.at(sums, entries[again], counts[again])
        sums[:, _AGES] = ages
    order = np.lexsort((firsts, -pulls_of(sums), keys >> 32))
    order = order[sums[:, _AGES].min(axis=1)[order] < NEVER / 2]
    places = keys[order] >> 32
    kept = np.arange(len(order)) - places.searchsorted(places) < LONGEST
    offsets = places[kept].searchsorted(np.arange(len(rows) + 1))
    return offsets, keys[order[kept]].astype(np.int32), sums[order[kept]]


def pulls_of(counts: Array) -> Array:
    """What `contact_lists.pull` gives for each contact."""
    lately, ever = counts[:, LATELY] + counts[:, BACK + LATELY], counts[:, EVER] + counts[:, BACK + EVER]
    pulls: Array = np.sqrt(lately + np.float32(0.02) * ever)
    return pulls


def edited_totals(rows: Array, edits: RowEdits, totals: Array, stamps: Array) -> Array:
    """Some nodes' totals as of the last stamp, with those of the nodes that are merged into them."""
    places, members = edits.members(rows)
    own = totals[members]
    gone_by = stamps[-1] - stamps[own[:, STAMP].astype(np.int64)]
    own[:, :MASS] = (
        own[:, :MASS] * np.tile(np.exp2(-gone_by[:, :SPEEDS].clip(max=40)), MASS // SPEEDS) + TRACE
    )
    own[:, SENT:STAMP], own[:, STAMP] = np.abs(own[:, SENT:STAMP] + gone_by[:, SECONDS:]), len(stamps) - 1
    result, places, own = own[: len(rows)], places[len(rows) :], own[len(rows) :]
    for combine, columns in (
        (np.add, np.s_[: DEGREE + 1]),
        (np.minimum, np.s_[SENT:BORN]),
        (np.maximum, BORN),
    ):
        combine.at(result[:, columns], places, own[:, columns])
    return result
