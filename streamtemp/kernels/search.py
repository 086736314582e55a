"""Exact search for the rows of a matrix that best match some queries."""

import numpy as np

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import dot, holds, keep_best, prefetch_row

_TILE = 128  # So many rows stay in the first cache while every query meets them.


@kernel
def nearest(
    matrix: Array,
    pool: Array,
    queries: Array,
    cosine: bool,
    offsets: Array,
    bans: Array,
    rows: Array,
    scores: Array,
) -> None:
    """Keep each query's best rows of the pool in its heap, by dot product or with the rows at unit length."""
    scales = np.ones(_TILE, np.float32)
    for first in range(0, len(pool), _TILE):
        size = min(_TILE, len(pool) - first)
        for query in range(len(queries)):
            for i in range(size):
                row = pool[first + i]
                if query == 0:
                    prefetch_row(matrix, pool[min(first + i + 8, len(pool) - 1)])
                    if cosine:
                        square = dot(matrix, row, matrix, row)
                        scales[i] = np.float32(1) / np.sqrt(square) if square > 0 else np.float32(0)
                score = dot(queries, query, matrix, row) * scales[i]
                if (
                    score >= scores[query, 0]
                    and (score > scores[query, 0] or row < rows[query, 0])
                    and not holds(bans, offsets[query], offsets[query + 1], row)
                ):
                    keep_best(scores[query], rows[query], score, row)
