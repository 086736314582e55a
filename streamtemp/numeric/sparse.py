"""Weighted sums over each node's neighbours: the sweep of retrofitting, and the products of the spectral base.

These loops wait for memory, so a matrix may be *halved*: stored as bfloat16 in a uint16 array. A row is held in
SIMD registers while a node's neighbours are added to it, which is four times faster than plain loops.
"""

import numpy as np

from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, prefetch
from streamtemp.numeric.random import draw
from streamtemp.numeric.simd import as_rows, load, store

_AHEAD = 16


@inline
def _halved(value: np.float32) -> np.uint16:
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


def blend_neighbours(
    indptr: Array,
    indices: Array,
    weights: Array,
    vectors: Array,
    share: Array,
    prior: Array,
    own: Array,
    out: Array,
) -> None:
    """out[v] = own[v]·prior[v] + share[v]·Σ weight(v, u)·vectors[u]. `out` may have further columns."""
    _blend(indptr, indices, weights, as_rows(vectors), share, as_rows(prior), own, out)


@kernel
def _blend(
    indptr: Array,
    indices: Array,
    weights: Array,
    vectors: Array,
    share: Array,
    prior: Array,
    own: Array,
    out: Array,
) -> None:
    last = len(indices) - 1
    for node in range(len(out)):
        prefetch(prior, node + _AHEAD)
        total = load(prior, node) * own[node]
        for edge in range(indptr[node], indptr[node + 1]):
            prefetch(vectors, indices[min(edge + _AHEAD, last)])
            total = total + load(vectors, indices[edge]) * (share[node] * weights[edge])
        store(out, node, total)


@kernel
def neighbour_sums(indptr: Array, indices: Array, weights: Array, values: Array) -> Array:
    """Σ weight(v, u)·values[u] for each v."""
    sums, last = np.empty(len(indptr) - 1, np.float32), len(indices) - 1
    for node in range(len(sums)):
        total = np.float32(0)
        for edge in range(indptr[node], indptr[node + 1]):
            prefetch(values, indices[min(edge + 2 * _AHEAD, last)])
            total += weights[edge] * values[indices[edge]]
        sums[node] = total
    return sums


def widen(halved: Array, out: Array) -> None:
    """Copy a halved matrix into the first columns of `out`."""
    _widen(as_rows(halved), out)


@kernel
def _widen(halved: Array, out: Array) -> None:
    for row in range(len(out)):
        store(out, row, load(halved, row))


@kernel
def halve(matrix: Array, pairs: Array, side: int) -> None:
    """Round the first columns of a matrix into `pairs[:, side]`."""
    for row in range(len(matrix)):
        values, out = matrix[row], pairs[row, side]
        for column in range(len(out)):
            out[column] = _halved(values[column])


@kernel
def halve_with_noise(matrix: Array, lengths: Array, key: int, pairs: Array) -> None:
    """Write each row to `pairs[:, 0]` at the given length, plus noise: a tenth of it, or all for a zero row."""
    width = matrix.shape[1]
    for row in range(len(matrix)):
        square = dot(matrix, row, matrix, row)
        scale = lengths[row] / np.sqrt(square) if square > 0 else np.float32(0)
        noise = lengths[row] * np.float32((0.1 if square > 0 else 1.0) / np.sqrt(width))
        for first in range(0, width, 32):
            bits = np.uint32(draw(draw(key, row), first))
            values, out = matrix[row, first : first + 32], pairs[row, 0, first : first + 32]
            for column in range(len(values)):
                out[column] = _halved(scale * values[column] + (noise if bits >> column & 1 else -noise))
