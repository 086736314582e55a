"""Principal component analysis."""

from typing import Any

import numpy as np
from scipy.linalg import orth, svd
from sklearn.utils.extmath import randomized_range_finder

from streamtemp.embedders.decomposition import Decomposition
from streamtemp.numeric.jit import Array


class PCA(Decomposition):
    """The rows of the adjacency matrix A along their directions of greatest variance.

    With A − mean(A) ≈ U·Σ·Vᵀ, the vectors are U·Σ. They bring together nodes that have the same neighbours.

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
    >>> PCA(dim=4).fit(ring).shape
    (6, 4)
    """

    def decompose(self, adjacency: Any, seed: int) -> Array:
        # Centring would make the matrix dense. So the rows are first projected onto a space that holds
        # their mean and their leading directions, and are centred there.
        size = min(self.dim + 10, adjacency.shape[0])
        leading = randomized_range_finder(adjacency, size=size, n_iter=5, random_state=seed)
        mean = adjacency.mean(axis=0)
        rows = adjacency @ orth(np.column_stack([leading, mean / np.linalg.norm(mean)]))
        left, values, _ = svd(rows - rows.mean(axis=0), full_matrices=False)
        vectors: Array = (left * values)[:, : self.dim]
        return vectors
