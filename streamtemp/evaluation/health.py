"""Health checks of an embedding: its effective rank, and how far a window moved its vectors."""

import numpy as np

from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import dot
from streamtemp.windows.snapshot import Snapshot

_SAMPLE_SIZE = 512


def effective_rank(vectors: Array) -> float:
    """The participation ratio of the rows' covariance.

    It is k for vectors spread evenly over k directions, and 0 if they have collapsed to one point.
    """
    spread = centred(np.ascontiguousarray(vectors, np.float32))
    spread = spread.T if len(spread) > spread.shape[1] else spread  # Both products have the same eigenvalues.
    products = (spread @ spread.T).astype(np.float64)
    squares = float(np.vdot(products, products))
    return float(products.trace()) ** 2 / squares if squares else 0.0


class HealthCheck:
    """Copies the vectors of up to 512 of a window's nodes before it is learned, to compare afterwards."""

    def __init__(self, model: Model, snapshot: Snapshot) -> None:
        self._model = model
        self._rows = np.ascontiguousarray(snapshot.nodes[:: len(snapshot.nodes) // _SAMPLE_SIZE + 1])
        before = model.vectors(self._rows)
        self._before = None if before is None else np.array(before, np.float32, order="C")

    def figures(self) -> tuple[float | None, float | None]:
        """The effective rank, and the mean cosine distance moved by the nodes that already had a vector."""
        before, after = self._before, self._model.vectors(self._rows)
        if before is None or after is None:
            return None, None
        total, count = sum_cosine_distances(before, np.ascontiguousarray(after, np.float32))
        return effective_rank(after), max(total / count, 0.0) if count else None


@kernel
def centred(vectors: Array) -> Array:
    """A copy of `vectors` (n, d) with each column's mean subtracted."""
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
def sum_cosine_distances(before: Array, after: Array) -> tuple[float, int]:
    """The sum of 1 − cosine between the rows of two (n, d) matrices, and how many non-zero pairs it covers."""
    total, count = 0.0, 0
    for row in range(len(before)):
        lengths = np.sqrt(np.float64(dot(before, row, before, row)) * dot(after, row, after, row))
        if lengths > 0:
            total += 1 - dot(before, row, after, row) / lengths
            count += 1
    return total, count
