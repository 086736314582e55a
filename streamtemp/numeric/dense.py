"""Products of tall matrices, and kernels on chosen rows of one. Row -1 is an unknown node, and reads as zeros."""

import numpy as np

from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import dot, prefetch_row
from streamtemp.numeric.threads import over_blocks, serial_blas

BLOCK = 4096

_AHEAD = 8


def gram(left: Array, right: Array) -> Array:
    """leftᵀ·right, summed in double precision over fixed blocks, so that threads do not change its bits."""
    with serial_blas():
        parts = over_blocks(lambda i, j: left[i:j].T @ right[i:j], len(left), BLOCK)
    return np.asarray(np.sum(parts, axis=0, dtype=np.float64))


@kernel
def gather(matrix: Array, rows: Array, out: Array) -> None:
    """out[i] = matrix[rows[i]], or zeros for a row that the matrix lacks."""
    for i in range(len(rows)):
        prefetch_row(matrix, rows[min(i + _AHEAD, len(rows) - 1)])
        row = rows[i]
        if not 0 <= row < len(matrix):
            out[i] = 0
            continue
        for column in range(matrix.shape[1]):
            out[i, column] = matrix[row, column]


@kernel
def scatter(matrix: Array, rows: Array, values: Array) -> None:
    """matrix[rows[i]] = values[i]"""
    for i in range(len(rows)):
        prefetch_row(matrix, rows[min(i + _AHEAD, len(rows) - 1)])
        row = rows[i]
        for column in range(matrix.shape[1]):
            matrix[row, column] = values[i, column]


@kernel
def cosines(matrix: Array, left: Array, right: Array) -> Array:
    """The cosine of each pair of rows, or 0 where one of them is zero."""
    result = np.zeros(len(left))
    for i in range(len(left)):
        prefetch_row(matrix, right[min(i + _AHEAD, len(left) - 1)])
        u, v = left[i], right[i]
        if u >= 0 and v >= 0:
            size = np.sqrt(np.float64(dot(matrix, u, matrix, u)) * dot(matrix, v, matrix, v))
            result[i] = dot(matrix, u, matrix, v) / size if size > 0 else 0.0
    return result


@kernel
def normalise(matrix: Array) -> None:
    """Scale each row that is not zero to unit length, in place."""
    for row in range(len(matrix)):
        square = dot(matrix, row, matrix, row)
        scale = np.float32(1) / np.sqrt(square) if square > 0 else np.float32(0)
        for column in range(matrix.shape[1]):
            matrix[row, column] *= scale
