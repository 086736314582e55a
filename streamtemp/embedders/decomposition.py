"""What PCA, truncated SVD, LLE and Isomap share: a decomposition of the linked nodes' adjacency matrix."""

from abc import abstractmethod
from typing import Any

import numpy as np

from streamtemp.embedders.embedder import Embedder
from streamtemp.embedders.free_memory import require_memory
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import serial_blas


class Decomposition(Embedder):
    """Nodes without an edge get zeros, as do the dimensions that a small graph cannot fill.

    A decomposition has one answer up to signs, so `start` only chooses those.
    """

    @abstractmethod
    def decompose(self, adjacency: Any, seed: int) -> Array:
        """At most `dim` columns for a sparse matrix that has two rows or more, none of them empty."""

    def bytes_needed(self, nodes: int) -> float:
        """The memory that `decompose` needs for this many nodes, beside the matrix."""
        return 48.0 * nodes * (self.dim + 10)

    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        linked = np.flatnonzero(graph.degrees)
        require_memory(self, len(linked), self.bytes_needed(len(linked)) + 48.0 * len(graph.indices))
        vectors = np.zeros((graph.nodes, self.dim), np.float32)
        if graph.weights.any():
            adjacency = graph.to_scipy()[linked][:, linked].astype(np.float64)
            adjacency.data /= adjacency.data.max()  # Or products of the vectors could leave single precision.
            with serial_blas():
                columns = self.decompose(adjacency, seed % 2**32)
            vectors[linked, : columns.shape[1]] = columns
        if start is not None:
            vectors[:, np.einsum("ij,ij->j", vectors, start) < 0] *= -1
        return vectors
