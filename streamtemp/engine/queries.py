"""What every question to an engine shares: the users' ids, filters, and one whole window's state."""

from itertools import islice
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from streamtemp.engine.learner import Learner
from streamtemp.errors import InputError
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.columns import id_column
from streamtemp.numeric.arrays import distinct, spans
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.filters import CandidateFilter, build_filter
from streamtemp.retrieval.top import Top

Id: TypeAlias = str | int
Side: TypeAlias = Literal["src", "dst"] | None
Ranking: TypeAlias = list[tuple[Any, float]]

ENDS = {"src": SRC, "dst": DST}


class Queries:
    """No query changes anything."""

    _learner: Learner

    def knows(self, node: Id, side: Side = None) -> bool:
        """Whether a closed window has held the node."""
        with self._learner.lock:
            return any(
                self._rows([node], end)[0] >= 0 for end in ends_of(side, self._learner.network.bipartite)
            )

    def nodes(self, side: Side = None) -> list[Any]:
        """The ids of the known nodes, or of those on one side."""
        with self._learner.lock:
            nodes = self._learner.network.nodes
            rows = nodes.known() if side is None else nodes.members(ends_of(side, True)[0])
            ids: list[Any] = nodes.names(rows).to_pylist()
            return ids

    def _ids(self, values: Any) -> pa.Array:
        ids = id_column(values, self._learner.buffer.validator.id_type)
        if ids.null_count and ids.type != pa.string():
            return ids.fill_null(-(2**63))
        return ids.fill_null("") if ids.null_count else ids

    def _rows(self, values: Any, end: int) -> Array:
        return self._learner.network.nodes.find(self._ids(values), end)

    def _known(self, values: Any, end: int) -> Array:
        rows = self._rows(values, end)
        return distinct(rows[rows >= 0])

    def _filter(
        self, end: int, sources: Array, allow: Any, exclude: Any, seen: list[tuple[Array, Array]]
    ) -> CandidateFilter:
        allowed = None if allow is None else self._known(allow, end)
        banned = sources[:0] if exclude is None else self._known(exclude, end)
        return build_filter(self._learner.network.nodes, end, sources, allowed, banned, seen)

    def _seen(self, ids: pa.Array, sources: Array) -> list[tuple[Array, Array]]:
        """Pairs of a place in `ids` and a row that it has reached, in closed windows or in open ones."""
        network = self._learner.network
        offsets, rows = network.seen.destinations(sources)
        seen = [(np.arange(len(sources)).repeat(offsets[1:] - offsets[:-1]), rows)]
        askers = None if len(ids) == 1 else ids.dictionary_encode()
        places, reached = self._learner.pending_contacts(ids if askers is None else askers.dictionary)
        if len(places):
            rows = network.nodes.find(reached, DST)
            if askers is not None:  # An id may stand in several places.
                order, codes = places.argsort(), askers.indices.to_numpy()
                bounds = places[order].searchsorted([codes, codes + 1])
                places, entries = spans(*bounds)
                rows = rows[order[entries]]
            seen.append((places, rows))
        return seen

    def _named(self, top: Top) -> list[Ranking]:
        found = top.rows >= 0
        ids = self._learner.network.nodes.names(top.rows[found]).to_pylist()
        pairs = iter(zip(ids, top.scores[found].tolist(), strict=True))
        return [list(islice(pairs, count)) for count in found.sum(axis=1).tolist()]


def ends_of(side: Side, bipartite: bool) -> list[int]:
    if side is not None and side not in ENDS:
        raise InputError(f"The side is src or dst, not {side!r}.")
    return [SRC] if not bipartite else [SRC, DST] if side is None else [ENDS[side]]


def at_most(k: int, eligible: int) -> int:
    if not isinstance(k, int | np.integer) or k < 0:
        raise InputError(f"k must be a whole number, 0 or more, not {k!r}.")
    return min(int(k), eligible)
