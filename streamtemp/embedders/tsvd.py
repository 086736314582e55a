"""Truncated singular value decomposition."""

from typing import Any

from sklearn.utils.extmath import randomized_svd

from streamtemp.embedders.decomposition import Decomposition
from streamtemp.numeric.jit import Array


class TruncatedSVD(Decomposition):
    """With the adjacency matrix A ≈ U·Σ·Vᵀ, the vectors are U·Σ. Their dot products count common neighbours.

    Parameters
    ----------
    dim : int, default 64
        The length of a vector.

    References
    ----------
    Halko, Martinsson and Tropp, "Finding Structure with Randomness", SIAM Review, 2011.

    Examples
    --------
    >>> from streamtemp.numeric.csr import Graph
    >>> ring = Graph.from_edges(6, [0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0])
    >>> TruncatedSVD(dim=4).fit(ring).shape
    (6, 4)
    """

    def decompose(self, adjacency: Any, seed: int) -> Array:
        size = min(self.dim, adjacency.shape[0])
        vectors: Array = adjacency @ randomized_svd(adjacency, size, n_iter=5, random_state=seed)[2].T
        return vectors
