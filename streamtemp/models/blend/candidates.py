"""Finds the destinations that are worth scoring for a question."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from streamtemp.graph.recent import RECEIVED, SENT
from streamtemp.models.blend.context import LEADERS, LONG_TASTE, Context, Knowledge, Scratch
from streamtemp.models.blend.likings import favourites
from streamtemp.models.blend.walks import OWN, THREE, TWO
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, holds
from streamtemp.numeric.row_map import enter, entry_of, highest

QUOTA = (
    64  # Candidates from each kind of walk, the trends and the catalog. Other origins give multiples of it.
)


class Search(NamedTuple):
    """How candidates are found, for every question alike."""

    quota: int  # 0 to find none.
    trending: Array  # The most popular destinations of the closed windows, best first.
    directions: Array  # Their unit vectors.


@inline
def most_candidates(quota: int) -> int:
    """How many can be found for one question."""
    return 9 * quota + 5 * LEADERS if quota else 0


@inline
def _is_open(row: int, slots: Array, rows: Array, allowed: Array, bans: Array) -> bool:
    """Whether a row is eligible, and has not been found yet."""
    return not (
        entry_of(slots, rows, row) or (len(allowed) and not allowed[row]) or holds(bans, 0, len(bans), row)
    )


@kernel
def find_candidates(
    knowledge: Knowledge,
    scratch: Scratch,
    context: Context,
    search: Search,
    basket: Array,
    given: Array,
    allowed: Array,
    bans: Array,
    found: Array,
) -> tuple[int, int]:
    """Write a question's candidates to `found`, and then the `given` rows that are not among them.

    Returns the number of candidates, and that of all the rows.
    """
    (_, nodes, notes), history, trending, reached = (
        scratch.walks,
        scratch.history,
        search.trending,
        context.walk_entries,
    )
    room = most_candidates(search.quota) + len(basket) + 2
    slots, rows, count = np.zeros(4096 if room < 2048 else 65_536, np.uint16), np.empty(room, np.int32), 1
    count = enter(slots, rows, count, context.source)[1]
    for row in basket:
        count = enter(slots, rows, count, row)[1]
    first, free = count, np.zeros(reached, float32)

    for entry in range(1, reached):  # The contacts come first, from the strongest on.
        if not notes[OWN, entry]:
            free[entry] = _is_open(nodes[entry], slots, rows, allowed, bans)
        elif count - first < 2 * search.quota and _is_open(nodes[entry], slots, rows, allowed, bans):
            count = enter(slots, rows, count, nodes[entry])[1]
    for note in range(
        THREE if knowledge.bipartite else TWO, OWN, THREE
    ):  # Two steps end on the source's own side.
        for entry in highest((notes[note][:reached] + notes[note + 1][:reached]) * free, search.quota):
            count, free[entry] = enter(slots, rows, count, nodes[entry])[1], 0
    nearness, wanted = np.zeros(len(trending), float32), search.quota
    for i, row in enumerate(trending):
        if (wanted or i < 8 * search.quota) and _is_open(row, slots, rows, allowed, bans):
            if wanted:
                count, wanted = enter(slots, rows, count, row)[1], wanted - 1
            else:
                cosine = dot(context.tastes, LONG_TASTE, search.directions, i)
                nearness[i] = (cosine + abs(cosine)) / (float32(1.05) - cosine)
    for i in highest(nearness, search.quota // 3):
        count = enter(slots, rows, count, trending[i])[1]

    for entry in range(1, context.history_entries):
        is_late = min(history.events[entry, SENT].rank, history.events[entry, RECEIVED].rank) < search.quota
        if is_late and _is_open(history.rows[entry], slots, rows, allowed, bans):
            count = enter(slots, rows, count, history.rows[entry])[1]
    for row in context.leaders.reshape(-1):
        if row >= 0 and _is_open(row, slots, rows, allowed, bans):
            count = enter(slots, rows, count, row)[1]
    wanted = search.quota
    for row in favourites(knowledge.catalog, context.likings):
        if wanted and row >= 0 and _is_open(row, slots, rows, allowed, bans):
            count, wanted = enter(slots, rows, count, row)[1], wanted - 1

    size = count - first
    for i in range(size):
        found[i] = rows[first + i]
    for row in given:
        found[size] = row
        size += entry_of(slots, rows, row) < first
    return count - first, size
