"""Exact search for the rows of a matrix that best match some queries."""

from typing import Any

import numpy as np

from streamtemp.numeric.arrays import aligned_zeros
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, holds, prefetch_row
from streamtemp.numeric.simd import LANES, load, signs
from streamtemp.numeric.threads import over_blocks
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.top import Top, keep_best

_TILE = 128  # This many rows stay in the first cache while every query meets them.
_MANY = 16  # From this many queries on, it pays to give each a lane.
_LARGE = 1024  # In a smaller pool, too many rows enter the heaps for that.


def search(matrix: Array, queries: Array, k: int, filters: CandidateFilter, cosine: bool = True) -> Top:
    """For each query, the k eligible rows of the matrix with the highest cosine, or dot product."""
    top = Top.empty(len(queries), k)

    def scan(i: int, j: int) -> None:
        given = matrix, filters.pool, queries[i:j], cosine, filters.offsets[i:], filters.bans
        if j - i >= _MANY and len(filters.pool) >= _LARGE:
            _nearest_in_lanes(*given, top.rows[i:j], top.scores[i:j], *_lanes(queries[i:j]))
        else:
            _nearest(*given, top.rows[i:j], top.scores[i:j])

    over_blocks(scan, len(queries), LANES)
    return top.ordered()


def _lanes(queries: Array) -> tuple[Array, Array, Array]:
    """The last three arguments of `_nearest_in_lanes`."""
    count, dim = queries.shape
    columns = aligned_zeros((dim, LANES), np.float32)
    columns[:, :count] = queries.T
    errors = np.fmax.reduce(np.abs(columns), axis=1) * np.float32((dim + 4) * 2.0**-22)
    return columns, errors, np.array([[np.inf] * count + [-np.inf] * (LANES - count)], np.float32)


@inline
def _scale(matrix: Array, row: Any, cosine: bool) -> np.float32:
    """What turns a row's product with a unit query into its score."""
    square = dot(matrix, row, matrix, row) if cosine else np.float32(1)
    return np.float32(1) / np.sqrt(square) if square > 0 else np.float32(0)


@inline
def _offer(score: Any, row: Any, query: Any, offsets: Array, bans: Array, rows: Array, scores: Array) -> None:
    """Put a row into a query's heap, if it beats the worst there and is not banned."""
    if (
        score >= scores[query, 0]
        and (score > scores[query, 0] or row < rows[query, 0])
        and not holds(bans, offsets[query], offsets[query + 1], row)
    ):
        keep_best(scores[query], rows[query], score, row)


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
    scales = np.empty(_TILE, np.float32)
    for first in range(0, len(pool), _TILE):
        size = min(_TILE, len(pool) - first)
        for query in range(len(queries)):
            for i in range(size):
                row = pool[first + i]
                if query == 0:
                    prefetch_row(matrix, pool[min(first + i + 8, len(pool) - 1)])
                    scales[i] = _scale(matrix, row, cosine)
                _offer(dot(queries, query, matrix, row) * scales[i], row, query, offsets, bans, rows, scores)


@kernel
def _nearest_in_lanes(
    matrix: Array,
    pool: Array,
    queries: Array,
    cosine: bool,
    offsets: Array,
    bans: Array,
    rows: Array,
    scores: Array,
    columns: Array,
    errors: Array,
    bars: Array,
) -> None:
    """The same for up to `LANES` queries, which `columns` (dim, LANES) holds again.

    A row meets all queries at once. Those sums are rounded in another order than `dot`'s, so they only pick the queries
    whose heaps the row may enter, and each of those is scored as it would be alone. `errors` (dim) bounds the
    difference, for each unit of a coordinate. `bars` (1, LANES) is written: it holds minus each heap's worst score.
    """
    for i, row in enumerate(pool):
        prefetch_row(matrix, pool[min(i + 8, len(pool) - 1)])
        scale, error = _scale(matrix, row, cosine), np.float32(0)
        for column in range(len(columns)):
            error += errors[column] * abs(matrix[row, column])
        sums = load(columns, 0) * matrix[row, 0] + error
        for column in range(1, len(columns)):
            sums = sums + load(columns, column) * matrix[row, column]
        hopeful = signs(sums * scale + load(bars, 0))
        for query in range(len(queries) if hopeful else 0):
            if hopeful >> query & 1:
                _offer(dot(queries, query, matrix, row) * scale, row, query, offsets, bans, rows, scores)
                bars[0, query] = -scores[query, 0]
