"""Truncated singular value decomposition."""

from typing import Any

from sklearn.utils.extmath import randomized_svd

from streamtemp.embedders.decomposition import Decomposition
from streamtemp.numeric.jit import Array


class TruncatedSVD(Decomposition):
    """A ≈ U·Σ·Vᵀ, and the vectors are U·Σ: their dot products count common neighbours."""

    def decompose(self, adjacency: Any, seed: int) -> Array:
        _, _, right = randomized_svd(
            adjacency, min(self.dim, adjacency.shape[0]), n_iter=5, random_state=seed
        )
        vectors: Array = adjacency @ right.T
        return vectors
