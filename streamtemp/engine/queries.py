"""What all of an engine's queries share: turning users' ids into rows and back, and building their filters."""

from _thread import RLock
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from streamtemp.engine.learner import Learner
from streamtemp.errors import InputError
from streamtemp.graph.column_index import ColumnIndex
from streamtemp.graph.nodes import DST, SRC
from streamtemp.graph.recent import reached_since
from streamtemp.numeric.arrays import distinct
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.conditions import Where, conditions_of
from streamtemp.retrieval.filters import NO_MASK, CandidateFilter
from streamtemp.retrieval.paging import Groups, capped, in_rounds
from streamtemp.retrieval.top import Top

Id: TypeAlias = str | int
Side: TypeAlias = Literal["src", "dst"] | None
Ranking: TypeAlias = list[tuple[Any, float]]
RowLookup: TypeAlias = Callable[[pa.Array], Array]

ENDS = {"src": SRC, "dst": DST}


class Filters(NamedTuple):
    """A query's filters and caps, as the user gave them."""

    exclude_seen: bool = False
    allow: Iterable[Id] | None = None
    exclude: Iterable[Id] | None = None
    where: Where | None = None
    max_per: Mapping[str, int] | None = None
    max_repeats: float | None = None
    offset: int = 0


class Candidates(NamedTuple):
    """The rows among which a query chooses, on one side. `kind` is as for `Eligibility.pool`."""

    kind: str
    rows: Array
    end: int
    find: RowLookup  # Turns ids into rows.


class IfFree:
    """A context that takes a lock only if no other thread has it, and says whether it did."""

    def __init__(self, lock: RLock) -> None:
        self._lock, self._held = lock, False

    def __enter__(self) -> bool:
        self._held = self._lock.acquire(blocking=False)
        return self._held

    def __exit__(self, *_: object) -> None:
        if self._held:
            self._lock.release()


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

    def _names(self, rows: Array, end: int = DST) -> list[Any]:
        """The ids of known rows, or of provisional rows of one side."""
        learner, nodes = self._learner, self._learner.network.nodes
        sides = np.where(rows < nodes.size, nodes.sides.values.take(rows, mode="clip"), nodes.side(end))
        return learner.buffer.validator.as_given(learner.observer.names(rows), sides, nodes.bipartite)

    def _rows(self, values: Any, end: int) -> Array:
        return self._find_known(self._ids(values), end)

    def _find_known(self, ids: pa.Array, end: int) -> Array:
        """The row of each id or alias, or -1 if no closed window has held its node."""
        return self._learner.network.nodes.find(self._learner.observer.filed(ids, end), end)

    def _filter(
        self, wanted: Filters, sources: Array, seen: list[tuple[Array, Array]], among: Candidates
    ) -> CandidateFilter:
        """Apply a query's filters, and the blocklist. `seen` is from `_seen`, or empty."""
        conditions = () if wanted.where is None else conditions_of(wanted.where)
        pool, mask = self._learner.eligibility.narrowed(*among[:3], conditions)
        return self._filter_ids(wanted, sources, seen, pool, among.find, self._learner.observer.size, mask)

    def _filter_ids(
        self,
        wanted: Filters,
        sources: Array,
        seen: list[tuple[Array, Array]],
        pool: Array,
        find: RowLookup,
        size: int,
        mask: Array = NO_MASK,
    ) -> CandidateFilter:
        """Apply the filters that name ids to a pool. `find` turns ids into rows, which lie below `size`."""

        def known(ids: Iterable[Id]) -> Array:
            rows = find(self._ids(ids))
            return distinct(rows[rows >= 0])

        allowed = None if wanted.allow is None else known(wanted.allow)
        banned = sources[:0] if wanted.exclude is None else known(wanted.exclude)
        return CandidateFilter.build(pool, size, sources, allowed, banned, seen, mask)

    def _page(
        self,
        fetch: Callable[[slice | None, int, CandidateFilter], Top],
        k: int,
        filters: CandidateFilter,
        steady: int,
        wanted: Filters,
        among: Candidates,
        seen: Callable[[], list[tuple[Array, Array]]] = list,
    ) -> Top:
        """The part of each source's list that a query asks for, within its caps.

        `fetch` gives the best rows for a slice of the sources or for all, and `steady` is as for `in_rounds`.
        """
        offset = wanted.offset if wanted.offset == 0 else at_most(wanted.offset, len(filters.pool), "offset")
        depth, sources = at_most(k, len(filters.pool) - offset) + offset, len(filters.offsets) - 1
        if wanted.max_per is None and wanted.max_repeats is None:
            top = (
                in_rounds(partial(fetch, None), depth, filters, steady)
                if depth > offset
                else Top.empty(sources, 0)
            )
        else:
            caps, share = self._caps(wanted.max_per or {}), _share(wanted.max_repeats)
            repeats = CandidateFilter.open(filters.pool, sources)
            for pairs in seen() if share < 1 else ():
                repeats = repeats.banning(*pairs)
            pool, top = self._learner.eligibility.pool(*among[:3]), Top.empty(sources, depth)
            size = max(pool.size, len(filters.allowed), int(filters.pool.max(initial=0)) + 1)
            for i in range(sources):
                groups, own = Groups(caps, pool.entries, pool.rows), repeats.banned(i)
                one = capped(
                    partial(fetch, np.s_[i : i + 1]), depth, filters.only(i), groups, own, share, size
                )
                top.rows[i], top.scores[i] = one.rows[0], one.scores[0]
        return Top(top.rows[:, offset:], top.scores[:, offset:]) if offset else top

    def _caps(self, max_per: Mapping[str, int]) -> dict[ColumnIndex, int]:
        if not isinstance(max_per, Mapping) or not all(
            isinstance(n, int | np.integer) and n > 0 for n in max_per.values()
        ):
            raise InputError(
                f"max_per gives attributes a whole number, 1 or more, as in {{'brand': 2}}, not {max_per!r}."
            )
        return {self._learner.listing.catch_up().index(name): most for name, most in max_per.items()}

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

    def _named(self, top: Top, end: int = DST) -> list[Ranking]:
        found, k = top.rows >= 0, top.rows.shape[1]
        pairs = zip(self._names(top.rows[found], end), top.scores[found].tolist(), strict=True)
        return [list(islice(pairs, k - rows.count(-1))) for rows in top.rows.tolist()]


def ends_of(side: Side, bipartite: bool) -> list[int]:
    """The sides on which to look for a node."""
    if side is not None and side not in ENDS:
        raise InputError(f"The side is src or dst, not {side!r}.")
    return [SRC] if not bipartite else [SRC, DST] if side is None else [ENDS[side]]


def at_most(k: int, eligible: int, name: str = "k") -> int:
    """Check a query's k or offset, and cut it to the number of eligible nodes."""
    if not isinstance(k, int | np.integer) or k < 0:
        raise InputError(f"{name} must be a whole number, 0 or more, not {k!r}.")
    return min(int(k), eligible)


def caps_of(texts: Iterable[str]) -> dict[str, int]:
    """`max_per` from texts such as `brand=2`, as commands and a query string give it."""
    caps = {}
    for name, _, most in (text.rpartition("=") for text in texts):
        if not (name.strip() and most.strip().isdecimal() and len(most) < 10):
            raise InputError(
                f"A cap is an attribute and a number, as in brand=2, not {(name + '=') * bool(name) + most!r}."
            )
        caps[name.strip()] = int(most)
    return caps


def _share(max_repeats: float | None) -> float:
    if max_repeats is not None and not (isinstance(max_repeats, Real) and 0 <= max_repeats <= 1):
        raise InputError(f"max_repeats is a share of the list, from 0 to 1, not {max_repeats!r}.")
    return 1 if max_repeats is None else float(max_repeats)
