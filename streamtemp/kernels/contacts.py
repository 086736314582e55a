"""Bounded lists of each node's contacts, strongest first, with counts that fade at four speeds.

All lists share three arrays: `others`, `counts` (outgoing, then incoming) and `pulls`, the weight by which
walks choose. `spans[node]` is a list's start, length and room. A node's counts are as of `clocks[node, 0]`.
"""

import numpy as np

from streamtemp.kernels.jit import Array, inline, kernel
from streamtemp.kernels.primitives import fading, prefetch

LONGEST = 512
# A node's totals: links out and in at each speed, then first-time links out and in, then the rest.
OUT, IN, FRESH_OUT, FRESH_IN, MASS, DEGREE, TOTALS = 0, 4, 8, 12, 16, 17, 18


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
def move_lists(
    spans: Array,
    rows: Array,
    starts: Array,
    old: tuple[Array, Array, Array],
    new: tuple[Array, Array, Array],
    gone: Array,
) -> None:
    """Copy some lists to new starts, without the contacts marked in `gone`."""
    for i in range(len(rows)):
        row, place = rows[i], starts[i]
        for entry in range(spans[row, 0], spans[row, 0] + spans[row, 1]):
            if not (len(gone) and gone[old[0][entry]]):
                new[0][place], new[2][place] = old[0][entry], old[2][entry]
                for speed in range(8):
                    new[1][place, speed] = old[1][entry, speed]
                place += 1
        spans[row, 0], spans[row, 1] = starts[i], place - starts[i]


@inline
def _pull(counts: Array, i: int) -> np.float32:
    lately, ever = counts[i, 2] + counts[i, 6], counts[i, 3] + counts[i, 7]
    return np.sqrt(lately + np.float32(0.02) * ever)  # type: ignore[no-any-return]


@kernel
def update(
    lists: tuple[Array, Array, Array],
    spans: Array,
    totals: Array,
    clocks: Array,
    clock: float,
    rows: Array,
    offsets: Array,
    ends: Array,
    events: tuple[Array, Array, Array, Array, Array],
    undirected: bool,
) -> None:
    """Add a window to the lists and totals of some of its nodes, whose lists have room enough."""
    others, counts, pulls = lists
    src, dst, fades, weights, unseen = events
    most = LONGEST + (offsets[1:] - offsets[:-1]).max()
    ids, sums, strengths = (
        np.empty(most, np.int32),
        np.empty((most, 8), np.float32),
        np.empty(most, np.float32),
    )
    met, order, index = np.empty(most, np.int8), np.empty(LONGEST + 1, np.int64), np.empty(8 * most, np.int32)
    for i in range(len(rows)):
        prefetch(spans, 3 * rows[min(i + 8, len(rows) - 1)])
        prefetch(totals, TOTALS * rows[min(i + 8, len(rows) - 1)])
        prefetch(others, spans[rows[min(i + 3, len(rows) - 1)], 0])
        prefetch(counts, 8 * spans[rows[min(i + 3, len(rows) - 1)], 0])
        row = rows[i]
        start, size, fade = spans[row, 0], spans[row, 1], fading(clock - clocks[row, 0])
        clocks[row, 0], clocks[row, 1] = clock, clocks[row, 1] if clocks[row, 1] > 0 else clock
        for total in range(MASS):
            totals[row, total] *= fade[total & 3]

        mask = 7
        while mask < 2 * (size + offsets[i + 1] - offsets[i]):
            mask = 2 * mask + 1
        index[: mask + 1] = -1
        for entry in range(size):
            ids[entry], met[entry] = others[start + entry], 0
            for speed in range(8):
                sums[entry, speed] = counts[start + entry, speed] * fade[speed & 3] + np.float32(1e-20)
            slot = (ids[entry] * 40503 >> 4) & mask
            while index[slot] >= 0:
                slot = (slot + 1) & mask
            index[slot] = entry

        for place in range(
            offsets[i + 1] - 1, offsets[i] - 1, -1
        ):  # Latest first: that one counts in the totals.
            event, incoming = ends[place] >> 1, ends[place] & 1
            other = src[event] if incoming else dst[event]
            slot = (other * 40503 >> 4) & mask
            while index[slot] >= 0 and ids[index[slot]] != other:
                slot = (slot + 1) & mask
            if index[slot] < 0:
                index[slot], ids[size], met[size], sums[size] = size, other, 0, 0
                size += 1
            entry = index[slot]
            for way in range(2):
                if undirected or way == incoming:
                    first = not met[entry] >> way & 1
                    met[entry] |= 1 << way
                    totals[row, DEGREE] += first and unseen[event]
                    for speed in range(4):
                        sums[entry, 4 * way + speed] += weights[event] * fades[event, speed]
                        totals[row, 4 * way + speed] += first * fades[event, speed]
                        totals[row, FRESH_OUT + 4 * way + speed] += (first and unseen[event]) * fades[
                            event, speed
                        ]

        kept = 0  # An insertion sort, because the list was in order before.
        for entry in range(size):
            strengths[entry], place = _pull(sums, entry), kept
            while place and strengths[order[place - 1]] < strengths[entry]:
                order[place] = order[place - 1]
                place -= 1
            order[place], kept = entry, min(kept + 1, LONGEST)
        mass = 0.0
        for place in range(kept):
            others[start + place], pulls[start + place] = ids[order[place]], strengths[order[place]]
            mass += strengths[order[place]]
            for speed in range(8):
                counts[start + place, speed] = sums[order[place], speed]
        spans[row, 1], totals[row, MASS] = kept, mass


@kernel
def lists_now(
    lists: tuple[Array, Array, Array], spans: Array, clocks: Array, clock: float, rows: Array
) -> tuple[Array, Array, Array]:
    """The lists of some nodes, faded to the present: offsets, contacts and counts."""
    offsets = np.zeros(len(rows) + 1, np.int64)
    for i in range(len(rows)):
        offsets[i + 1] = offsets[i] + (spans[rows[i], 1] if rows[i] >= 0 else 0)
    others, counts = np.empty(offsets[-1], np.int32), np.empty((offsets[-1], 8), np.float32)
    for i in range(len(rows)):
        start, fade = spans[rows[i], 0] - offsets[i], fading(clock - clocks[rows[i], 0])
        for place in range(offsets[i], offsets[i + 1]):
            others[place] = lists[0][start + place]
            for speed in range(8):
                counts[place, speed] = lists[1][start + place, speed] * fade[speed & 3]
    return offsets, others, counts


@kernel
def fades_of(ages: Array) -> Array:
    """What is left, at each speed, of an event of each age."""
    fades = np.empty((len(ages), 4), np.float32)
    for i in range(len(ages)):
        fades[i, 0], fades[i, 1], fades[i, 2], fades[i, 3] = fading(ages[i])
    return fades
