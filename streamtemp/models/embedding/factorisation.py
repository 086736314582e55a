"""The optimiser of `BCGD`: projected gradient descent on the rows of one window's nodes."""

import numpy as np

from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import dot
from streamtemp.numeric.threads import serial_blas

TOLERANCE = 1e-4  # A sweep must lower the objective by this much for each node of the window.


def restart(graph: Graph, prior: Array, seed: int) -> Array:
    """Each node's first row: the normalised sum of its neighbours' rows, or else its own, or else a random axis."""
    z: Array = graph.unweighted().to_scipy() @ prior
    alone = ~z.any(axis=1)
    z[alone] = prior[alone]
    blank = np.flatnonzero(~z.any(axis=1))
    z[blank, np.random.default_rng(seed).integers(z.shape[1], size=len(blank))] = 1
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    return z


def descend(
    graph: Graph, z: Array, prior: Array, rest: Array, nodes: int, smoothness: float, sweeps: int
) -> None:
    """Improve the window's rows `z` in place. `rest` is ZᵀZ of the other nodes; `nodes` counts them all.

    With B = ZᵀZ, a sweep sets z_u ← Π(z_u + step·[2·z_u + 2·Σ_v A_uv·z_v − 2·z_u·B + λ·z'_u]) for each
    active u. A row becomes inactive once it is back within δ of its prior, and active again when a
    neighbour's move has changed the score of their edge by ζ.
    """
    indptr, indices, dim = graph.indptr, graph.indices, z.shape[1]
    weights = graph.weights / graph.weights.max()  # No product of unit rows can pass 1.
    zeta = np.sqrt(-np.log1p(-1 / nodes))
    delta, lipschitz = 2 * zeta / dim, 2 * np.sqrt(nodes * (nodes - 2) + dim)
    ends, scores_before = np.repeat(np.arange(len(z)), graph.degrees), edge_products(indptr, indices, prior)
    active, momentum, loss = np.ones(len(z), bool), 1.0, np.inf

    with serial_blas():
        gram = rest + z.T @ z
        for _ in range(sweeps):
            last, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
            step = float((momentum + last - 1) / momentum / lipschitz)
            rows = np.flatnonzero(active)
            linear = np.eye(dim) + 2 * step * (np.eye(dim) - gram)
            moves = z.take(rows, axis=0) @ linear.astype(np.float32)
            sweep(indptr, indices, weights, z, prior, rows, moves, step, smoothness)

            scores, gram = edge_products(indptr, indices, z), rest + z.T @ z
            woken = np.flatnonzero(np.abs(scores - scores_before) >= zeta)
            woken = woken[active[ends[woken]]]
            squares, moved = shifts(z, prior, np.float32(delta))
            active &= moved
            active[indices[woken]] = True

            fit = np.square(gram).sum() - 2 * (weights * scores).sum(dtype=np.float64)
            last_loss, loss = loss, fit + smoothness / 2 * squares
            if last_loss - loss < TOLERANCE * len(z) or not active.any():
                break


@kernel
def sweep(
    indptr: Array,
    indices: Array,
    weights: Array,
    z: Array,
    prior: Array,
    active: Array,
    moves: Array,
    step: float,
    smoothness: float,
) -> None:
    """Move each active row in turn, and project it back onto the non-negative vectors of unit length.

    `z` and `prior` are (nodes, dim), and `moves` is (len(active), dim). `z` and `moves` are written. `moves[i]` is
    where row `active[i]` would go if it had no neighbours and no prior.
    """
    for i in range(len(active)):
        node, pull = active[i], np.float32(step * smoothness)
        for column in range(z.shape[1]):
            moves[i, column] += pull * prior[node, column]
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
def shifts(z: Array, prior: Array, delta: np.float32) -> tuple[float, Array]:
    """‖z − prior‖², and for each row whether any of its entries differs by more than `delta`."""
    total, moved = 0.0, np.empty(len(z), np.bool_)
    for node in range(len(z)):
        square = far = np.float32(0)
        for column in range(z.shape[1]):
            shift = z[node, column] - prior[node, column]
            square += shift * shift
            far += np.float32(abs(shift) > delta)
        total, moved[node] = total + float(square), far > 0
    return total, moved


@kernel
def edge_products(indptr: Array, indices: Array, z: Array) -> Array:
    """z_u·z_v for every edge, in the order of `indices`."""
    products = np.empty(len(indices), np.float32)
    for node in range(len(indptr) - 1):
        for edge in range(indptr[node], indptr[node + 1]):
            products[edge] = dot(z, node, z, indices[edge])
    return products
