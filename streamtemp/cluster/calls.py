"""A function call for the shards, in a form that does not depend on their number.

The small classes here are placeholders among a call's arguments, which each shard receives in its own form.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Share
from streamtemp.retrieval.filters import CandidateFilter


class Ref(NamedTuple):
    """Becomes the object that the shard stores under this key. Key 0 is the shard itself."""

    key: int


class RemoteRows(NamedTuple):
    """Becomes a `Lender`: a function that fetches rows of a stored object's arrays from any shard."""

    key: int
    arrays: Callable[[Any], tuple[Array, ...]]


class Column(NamedTuple):
    """Becomes those entries of a column that concern the shard."""

    values: Any


class Places(NamedTuple):
    """Like `Column`, for rows, which become indices within the shard."""

    rows: Array


class OpenFilter(NamedTuple):
    """Becomes a filter whose pool is all the shard's nodes on one side, so that the pool need not be sent."""

    side: int
    filters: CandidateFilter


class Call(NamedTuple):
    """A function and its arguments. Calls are pickled, both to be sent and for the recovery log."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    ends: tuple[Array, ...] = ()  # An entry of a column concerns each shard that holds one of its ends.
    keep: int | None = None  # The key under which the result stays in the shard.
    window: int = 0
    released: tuple[int, ...] = ()  # Keys that are no longer needed.

    def for_share(self, share: Share) -> tuple["Call", Array]:
        """The call that one shard is sent, and the indices of the column entries that it holds."""
        picked = np.flatnonzero(np.any([share.holds(rows) for rows in self.ends], axis=0))

        def narrowed(argument: Any) -> Any:
            match argument:
                case Column(np.ndarray() as values):
                    return values.take(picked, axis=0)
                case Column(values):
                    return values.take(picked)
                case Places(rows):
                    return share.places(rows[picked]).astype(np.int32, copy=False)
                case OpenFilter(side, filters):
                    return OpenFilter(side, narrowed(filters))
                case CandidateFilter(pool, _, offsets, bans):
                    held = share.holds(bans)
                    offsets = np.concatenate([[0], np.cumsum(held)])[offsets]
                    own_pool, own_bans = share.places(pool[share.holds(pool)]), share.places(bans[held])
                    return CandidateFilter(own_pool, held[:0], offsets, own_bans)
            return argument

        return self._replace(arguments=tuple(map(narrowed, self.arguments)), ends=()), picked
