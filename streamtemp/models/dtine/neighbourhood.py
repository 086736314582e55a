"""Samples of a node's neighbours at one and two hops, and counts of the neighbours that two nodes share."""

import numpy as np

from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import holds
from streamtemp.numeric.random import below, draw, uniform
from streamtemp.numeric.threads import over_blocks

_PATHS_A_SAMPLE = 16
_BLOCK = 8192


def sample_edges(indptr: Array, chances: Array, most: int, key: int) -> Array:
    """Mark at most this many edges of each row, drawn without replacement in proportion to their chances."""
    chosen = np.ones(len(chances), np.bool_)
    nodes = len(indptr) - 1
    over_blocks(lambda i, j: _sample_edges(indptr[i : j + 1], chances, most, key, chosen), nodes, _BLOCK)
    return chosen


@kernel
def _sample_edges(indptr: Array, chances: Array, most: int, key: int, chosen: Array) -> None:
    """Write `chosen`, which like `chances` has an entry for each edge, for the rows with more than `most` edges."""
    for node in range(len(indptr) - 1):
        first, last = indptr[node], indptr[node + 1]
        if last - first <= most:
            continue
        # Each edge waits for an exponential time at the rate of its chance, and the earliest are the sample.
        waits = np.empty(last - first)
        for edge in range(first, last):
            waits[edge - first] = -np.log1p(-uniform(key, edge)) / max(chances[edge], 1e-30)
        chosen[first:last] = False
        for _ in range(most):
            earliest = waits.argmin()
            waits[earliest], chosen[first + earliest] = np.inf, True


def common_neighbours(indptr: Array, indices: Array, src: Array, dst: Array) -> Array:
    """The number of neighbours that each pair shares. A pair costs as much as the lesser of its two degrees."""
    counts = over_blocks(lambda i, j: _common(indptr, indices, src[i:j], dst[i:j]), len(src), _BLOCK)
    return np.concatenate(counts)


@kernel
def _common(indptr: Array, indices: Array, src: Array, dst: Array) -> Array:
    counts = np.zeros(len(src), np.int32)
    for pair in range(len(src)):
        small, large = src[pair], dst[pair]
        if indptr[small + 1] - indptr[small] > indptr[large + 1] - indptr[large]:
            small, large = large, small
        for edge in range(indptr[small], indptr[small + 1]):
            counts[pair] += holds(indices, indptr[large], indptr[large + 1], indices[edge])
    return counts


def sample_two_hops(indptr: Array, indices: Array, most: int, key: int) -> tuple[Array, Array]:
    """For each node, at most this many of those at distance exactly two: `found[offsets[i] : offsets[i + 1]]`.

    The sample is uniform where a node has few paths of two steps. Listing those of a hub's neighbours would
    cost the square of its degree, so there it is taken from the ends of random paths.
    """
    nodes = len(indptr) - 1
    block = max(_BLOCK, nodes // 32)  # Each block clears a mark for every node.
    parts = over_blocks(lambda i, j: _two_hops(indptr, indices, i, j, most, key), nodes, block)
    sizes, found = (np.concatenate(column) for column in zip(*parts, strict=True))
    return np.append(0, sizes.cumsum()), found


@kernel
def _two_hops(
    indptr: Array, indices: Array, first: int, last: int, most: int, key: int
) -> tuple[Array, Array]:
    """The samples of the nodes from `first` to `last`: the size of each, and their members end to end."""
    limit, used = most * _PATHS_A_SAMPLE, 0
    sizes, found = np.empty(last - first, np.int64), np.empty((last - first) * most, np.int32)
    met_by, ends = np.full(len(indptr) - 1, -1, np.int32), np.empty(limit, np.int32)
    for node in range(first, last):
        near, paths, node_key = indices[indptr[node] : indptr[node + 1]], 0, draw(key, node)
        met_by[node] = node
        for other in near:
            met_by[other] = node
            for edge in range(indptr[other], min(indptr[other + 1], indptr[other] + max(limit - paths, 0))):
                ends[paths + edge - indptr[other]] = indices[edge]
            paths += indptr[other + 1] - indptr[other]
        if paths > limit:
            paths = limit // 4
            for path in range(paths):
                other = near[below(node_key, 3 * path, len(near))]
                onward = below(node_key, 3 * path + 1, indptr[other + 1] - indptr[other])
                ends[path] = indices[indptr[other] + onward]

        count = 0
        for end in ends[:paths]:
            if met_by[end] != node:
                place = count if count < most else below(node_key, 3 * count + 2, count + 1)  # A reservoir.
                if place < most:
                    found[used + place] = end
                met_by[end] = node
                count += 1
        sizes[node - first] = min(count, most)
        used += min(count, most)
    return sizes, found[:used]


@kernel
def found_among(keys: Array, earlier: Array) -> Array:
    """Which of some keys are among the earlier ones. Both ascend, without repeats."""
    found, i = np.zeros(len(keys), np.bool_), 0
    j = int(np.searchsorted(earlier, keys[0])) if len(keys) else 0
    while i < len(keys) and j < len(earlier):
        key, other = keys[i], earlier[j]
        found[i] = key == other
        i += key <= other
        j += other <= key
    return found
