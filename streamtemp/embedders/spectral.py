"""Regularised spectral embedding, the default base of `retrofit`."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from streamtemp.embedders.embedder import Embedder, Patch, Solution
from streamtemp.embedders.free_memory import require_memory
from streamtemp.embedders.subspace import Subspace
from streamtemp.numeric.arrays import aligned_zeros
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.dense import BLOCK
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Parts, Share, total
from streamtemp.numeric.threads import over_blocks, serial_blas

_FEW_NODES, _FEW_EDGES = 100_000, 200_000  # Below either, more iterations cost little.


class Spectral(Embedder):
    """The leading eigenvectors of the regularised adjacency matrix A::

        S = Q·√A·Q,    Q = diag(degree + mean degree)^(−1/2)

    The vectors are the eigenvectors of S's largest positive eigenvalues, without the first, each scaled by its
    eigenvalue squared, with rows of unit length. For a bipartite graph these are its singular vectors.

    They are found by subspace iteration on S + λ₁/2·I. Without that shift, the negative eigenvalues of tree-like and
    bipartite parts would crowd out the positive ones.

    Parameters
    ----------
    dim : int, default 64
        The length of a vector.
    iterations : int, default 3
        Subspace iterations. They are tripled for a cold start, and again below 100,000 nodes or 200,000 edges.

    References
    ----------
    Qin and Rohe, "Regularized Spectral Clustering under the Degree-Corrected Stochastic Blockmodel", NIPS 2013.

    Examples
    --------
    >>> from streamtemp.numeric.csr import Graph
    >>> ring = Graph.from_edges(6, [0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0])
    >>> Spectral(dim=4).fit(ring).shape
    (6, 4)
    """

    shardable: ClassVar[bool] = True

    iterations: int = Field(3, ge=2, le=1000, description="Subspace iterations from a warm start.")

    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        require_memory(self, graph.nodes, 4.0 * graph.nodes * (self.dim + 4) + 4.0 * len(graph.indices))
        vectors = aligned_zeros((graph.nodes, self.dim), np.float32)
        if not graph.edges:
            return vectors
        start = None if start is None else np.ascontiguousarray(start, np.float32)
        with serial_blas():
            solution = self.solve(Parts(Patch(Share(), graph, start, vectors)), seed).whole()
            eye = np.eye(self.dim, dtype=np.float32)
            over_blocks(lambda i, j: np.copyto(vectors[i:j], solution(slice(i, j), eye)), len(vectors), BLOCK)
        return vectors

    def solve(self, patches: Parts[Patch], seed: int) -> Parts[Solution]:
        space = patches.make(Subspace)
        degree, nodes, arcs, warm = total(space.blocks(Subspace.totals))
        space.each(Subspace.regularise, degree / nodes)
        space.each(Subspace.weigh, space.lender(Subspace.factors))
        square = float(total(space.blocks(Subspace.first_square)))
        shift = square / degree / 2  # Half of a Rayleigh quotient that is close to λ₁.
        space.blocks(Subspace.begin, square**-0.5, seed)

        small = nodes < _FEW_NODES or arcs < 2 * _FEW_EDGES
        steps = self.iterations * (1 if warm else 3) * (3 if small else 1)
        for step in range(steps):
            side = step % 2
            if step % 4 == 3:  # Often enough that rounding spares the weaker directions.
                whitening = _whitening(total(space.blocks(Subspace.gram, side)))
                space.blocks(Subspace.transform, side, whitening.astype(np.float32))
            basis = space.lender(partial(Subspace.basis, side=side))
            products = space.each(Subspace.multiply, side, basis, shift, step == steps - 1)

        overlaps, projection = total(space.in_order(products))
        whitening = _whitening(overlaps)
        values, turn = np.linalg.eigh(whitening.T @ projection @ whitening)
        values, turn = values[::-1], turn[:, ::-1]
        scales = np.maximum(values - shift, 0) ** 2 / np.maximum(values, shift)
        if scales[1] < 1e-4 * scales[0]:  # A star or a clique has no other positive eigenvalue.
            scales[1], turn[:, 1] = scales[0], turn[:, 0]
        turn = (whitening @ turn * scales / (scales[0] or 1))[:, 1:]
        return space.make(Subspace.solution, steps % 2, turn.astype(np.float32))


def _whitening(products: Array) -> Array:
    """The matrix that makes columns with these products orthonormal, and dependent ones zero."""
    scales = np.maximum(np.diag(products), 1e-60) ** -0.5
    values, vectors = np.linalg.eigh(products * scales * scales[:, None])
    lengths = np.where(values > 1e-6 * values[-1], abs(values), np.inf)
    whitening: Array = scales[:, None] * vectors * lengths**-0.5
    return whitening
