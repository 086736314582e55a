"""Locally linear embedding (Roweis and Saul, 2000)."""

from typing import Any

from pydantic import Field
from sklearn.manifold import locally_linear_embedding
from threadpoolctl import ThreadpoolController

from streamtemp.embedders.decomposition import Decomposition
from streamtemp.numeric.jit import Array

_OPENMP = ThreadpoolController().select(user_api="openmp")


class LLE(Decomposition):
    """Writes each adjacency row as a mix W of its nearest rows, and finds vectors that keep those mixes.

    The vectors minimise Σ_i ‖x_i − Σ_j W_ij·x_j‖². It takes time in proportion to nodes³, and 40·nodes² bytes.

    Parameters
    ----------
    dim : int, default 64
        The length of a vector.
    neighbours : int, default 5
        The rows in each mix.

    References
    ----------
    Roweis and Saul, "Nonlinear Dimensionality Reduction by Locally Linear Embedding", Science, 2000.

    Examples
    --------
    >>> from streamtemp.numeric.csr import Graph
    >>> ring = Graph.from_edges(6, [0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0])
    >>> LLE(dim=4, neighbours=2).fit(ring).shape
    (6, 4)
    """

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
