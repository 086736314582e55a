"""Figures that show whether an embedding is collapsing, or jumping about."""

import numpy as np

from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import dot
from streamtemp.windows.snapshot import Snapshot

_WATCHED = 512


def effective_rank(vectors: Array) -> float:
    """The participation ratio: k for vectors spread evenly over k directions, 0 for a single point."""
    spread = centred(np.ascontiguousarray(vectors, np.float32))
    spread = spread.T if len(spread) > spread.shape[1] else spread  # Both products have the same eigenvalues.
    products = (spread @ spread.T).astype(np.float64)
    squares = float(np.vdot(products, products))
    return float(products.trace()) ** 2 / squares if squares else 0.0


class HealthCheck:
    """Notes the vectors of an even sample of a window's nodes before it is learned, to compare afterwards."""

    def __init__(self, model: Model, snapshot: Snapshot) -> None:
        self._model = model
        self._rows = np.ascontiguousarray(snapshot.nodes[:: len(snapshot.nodes) // _WATCHED + 1])
        before = model.vectors(self._rows)
        self._before = None if before is None else np.array(before, np.float32, order="C")

    def figures(self) -> tuple[float | None, float | None]:
        """The effective rank, and how far the nodes that had a vector moved: 1 minus the cosine, on average."""
        before, after = self._before, self._model.vectors(self._rows)
        if before is None or after is None:
            return None, None
        total, count = turning(before, np.ascontiguousarray(after, np.float32))
        return effective_rank(after), max(total / count, 0.0) if count else None


@kernel
def centred(vectors: Array) -> Array:
    """The rows less their mean."""
    result = np.empty(vectors.shape, np.float32)
    for column in range(vectors.shape[1]):
        total = 0.0
        for row in range(len(vectors)):
            total += vectors[row, column]
        mean = np.float32(total / len(vectors))
        for row in range(len(vectors)):
            result[row, column] = vectors[row, column] - mean
    return result


@kernel
def turning(before: Array, after: Array) -> tuple[float, int]:
    """The sum of 1 minus the cosine over the rows that are zero in neither matrix, and their number."""
    total, count = 0.0, 0
    for row in range(len(before)):
        lengths = np.sqrt(np.float64(dot(before, row, before, row)) * dot(after, row, after, row))
        if lengths > 0:
            total += 1 - dot(before, row, after, row) / lengths
            count += 1
    return total, count
