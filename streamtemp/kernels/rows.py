"""Work on chosen rows of a float32 matrix. A row of -1 stands for an unknown node and reads as zeros."""

import numpy as np

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import dot, prefetch_row

_AHEAD = 8


@kernel
def gather(matrix: Array, rows: Array, out: Array) -> None:
    for i in range(len(rows)):
        prefetch_row(matrix, rows[min(i + _AHEAD, len(rows) - 1)])
        row = rows[i]
        if row < 0:
            out[i] = 0
            continue
        for column in range(matrix.shape[1]):
            out[i, column] = matrix[row, column]


@kernel
def scatter(matrix: Array, rows: Array, values: Array) -> None:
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
