"""Isomap (Tenenbaum, de Silva and Langford, 2000)."""

from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.csgraph import shortest_path

from streamtemp.embedders.decomposition import Decomposition
from streamtemp.numeric.jit import Array


class Isomap(Decomposition):
    """Vectors whose distances match the hop distances D: the leading eigenvectors of −D²/2, doubly centred.

    Weights are ignored. Nodes with no path between them lie one hop farther apart than any that have one. It takes
    time in proportion to nodes³, and 32·nodes² bytes.

    Parameters
    ----------
    dim : int, default 64
        The length of a vector.

    References
    ----------
    Tenenbaum, de Silva and Langford, "A Global Geometric Framework for Nonlinear Dimensionality Reduction",
    Science, 2000.

    Examples
    --------
    >>> from streamtemp.numeric.csr import Graph
    >>> ring = Graph.from_edges(6, [0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0])
    >>> Isomap(dim=4).fit(ring).shape
    (6, 4)
    """

    def bytes_needed(self, nodes: int) -> float:
        return 32.0 * nodes**2

    def decompose(self, adjacency: Any, seed: int) -> Array:
        hops = shortest_path(adjacency, "D", unweighted=True)
        np.minimum(hops, hops.max(where=np.isfinite(hops), initial=0) + 1, out=hops)
        gram = np.square(hops, out=hops)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        gram *= -0.5
        # Asked for a subset, LAPACK can return too few of the many equal eigenvalues that a star has.
        values, directions = eigh(gram.T, overwrite_a=True, driver="evd")
        vectors: Array = directions[:, ::-1][:, : self.dim] * np.sqrt(values[::-1][: self.dim].clip(0))
        return vectors
