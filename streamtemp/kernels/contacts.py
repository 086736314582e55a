"""Bounded lists of each node's contacts, strongest first, and each node's totals.

All lists share three arrays: `others`, `counts` and `pulls`, the weight by which walks choose. `spans[node]` is a
list's start, length and room. A node's figures are as of `stamps[node]`, which like `now` holds the half-lives
gone by at each of four speeds, and then the time in seconds.
"""

import numpy as np
from numpy import float32

from streamtemp.kernels.jit import Array, inline, kernel
from streamtemp.kernels.primitives import prefetch

LONGEST = 512
SPEEDS = SECONDS = 4
# A contact's counts, outgoing and then from BACK on incoming: at the two slowest speeds, fading with each
# of the node's own events, and the seconds since the last.
LATELY, EVER, HABIT, AGE, BACK, COUNTS = 0, 1, 2, 3, 4, 8
# A node's totals. At each speed: links out and in, and first-time links out and in. Then the sum of its pulls,
# its degree, and the seconds since its last event out, its last event in, and its first.
OUT, IN, FRESH_OUT, FRESH_IN, MASS, DEGREE, SENT, REACHED, BORN, TOTALS = 0, 4, 8, 12, 16, 17, 18, 19, 20, 21
NEVER = float32(1e18)
_HABIT_FADE = float32(2 ** (-1 / 3))
_TRACE = float32(1e-20)  # Keeps a fading count clear of slow subnormal numbers.


@inline
def left(stamps: Array, row: int, now: Array, speed: int) -> float32:
    """The share of a node's counts at one speed that has not yet faded."""
    return np.exp2(float32(max(stamps[row, speed] - now[speed], -40)))  # type: ignore[no-any-return]


@inline
def pull(counts: Array, i: int) -> float32:
    lately, ever = counts[i, LATELY] + counts[i, BACK + LATELY], counts[i, EVER] + counts[i, BACK + EVER]
    return np.sqrt(lately + float32(0.02) * ever)  # type: ignore[no-any-return]


@inline
def _copy_aged(
    old: Array, start: int, size: int, new: Array, place: int, stamps: Array, row: int, now: Array
) -> None:
    """Copy a node's counts, brought to the present."""
    lately, ever = left(stamps, row, now, 2), left(stamps, row, now, 3)
    idle = float32(now[SECONDS] - stamps[row, SECONDS])
    for entry in range(size):
        i, j = np.uint64(start + entry), np.uint64(place + entry)
        for way in (0, BACK):
            new[j, way + LATELY] = old[i, way + LATELY] * lately + _TRACE
            new[j, way + EVER] = old[i, way + EVER] * ever + _TRACE
            new[j, way + HABIT], new[j, way + AGE] = old[i, way + HABIT], old[i, way + AGE] + idle


@kernel
def lists_now(
    lists: tuple[Array, Array, Array], spans: Array, stamps: Array, now: Array, rows: Array
) -> tuple[Array, Array, Array]:
    """The lists of some nodes, faded to the present: offsets, contacts and counts."""
    offsets = np.zeros(len(rows) + 1, np.int64)
    for i in range(len(rows)):
        offsets[i + 1] = offsets[i] + (spans[rows[i], 1] if rows[i] >= 0 else 0)
    others, counts = np.empty(offsets[-1], np.int32), np.empty((offsets[-1], COUNTS), float32)
    for i in range(len(rows)):
        start, size = spans[rows[i], 0], offsets[i + 1] - offsets[i]
        for entry in range(size):
            others[offsets[i] + entry] = lists[0][start + entry]
        _copy_aged(lists[1], start, size, counts, offsets[i], stamps, rows[i], now)
    return offsets, others, counts


@kernel
def group_by_node(nodes: int, src: Array, dst: Array) -> tuple[Array, Array]:
    """Each node's events in order: event e stands as 2e with its source, and as 2e + 1 with its destination."""
    offsets = np.zeros(nodes + 2, np.int64)
    for event in range(len(src)):
        offsets[src[event] + 2] += 1
        offsets[dst[event] + 2] += 1
    for node in range(nodes):
        offsets[node + 2] += offsets[node + 1]
    ends = np.empty(2 * len(src), np.int64)
    for end in range(len(ends)):
        node = dst[end >> 1] if end & 1 else src[end >> 1]
        ends[offsets[node + 1]] = end
        offsets[node + 1] += 1
    return offsets[:-1], ends


@kernel
def fades_of(time: Array, start: int, end: int, half_lives: Array) -> Array:
    """For each event of a window that lasts so many half-lives: what is left of it at each speed, and its age."""
    fades = np.empty((len(time), SPEEDS + 1), float32)
    for i in range(len(time)):
        share = min((end - time[i]) / (end - start), 1.0)
        for speed in range(SPEEDS):
            fades[i, speed] = np.exp2(float32(-share * half_lives[speed]))
        fades[i, SECONDS] = (end - time[i]) / 1e6
    return fades


@kernel
def allot(spans: Array, rows: Array, extra: Array) -> tuple[Array, Array]:
    """Those of some rows whose lists may outgrow their room, and the larger room that each should have."""
    tight, rooms, count = np.empty_like(rows), np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        prefetch(spans, 3 * rows[min(i + 8, len(rows) - 1)] + 1)
        needed = min(spans[rows[i], 1] + extra[i], LONGEST)
        tight[count], rooms[count] = rows[i], min(needed * 3 // 2 + 1, LONGEST)
        count += needed > spans[rows[i], 2]
    return tight[:count], rooms[:count]


@kernel
def move_lists(
    spans: Array,
    rows: Array,
    rooms: Array,
    start: int,
    old: tuple[Array, Array, Array],
    new: tuple[Array, Array, Array],
    gone: Array,
) -> int:
    """Copy some lists to consecutive rooms, without the contacts marked in `gone`. Returns where the last ends."""
    for i in range(len(rows)):
        prefetch(old[1], COUNTS * spans[rows[min(i + 4, len(rows) - 1)], 0])
        row, place = rows[i], start
        for entry in range(spans[row, 0], spans[row, 0] + spans[row, 1]):
            if not (len(gone) and gone[old[0][entry]]):
                new[0][place], new[2][place] = old[0][entry], old[2][entry]
                for column in range(COUNTS):
                    new[1][place, column] = old[1][entry, column]
                place += 1
        spans[row, 0], spans[row, 1], spans[row, 2] = start, place - start, rooms[i]
        start += spans[row, 2]
    return start


@inline
def _age_totals(totals: Array, stamps: Array, row: int, now: Array, first_age: float) -> None:
    for speed in range(SPEEDS):
        share = left(stamps, row, now, speed)
        for total in range(speed, MASS, SPEEDS):
            totals[row, total] = totals[row, total] * share + _TRACE
    if stamps[row, 0]:
        for total in range(SENT, TOTALS):
            totals[row, total] += float32(now[SECONDS] - stamps[row, SECONDS])
    else:
        totals[row, SENT], totals[row, REACHED], totals[row, BORN] = NEVER, NEVER, first_age
    for clock in range(len(now)):
        stamps[row, clock] = now[clock]


@inline
def _slot(index: Array, mask: int, ids: Array, node: int) -> int:
    slot = (node * 40503 >> 4) & mask
    while index[slot] >= 0 and ids[index[slot]] != node:
        slot = (slot + 1) & mask
    return slot


@inline
def _keep_strongest(
    ids: Array, sums: Array, size: int, order: Array, lists: tuple[Array, Array, Array], start: int
) -> float:
    """Write a list, and return the sum of its pulls. This is an insertion sort, as it was in order before."""
    others, counts, pulls = lists
    mass = 0.0
    for entry in range(size):
        strength, place = pull(sums, entry), min(entry, LONGEST - 1)
        if entry < LONGEST or strength > pulls[start + place]:
            while place and pulls[start + place - 1] < strength:
                order[place], pulls[start + place] = order[place - 1], pulls[start + place - 1]
                place -= 1
            order[place], pulls[start + place] = entry, strength
    for place in range(min(size, LONGEST)):
        i, j = np.uint64(order[place]), np.uint64(start + place)
        others[j], mass = ids[i], mass + pulls[j]
        for column in range(COUNTS):
            counts[j, column] = sums[i, column]
    return mass


@kernel
def update(
    lists: tuple[Array, Array, Array],
    spans: Array,
    totals: Array,
    stamps: Array,
    now: Array,
    rows: Array,
    offsets: Array,
    ends: Array,
    events: tuple[Array, Array, Array, Array, Array],
    undirected: bool,
) -> None:
    """Add a window to the lists and totals of some of its nodes, whose lists have room enough."""
    src, dst, fades, weights, unseen = events
    most = LONGEST + (offsets[1:] - offsets[:-1]).max()
    ids, sums, met = np.empty(most, np.int32), np.empty((most, COUNTS), float32), np.empty(most, np.int8)
    order, index = np.empty(LONGEST, np.int64), np.empty(4 * most, np.int32)
    habits, moments = np.empty(2, float32), np.empty(2, float32)
    for i in range(len(rows)):
        far, near = rows[min(i + 8, len(rows) - 1)], rows[min(i + 3, len(rows) - 1)]
        prefetch(spans, 3 * far)
        prefetch(stamps, len(now) * far + 2)
        for total in (0, TOTALS - 1):
            prefetch(totals, TOTALS * far + total)
        prefetch(lists[0], spans[near, 0])
        prefetch(lists[2], spans[near, 0])
        for entry in range(spans[near, 0], spans[near, 0] + min(spans[near, 1] + 1, 16), 2):
            prefetch(lists[1], COUNTS * entry)

        row, mask = rows[i], 7
        start, size = spans[row, 0], spans[row, 1]
        _copy_aged(lists[1], start, size, sums, 0, stamps, row, now)
        _age_totals(totals, stamps, row, now, fades[ends[offsets[i]] >> 1, SECONDS])
        while mask < 2 * (size + offsets[i + 1] - offsets[i]):
            mask = 2 * mask + 1
        for slot in range(mask + 1):
            index[slot] = -1
        for entry in range(size):
            ids[entry], met[entry], sums[entry, HABIT], sums[entry, BACK + HABIT] = (
                lists[0][start + entry],
                0,
                0,
                0,
            )
            index[_slot(index, mask, ids, ids[entry])] = entry

        habits[0], habits[1], moments[0], moments[1] = 1, 1, -1, -1
        for place in range(
            offsets[i + 1] - 1, offsets[i] - 1, -1
        ):  # A pair's latest event counts in the totals.
            event, incoming = ends[place] >> 1, ends[place] & 1
            other, age = src[event] if incoming else dst[event], fades[event, SECONDS]
            slot = _slot(index, mask, ids, other)
            if index[slot] < 0:
                index[slot], ids[size], met[size] = size, other, 0
                for column in range(COUNTS):
                    sums[size, column] = NEVER if column % BACK == AGE else 0
                size += 1
            entry = index[slot]
            for way in range(0 if undirected else incoming, 2 if undirected else incoming + 1):
                if age != moments[way]:  # Events of one moment, such as a basket, fade a habit once.
                    habits[way], moments[way] = max(habits[way] * _HABIT_FADE, 1e-10), age
                sums[entry, BACK * way + LATELY] += weights[event] * fades[event, 2]
                sums[entry, BACK * way + EVER] += weights[event] * fades[event, 3]
                sums[entry, BACK * way + HABIT] += weights[event] * habits[way]
                sums[entry, BACK * way + AGE] = min(sums[entry, BACK * way + AGE], age)
                totals[row, SENT + way] = min(totals[row, SENT + way], age)
                if not met[entry] >> way & 1:
                    met[entry] |= 1 << way
                    totals[row, DEGREE] += unseen[event]
                    for speed in range(SPEEDS):
                        totals[row, OUT + SPEEDS * way + speed] += fades[event, speed]
                        totals[row, FRESH_OUT + SPEEDS * way + speed] += unseen[event] * fades[event, speed]
        for entry in range(spans[row, 1]):
            sums[entry, HABIT] += lists[1][start + entry, HABIT] * habits[0] + _TRACE
            sums[entry, BACK + HABIT] += lists[1][start + entry, BACK + HABIT] * habits[1] + _TRACE
        spans[row, 1], totals[row, MASS] = (
            min(size, LONGEST),
            _keep_strongest(ids, sums, size, order, lists, start),
        )


@kernel
def contenders(
    trending: Array, active: Array, totals: Array, stamps: Array, now: Array
) -> tuple[Array, Array]:
    """The nodes that were trending and those of this window, which alone can overtake them, with their heat."""
    rows, size = np.concatenate((trending, active)), 0
    heat = np.empty(len(rows), float32)
    for i in range(len(rows)):
        prefetch(totals, TOTALS * rows[min(i + 8, len(rows) - 1)] + FRESH_IN)
        prefetch(stamps, len(now) * rows[min(i + 8, len(rows) - 1)] + 1)
        row = rows[i]
        fast = (totals[row, IN + 1] + 2 * totals[row, FRESH_IN + 1]) * left(stamps, row, now, 1)
        rows[size], heat[size] = row, fast + 0.1 * totals[row, FRESH_IN + 2] * left(stamps, row, now, 2)
        size += stamps[row, 0] != now[0] if i < len(trending) else totals[row, REACHED] < NEVER
    return rows[:size], heat[:size]
