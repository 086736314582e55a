"""Exact search for the rows of a matrix that best match some queries."""

import numpy as np

from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import dot, holds, prefetch_row
from streamtemp.numeric.threads import over_blocks
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.top import Top, keep_best

_TILE = 128  # This many rows stay in the first cache while every query meets them.


def search(matrix: Array, queries: Array, k: int, filters: CandidateFilter, cosine: bool = True) -> Top:
    """For each query, the k eligible rows of the matrix with the highest cosine, or dot product."""
    top = Top.empty(len(queries), k)

    def scan(i: int, j: int) -> None:
        heaps = top.rows[i:j], top.scores[i:j]
        _nearest(matrix, filters.pool, queries[i:j], cosine, filters.offsets[i:], filters.bans, *heaps)

    over_blocks(scan, len(queries), 32)
    return top.ordered()


@kernel
def _nearest(
    matrix: Array,
    pool: Array,
    queries: Array,
    cosine: bool,
    offsets: Array,
    bans: Array,
    rows: Array,
    scores: Array,
) -> None:
    """Write each query's best rows of the pool into its heap, which is its line of `rows` and of `scores`."""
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
