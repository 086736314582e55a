"""Finds the destinations that are worth scoring for a source."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from streamtemp.models.blend.signals import LONG_TASTE
from streamtemp.models.blend.walks import OWN, THREE, TWO, WalkTable, entry_of, highest
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, holds

QUOTA = 96  # Candidates from each kind of walk and from the trends; a third as many by their vectors.


class Search(NamedTuple):
    """How candidates are found, for every source alike."""

    quota: int  # 0 to find none.
    walks: bool
    bipartite: bool  # If so, walks of two steps end on the wrong side.
    trending: Array  # The most popular destinations, best first.
    directions: Array  # Their unit vectors.


@inline
def _barred(node: int, source: int, allowed: Array, bans: Array) -> bool:
    return node == source or (len(allowed) > 0 and not allowed[node]) or holds(bans, 0, len(bans), node)


@kernel
def find_candidates(
    search: Search,
    table: WalkTable,
    entries: int,
    source: int,
    tastes: Array,
    allowed: Array,
    bans: Array,
    found: Array,
) -> int:
    """Write eligible contacts, ends of walks, trending nodes and near vectors to `found`. Returns how many."""
    (slots, nodes, notes), trending = table, search.trending
    size, free = 0, np.ones(entries, float32)
    for entry in range(1, entries):
        if _barred(nodes[entry], source, allowed, bans):
            free[entry] = 0
        elif notes[OWN, entry]:
            found[size], free[entry] = nodes[entry], 0
            size += 1
    for note in range(THREE if search.bipartite else TWO, OWN, THREE):
        for entry in highest((notes[note][:entries] + notes[note + 1][:entries]) * free, search.quota):
            found[size], free[entry] = nodes[entry], 0
            size += 1
    nearness, wanted = np.zeros(len(trending), float32), search.quota
    for i in range(len(trending)):
        if free[entry_of(slots, nodes, trending[i])] and not _barred(trending[i], source, allowed, bans):
            if wanted:
                found[size], size, wanted = trending[i], size + 1, wanted - 1
            else:
                cosine = dot(tastes, LONG_TASTE, search.directions, i)
                nearness[i] = (cosine + abs(cosine)) / (float32(1.05) - cosine)
    for i in highest(nearness, search.quota // 3):
        found[size] = trending[i]
        size += 1
    return size
