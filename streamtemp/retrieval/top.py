"""The best k rows for each query, with their scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamtemp.numeric.jit import Array, inline, kernel


@inline
def keep_best(scores: Array, rows: Array, score: Any, row: Any) -> None:
    """Replace the worst entry of a heap, which stands at 0. Among equal scores the higher row is worse.

    A heap starts as scores of -inf and rows of -1; call this when a score beats `scores[0]`.
    """
    place, size = 0, len(scores)
    while 2 * place + 1 < size:
        child = 2 * place + 1
        other = min(child + 1, size - 1)
        if scores[other] < scores[child] or (scores[other] == scores[child] and rows[other] > rows[child]):
            child = other
        if scores[child] > score or (scores[child] == score and rows[child] < row):
            break
        scores[place], rows[place] = scores[child], rows[child]
        place = child
    scores[place], rows[place] = score, row


class Top(NamedTuple):
    """For each source, rows and their scores, best first. A short list ends in rows of -1."""

    rows: Array
    scores: Array

    @staticmethod
    def empty(sources: int, k: int) -> "Top":
        top = Top(np.empty((sources, k), np.int32), np.empty((sources, k)))
        top.rows.fill(-1)
        top.scores.fill(-np.inf)
        return top

    @staticmethod
    def merged(parts: Sequence["Top"]) -> "Top":
        """The best of several equally long lists for each source, which may be in any order."""
        if len(parts) == 1:
            return parts[0].ordered()
        k = parts[0].rows.shape[1]
        rows, scores = Top(
            *(np.concatenate(columns, axis=1) for columns in zip(*parts, strict=True))
        ).ordered()
        return Top(rows[:, :k], scores[:, :k])

    def found(self, i: int) -> Array:
        """The rows that source i got."""
        rows: Array = self.rows[i]
        return rows[rows >= 0]

    def ordered(self) -> "Top":
        """Each list by falling score, with the lower row first among equals."""
        order = np.lexsort((self.rows, -self.scores))
        line = np.arange(len(order))[:, None]
        return Top(self.rows[line, order], self.scores[line, order])

    def fill(self, i: int, rows: Array, scores: Array) -> None:
        """Make the best of these rows the list of source i. Among equals the lower row comes first."""
        _fill(self.rows[i], self.scores[i], np.asarray(rows, np.int32), np.asarray(scores, np.float64))


@kernel
def _fill(best_rows: Array, best_scores: Array, rows: Array, scores: Array) -> None:
    """Write the best of `rows`, and their scores, to the start of the first two arrays, best first."""
    size = min(len(rows), len(best_rows))
    heap_rows, heap_scores = np.full(size, 2**31 - 1, np.int32), np.full(size, -np.inf)
    for i in range(len(rows) if size else 0):
        if scores[i] > heap_scores[0] or (scores[i] == heap_scores[0] and rows[i] < heap_rows[0]):
            keep_best(heap_scores, heap_rows, scores[i], rows[i])
    for last in range(size - 1, -1, -1):
        best_rows[last], best_scores[last] = heap_rows[0], heap_scores[0]
        keep_best(heap_scores[: max(last, 1)], heap_rows, heap_scores[last], heap_rows[last])
