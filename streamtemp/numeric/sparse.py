"""Weighted sums over each node's neighbours: the sweep of retrofitting, and the products of the spectral base.

These loops wait for memory, so a matrix may be *halved*: stored as bfloat16 in a uint16 array. A row is held in
SIMD registers while a node's neighbours are added to it, which is four times faster than plain loops.
"""

from typing import TypeAlias

import numpy as np

from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import dot, prefetch
from streamtemp.numeric.random import draw
from streamtemp.numeric.simd import as_rows, load, store

Halved: TypeAlias = tuple[Array, Array]  # `as_rows` of a halved matrix, and one further column in float32.
_AHEAD = 16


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
    """out[v] = own[v]·prior[v] + share[v]·Σ weight(v, u)·vectors[u]."""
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
def multiply_halved(
    indptr: Array,
    indices: Array,
    weights: Array,
    vectors: Halved,
    share: Array,
    prior: Halved,
    own: np.float32,
    out: Halved,
) -> None:
    """`blend_neighbours` on halved matrices, with one `own` for all nodes."""
    (rows, column), last = vectors, len(indices) - 1
    for node in range(len(share)):
        total, aside = load(prior[0], node) * own, prior[1][node] * own
        for edge in range(indptr[node], indptr[node + 1]):
            prefetch(rows, indices[min(edge + _AHEAD, last)])
            prefetch(column, indices[min(edge + _AHEAD, last)])
            weight = share[node] * weights[edge]
            total, aside = total + load(rows, indices[edge]) * weight, aside + column[indices[edge]] * weight
        store(out[0], node, total)
        out[1][node] = aside


@kernel
def convert(rows: Array, out: Array) -> None:
    """Copy one `as_rows` matrix into another, either of which may be halved."""
    for row in range(len(out)):
        store(out, row, load(rows, row))


@kernel
def with_noise(matrix: Array, lengths: Array, key: int) -> Array:
    """Each row at the given length, plus noise: a tenth of it, or all for a zero row."""
    width, noisy = matrix.shape[1], np.empty(matrix.shape, np.float32)
    for row in range(len(matrix)):
        square = dot(matrix, row, matrix, row)
        scale = lengths[row] / np.sqrt(square) if square > 0 else np.float32(0)
        noise = lengths[row] * np.float32((0.1 if square > 0 else 1.0) / np.sqrt(width))
        for first in range(0, width, 32):
            bits = np.uint32(draw(draw(key, row), first))
            values, out = matrix[row, first : first + 32], noisy[row, first : first + 32]
            for column in range(len(values)):
                out[column] = scale * values[column] + (noise if bits >> column & 1 else -noise)
    return noisy
