"""Vectors times a small matrix. Unlike BLAS, it gives a row the same bits alone as in any batch."""

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import dot


@kernel
def transform(vectors: Array, transposed: Array, out: Array, start: int, stop: int) -> None:
    """out = vectors·W for the rows from start to stop, given Wᵀ."""
    for row in range(start, stop):
        for column in range(len(transposed)):
            out[row, column] = dot(vectors, row, transposed, column)
