"""All that is worked out once for a question, and then serves both to find its candidates and to describe them."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from streamtemp.graph.associations import (
    ALIKE,
    BASKET,
    COPIED,
    ONWARD,
    SHARED,
    Associations,
    add_acquaintances,
    empty_associations,
    read_associations,
    related,
    seeds_of,
)
from streamtemp.graph.history import History, empty_history, read_history
from streamtemp.graph.recent import SENT, RecentArrays
from streamtemp.graph.tokens import Tokens, is_listed
from streamtemp.models.blend.likings import Likings, likings_of
from streamtemp.models.blend.walks import WalkTable, clear, empty_table, walk
from streamtemp.models.contacts.contact_lists import (
    AGE,
    BACK,
    COUNTS,
    EVER,
    HABIT,
    LATELY,
    NEVER,
    ContactArrays,
)
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, prefetch_row
from streamtemp.numeric.row_map import entry_of, highest

OWN_VECTOR, LONG_TASTE, SHORT_TASTE, PRESENT_TASTE = range(4)  # The rows of `tastes`.
RELATED, ALIKE_SOURCES, ACQUAINTED, HOT, WARM = range(5)  # The rows of `leaders`.
LEADERS = 32


class Knowledge(NamedTuple):
    """What `blend` reads. The first four change only when a window closes or the catalog changes."""

    contacts: ContactArrays
    vectors: Array  # With no columns if there is no embedding.
    last_active: Array  # 0 for a row that no closed window has held.
    catalog: Tokens
    log: RecentArrays
    closed: int  # The log's events of closed windows.
    closed_at: int  # When the last of those ended.
    bipartite: bool
    walks: bool


class Scratch(NamedTuple):
    """Hash tables that one question after another fills."""

    walks: WalkTable
    history: History
    associations: Associations


class Context(NamedTuple):
    """One question's walks, tastes and leaders. The numbers of entries are those of the tables in `Scratch`."""

    source: Any
    cut: int
    time: int
    basket: int  # Its size.
    counts: Array  # The source's contact list.
    tastes: Array  # Unit vectors: the source's own, and the means of its contacts' by long, short and live memory.
    walk_entries: int
    history_entries: int
    leaders: Array  # (5, LEADERS) The nodes new to the source that lead by five kinds of evidence, or -1.
    leads: Array  # (5, LEADERS) How much of it each has.
    likings: Likings


@inline
def learned(knowledge: Knowledge, row: Any) -> Any:
    """The row, if a closed window has held it, and else -1."""
    return row if 0 <= row < len(knowledge.last_active) and knowledge.last_active[row] else -1


@inline
def placed(knowledge: Knowledge, row: Any) -> Any:
    """The row, if a closed window or the catalog may have given it a vector, and else -1."""
    return row if is_listed(knowledge.catalog, row) else learned(knowledge, row)


@inline
def evidence(counts: Array, entry: Any, kind: int) -> Any:
    """One of the first three kinds, from a row of associations."""
    if kind == RELATED:
        return related(counts, entry)
    if kind == ALIKE_SOURCES:
        return counts[entry, ALIKE]
    return counts[entry, ONWARD] + counts[entry, SHARED] + counts[entry, COPIED]


@kernel
def empty_scratch() -> Scratch:
    return Scratch(empty_table(), empty_history(), empty_associations())


@kernel
def context_of(
    knowledge: Knowledge,
    scratch: Scratch,
    source: int,
    cut: int,
    time: int,
    items: Array,
    weights: Array,
    others: Array,
    counts: Array,
    trends: tuple[Array, Array],
) -> Context:
    """Fill the scratch tables for a question. `others` and `counts` are the source's contact list, if it has one."""
    log, history, found = knowledge.log, scratch.history, scratch.associations
    contacts = read_history(log, source, cut, time, history)
    seeds, strengths = (items[:BASKET], weights[:BASKET]) if len(items) else seeds_of(history, contacts)
    entries = read_associations(log, source, cut, seeds, strengths, len(items) > 0, found)
    if not knowledge.bipartite:
        entries = add_acquaintances(log, source, cut, history, contacts, found, entries)
    if len(items) and not len(others):
        others, counts = _just_met(knowledge, seeds, strengths)
    clear(scratch.walks)
    reached = walk(knowledge.contacts, scratch.walks, source, others, counts, knowledge.walks)
    tastes = _tastes(knowledge, placed(knowledge, source), others, counts, seeds, strengths)

    unmet, amounts = np.ones(entries, float32), np.zeros(entries, float32)
    for contact in range(1, contacts):
        unmet[entry_of(found.slots, found.rows, history.rows[contact])] *= (
            history.events[contact, SENT].times == 0
        )
    for row in items:
        unmet[entry_of(found.slots, found.rows, row)] = 0
    unmet[entry_of(found.slots, found.rows, source)] = 0
    leaders, leads = np.full((5, LEADERS), -1, np.int32), np.zeros((5, LEADERS), float32)
    for kind in range(ACQUAINTED if knowledge.bipartite else HOT):
        for entry in range(1, entries):
            amounts[entry] = evidence(found.counts, entry, kind) * unmet[entry]
        _lead(found.rows, amounts, leaders[kind], leads[kind])
    rows, heat = trends
    amounts = np.empty(len(rows), float32)
    for speed, kind in enumerate((HOT, WARM)):
        for i, row in enumerate(rows):
            amounts[i] = heat[i, speed] * (
                history.events[entry_of(history.slots, history.rows, row), SENT].times == 0
            )
        _lead(rows, amounts, leaders[kind], leads[kind])
    likings = likings_of(knowledge.catalog, others, counts, seeds, strengths)
    return Context(
        np.int64(source), cut, time, len(items), counts, tastes, reached, contacts, leaders, leads, likings
    )


@kernel
def _lead(rows: Array, amounts: Array, leaders: Array, leads: Array) -> None:
    """Write the rows with the highest amounts to `leaders`, and those amounts to `leads`, highest first."""
    for size, entry in enumerate(highest(amounts, LEADERS)):
        place = size
        while place and leads[place - 1] < amounts[entry]:
            leaders[place], leads[place], place = leaders[place - 1], leads[place - 1], place - 1
        leaders[place], leads[place] = rows[entry], amounts[entry]


@kernel
def _just_met(knowledge: Knowledge, items: Array, weights: Array) -> tuple[Array, Array]:
    """The contact list of a visitor who has reached these items a moment ago."""
    others, counts, size = np.empty(len(items), np.int32), np.zeros((len(items), COUNTS), float32), 0
    for i, item in enumerate(items):
        others[size], counts[size, BACK + AGE] = item, NEVER
        counts[size, LATELY] = counts[size, EVER] = counts[size, HABIT] = weights[i]
        size += learned(knowledge, item) >= 0
    return others[:size], counts[:size]


@kernel
def _tastes(
    knowledge: Knowledge, source: int, others: Array, counts: Array, seeds: Array, strengths: Array
) -> Array:
    vectors = knowledge.vectors
    tastes = np.zeros((4, vectors.shape[1]), float32)
    slow, fast, present = tastes[LONG_TASTE], tastes[SHORT_TASTE], tastes[PRESENT_TASTE]
    for i in range(len(others) if vectors.shape[1] else 0):
        prefetch_row(vectors, others[min(i + 6, len(others) - 1)])
        other, habit = np.uint32(others[i]), counts[i, HABIT]
        strength = np.sqrt(counts[i, LATELY] + counts[i, EVER])
        for column in range(vectors.shape[1]):
            slow[column] += strength * vectors[other, column]
        for column in range(vectors.shape[1] if habit > 1e-3 else 0):
            fast[column] += habit * vectors[other, column]
    for i, seed in enumerate(seeds):
        for column in range(vectors.shape[1] if placed(knowledge, seed) >= 0 else 0):
            present[column] += strengths[i] * vectors[seed, column]
    for column in range(vectors.shape[1]):
        tastes[OWN_VECTOR, column] = vectors[source, column] if source >= 0 else slow[column]
        slow[column] = slow[column] if len(others) else tastes[OWN_VECTOR, column]
    for taste in range(len(tastes)):
        scale = float32(1) / np.sqrt(dot(tastes, taste, tastes, taste) + float32(1e-12))
        for column in range(vectors.shape[1]):
            tastes[taste, column] *= scale
    return tastes
