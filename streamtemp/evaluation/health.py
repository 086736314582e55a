"""Figures that show whether an embedding is collapsing, or jumping about."""

import numpy as np

from streamtemp.kernels.jit import Array
from streamtemp.models.model import Model
from streamtemp.stream.snapshot import Snapshot

_WATCHED = 512


def effective_rank(vectors: Array) -> float:
    """The participation ratio: k for vectors spread evenly over k directions, 0 for a single point."""
    centred = vectors - vectors.mean(axis=0)
    products = (centred.T @ centred).astype(np.float64)
    return float(np.trace(products) ** 2 / np.square(products).sum()) if products.any() else 0.0


class HealthCheck:
    """Notes the vectors of an even sample of a window's nodes before it is learned, to compare afterwards."""

    def __init__(self, model: Model, snapshot: Snapshot) -> None:
        self._model = model
        self._rows = np.ascontiguousarray(snapshot.nodes[:: len(snapshot.nodes) // _WATCHED + 1])
        before = model.vectors(self._rows)
        self._before = None if before is None else np.array(before)

    def figures(self) -> tuple[float | None, float | None]:
        """The effective rank, and how far the nodes that had a vector moved: 1 minus the cosine, on average."""
        before, after = self._before, self._model.vectors(self._rows)
        if before is None or after is None:
            return None, None
        lengths = np.sqrt(np.einsum("ij,ij->i", before, before) * np.einsum("ij,ij->i", after, after))
        cosines = np.einsum("ij,ij->i", before, after)[lengths > 0] / lengths[lengths > 0]
        return effective_rank(after), max(1 - float(cosines.mean()), 0.0) if len(cosines) else None
