"""Long lists that do not depend on how much of them is asked for, so that pages join up.

A model that looks at more candidates for a longer list may find a better start for it too. So a list is retrieved in
rounds of fixed sizes, each among the rows that the earlier ones left. Caps on groups and on repeats are applied along
the whole list, for the same reason.
"""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from streamtemp.graph.column_index import ColumnIndex
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.top import Top

Fetch: TypeAlias = Callable[[int, CandidateFilter], Top]
"""Gives each source's k best rows under a filter."""

ALWAYS = 2**31  # The steadiness of an exact search.
_FIRST, _FIRST_CAPPED = 10, 32  # Rows in the first round, without caps and with them.
_GROWTH = 3  # A later round fetches this many times the rows of all before it.


def in_rounds(fetch: Fetch, depth: int, filters: CandidateFilter, steady: int) -> Top:
    """The first `depth` rows of each list. Up to `steady` rows, a list from `fetch` is the start of any longer one."""
    if depth <= steady or depth == _FIRST:
        return fetch(depth, filters)
    top = fetch(min(steady or _FIRST, len(filters.pool)), filters)
    while top.rows.shape[1] < depth and (top.rows[:, -1] >= 0).any():
        size, found = min(_GROWTH * top.rows.shape[1], len(filters.pool)), top.rows >= 0
        more = fetch(size, filters.banning(found.nonzero()[0], top.rows[found]))
        # A later round may find a better row than an earlier one did. The list still falls.
        scores = np.minimum.accumulate(np.hstack([top.scores, more.scores]), axis=1)
        top = Top(np.hstack([top.rows, more.rows]), scores)
    return Top(top.rows[:, :depth], top.scores[:, :depth])


class Groups:
    """Counts the rows of one list by their values in some columns of the catalog, each of which has a cap."""

    def __init__(self, caps: Mapping[ColumnIndex, int], entries: Array, rows: Array) -> None:
        """`entries` has the catalog's entry of each row, and `rows` the row of each entry. -1 is none."""
        self._caps, self._entries, self._rows = caps, entries, rows
        self._counts = {index: Counter[str]() for index in caps}

    def has_room(self, row: int) -> bool:
        return all(self._counts[index][value] < self._caps[index] for index, value in self._of(row))

    def add(self, row: int) -> None:
        for index, value in self._of(row):
            self._counts[index][value] += 1

    def narrow(self, filters: CandidateFilter, size: int) -> CandidateFilter:
        """A filter without the rows, all below `size`, whose groups are full."""
        marked = np.ones(size + 1, bool)  # The last stands for row -1.
        for index, counts in self._counts.items():
            full = index.equal_to(value for value, count in counts.items() if count >= self._caps[index])
            marked[self._rows[index.having(full)]] = False
        return filters if marked.all() else filters.within(marked)

    def _of(self, row: int) -> list[tuple[ColumnIndex, str]]:
        entry = self._entries[row] if row < len(self._entries) else -1
        return [(index, value) for index in self._caps if entry >= 0 for value in index.values_of(entry)]


class _Queue:
    """One source's rows under a filter, best first, which are fetched as they are needed."""

    def __init__(self, fetch: Fetch, filters: CandidateFilter, groups: Groups, size: int) -> None:
        self._fetch, self._filters, self._groups, self._size = fetch, filters, groups, size
        self._waiting, self._fetched, self._least = deque[tuple[int, float]](), np.empty(0, np.int32), np.inf
        self._ended = False

    def peek(self) -> float | None:
        """The score of the next row that has room, or None if there is none."""
        while self._waiting or self._refill():
            if self._groups.has_room(self._waiting[0][0]):
                return self._waiting[0][1]
            self._waiting.popleft()
        return None

    def pop(self) -> tuple[int, float]:
        self._groups.add(self._waiting[0][0])
        return self._waiting.popleft()

    def _refill(self) -> bool:
        if self._ended:
            return False
        filters = self._groups.narrow(self._filters, self._size)
        if len(self._fetched):
            filters = filters.banning(np.zeros(len(self._fetched), np.int64), self._fetched)
        wanted = max(len(self._fetched), _FIRST_CAPPED)
        top = self._fetch(min(wanted, len(filters.pool)), filters) if len(filters.pool) else Top.empty(1, 0)
        rows = top.found(0)
        scores = np.minimum(top.scores[0, : len(rows)], self._least)
        self._waiting.extend(zip(rows.tolist(), scores.tolist(), strict=True))
        self._fetched, self._least = np.append(self._fetched, rows), scores.min(initial=self._least)
        self._ended = len(rows) < wanted
        return len(rows) > 0


def capped(
    fetch: Fetch, depth: int, filters: CandidateFilter, groups: Groups, seen: Array, share: float, size: int
) -> Top:
    """One source's first `depth` rows, within the caps of `groups`. All rows lie below `size`.

    The `seen` rows are at most a `share` of the list, and of every start of it.
    """
    is_seen, top, repeats = np.zeros(size, bool), Top.empty(1, depth), 0
    is_seen[seen] = True
    new = _Queue(fetch, filters.banning(np.zeros(len(seen), np.int64), seen), groups, size)
    old = _Queue(fetch, filters.within(is_seen), groups, size) if len(seen) else None
    for place in range(depth):
        best, queue = new.peek(), new
        if old and repeats + 1 <= share * (place + 1) + 1e-9 and (score := old.peek()) is not None:
            best, queue = (score, old) if best is None or score >= best else (best, new)
        if best is None:
            break
        (top.rows[0, place], top.scores[0, place]), repeats = queue.pop(), repeats + (queue is old)
    return top
