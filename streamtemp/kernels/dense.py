"""Products of tall matrices, over fixed blocks so that threads do not change their bits."""

import math

import numpy as np

from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks, serial_blas

BLOCK = 4096


def gram(left: Array, right: Array) -> Array:
    """leftᵀ·right, summed in double precision."""
    with serial_blas():
        parts = over_blocks(lambda i, j: left[i:j].T @ right[i:j], len(left), BLOCK)
    return np.asarray(np.sum(parts, axis=0, dtype=np.float64))


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Zeros that start on a cache line, so that fetching a row takes no more lines than it fills."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + 128, np.uint8)
    start = -raw.ctypes.data % 128
    return raw[start : start + size].view(dtype).reshape(shape)
