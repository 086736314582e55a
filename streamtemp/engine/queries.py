"""What all of an engine's queries share: turning users' ids into rows and back, and building their filters."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from streamtemp.engine.learner import Learner
from streamtemp.errors import InputError
from streamtemp.graph.catalog import typed_ids
from streamtemp.graph.nodes import DST, SRC
from streamtemp.graph.recent import reached_since
from streamtemp.numeric.arrays import distinct
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.top import Top

Id: TypeAlias = str | int
Side: TypeAlias = Literal["src", "dst"] | None
Ranking: TypeAlias = list[tuple[Any, float]]
RowLookup: TypeAlias = Callable[[pa.Array], Array]

ENDS = {"src": SRC, "dst": DST}


class Filters(NamedTuple):
    """A query's filters, in the user's ids."""

    exclude_seen: bool = False
    allow: Iterable[Id] | None = None
    exclude: Iterable[Id] | None = None


class Queries:
    """The base of `Engine`'s queries. No query changes a later result."""

    _learner: Learner

    def knows(self, node: Id, side: Side = None, *, pending: bool = False) -> bool:
        """Say whether a closed window has held a node.

        Parameters
        ----------
        node
            Its id.
        side
            In a bipartite network, `"src"` or `"dst"` to look on one side only.
        pending
            Count the open windows too.

        Raises
        ------
        InputError
            If the id is text where the stream's are integers.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> shop.knows("tea"), shop.knows("tea", side="src")
        (True, False)
        """
        with self._learner.lock:
            network, observer = self._learner.network, self._learner.observer
            if pending:
                observer.catch_up()
            find = observer.find if pending else self._find_known
            return any(find(self._ids([node]), end)[0] >= 0 for end in ends_of(side, network.bipartite))

    def nodes(self, side: Side = None, limit: int | None = None) -> list[Any]:
        """List the ids of the nodes that closed windows have held.

        Parameters
        ----------
        side
            In a bipartite network, `"src"` or `"dst"` to list one side only.
        limit
            Give only the first so many.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> shop.nodes("src")
        ['ann', 'bob', 'cy']
        """
        with self._learner.lock:
            nodes = self._learner.network.nodes
            rows = nodes.known() if side is None else nodes.members(ends_of(side, True)[0])
            merged = np.concatenate([self._learner.observer.merged_rows(end) for end in (SRC, DST)])
            return self._names(rows[~np.isin(rows, merged)][:limit])

    def _ids(self, values: Any) -> pa.Array:
        find = self._learner.network.nodes.find
        return self._learner.buffer.validator.ids(
            values, lambda ids: (find(ids, SRC) >= 0) | (find(ids, DST) >= 0)
        )

    def _names(self, rows: Array) -> list[Any]:
        """The ids of known rows, or of provisional rows of destinations."""
        learner, nodes = self._learner, self._learner.network.nodes
        sides = np.where(rows < nodes.size, nodes.sides.values.take(rows, mode="clip"), nodes.side(DST))
        return learner.buffer.validator.as_given(learner.observer.names(rows), sides, nodes.bipartite)

    def _rows(self, values: Any, end: int) -> Array:
        return self._find_known(self._ids(values), end)

    def _find_known(self, ids: pa.Array, end: int) -> Array:
        """The row of each id or alias, or -1 if no closed window has held its node."""
        return self._learner.network.nodes.find(self._learner.observer.filed(ids, end), end)

    def _filter(
        self,
        wanted: Filters,
        sources: Array,
        seen: list[tuple[Array, Array]],
        pool: Array,
        find: RowLookup,
        extra: int = 0,
        end: int = DST,
    ) -> CandidateFilter:
        """Apply a query's filters to a pool. `seen` is from `_seen`, or empty.

        `find` turns ids into rows. It may give ids that have none up to `extra` rows past the last.
        """

        def known(ids: Iterable[Id]) -> Array:
            rows = find(self._ids(ids))
            return distinct(rows[rows >= 0])

        allowed = None if wanted.allow is None else known(wanted.allow)
        banned = sources[:0] if wanted.exclude is None else known(wanted.exclude)
        if len(merged := self._learner.observer.merged_rows(end)):
            banned = np.union1d(banned, merged)
        if blocked := self._learner.listing.catch_up().blocklist.sides[self._learner.network.nodes.side(end)]:
            kind = self._learner.buffer.validator.id_type or pa.string()
            banned = np.union1d(banned, known(typed_ids(pa.array(list(blocked)), kind)[1]))
        return CandidateFilter.build(
            pool, self._learner.observer.size + extra, sources, allowed, banned, seen
        )

    def _seen(self, askers: pa.Array) -> list[tuple[Array, Array]]:
        """Columns of places in `askers` and of rows that those have reached, in closed windows and in open ones."""
        network, observer = self._learner.network, self._learner.observer
        observer.catch_up()
        sources = observer.find(askers, SRC)
        offsets, rows = network.seen.destinations(network.nodes.learned(sources))
        closed = np.arange(len(sources)).repeat(offsets[1:] - offsets[:-1]), rows
        return [
            closed,
            reached_since(
                network.recent.arrays,
                sources,
                network.recent.closed,
                np.full(len(sources), network.recent.size),
            ),
        ]

    def _named(self, top: Top) -> list[Ranking]:
        found, k = top.rows >= 0, top.rows.shape[1]
        pairs = zip(self._names(top.rows[found]), top.scores[found].tolist(), strict=True)
        return [list(islice(pairs, k - rows.count(-1))) for rows in top.rows.tolist()]


def ends_of(side: Side, bipartite: bool) -> list[int]:
    """The sides on which to look for a node."""
    if side is not None and side not in ENDS:
        raise InputError(f"The side is src or dst, not {side!r}.")
    return [SRC] if not bipartite else [SRC, DST] if side is None else [ENDS[side]]


def at_most(k: int, eligible: int) -> int:
    """Check a query's k, and cut it to the number of eligible nodes."""
    if not isinstance(k, int | np.integer) or k < 0:
        raise InputError(f"k must be a whole number, 0 or more, not {k!r}.")
    return min(int(k), eligible)
