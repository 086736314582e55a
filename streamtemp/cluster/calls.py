"""A piece of work for the shards, put so that it holds for any number of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Share
from streamtemp.retrieval.filters import CandidateFilter


class Kept(NamedTuple):
    """Arrives as the object that the shard keeps under this key. Key 0 is the shard itself."""

    key: int


class Loan(NamedTuple):
    """Arrives as a `Lender` of some arrays of a kept object."""

    key: int
    arrays: Callable[[Any], tuple[Array, ...]]


class Column(NamedTuple):
    """Arrives as the entries that concern the shard."""

    values: Any


class Places(NamedTuple):
    """A column of rows, which arrive as places."""

    rows: Array


class OpenFilter(NamedTuple):
    """Arrives as a sieve whose pool is every node that the shard has on this side, so that none need travel."""

    side: int
    filters: CandidateFilter


class Call(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    ends: tuple[Array, ...] = ()  # An entry of a column concerns each shard that holds one of its ends.
    keep: int | None = None  # The key under which the result stays in the shard.
    window: int = 0
    released: tuple[int, ...] = ()  # Keys that are no longer needed.

    def for_share(self, share: Share) -> tuple["Call", Array]:
        """What one shard is sent, and which entries of the columns that holds."""
        picked = np.flatnonzero(np.any([share.holds(rows) for rows in self.ends], axis=0))

        def narrowed(argument: Any) -> Any:
            match argument:
                case Column(values):
                    return (
                        values.take(picked, axis=0) if isinstance(values, np.ndarray) else values.take(picked)
                    )
                case Places(rows):
                    return share.places(rows[picked]).astype(np.int32, copy=False)
                case OpenFilter(side, filters):
                    return OpenFilter(side, narrowed(filters))
                case CandidateFilter(pool, _, offsets, bans):
                    held = share.holds(bans)
                    offsets = np.concatenate([[0], np.cumsum(held)])[offsets]
                    return CandidateFilter(
                        share.places(pool[share.holds(pool)]), held[:0], offsets, share.places(bans[held])
                    )
            return argument

        return self._replace(arguments=tuple(map(narrowed, self.arguments)), ends=()), picked
