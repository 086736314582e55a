"""Samples of a node's neighbours at one and two hops, and counts of the neighbours that two nodes share."""

import numpy as np

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import below, draw, holds, uniform

_PATHS_A_SAMPLE = 16


@kernel
def sample_edges(indptr: Array, chances: Array, most: int, key: int) -> Array:
    """Mark at most so many edges of each row, drawn without replacement in proportion to their chances."""
    chosen = np.ones(len(chances), np.bool_)
    for node in range(len(indptr) - 1):
        first, last = indptr[node], indptr[node + 1]
        if last - first <= most:
            continue
        # Each edge waits for an exponential time at the rate of its chance, and the earliest are the sample.
        waits = np.empty(last - first)
        for edge in range(first, last):
            waits[edge - first], chosen[edge] = (
                -np.log1p(-uniform(key, edge)) / max(chances[edge], 1e-30),
                False,
            )
        for _ in range(most):
            earliest = waits.argmin()
            waits[earliest], chosen[first + earliest] = np.inf, True
    return chosen


@kernel
def common_neighbours(indptr: Array, indices: Array, src: Array, dst: Array) -> Array:
    """Each pair's count, at a cost set by the lesser of its two degrees."""
    counts = np.zeros(len(src), np.int32)
    for pair in range(len(src)):
        small, large = src[pair], dst[pair]
        if indptr[small + 1] - indptr[small] > indptr[large + 1] - indptr[large]:
            small, large = large, small
        for edge in range(indptr[small], indptr[small + 1]):
            counts[pair] += holds(indices, indptr[large], indptr[large + 1], indices[edge])
    return counts


@kernel
def sample_two_hops(indptr: Array, indices: Array, most: int, key: int) -> tuple[Array, Array]:
    """For each node, at most so many of those at distance exactly two: `found[offsets[i] : offsets[i + 1]]`.

    The sample is uniform where a node has few paths of two steps. Listing those of a hub's neighbours would
    cost the square of its degree, so there it is taken from the ends of random paths.
    """
    nodes, limit = len(indptr) - 1, most * _PATHS_A_SAMPLE
    offsets, found = np.zeros(nodes + 1, np.int64), np.empty(nodes * most, np.int32)
    met_by, ends = np.full(nodes, -1, np.int32), np.empty(limit, np.int32)
    for node in range(nodes):
        near, paths, luck = indices[indptr[node] : indptr[node + 1]], 0, draw(key, node)
        met_by[node] = node
        for other in near:
            met_by[other] = node
            for edge in range(indptr[other], min(indptr[other + 1], indptr[other] + max(limit - paths, 0))):
                ends[paths + edge - indptr[other]] = indices[edge]
            paths += indptr[other + 1] - indptr[other]
        if paths > limit:
            paths = limit // 4
            for path in range(paths):
                other = near[below(luck, 3 * path, len(near))]
                onward = below(luck, 3 * path + 1, indptr[other + 1] - indptr[other])
                ends[path] = indices[indptr[other] + onward]

        count = 0
        for end in ends[:paths]:
            if met_by[end] != node:
                place = count if count < most else below(luck, 3 * count + 2, count + 1)  # A reservoir.
                if place < most:
                    found[offsets[node] + place] = end
                met_by[end] = node
                count += 1
        offsets[node + 1] = offsets[node] + min(count, most)
    return offsets, found[: offsets[nodes]]
