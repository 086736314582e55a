"""Search by cosine that scores only a small part of a large matrix.

A random hyperplane separates two vectors at the angle θ with probability θ/π (Charikar, "Similarity Estimation
Techniques from Rounding Algorithms", 2002). So the number of bits in which two sketches differ is binomial,
and gives an upper bound on the cosine, its *ceiling*, that holds 99 times in 100.
A row is scored only if its ceiling reaches the k-th best cosine so far. Hard data thus costs time, and not recall.

A row whose cosine lies above its ceiling is left out even if it was scored. That makes the answer a function
of the vectors alone: not of the order of the rows, of how they are divided, or of which have been sketched.
"""

from functools import cache

import numpy as np

from streamtemp.numeric.arrays import aligned_zeros, with_room
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks, serial_blas, thread_count
from streamtemp.retrieval.exact import search
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.paging import ALWAYS
from streamtemp.retrieval.sketch import BITS, WORDS, nearest_by_sketch, sketch
from streamtemp.retrieval.top import Top

EXACT = 20_000  # A pool up to this size is searched exactly.
_DOUBT = 0.01  # How often a ceiling may fail.
_SKETCHED = 32_768  # The most rows that one query sketches, so that none waits for a whole matrix.
_SHARE = 200_000  # Fewer rows are not worth waking another thread for.


def steadiness(filters: CandidateFilter) -> int:
    """What `Retriever.steady` is for a search by cosine."""
    return ALWAYS if len(filters.pool) <= EXACT else 0


class Index:
    """The sketches of one matrix's rows. They are made as queries come, and never saved."""

    def __init__(self) -> None:
        self._heads, self._sketches = np.zeros(0, np.int64), np.zeros((0, WORDS), np.int64)
        self._versions = np.zeros(0, np.int32)  # Of each row when it was sketched.
        self._waiting: Array | None = None

    def expire(self) -> None:
        """Say that some rows may have changed since the last search."""
        self._waiting = None

    def search(self, matrix: Array, versions: Array, queries: Array, k: int, filters: CandidateFilter) -> Top:
        """For each query of unit length, k eligible rows: nearly always those of highest cosine.

        A row's number in `versions` must change whenever the row does.
        """
        if len(filters.pool) <= EXACT:
            return search(matrix, queries, k, filters)
        return self.by_sketch(matrix, versions, queries, k, filters)

    def by_sketch(
        self, matrix: Array, versions: Array, queries: Array, k: int, filters: CandidateFilter
    ) -> Top:
        """The same, however small the pool."""
        self._catch_up(matrix, versions, _SKETCHED * len(queries))
        ceilings = _ceilings(BITS), _ceilings(BITS * WORDS)
        index = _planes(matrix.shape[1]), self._heads, self._sketches, *ceilings

        def scan(first: int, last: int) -> Top:
            part, pool = Top.empty(len(queries), k), filters.pool[first:last]

            def ask(i: int, j: int) -> None:
                heaps = part.rows[i:j], part.scores[i:j]
                nearest_by_sketch(
                    index, matrix, pool, queries[i:j], filters.offsets[i:], filters.bans, *heaps
                )

            over_blocks(ask, len(queries), 1)
            return part

        size = len(filters.pool)
        share = max(size // thread_count() + 1, _SHARE) if len(queries) == 1 and size > _SHARE else size
        top = Top.merged(over_blocks(scan, size, share))
        if (short := top.rows[:, -1] < 0).any():  # So few rows are eligible that none may be missed.
            top.rows[short], top.scores[short] = search(matrix, queries[short], k, filters.of(short))
        return top

    def _catch_up(self, matrix: Array, versions: Array, limit: int) -> None:
        if self._waiting is None:
            self._heads, self._sketches, self._versions = (
                with_room(old, len(versions)) for old in (self._heads, self._sketches, self._versions)
            )
            self._waiting = np.flatnonzero(versions != self._versions[: len(versions)]).astype(np.int32)
            self._heads[self._waiting] = 0
        rows, self._waiting = self._waiting[:limit], self._waiting[limit:]
        if len(rows):
            planes = _planes(matrix.shape[1])
            over_blocks(lambda i, j: sketch(matrix, rows[i:j], planes, self._sketches), len(rows), 4096)
            self._heads[rows], self._versions[rows] = self._sketches[rows, 0], versions[rows]


@cache
def _planes(dim: int) -> Array:
    """Fixed random normals, by word, coordinate and bit. Right angles among them lessen the sketches' noise."""
    size = min(dim, BITS)
    random = np.random.default_rng(0).normal(size=(-(-BITS * WORDS // size), dim, size))
    with serial_blas():
        normals = np.hstack(list(np.linalg.qr(random).Q))[:, : BITS * WORDS]
    planes = aligned_zeros((WORDS, dim, BITS), np.float32)
    planes[:] = normals.reshape(dim, WORDS, BITS).swapaxes(0, 1)
    return planes


@cache
def _ceilings(bits: int) -> Array:
    """For each number of differing bits, the Clopper-Pearson bound on the cosine."""
    from scipy.special import betaincinv

    distances = np.arange(1, bits + 1)
    return np.append(np.inf, np.cos(np.pi * betaincinv(distances, bits - distances + 1, _DOUBT)))
