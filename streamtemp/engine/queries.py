"""What all of an engine's queries share: turning users' ids into rows and back, and building their filters."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from streamtemp.engine.learner import Learner
from streamtemp.errors import InputError
from streamtemp.graph.nodes import DST, SRC
from streamtemp.numeric.arrays import distinct, spans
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

    def knows(self, node: Id, side: Side = None) -> bool:
        """Say whether a closed window has held a node.

        Parameters
        ----------
        node
            Its id.
        side
            In a bipartite network, `"src"` or `"dst"` to look on one side only.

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
            return any(
                self._rows([node], end)[0] >= 0 for end in ends_of(side, self._learner.network.bipartite)
            )

    def nodes(self, side: Side = None) -> list[Any]:
        """List the ids of the nodes that closed windows have held.

        Parameters
        ----------
        side
            In a bipartite network, `"src"` or `"dst"` to list one side only.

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
            return self._names(rows)

    def _ids(self, values: Any) -> pa.Array:
        find = self._learner.network.nodes.find
        return self._learner.buffer.validator.ids(
            values, lambda ids: (find(ids, SRC) >= 0) | (find(ids, DST) >= 0)
        )

    def _names(self, rows: Array) -> list[Any]:
        nodes = self._learner.network.nodes
        return self._learner.buffer.validator.as_given(
            nodes.names(rows), nodes.sides.values[rows], nodes.bipartite
        )

    def _rows(self, values: Any, end: int) -> Array:
        return self._learner.network.nodes.find(self._ids(values), end)

    def _filter(
        self,
        wanted: Filters,
        askers: pa.Array,
        sources: Array,
        end: int,
        find: RowLookup | None = None,
        extra: int = 0,
    ) -> CandidateFilter:
        """Apply a query's filters to one side of the network, for the `askers`, whose rows are `sources`.

        `find` turns ids into rows. It may give ids that are not known up to `extra` rows past the last.
        """
        network = self._learner.network
        find = find or partial(network.nodes.find, end=end)

        def known(ids: Iterable[Id]) -> Array:
            rows = find(self._ids(ids))
            return distinct(rows[rows >= 0])

        allowed = None if wanted.allow is None else known(wanted.allow)
        banned = sources[:0] if wanted.exclude is None else known(wanted.exclude)
        seen = self._seen(askers, find) if wanted.exclude_seen else []
        pool, size = network.nodes.members(end), network.nodes.size + extra
        return CandidateFilter.build(pool, size, sources, allowed, banned, seen)

    def _seen(self, askers: pa.Array, find: RowLookup) -> list[tuple[Array, Array]]:
        """Columns of places in `askers` and of rows that those have reached, in closed windows or in open ones."""
        network = self._learner.network
        offsets, rows = network.seen.destinations(network.nodes.find(askers, SRC))
        seen = [(np.arange(len(askers)).repeat(offsets[1:] - offsets[:-1]), rows)]
        coded = None if len(askers) == 1 else askers.dictionary_encode()
        places, reached = self._learner.pending_contacts(askers if coded is None else coded.dictionary)
        if len(places):
            rows = find(reached)
            if coded is not None:  # An id may stand in several places.
                order, codes = places.argsort(), coded.indices.to_numpy()
                places, entries = spans(*places[order].searchsorted([codes, codes + 1]))
                rows = rows[order[entries]]
            seen.append((places, rows))
        return seen

    def _named(self, top: Top) -> list[Ranking]:
        found = top.rows >= 0
        ids = self._names(top.rows[found])
        pairs = iter(zip(ids, top.scores[found].tolist(), strict=True))
        return [list(islice(pairs, count)) for count in found.sum(axis=1).tolist()]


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
