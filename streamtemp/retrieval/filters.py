"""Which rows a query may return."""

from typing import NamedTuple

import numpy as np

from streamtemp.numeric.arrays import pair_keys
from streamtemp.numeric.jit import Array

_NO_MASK = np.empty(0, bool)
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
        return CandidateFilter(pool, _NO_MASK, np.zeros(sources + 1, np.int64), np.empty(0, np.int32))

    @staticmethod
    def build(
        pool: Array,
        size: int,
        sources: Array,
        allowed: Array | None,
        banned: Array,
        seen: list[tuple[Array, Array]],
    ) -> "CandidateFilter":
        """Let each source have the `allowed` rows, or else the pool, but no banned or seen row, and not itself.

        All rows lie below `size`. Each entry of `seen` is a column of places in `sources` and a column of rows.
        """
        pool, mask = pool if allowed is None else allowed, _NO_MASK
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
        return rows[~np.isin(rows, self.banned(i))]

    def of(self, chosen: Array) -> "CandidateFilter":
        """The filter of the sources that are true in `chosen`."""
        if chosen.all():
            return self
        counts = np.diff(self.offsets)
        offsets = np.concatenate([[0], np.cumsum(counts[chosen])])
        return self._replace(offsets=offsets, bans=self.bans[chosen.repeat(counts)])
