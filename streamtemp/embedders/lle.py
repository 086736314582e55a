"""Locally linear embedding (Roweis and Saul, 2000)."""

from typing import Any

from pydantic import Field
from sklearn.manifold import locally_linear_embedding
from threadpoolctl import ThreadpoolController

from streamtemp.embedders.decomposition import Decomposition
from streamtemp.numeric.jit import Array

_OPENMP = ThreadpoolController().select(user_api="openmp")


class LLE(Decomposition):
    """Write each adjacency row as a mix of the rows nearest to it, and find vectors that keep those mixes."""

    neighbours: int = Field(5, ge=1, le=100, description="Rows in each mix.")

    def bytes_needed(self, nodes: int) -> float:
        return 40.0 * nodes**2

    def decompose(self, adjacency: Any, seed: int) -> Array:
        others = adjacency.shape[0] - 1
        # Many rows are equally near, and the threads of the search would decide among them.
        with _OPENMP.limit(limits=1):
            vectors: Array = locally_linear_embedding(
                adjacency.toarray(),
                n_neighbors=min(self.neighbours, others),
                n_components=min(self.dim, others),
                eigen_solver="dense",  # ARPACK fails on the singular matrix that a disconnected graph gives.
            )[0]
        return vectors
