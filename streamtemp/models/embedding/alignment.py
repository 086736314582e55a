"""A static embedding for each window, made comparable with those before it."""

import numpy as np
from scipy.linalg import svd

from streamtemp.embedders.embedder import Embedder
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import serial_blas


def embed_next(
    base: Embedder, graph: Graph, last: Array, seed: int, *, warm: bool, unit: bool, align: bool
) -> Array:
    """Embed a window whose nodes had the vectors `last`, or zeros if they had none.

    Two embeddings agree at best up to a rotation. `align` undoes it by orthogonal Procrustes: with
    φᵀ·last = U·Σ·Vᵀ, the rotation U·Vᵀ brings φ closest to `last`.
    """
    vectors = base.fit(graph, last if warm and last.any() else None, seed)
    if unit:
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors = vectors / np.where(lengths > 0, lengths, 1)
    if align:
        with serial_blas():
            overlap = vectors.T.astype(np.float64) @ last
            if overlap.any():
                # A small window leaves most directions open. A trace of the identity keeps those in place.
                overlap += 1e-6 * np.abs(overlap).max() * np.eye(len(overlap))
                left, _, right = svd(overlap, lapack_driver="gesvd")
                vectors = vectors @ (left @ right).astype(np.float32)
    return vectors
