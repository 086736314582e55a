"""Find a source's candidates and describe each pair, at a cost that no hub can raise.

The nodes that a source's short walks reach are noted in a small hash table, which then serves both jobs.
"""

import numpy as np

from streamtemp.kernels.contacts import DEGREE, FRESH_IN, FRESH_OUT, IN, LONGEST, MASS, OUT, TOTALS
from streamtemp.kernels.jit import Array, inline, kernel
from streamtemp.kernels.primitives import dot, fading, holds, keep_best, prefetch, prefetch_row

# The columns of a pair's features. All are at least 0, and the caller takes log(1 + x) of them.
PAIR, SEEN, PAIR_AGE, WALK, VECTOR, POPULAR, TARGET, SOURCE, FEATURES = 0, 8, 9, 10, 16, 20, 28, 35, 40

_BRANCHES = 32  # A walk takes only a node's strongest contacts.
_SLOTS = 8192
# What is noted of a node: three measures of two-step walks, three of three-step walks, its place in the
# source's own list, and whether it is a candidate.
_TWO, _THREE, _OWN, _CHOSEN = 0, 3, 6, 7


@inline
def _slot(index: Array, nodes: Array, node: int) -> int:
    slot = (np.int64(node) * 2654435761 >> 13) & (_SLOTS - 1)
    while index[slot] and nodes[index[slot]] != node:
        slot = (slot + 1) & (_SLOTS - 1)
    return slot  # type: ignore[return-value]


@inline
def _note(index: Array, nodes: Array, notes: Array, node: int) -> int:
    """A node's entry, made if need be. Entry 0 stays blank, and `nodes[0]` counts the others."""
    slot = _slot(index, nodes, node)
    if not index[slot]:
        nodes[0] += 1
        index[slot], nodes[nodes[0]] = nodes[0], node
        for column in range(8):
            notes[nodes[0], column] = 0
    return index[slot]  # type: ignore[no-any-return]


@kernel
def _step(
    memory: tuple[Array, ...],
    table: tuple[Array, Array, Array],
    node: int,
    slow: float,
    fast: float,
    column: int,
) -> None:
    """Spread a walk's probability, by long and by short memory, from a node to its contacts."""
    others, pulls, spans, totals = memory[:4]
    index, nodes, notes = table
    start, size, mass = spans[node, 0], spans[node, 1], totals[node, MASS] + 1e-9
    for entry in range(start, start + min(size, _BRANCHES)):
        end, share = _note(index, nodes, notes, others[entry]), pulls[entry] / mass
        notes[end, column] += slow * share
        notes[end, column + 1] += fast * share
        notes[end, column + 2] += 1


@kernel
def _strongest(
    table: tuple[Array, Array, Array], column: int, count: int, source: int, unchosen: bool
) -> Array:
    """The entries with the highest probability in a column, and -1 for any that are lacking."""
    _, nodes, notes = table
    scores, entries = np.zeros(count), np.full(count, -1, np.int32)
    for entry in range(1, nodes[0] + 1):
        score = notes[entry, column] + notes[entry, column + 1]
        if score > scores[0] and nodes[entry] != source and not (unchosen and notes[entry, _CHOSEN]):
            keep_best(scores, entries, score, entry)
    return entries


@kernel
def _walk(
    memory: tuple[Array, ...],
    table: tuple[Array, Array, Array],
    source: int,
    others: Array,
    counts: Array,
    walks: bool,
) -> None:
    index, nodes, notes = table
    index[:], nodes[0] = 0, 0
    slow, fast = np.empty(len(others), np.float32), np.empty(len(others), np.float32)
    scores, steps = np.zeros(_BRANCHES), np.full(_BRANCHES, -1, np.int32)
    slow_total, fast_total = 1e-9, 0.1
    for i in range(len(others)):
        notes[_note(index, nodes, notes, others[i]), _OWN] = i + 1
        slow[i] = np.sqrt(counts[i, 2] + counts[i, 6] + 0.02 * (counts[i, 3] + counts[i, 7]))
        fast[i] = np.sqrt(counts[i, 0] + counts[i, 4] + 0.25 * (counts[i, 1] + counts[i, 5]))
        slow_total, fast_total = slow_total + slow[i], fast_total + fast[i]
        if slow[i] + 2 * fast[i] > scores[0]:
            keep_best(scores, steps, slow[i] + 2 * fast[i], i)
            prefetch(memory[2], 3 * others[i])
    if not walks:
        return
    for step in steps:
        if step >= 0:
            _step(memory, table, others[step], slow[step] / slow_total, fast[step] / fast_total, _TWO)
    for entry in _strongest(table, _TWO, _BRANCHES, source, False):
        if entry >= 0:
            _step(memory, table, nodes[entry], notes[entry, _TWO], notes[entry, _TWO + 1], _THREE)


@kernel
def _tastes(vectors: Array, source: int, others: Array, counts: Array) -> Array:
    """Unit vectors: the source's own, and the means of its contacts' by long and by short memory."""
    tastes = np.zeros((3, vectors.shape[1]), np.float32)
    for i in range(len(others) if vectors.shape[1] else 0):
        prefetch_row(vectors, others[min(i + 4, len(others) - 1)])
        slow, fast = (
            np.sqrt(counts[i, 2] + counts[i, 3]),
            np.sqrt(counts[i, 0] + np.float32(0.25) * counts[i, 1]),
        )
        for column in range(vectors.shape[1]):
            tastes[1, column] += slow * vectors[others[i], column]
        for column in range(vectors.shape[1]):
            tastes[2, column] += fast * vectors[others[i], column]
    for column in range(vectors.shape[1]):
        tastes[0, column] = vectors[source, column] if source >= 0 else tastes[1, column]
    for taste in range(3):
        scale = np.float32(1) / np.sqrt(dot(tastes, taste, tastes, taste) + np.float32(1e-12))
        for column in range(vectors.shape[1]):
            tastes[taste, column] *= scale
    return tastes


@inline
def _barred(node: int, source: int, allowed: Array, bans: Array) -> bool:
    return node == source or (len(allowed) > 0 and not allowed[node]) or holds(bans, 0, len(bans), node)


@kernel
def _retrieve(
    table: tuple[Array, Array, Array],
    source: int,
    trending: Array,
    near: Array,
    taste: Array,
    quota: int,
    bipartite: bool,
    allowed: Array,
    bans: Array,
    found: Array,
) -> int:
    """Fill `found` with eligible contacts, walk ends, trending nodes and near vectors. Returns how many."""
    index, nodes, notes = table
    size = 0
    for entry in range(1, nodes[0] + 1):
        node = nodes[entry]
        notes[entry, _CHOSEN] = _barred(node, source, allowed, bans)
        if notes[entry, _OWN] and not notes[entry, _CHOSEN]:
            found[size], notes[entry, _CHOSEN] = node, 1
            size += 1
    for column in range(_THREE if bipartite else _TWO, _OWN, 3):
        for entry in _strongest(table, column, quota, source, True):
            if entry >= 0:
                found[size], notes[entry, _CHOSEN] = nodes[entry], 1
                size += 1
    scores, nearest, wanted = np.zeros(quota // 3), np.full(quota // 3, -1, np.int32), quota
    for i in range(len(trending)):
        score = dot(taste, 0, near, i)
        if wanted or score > scores[0]:
            node = trending[i]
            if not (_barred(node, source, allowed, bans) or notes[index[_slot(index, nodes, node)], _CHOSEN]):
                if wanted:
                    found[size] = node
                    size, wanted = size + 1, wanted - 1
                else:
                    keep_best(scores, nearest, score, node)
    for node in nearest:
        found[size] = node
        size += int(node >= 0)
    return size


@kernel
def _describe(
    memory: tuple[Array, ...],
    table: tuple[Array, Array, Array],
    clock: float,
    source: int,
    counts: Array,
    tastes: Array,
    targets: Array,
    features: Array,
) -> None:
    totals, clocks, vectors = memory[3], memory[4], memory[5]
    index, nodes, notes = table
    features[:] = 0
    own, fade = totals[source], fading(clock - clocks[source, 0])
    for i in range(len(targets)):
        ahead, target, row = targets[min(i + 6, len(targets) - 1)], targets[i], features[i]
        prefetch(totals, TOTALS * ahead)
        prefetch(totals, TOTALS * ahead + DEGREE)
        prefetch(clocks, 2 * ahead)
        prefetch_row(vectors, ahead)
        row[SOURCE] = len(counts) / 8
        if source >= 0:
            row[SOURCE + 1], row[SOURCE + 2] = own[OUT + 1] * fade[1], own[OUT + 2] * fade[2] / 4
            row[SOURCE + 3], row[SOURCE + 4] = own[FRESH_OUT + 2] * fade[2] / 4, own[IN + 1] * fade[1]
        if target < 0:
            continue
        entry = index[_slot(index, nodes, target)]
        if notes[entry, _OWN]:
            for speed in range(8):
                row[PAIR + speed] = 4 * counts[int(notes[entry, _OWN]) - 1, speed]
        for steps in range(0, 6, 3):
            row[WALK + steps], row[WALK + steps + 1] = (
                500 * notes[entry, steps],
                500 * notes[entry, steps + 1],
            )
            row[WALK + steps + 2] = notes[entry, steps + 2]
        length = np.sqrt(dot(vectors, target, vectors, target) + np.float32(1e-12))
        for taste in range(3):
            cosine = dot(tastes, taste, vectors, target) / length
            row[VECTOR + taste] = (1.02 + cosine) / (1.05 - cosine)  # Spreads out the cosines near 1.
        row[VECTOR + 3] = length
        idle = clock - clocks[target, 0]
        theirs, left = totals[target], fading(idle)
        for speed in range(4):
            row[POPULAR + speed] = theirs[IN + speed] * left[speed] * (4 if speed < 2 else 1)
            row[POPULAR + 4 + speed] = theirs[FRESH_IN + speed] * left[speed] * (4 if speed < 2 else 1)
        for speed in range(3):
            row[TARGET + speed] = theirs[OUT + speed] * left[speed] * (4 if speed < 2 else 1)
        row[TARGET + 3], row[TARGET + 4] = 4 * theirs[FRESH_OUT + 1] * left[1], theirs[DEGREE] / 4
        row[TARGET + 5], row[TARGET + 6] = (clock - clocks[target, 1]) / 4, idle


@kernel
def survey(
    memory: tuple[Array, ...],
    clock: float,
    sources: Array,
    own: tuple[Array, Array, Array],
    given: tuple[Array, Array],
    shortlist: tuple[Array, Array],
    sieve: tuple[Array, Array, Array],
    quota: int,
    bipartite: bool,
    walks: bool,
) -> tuple[Array, Array, Array, Array]:
    """For each source, its candidates (unless `quota` is 0) and then the `given` nodes that are not among them.

    Returns where each source's pairs start, how many of them were retrieved, the destinations and the features.
    """
    room = len(sources) * (LONGEST + 4 * quota + 1 if quota else 0) + given[0][-1] - given[0][0]
    targets, features = np.empty(room, np.int32), np.empty((room, FEATURES), np.float32)
    starts, retrieved = np.zeros(len(sources) + 1, np.int64), np.zeros(len(sources), np.int64)
    table = (
        np.empty(_SLOTS, np.int32),
        np.empty(_SLOTS // 2, np.int32),
        np.zeros((_SLOTS // 2, 8), np.float32),
    )
    for i in range(len(sources)):
        source, start = sources[i], starts[i]
        others, counts = own[1][own[0][i] : own[0][i + 1]], own[2][own[0][i] : own[0][i + 1]]
        _walk(memory, table, source, others, counts, walks)
        tastes = _tastes(memory[5], source, others, counts)
        if quota:
            bans = sieve[2][sieve[1][i] : sieve[1][i + 1]]
            retrieved[i] = _retrieve(
                table,
                source,
                shortlist[0],
                shortlist[1],
                tastes[1:],
                quota,
                bipartite,
                sieve[0],
                bans,
                targets[start:],
            )
        stop = start + retrieved[i]
        for node in given[1][given[0][i] : given[0][i + 1]]:
            repeats = 0
            for place in range(start, start + retrieved[i]):
                repeats += targets[place] == node
            targets[stop] = node
            stop += repeats == 0
        _describe(memory, table, clock, source, counts, tastes, targets[start:stop], features[start:stop])
        starts[i + 1] = stop
    return starts, retrieved, targets[: starts[-1]], features[: starts[-1]]
