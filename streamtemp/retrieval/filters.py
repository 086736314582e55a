"""Which rows a query may return."""

from typing import NamedTuple

import numpy as np

from streamtemp.numeric.arrays import pair_keys
from streamtemp.numeric.jit import Array

NO_MASK = np.empty(0, bool)
NARROW = 8192  # An engine puts a filtered pool of up to this many rows in order of their popularity.
_LISTED = 256  # Up to this many bans cost less as a list for each source than as a mask over a large pool.


class CandidateFilter(NamedTuple):
    """Source i may be given any row of `pool` but those in the ascending `bans[offsets[i] : offsets[i + 1]]`."""

    pool: Array
    allowed: Array  # The pool as a mask over rows. It is empty where the pool is a whole side of the network.
    offsets: Array
    bans: Array

    @staticmethod
    def open(pool: Array, sources: int) -> "CandidateFilter":
        """A filter that bans nothing."""
        return CandidateFilter(pool, NO_MASK, np.zeros(sources + 1, np.int64), np.empty(0, np.int32))

    @staticmethod
    def build(
        pool: Array,
        size: int,
        sources: Array,
        allowed: Array | None,
        banned: Array,
        seen: list[tuple[Array, Array]],
        mask: Array = NO_MASK,
    ) -> "CandidateFilter":
        """Let each source have the `allowed` rows, or else the pool, but no banned or seen row, and not itself.

        All rows lie below `size`. Each entry of `seen` is a column of places in `sources` and a column of rows.
        `mask` is the pool's, if that is not a whole side.
        """
        if allowed is not None:
            pool = allowed[mask[allowed]] if len(mask) else allowed
        places = np.arange(len(sources) + 1)
        if allowed is not None or len(banned) > min(_LISTED, len(pool) // 64):
            mask = np.zeros(size, bool)
            mask[pool], mask[banned] = True, False
            pool = pool[mask[pool]]
        elif len(banned):
            seen = [*seen, (places[:-1].repeat(len(banned)), np.tile(banned, len(sources)))]
        if not seen and sources.min(initial=0) >= 0:
            return CandidateFilter(pool, mask, places, sources)
        keys = np.concatenate([pair_keys(*pairs) for pairs in [(places[:-1], sources), *seen]])
        keys = np.sort(keys[keys >= 0])  # The row of an unknown node makes a key of -1.
        return CandidateFilter(pool, mask, keys.searchsorted(places << 32), keys.astype(np.int32))

    def banned(self, i: int) -> Array:
        """The rows of the pool that source i may not have."""
        return self.bans[self.offsets[i] : self.offsets[i + 1]]

    def passing(self, i: int, rows: Array) -> Array:
        """Those of some rows that source i may have, in their order."""
        rows = rows[self.allowed[rows]] if len(self.allowed) else rows
        if not len(bans := self.banned(i)):
            return rows
        kept: Array = rows[bans.take(bans.searchsorted(rows), mode="clip") != rows]
        return kept

    def is_narrow(self, whole: int) -> bool:
        """Whether so little is left of a pool of this size that a search among all of it may find too few."""
        return len(self.allowed) > 0 and len(self.pool) <= min(NARROW, whole // 2)

    def only(self, i: int) -> "CandidateFilter":
        """The filter of source i alone."""
        return self._replace(offsets=self.offsets[i : i + 2] - self.offsets[i], bans=self.banned(i))

    def banning(self, places: Array, rows: Array) -> "CandidateFilter":
        """The filter that also bans each of some rows, for the source at its place."""
        owners = np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))
        keys = np.sort(np.append(pair_keys(owners, self.bans), pair_keys(places, rows)))
        return self._replace(
            offsets=keys.searchsorted(np.arange(len(self.offsets)) << 32), bans=keys.astype(np.int32)
        )

    def within(self, marked: Array) -> "CandidateFilter":
        """The filter whose pool has only the rows that are true in `marked`, which covers every row."""
        pool, mask = self.pool[marked[self.pool]], np.zeros(len(marked), bool)
        mask[pool] = True
        return self._replace(pool=pool, allowed=mask)

    def of(self, chosen: Array) -> "CandidateFilter":
        """The filter of the sources that are true in `chosen`."""
        if chosen.all():
            return self
        counts = np.diff(self.offsets)
        offsets = np.concatenate([[0], np.cumsum(counts[chosen])])
        return self._replace(offsets=offsets, bans=self.bans[chosen.repeat(counts)])
