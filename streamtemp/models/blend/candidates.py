"""Find each source's candidates, and describe them. One set of walks serves both jobs."""

import numpy as np
from numpy import float32

from streamtemp.models.blend.features import FEATURES, describe, tastes_of
from streamtemp.models.blend.walks import OWN, THREE, TWO, Reach, clear, empty_reach, entry_of, highest, walk
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, holds


@inline
def _barred(node: int, source: int, allowed: Array, bans: Array) -> bool:
    return node == source or (len(allowed) > 0 and not allowed[node]) or holds(bans, 0, len(bans), node)


@kernel
def _retrieve(
    reach: Reach,
    entries: int,
    source: int,
    shortlist: tuple[Array, Array],
    tastes: Array,
    quota: int,
    bipartite: bool,
    allowed: Array,
    bans: Array,
    found: Array,
) -> int:
    """Fill `found` with eligible contacts, walk ends, trending nodes and near vectors. Returns how many."""
    (index, nodes, notes), (trending, near) = reach, shortlist
    size, free = 0, np.ones(entries, float32)
    for entry in range(1, entries):
        if _barred(nodes[entry], source, allowed, bans):
            free[entry] = 0
        elif notes[OWN, entry]:
            found[size], free[entry] = nodes[entry], 0
            size += 1
    for note in range(THREE if bipartite else TWO, OWN, THREE):
        for entry in highest((notes[note][:entries] + notes[note + 1][:entries]) * free, quota):
            found[size], free[entry] = nodes[entry], 0
            size += 1
    nearness, wanted = np.zeros(len(trending), float32), quota
    for i in range(len(trending)):
        if free[entry_of(index, nodes, trending[i])] and not _barred(trending[i], source, allowed, bans):
            if wanted:
                found[size], size, wanted = trending[i], size + 1, wanted - 1
            else:
                cosine = dot(tastes, 1, near, i)
                nearness[i] = (cosine + abs(cosine)) / (float32(1.05) - cosine)
    for i in highest(nearness, quota // 3):
        found[size] = trending[i]
        size += 1
    return size


@kernel
def survey(
    memory: tuple[Array, ...],
    now: Array,
    sources: Array,
    own: tuple[Array, Array, Array],
    given: tuple[Array, Array],
    shortlist: tuple[Array, Array],
    filters: tuple[Array, Array, Array],
    quota: int,
    bipartite: bool,
    walks: bool,
) -> tuple[Array, Array, Array, Array, Array]:
    """For each source, its candidates (unless `quota` is 0) and then the `given` nodes that are not among them.

    Returns where each source's pairs start, how many of them were retrieved, their two ends and their features.
    """
    room = (len(own[1]) + 4 * quota * len(sources) if quota else 0) + given[0][-1] - given[0][0]
    src, dst, features = (
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty((room, FEATURES), float32),
    )
    starts, retrieved = np.zeros(len(sources) + 1, np.int64), np.zeros(len(sources), np.int64)
    reach = empty_reach()
    for i in range(len(sources)):
        source, start = sources[i], starts[i]
        others, counts = own[1][own[0][i] : own[0][i + 1]], own[2][own[0][i] : own[0][i + 1]]
        entries = walk(memory, reach, source, others, counts, walks)
        tastes = tastes_of(memory[5], source, others, counts)
        if quota:
            bans = filters[2][filters[1][i] : filters[1][i + 1]]
            retrieved[i] = _retrieve(
                reach, entries, source, shortlist, tastes, quota, bipartite, filters[0], bans, dst[start:]
            )
        stop, found = start + retrieved[i], dst[start : start + retrieved[i]]
        for node in given[1][given[0][i] : given[0][i + 1]]:
            repeated = False
            for place in range(len(found)):
                repeated |= found[place] == node
            dst[stop] = node
            stop += not repeated
        describe(memory, reach, now, source, counts, tastes, dst[start:stop], features[start:stop])
        src[start:stop], starts[i + 1] = source, stop
        clear(reach, entries)
    return starts, retrieved, src[: starts[-1]], dst[: starts[-1]], features[: starts[-1]]
