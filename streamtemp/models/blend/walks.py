"""Two- and three-step random-walk probabilities from one source.

Each step follows at most 32 contacts of at most 32 nodes, which bounds the cost at hubs.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from streamtemp.models.contacts.contact_lists import BACK, HABIT, LONGEST, MASS, TOTALS, ContactArrays, pull
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.row_map import enter, entry_of, highest

# The lines of `notes`. From TWO and from THREE on stand the probability by long memory, that by habit, and the
# number of walks. OWN is the node's place in the source's own contact list, counted from 1.
TWO, THREE, OWN = 0, 3, 6
_BRANCHES = 32  # A walk takes only a node's strongest contacts.
_BITS = 14


class WalkTable(NamedTuple):
    """A small hash table of the nodes that walks have reached. Entry 0 stands for every other node."""

    slots: Array  # Leads from a node to its entry.
    nodes: Array  # (entries,)
    notes: Array  # (OWN + 1, entries)


@kernel
def empty_table() -> WalkTable:
    most = LONGEST + 2 * _BRANCHES**2 + 16
    return WalkTable(
        np.zeros(1 << _BITS, np.uint16), np.empty(most, np.int32), np.zeros((OWN + 1, most), float32)
    )


@kernel
def clear(table: WalkTable) -> None:
    table.slots[:], table.notes[:] = 0, 0


@kernel
def _step(
    contacts: ContactArrays, table: WalkTable, entries: int, ends: Array, chances: Array, note: int
) -> int:
    """Spread the walks' two probabilities from their ends so far to those nodes' contacts."""
    others, pulls, spans, totals = contacts.others, contacts.pulls, contacts.spans, contacts.totals
    slots, nodes, notes = table
    for node in ends:
        prefetch(spans, 3 * node)
        prefetch(totals, TOTALS * node + MASS)
    for node in ends:
        for contact in range(spans[node, 0], spans[node, 0] + min(spans[node, 1], _BRANCHES) + 15, 16):
            prefetch(others, contact)
            prefetch(pulls, contact)
    for i in range(len(ends)):
        start, size, mass = spans[ends[i], 0], spans[ends[i], 1], totals[ends[i], MASS] + float32(1e-9)
        slow, fast = chances[0, i] / mass, chances[1, i] / mass
        for contact in range(np.uint64(start), np.uint64(start + min(size, _BRANCHES))):
            entry, entries = enter(slots, nodes, entries, others[contact])
            notes[note, entry] += slow * pulls[contact]
            notes[note + 1, entry] += fast * pulls[contact]
            notes[note + 2, entry] += float32(1)
    return entries


@kernel
def walk(
    contacts: ContactArrays, table: WalkTable, source: int, others: Array, counts: Array, walks: bool
) -> int:
    """Fill an empty table with a source's contacts and the ends of its walks. Returns the number of entries."""
    slots, nodes, notes = table
    firsts, entries, slow, fast = np.empty((3, len(others)), float32), 1, float32(1e-9), float32(1e-9)
    for i in range(len(others)):
        entry, entries = enter(slots, nodes, entries, others[i])
        notes[OWN, entry] = i + 1
        firsts[0, i], firsts[1, i] = pull(counts, i), counts[i, HABIT] + counts[i, BACK + HABIT]
        firsts[2, i], slow, fast = firsts[0, i] + 4 * firsts[1, i], slow + firsts[0, i], fast + firsts[1, i]
    if not walks:
        return entries
    chances, chosen = np.empty((2, _BRANCHES), float32), highest(firsts[2], _BRANCHES)
    for i in range(len(chosen)):
        chances[0, i], chances[1, i] = firsts[0, chosen[i]] / slow, firsts[1, chosen[i]] / fast
    entries = _step(contacts, table, entries, others[chosen], chances, TWO)

    seconds = notes[TWO][:entries] + notes[TWO + 1][:entries]
    seconds[entry_of(slots, nodes, source)] = 0
    chosen = highest(seconds, _BRANCHES)
    for i in range(len(chosen)):
        chances[0, i], chances[1, i] = notes[TWO, chosen[i]], notes[TWO + 1, chosen[i]]
    return _step(contacts, table, entries, nodes[chosen], chances, THREE)
