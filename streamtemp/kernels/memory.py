"""Folding new links into sorted neighbour lists."""

import numpy as np

from streamtemp.kernels.jit import Array, inline, kernel
from streamtemp.kernels.primitives import prefetch

_AHEAD = 16


@kernel
def group(nodes: int, places: Array, others: Array, weights: Array) -> tuple[Array, Array]:
    """Arcs by node, as offsets and keys that sort by neighbour. `places` and `others` have a line for each
    direction of the links, and a place of -1 is left out."""
    starts, bits = np.zeros(nodes + 2, np.int64), weights.view(np.uint32)
    for place in places.ravel():
        starts[place + 2] += place >= 0
    for node in range(nodes):
        starts[node + 2] += starts[node + 1]
    keys, last = np.empty(starts[-1], np.int64), len(weights) - 1
    for way in range(2):
        for i in range(len(weights)):
            prefetch(starts, places[way, min(i + 2 * _AHEAD, last)] + 1)
            prefetch(keys, starts[places[way, min(i + _AHEAD, last)] + 1])
            place = places[way, i]
            if place >= 0:
                keys[starts[place + 1]] = np.int64(others[way, i]) << 32 | bits[i]
                starts[place + 1] += 1
    return starts[:-1], keys


@inline
def _insertion_sort(keys: Array, start: int, stop: int) -> None:
    for i in range(start + 1, stop):
        key, j = keys[i], i
        while j > start and keys[j - 1] > key:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = key


@kernel
def merge(
    indptr: Array, indices: Array, weights: Array, fade: float, starts: Array, keys: Array, floor: float
) -> tuple[Array, Array, Array]:
    """Some nodes' faded lists plus their new arcs, without what is below the floor: degrees, neighbours, weights."""
    room = indptr[-1] - indptr[0] + starts[-1] - starts[0]
    degrees, merged, sums = (
        np.empty(len(starts) - 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
    )
    size = 0
    for node in range(len(degrees)):
        old, new, before = indptr[node], starts[node], size
        old_end, new_end = indptr[node + 1], starts[node + 1]
        if new_end - new > 48:
            keys[new:new_end].sort()
        else:
            _insertion_sort(keys, new, new_end)
        while old < old_end or new < new_end:
            other, weight = keys[new] >> 32 if new < new_end else 2**31, 0.0
            if old < old_end and indices[old] <= other:
                other, weight = indices[old], fade * weights[old]
                old += 1
            while new < new_end and keys[new] >> 32 == other:
                weight += float(np.uint32(keys[new]).view(np.float32))
                new += 1
            merged[size], sums[size] = other, weight
            size += sums[size] >= floor
        degrees[node] = size - before
    return degrees, merged[:size], sums[:size]
