"""What others reached before, with and after a source's latest items, and whom its latest contacts deal with.

The *seeds* are the source's last distinct destinations, or its basket. Each seed's latest visits lead to the places
in the visitors' own lists, where the events nearby are counted. This is the idea of sequential rules and of session
kNN (Ludewig and Jannach, "Evaluation of Session-based Recommendation Algorithms", 2018), worked out at query time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from streamtemp.graph.history import History, empty_history, read_history
from streamtemp.graph.questions import Questions
from streamtemp.graph.recent import (
    EVENT,
    LENGTH,
    OTHER,
    PLACE,
    RECEIVED,
    SENT,
    START,
    STEP,
    RecentArrays,
    before,
)
from streamtemp.numeric.arrays import floats
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.row_map import enter, entry_of

SEEDS, BASKET = 12, 48  # The most seeds from a source's history, and from a basket.
_VISITS, _OF_ONE_SEED = 640, 192  # The most visits that are read in all, and of one seed.
_OF_ONE_VISITOR = 8  # The most visits to one seed that count, so that no one source can say what follows it.
_NEAR, _TOGETHER = 6, 24  # A visitor's events that are read on each side of a visit, and within a basket.
_CONTACTS, _THEIRS = 8, 32  # The latest contacts whose own events are read, and how many of those.
_MOST = 12_000  # entries

ASSOCIATION = floats("next after_last after before together alike support onward shared copied")
"""How strongly a node goes with the seeds. The first five are about the share of a seed's visits in which it came
right after the last seed, soon after that, soon after any, soon before any, or at the same time. `alike` weighs each
visitor by how many seeds it shares, and `support` counts the visits. Between people, `onward` is how often the latest
contacts reached it, `shared` how often it reached them, and `copied` how often it was reached along with the source."""
FIELDS = ASSOCIATION.itemsize // 4
NEXT, AFTER_LAST, AFTER, BEFORE, TOGETHER, ALIKE, SUPPORT, ONWARD, SHARED, COPIED = range(FIELDS)

# A visit's source and place in that source's list, its seed, its weight, and how alike the visitor is to the asker.
_VISIT = np.dtype(
    [(name, np.int32) for name in ("visitor", "place", "seed")] + floats("share likeness").descr
)


class Associations(NamedTuple):
    """A `row_map` of the nodes that were counted."""

    slots: Array
    rows: Array
    counts: Array  # (entries, fields)


@kernel
def empty_associations() -> Associations:
    return Associations(
        np.zeros(1 << 15, np.uint16),
        np.empty(_MOST + 1, np.int32),
        np.empty((_MOST + 1, FIELDS), float32),
    )


@kernel
def seeds_of(history: History, entries: int) -> tuple[Array, Array]:
    """The source's last distinct destinations, newest first, and their weights."""
    seeds, weights, size = (
        np.empty(SEEDS, np.int32),
        np.empty(SEEDS, float32),
        min(int(history.summary[SENT].contacts), SEEDS),
    )
    for entry in range(1, entries):
        sent = history.events[entry, SENT]
        if sent.rank < SEEDS:
            seeds[int(sent.rank)], weights[int(sent.rank)] = (
                history.rows[entry],
                np.sqrt(sent.medium * np.sqrt(sent.short)),
            )
    return seeds[:size], weights[:size]


@inline
def related(counts: Array, entry: Any) -> Any:
    """One number for how an entry comes after, with and before the seeds."""
    return (
        counts[entry, AFTER_LAST]
        + counts[entry, AFTER]
        + counts[entry, TOGETHER]
        + counts[entry, BEFORE] / float32(2)
    )


@inline
def _entry(found: Associations, entries: int, row: int) -> tuple[Any, int]:
    """A row's entry, with zeros if it is new. Once the table is full, new rows share one that nothing leads to."""
    if entries == _MOST:
        return np.uint16(entry_of(found.slots, found.rows, row) or _MOST), entries
    for field in range(
        FIELDS
    ):  # Clearing the next entry each time costs less than asking whether it is needed.
        found.counts[np.uint64(entries), field] = 0
    return enter(found.slots, found.rows, entries, row)


@kernel
def _visits(log: RecentArrays, source: int, cut: int, seeds: Array, weights: Array) -> Array:
    """Records of the seeds' latest visits. The seeds share `_VISITS`, half by weight and half evenly."""
    visits, size = np.empty(_VISITS, _VISIT), 0
    slots, visitors, count = np.zeros(2048, np.uint16), np.empty(_VISITS + 2, np.int32), 1
    likeness, times = np.zeros(len(visitors), float32), np.empty(len(visitors), np.int16)
    total = remaining = weights.sum() + float32(1e-20)
    for seed, weight in enumerate(weights):
        start, stop = before(log, seeds[seed], RECEIVED, cut)
        due = (_VISITS - size) * (weight / max(remaining, weight) + 1 / (len(seeds) - seed)) / 2
        wanted, remaining = min(stop - start, int(due), _OF_ONE_SEED), remaining - weight
        share, rarity = (
            weight / total / float32(wanted + 2),
            weight / total / np.log2(float32(2 + stop - start)),
        )
        enough, times[:] = size + wanted, 0
        for entry in range(stop - 1, max(start, stop - 4 * wanted) - 1, -1):
            if size == enough:
                break
            visitor = log.entries[entry, OTHER]
            known, count = enter(slots, visitors, count, visitor)
            if times[known] < _OF_ONE_VISITOR:
                prefetch(log.spans, 6 * visitor)
                likeness[known] += rarity * (not times[known] and visitor != source)
                visit, size, times[known] = visits[size], size + 1, times[known] + 1
                visit.visitor, visit.place, visit.seed = visitor, log.entries[entry, PLACE], seed
                visit.share, visit.likeness = share, known
    for visit in visits[:size]:
        visit.likeness = likeness[int(visit.likeness)]
    return visits[:size]


@kernel
def read_associations(
    log: RecentArrays, source: int, cut: int, seeds: Array, weights: Array, basket: bool, found: Associations
) -> int:
    """Fill `found` with what goes with some seeds, of which the first is the last one. Returns the entries in use.

    For a `basket`, more is read of the visitors' own baskets.
    """
    found.slots[:], found.counts[0], found.counts[_MOST] = 0, 0, 0
    visits, entries, reach = _visits(log, source, cut, seeds, weights), 1, _TOGETHER if basket else _NEAR
    for i, visit in enumerate(visits):
        ahead = visits[min(i + 4, len(visits) - 1)]
        for offset in (-_NEAR, -2, 2, _NEAR):
            prefetch(log.entries, 3 * (log.spans[ahead.visitor, SENT, START] + ahead.place + offset) + 1)
        start = log.spans[visit.visitor, SENT, START]
        stop, at = start + log.spans[visit.visitor, SENT, LENGTH], start + visit.place
        step, first, last = log.entries[at, STEP], at, at + 1
        while first > max(start, at - reach) and log.entries[first - 1, STEP] == step:
            first -= 1
        while last < min(stop, at + 1 + reach) and log.entries[last, STEP] == step:
            last += 1
        # A large basket says less of each pair.
        dilution = float32(1) / np.sqrt(float32(max(last - first - 1, 1)))
        share, alike = visit.share, visit.likeness**2 * dilution
        for place in range(max(start, min(first, at - _NEAR)), min(stop, max(last, at + 1 + _NEAR))):
            if place == at or log.entries[np.uint64(place), EVENT] >= cut:
                continue
            entry, entries = _entry(found, entries, log.entries[np.uint64(place), OTHER])
            distance = log.entries[np.uint64(place), STEP] - step
            nearness = float32(1) / float32(max(abs(distance), 1))
            if visit.seed == 0 and distance > 0:
                found.counts[entry, NEXT] += share * (place == last)
                found.counts[entry, AFTER_LAST] += share * nearness
            found.counts[entry, AFTER if distance > 0 else BEFORE if distance else TOGETHER] += (
                share * nearness * dilution
            )
            found.counts[entry, ALIKE] += alike * nearness
            found.counts[entry, SUPPORT] += float32(1)
    return entries


@kernel
def counts_by_seed(log: RecentArrays, question: Questions, rows: Array) -> tuple[Array, Array]:
    """One question's seeds, and how some rows go with each of them alone: (rows, seeds, fields), times its weight."""
    source, cut, history, found = question.sources[0], question.cuts[0], empty_history(), empty_associations()
    seeds, weights = seeds_of(history, read_history(log, source, cut, question.times[0], history))
    if len(question.items):
        seeds, weights = question.items[:BASKET], question.weights[:BASKET]
    counts = np.zeros((len(rows), len(seeds), FIELDS), float32)
    for i, seed in enumerate(seeds):
        read_associations(log, source, cut, seeds[i : i + 1], np.ones(1, float32), True, found)
        for place, row in enumerate(rows):
            for field in range(FIELDS if row != seed else 0):
                counts[place, i, field] = (
                    weights[i] * found.counts[entry_of(found.slots, found.rows, row), field]
                )
    return seeds, counts


@kernel
def add_acquaintances(
    log: RecentArrays,
    source: int,
    cut: int,
    history: History,
    contacts: int,
    found: Associations,
    entries: int,
) -> int:
    """Add the counts that only a network of one kind of node has. Returns the new number of entries."""
    for contact in range(1, min(contacts, _CONTACTS + 1)):
        weight = history.events[contact, SENT].short + history.events[contact, RECEIVED].short
        weight = np.sqrt(min(weight, float32(1))) / float32(contact)
        for direction in (SENT, RECEIVED):
            start, stop = before(log, history.rows[contact], direction, cut)
            for i in range(min(stop - start, _THEIRS)):
                entry, entries = _entry(found, entries, log.entries[stop - 1 - i, OTHER])
                found.counts[entry, ONWARD + direction] += weight / float32(4 + i)
    start, stop = before(log, source, RECEIVED, cut)
    for i in range(min(stop - start, _CONTACTS)):
        first, last = before(log, log.entries[stop - 1 - i, OTHER], SENT, cut)
        at = first + log.entries[stop - 1 - i, PLACE]
        for place in range(max(first, at - _TOGETHER), min(last, at + 1 + _TOGETHER)):
            if place != at and log.entries[place, STEP] == log.entries[at, STEP]:
                entry, entries = _entry(found, entries, log.entries[place, OTHER])
                found.counts[entry, COPIED] += float32(1) / float32(1 + i)
    return entries
