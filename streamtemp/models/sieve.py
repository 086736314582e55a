"""Which nodes a query may return, and the form of its answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamtemp.kernels.jit import Array


class Sieve(NamedTuple):
    """Source i may be given any row of `pool` but those in the ascending `bans[offsets[i] : offsets[i + 1]]`."""

    pool: Array
    allowed: Array  # The pool as a mask over rows; empty where the pool is every destination.
    offsets: Array
    bans: Array

    def banned(self, i: int) -> Array:
        return self.bans[self.offsets[i] : self.offsets[i + 1]]

    def passing(self, i: int, rows: Array) -> Array:
        rows = rows[self.allowed[rows]] if len(self.allowed) else rows
        return rows[~np.isin(rows, self.banned(i))]

    def of(self, chosen: Array) -> "Sieve":
        """The sieve of the marked sources alone."""
        if chosen.all():
            return self
        counts = np.diff(self.offsets)
        offsets = np.concatenate([[0], np.cumsum(counts[chosen])])
        return self._replace(offsets=offsets, bans=self.bans[chosen.repeat(counts)])

    @staticmethod
    def open(pool: Array, sources: int) -> "Sieve":
        return Sieve(pool, np.empty(0, bool), np.zeros(sources + 1, np.int64), np.empty(0, np.int32))


class Top(NamedTuple):
    """For each source, rows and their scores, best first. A short list ends in rows of -1."""

    rows: Array
    scores: Array

    @staticmethod
    def empty(sources: int, k: int) -> "Top":
        return Top(np.full((sources, k), -1, np.int32), np.full((sources, k), -np.inf))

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

    def ordered(self) -> "Top":
        order = np.lexsort((self.rows, -self.scores))
        line = np.arange(len(order))[:, None]
        return Top(self.rows[line, order], self.scores[line, order])

    def fill(self, i: int, rows: Array, scores: Array) -> None:
        """Make the best of these rows the list of source i. Among equals the lower row comes first."""
        k = self.rows.shape[1]
        if len(rows) > k:
            good = scores >= np.partition(scores, -k)[-k]
            rows, scores = rows[good], scores[good]
        best = np.lexsort((rows, -scores))[:k]
        self.rows[i, : len(best)], self.scores[i, : len(best)] = rows[best], scores[best]
