"""Bit sketches of vectors, and the kernel that uses them to skip most rows of a search.

A sketch has a bit for each of 512 hyperplanes, which says on which side the vector lies. It fills one cache line.
Its first word is stored again in `heads`, which is all that a search reads of most rows. A head of 0 says that the
row has no sketch yet, so it is scored in any case.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, holds, prefetch, prefetch_row
from streamtemp.numeric.simd import LANES, load, signs
from streamtemp.retrieval.top import keep_best

BITS, WORDS = LANES, 8
_TILE = 16_384  # The rows that go through each stage of a search together.
_GROUP = 32  # This many rows meet one word's hyperplanes while those are in the first cache.


@intrinsic  # type: ignore[untyped-decorator]
def _ones(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@inline
def _sides(vector: Array, planes: Array) -> Any:
    """The signs of `vector @ planes` as one word."""
    sums = load(planes, 0) * vector[0]
    for column in range(1, len(vector)):
        sums = sums + load(planes, column) * vector[column]
    return signs(sums)


@kernel
def sketch(matrix: Array, rows: Array, planes: Array, sketches: Array) -> None:
    """Set the sketches of some rows. `planes[word]` holds a normal in each column."""
    for first in range(0, len(rows), _GROUP):
        for word in range(WORDS):
            for i in range(first, min(first + _GROUP, len(rows))):
                if word == 0:
                    prefetch_row(matrix, rows[min(i + _GROUP, len(rows) - 1)])
                sketches[rows[i], word] = _sides(matrix[rows[i]], planes[word])


@inline
def _distance(left: Array, i: Any, right: Array, j: Any) -> int:
    distance = 0
    for word in range(WORDS):
        distance += _ones(left[i, word] ^ right[j, word])
    return distance


@inline
def _near(heads: Array, sketches: Array, rows: Array, head: int, limit: int, passed: Array) -> int:
    """List the rows whose head is within the limit, start loading their sketches, and count them."""
    count = 0
    for start in range(0, len(rows), BITS):
        some, gaps = rows[start : start + BITS], np.int32(0)
        first = some[0]
        for i in range(len(some)):
            gaps |= np.int32(some[i] - first - i)
        if gaps:
            for i in range(len(some)):
                row = np.uint32(some[i])
                near = (_ones(heads[row] ^ head) <= limit) | (heads[row] == 0)
                prefetch(sketches, near * row * WORDS)  # A branch here would be mispredicted.
                passed[np.uint32(count)] = row
                count += near
            continue
        run, marks = heads[first : first + len(some)], 0  # Adjacent heads are compared many at a time.
        for line in range(0, BITS, 8):
            prefetch(heads, first + 8 * BITS + line)
        for i in range(len(run)):
            marks |= int((_ones(run[i] ^ head) <= limit) | (run[i] == 0)) << i
        while marks:
            passed[count] = first + _ones(~marks & (marks - 1))
            prefetch(sketches, passed[count] * WORDS)
            count, marks = count + 1, marks & (marks - 1)
    return count


@kernel
def nearest_by_sketch(
    index: tuple[Array, Array, Array, Array, Array],
    matrix: Array,
    pool: Array,
    queries: Array,
    offsets: Array,
    bans: Array,
    rows: Array,
    scores: Array,
) -> None:
    """Keep in each unit query's heap the rows of highest cosine, among those that stay under both ceilings.

    A ceiling is the highest cosine that is believed of a row whose head, or sketch, differs in this many bits.
    """
    planes, heads, sketches, head_ceilings, ceilings = index
    asked, unsketched = np.empty((1, WORDS), np.int64), np.empty((1, WORDS), np.int64)
    passed, only = np.empty(_TILE, np.uint32), np.zeros(1, np.int32)
    for query in range(len(queries)):
        sketch(queries[query : query + 1], only, planes, asked)
        best, head, limit, first = scores[query], asked[0, 0], BITS, 0
        while first < len(pool):
            # The first tiles are short, since every row passes until the heap is full of good ones.
            tile = pool[first : first + min(first // 4 + 64, _TILE)]
            first += len(tile)
            while head_ceilings[limit] < best[0]:
                limit -= 1
            count = _near(heads, sketches, tile, head, limit, passed)
            kept, floor = 0, best[0]
            for i in range(count):
                place = passed[i]
                passed[np.uint32(kept)] = place
                kept += (heads[place] == 0) | (
                    ceilings[np.uint32(_distance(sketches, place, asked, 0))] >= floor
                )
            for i in range(min(kept, 8)):
                prefetch_row(matrix, passed[i])
            for i in range(kept):
                if i + 8 < kept:
                    prefetch_row(matrix, passed[i + 8])
                row = np.int64(passed[i])
                square = dot(matrix, row, matrix, row)
                scale = np.float32(1) / np.sqrt(square) if square > 0 else np.float32(0)
                score = dot(queries, query, matrix, row) * scale
                if score < best[0] or (score == best[0] and row > rows[query, 0]):
                    continue
                if heads[row] == 0:
                    sketch(matrix[row : row + 1], only, planes, unsketched)
                own = unsketched if heads[row] == 0 else sketches[row : row + 1]
                if (
                    score <= head_ceilings[_ones(own[0, 0] ^ head)]
                    and score <= ceilings[_distance(own, 0, asked, 0)]
                    and not holds(bans, offsets[query], offsets[query + 1], row)
                ):
                    keep_best(best, rows[query], score, row)
