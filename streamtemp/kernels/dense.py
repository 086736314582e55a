"""Products of tall matrices, over fixed blocks so that threads do not change their bits."""

import numpy as np

from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks, serial_blas

BLOCK = 4096


def gram(left: Array, right: Array) -> Array:
    """leftᵀ·right, summed in double precision."""
    with serial_blas():
        parts = over_blocks(lambda i, j: left[i:j].T @ right[i:j], len(left), BLOCK)
    return np.asarray(np.sum(parts, axis=0, dtype=np.float64))


def times(tall: Array, small: Array, out: Array | None = None) -> Array:
    """tall·small, in single precision. `out` may be `tall` itself."""
    small = small.astype(np.float32)
    result = np.empty((len(tall), small.shape[1]), np.float32) if out is None else out
    with serial_blas():
        over_blocks(lambda i, j: np.matmul(tall[i:j], small, out=result[i:j]), len(tall), BLOCK)
    return result


def rotation_onto(vectors: Array, target: Array) -> Array:
    """The orthogonal matrix that brings the vectors closest to the target (Procrustes)."""
    with serial_blas():
        left, _, right = np.linalg.svd(gram(vectors, target))
        rotation: Array = left @ right
    return rotation
