"""Principal component analysis."""

from typing import Any

import numpy as np
from scipy.linalg import orth, svd
from sklearn.utils.extmath import randomized_range_finder

from streamtemp.embedders.decomposition import Decomposition
from streamtemp.numeric.jit import Array


class PCA(Decomposition):
    """The rows of the adjacency matrix, less their mean, along their directions of greatest variance."""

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
