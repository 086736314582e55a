"""The steps of block-coordinate gradient descent that go edge by edge."""

import numpy as np

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import dot


@kernel
def sweep(
    indptr: Array, indices: Array, weights: Array, z: Array, active: Array, moves: Array, step: float
) -> None:
    """Move each active row in turn, and project it back onto the non-negative vectors of unit length.

    `moves[i]` is where row `active[i]` would go if it had no neighbours. It is overwritten.
    """
    for i in range(len(active)):
        node = active[i]
        for edge in range(indptr[node], indptr[node + 1]):
            other, pull = indices[edge], np.float32(2 * step * weights[edge])
            for column in range(z.shape[1]):
                moves[i, column] += pull * z[other, column]
        for column in range(z.shape[1]):
            moves[i, column] = moves[i, column] if moves[i, column] > np.float32(1e-7) else np.float32(0)
        square = dot(moves, i, moves, i)
        if square > 0:
            scale = np.float32(1) / np.sqrt(square)
            for column in range(z.shape[1]):
                z[node, column] = moves[i, column] * scale


@kernel
def edge_products(indptr: Array, indices: Array, z: Array) -> Array:
    """z_u·z_v for every edge, in the order of `indices`."""
    products = np.empty(len(indices), np.float32)
    for node in range(len(indptr) - 1):
        for edge in range(indptr[node], indptr[node + 1]):
            products[edge] = dot(z, node, z, indices[edge])
    return products
