"""Rotates a new embedding onto an earlier one, so that vectors stay comparable from window to window."""

import numpy as np

from streamtemp.embedders.embedder import Embedder, unit_rows
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import serial_blas


def procrustes(overlap: Array, low_rank: bool = False) -> Array:
    """The rotation R that brings new·R closest to old, given overlap = newᵀ·old = U·Σ·Vᵀ. It is U·Vᵀ.

    Say `low_rank` if the overlap may come from fewer nodes than dimensions. The directions that it leaves
    open then stay in place, and a slower SVD is used, which converges on such matrices.
    """
    if low_rank:
        from scipy.linalg import svd

        overlap = overlap + 1e-6 * np.abs(overlap).max() * np.eye(len(overlap))
    left, _, right = svd(overlap, lapack_driver="gesvd") if low_rank else np.linalg.svd(overlap)
    rotation: Array = (left @ right).astype(np.float32)
    return rotation


def embed_next(
    base: Embedder, graph: Graph, last: Array, seed: int, *, warm: bool, unit: bool, align: bool
) -> Array:
    """Embed a graph whose nodes had the vectors `last`, with zeros for those that had none.

    `warm` starts the base from `last`, `unit` scales rows to length 1, and `align` rotates them onto `last`.
    """
    vectors = base.fit(graph, last if warm and last.any() else None, seed)
    vectors = unit_rows(vectors) if unit else vectors
    with serial_blas():
        if align and (overlap := vectors.T.astype(np.float64) @ last).any():
            vectors = vectors @ procrustes(overlap, low_rank=True)
    return vectors
