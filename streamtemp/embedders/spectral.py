"""Regularised spectral embedding.

    L = √A        S = Q·L·Q,  Q = diag(degree + mean degree)^(−1/2)

The vectors are the eigenvectors of S's largest positive eigenvalues, without the first, each scaled by its
eigenvalue squared, with rows of unit length. For a bipartite graph these are its singular vectors.

They are found by subspace iteration on S + λ₁/2·I: without the shift, the negative eigenvalues of
tree-like and bipartite parts would crowd out the positive ones.
"""

import numpy as np
from pydantic import Field

from streamtemp.embedders.embedder import Embedder
from streamtemp.embedders.memory import require_memory
from streamtemp.kernels.dense import BLOCK, gram, times
from streamtemp.kernels.graph import Graph
from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks, serial_blas
from streamtemp.kernels.retrofit import blend_neighbours
from streamtemp.kernels.rows import add_noise, normalise

_SMALL = 200_000  # Up to so many edges, more iterations cost little beside the rest of a window.


class Spectral(Embedder):
    iterations: int = Field(
        3, ge=2, le=1000, description="From a warm start on a large graph; more otherwise."
    )

    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        require_memory(self, graph.nodes, 12.0 * graph.nodes * (self.dim + 1) + 8.0 * len(graph.indices))
        if not graph.edges:
            return np.zeros((graph.nodes, self.dim), np.float32)
        links = graph._replace(weights=np.sqrt(graph.weights))
        degree = links.strengths
        mean = degree.sum(dtype=np.float64) / np.count_nonzero(degree)
        q = (degree + np.float32(mean)) ** np.float32(-0.5)
        links = links._replace(weights=links.weights * q[links.indices])
        # Close to the first eigenvector; its Rayleigh quotient is close to λ₁.
        first = degree * q
        shift = float((degree**2 * q**2).sum(dtype=np.float64) / degree.sum(dtype=np.float64)) / 2
        shifts = np.full(graph.nodes, shift, np.float32)

        basis, image = (np.empty((graph.nodes, self.dim + 1), np.float32) for _ in range(2))
        lengths = first / np.sqrt(np.square(first).sum(dtype=np.float64)).astype(np.float32)

        def begin(i: int, j: int) -> None:
            basis[i:j, 0], basis[i:j, 1:] = 0, 0 if start is None else start[i:j]
            add_noise(basis[i:j], lengths[i:j], seed + i)
            basis[i:j, 0] = lengths[i:j]

        def multiply(i: int, j: int) -> None:
            blend_neighbours(*links, basis, q, basis, shifts, image, i, j)

        with serial_blas():
            over_blocks(begin, graph.nodes, BLOCK)
            warm = start is not None and start.any()
            steps = self.iterations * (1 if warm else 3) * (3 if graph.edges < _SMALL else 1)
            for step in range(steps):
                if step:
                    basis, image = image, basis
                if step % 4 == 3:  # Often enough that single precision keeps the weaker directions.
                    times(basis, _whitening(gram(basis, basis)), out=basis)
                over_blocks(multiply, graph.nodes, BLOCK)
            whitening = _whitening(gram(basis, basis))
            values, turn = np.linalg.eigh(whitening.T @ gram(basis, image) @ whitening)
            values, turn = values[::-1], turn[:, ::-1]
            scales = np.maximum(values - shift, 0) ** 2 / np.maximum(values, shift)
            if scales[1] < 1e-4 * scales[0]:  # A star or a clique has no other positive eigenvalue.
                scales[1], turn[:, 1] = scales[0], turn[:, 0]
            vectors = basis.ravel()[: graph.nodes * self.dim].reshape(-1, self.dim)  # Fresh pages are slow.
            times(image, (whitening @ turn * scales / (scales[0] or 1))[:, 1:], out=vectors)
        over_blocks(lambda i, j: normalise(vectors[i:j]), graph.nodes, BLOCK)
        return vectors


def _whitening(products: Array) -> Array:
    """The matrix that makes columns with these products orthonormal, and dependent ones zero."""
    scales = np.maximum(np.diag(products), 1e-60) ** -0.5
    values, vectors = np.linalg.eigh(products * scales * scales[:, None])
    whitening: Array = (
        scales[:, None] * vectors * np.where(values > 1e-6 * values[-1], abs(values), np.inf) ** -0.5
    )
    return whitening
