"""The kernels that add a window's events to the contact lists and totals of its nodes."""

import numpy as np
from numpy import float32

from streamtemp.models.contacts.contact_lists import (
    AGE,
    BACK,
    BORN,
    COUNTS,
    DEGREE,
    EVER,
    FRESH_OUT,
    HABIT,
    LATELY,
    LONGEST,
    MASS,
    NEVER,
    OUT,
    REACHED,
    SECONDS,
    SENT,
    SPEEDS,
    STAMP,
    TRACE,
    Lists,
    copy_aged,
    left,
    prefetch_node,
    pull,
)
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch

_HABIT_FADE = float32(2 ** (-1 / 3))
_ONE = np.uint64(1)  # Unsigned places spare numba a check for negative ones.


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
    """What is left of each event at the window's end, at each speed, and its age then: (events, SPEEDS + 1)."""
    fades = np.empty((len(time), SPEEDS + 1), float32)
    for i in range(len(time)):
        share = (end - time[i]) / (end - start)  # Above 1 for an event that came late.
        for speed in range(SPEEDS):
            fades[i, speed] = np.exp2(float32(max(-share * half_lives[speed], -40.0)))
        fades[i, SECONDS] = (end - time[i]) / 1e6
    return fades


@inline
def _age_totals(node: Array, stamps: Array, first_age: float) -> None:
    """Fade a node's totals to the last stamp, in place. A newcomer's first event was `first_age` seconds ago."""
    stamp, now = np.uint32(node[STAMP]), stamps[-1]
    for speed in range(SPEEDS):
        share = left(stamps, stamp, now, speed)
        for total in range(speed, MASS, SPEEDS):
            node[total] = node[total] * share + TRACE
    if stamp:
        for total in range(SENT, STAMP):
            node[total] = abs(node[total] + float32(now[SECONDS] - stamps[stamp, SECONDS]))
    else:
        node[SENT], node[REACHED], node[BORN] = NEVER, NEVER, first_age
    node[STAMP] = len(stamps) - 1


@inline
def _fade_habits(ends: Array, fades: Array, undirected: bool, shares: Array) -> tuple[float32, float32]:
    """Write each event's weight as a habit to `shares`. Returns the factors, out and in, for older habit counts.

    Events of one moment, such as a basket, fade a habit once.
    """
    out, back, last_out, last_back = float32(1), float32(1), float32(-1), float32(-1)
    for i in range(len(ends) - 1, -1, -1):
        age, incoming = fades[ends[i] >> 1, SECONDS], ends[i] & 1 and not undirected
        if incoming and age != last_back:
            back, last_back = max(back * _HABIT_FADE, float32(1e-10)), age
        elif not incoming and age != last_out:
            out, last_out = max(out * _HABIT_FADE, float32(1e-10)), age
        shares[i] = back if incoming else out
    return out, out if undirected else back


@inline
def _place(others: Array, node: int) -> int:
    """Where a node stands in a list, or -1."""
    place = np.int32(0)
    for i in range(len(others)):
        place += np.int32(i + 1) * np.int32(others[i] == node)
    return place - 1  # type: ignore[return-value]


@inline
def _keep_strongest(
    ids: Array, sums: Array, order: Array, others: Array, counts: Array, pulls: Array, first: int
) -> float:
    """Write the strongest contacts to a list, and return the sum of their pulls. They are nearly sorted already.

    The columns of `sums` are stored from the `first` on.
    """
    mass = 0.0
    for entry in range(len(ids)):
        strength, place = pull(sums, entry), np.uint64(min(entry, LONGEST - 1))
        if entry < LONGEST or strength > pulls[place]:
            while place and pulls[place - _ONE] < strength:
                order[place], pulls[place] = order[place - _ONE], pulls[place - _ONE]
                place -= _ONE
            order[place], pulls[place] = entry, strength
    for i in range(len(others)):
        entry = order[i]
        others[i], mass = ids[entry], mass + pulls[i]
        for column in range(counts.shape[1]):
            counts[i, column] = sums[entry, first + column]
    return mass


@inline
def _update_node(
    lists: Lists,
    spans: Array,
    totals: Array,
    stamps: Array,
    row: int,
    ends: Array,
    events: tuple[Array, Array, Array, Array, Array],
    undirected: bool,
    scratch: tuple[Array, ...],
) -> None:
    """Add one node's events, which `ends` lists, to its list and its totals."""
    (src, dst, fades, weights, unseen), (ids, sums, met, index, habits, order) = events, scratch
    start, size = spans[row, 0], spans[row, 1]
    others, counts, pulls = lists[0][start:], lists[1][start:], lists[2][start:]
    copy_aged(
        counts[:size], sums, totals[row], stamps, stamps[-1], _fade_habits(ends, fades, undirected, habits)
    )
    _age_totals(totals[row], stamps, fades[ends[0] >> 1, SECONDS])
    for entry in range(size):
        ids[entry] = others[entry]
    mask = 3  # `index` is a hash table of the entries that this window has met.
    while mask < 2 * len(ends):
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        index[slot] = -1

    for i in range(len(ends) - 1, -1, -1):  # A pair's latest event is the one that counts in the totals.
        event, incoming = ends[i] >> 1, ends[i] & 1
        other, age = src[event] if incoming else dst[event], fades[event, SECONDS]
        slot = (other * 40503 >> 4) & mask
        while index[slot] >= 0 and ids[index[slot]] != other:
            slot = (slot + 1) & mask
        if index[slot] < 0:
            index[slot] = _place(others[: spans[row, 1]], other)
            if index[slot] < 0:
                index[slot], ids[size] = size, other
                for column in range(COUNTS):
                    sums[size, column] = NEVER if column % BACK == AGE else 0
                size += 1
            met[index[slot]] = 0
        entry = index[slot]
        for way in range(0 if undirected else incoming, 2 if undirected else incoming + 1):
            sums[entry, BACK * way + LATELY] += weights[event] * fades[event, 2]
            sums[entry, BACK * way + EVER] += weights[event] * fades[event, 3]
            sums[entry, BACK * way + HABIT] += weights[event] * habits[i]
            sums[entry, BACK * way + AGE] = min(sums[entry, BACK * way + AGE], age)
            totals[row, SENT + way] = min(totals[row, SENT + way], age)
            if not met[entry] >> way & 1:
                met[entry] |= 1 << way
                totals[row, DEGREE] += unseen[event]
                for speed in range(SPEEDS):
                    totals[row, OUT + SPEEDS * way + speed] += fades[event, speed]
                    totals[row, FRESH_OUT + SPEEDS * way + speed] += unseen[event] * fades[event, speed]
    spans[row, 1] = min(size, LONGEST)
    first = COUNTS - counts.shape[1] if ends[0] & 1 else 0
    totals[row, MASS] = _keep_strongest(
        ids[:size], sums, order, others[: spans[row, 1]], counts, pulls, first
    )


@kernel
def update(
    lists: Lists,
    spans: Array,
    totals: Array,
    stamps: Array,
    rows: Array,
    offsets: Array,
    ends: Array,
    events: tuple[Array, Array, Array, Array, Array],
    undirected: bool,
) -> None:
    """Add a window to the lists and totals of some of its nodes, whose lists have room enough.

    The last row of `stamps` is the present.
    """
    most = LONGEST
    for i in range(len(rows)):
        most = max(most, LONGEST + offsets[i + 1] - offsets[i])
    ids, sums, met = np.empty(most, np.int32), np.empty((most, COUNTS), float32), np.empty(most, np.int8)
    index, habits, order = np.empty(4 * most, np.int32), np.empty(most, float32), np.empty(LONGEST, np.uint32)
    scratch = ids, sums, met, index, habits, order
    for i in range(len(rows)):
        prefetch(spans, 3 * rows[min(i + 12, len(rows) - 1)] + 1)
        ahead = min(i + 4, len(rows) - 1)
        prefetch_node(totals, stamps, rows[ahead])
        start, size = spans[rows[ahead], 0], spans[rows[ahead], 1]
        for entry in range(start, start + min(size, 32) + 2, 2):
            prefetch(lists[1], lists[1].shape[1] * entry)
        for entry in (start + 0, start + size):  # numba needs both to be int64.
            prefetch(lists[0], entry)
            prefetch(lists[2], entry)
        for end in range(offsets[ahead], min(offsets[ahead + 1], offsets[ahead] + 4)):
            prefetch(events[0] if ends[end] & 1 else events[1], ends[end] >> 1)
            prefetch(events[2], (SPEEDS + 1) * (ends[end] >> 1) + 2)
        own = ends[offsets[i] : offsets[i + 1]]
        _update_node(lists, spans, totals, stamps, rows[i], own, events, undirected, scratch)
