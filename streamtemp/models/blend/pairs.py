"""Pairs with their features: what the ranker is asked about, and what it learns from."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.models.blend.candidates import Search, find_candidates
from streamtemp.models.blend.contact_lists import AGE, BACK, COUNTS, LONGEST, NEVER, ContactArrays
from streamtemp.models.blend.contacts import Contacts
from streamtemp.models.blend.describe import WIDTH, describe
from streamtemp.models.blend.features import NAMES, PAIR, columns_of
from streamtemp.models.blend.signals import tastes_of
from streamtemp.models.blend.walks import clear, empty_table, walk
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array, kernel
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.space import VectorSpace

SEEN_COLUMN = NAMES.index("seen")
_AMPLE = 4096  # A quota that takes all that walks and trends can offer.
_NO_VECTORS = np.zeros((0, 0), np.float32)


class Pairs(NamedTuple):
    """Source i has the pairs from `starts[i]` to `starts[i + 1]`. The first `retrieved[i]` are its candidates."""

    starts: Array
    retrieved: Array
    dst: Array
    features: Array


class PairBuilder:
    """Finds and describes pairs as of the last closed window. Make a new one when a window has closed."""

    def __init__(
        self, network: Network, contacts: Contacts, space: VectorSpace | None, memory: bool, walks: bool
    ) -> None:
        self._network, self._contacts, self._space = network, contacts, space
        self._memory, self._walks = memory, walks

    def pairs(
        self,
        sources: Array,
        given: tuple[Array, Array] | None = None,
        quota: int = 0,
        filters: CandidateFilter | None = None,
        basket: Array | None = None,
    ) -> Pairs:
        """Each source's candidates, if there is a quota, then its `given` destinations (offsets and rows)."""
        contacts, blank = self._contacts, CandidateFilter.open(sources, len(sources))
        vectors = self._space.matrix() if self._space else _NO_VECTORS
        lists = contacts.of(sources) if basket is None else _just_met(basket[:LONGEST])
        directions = self._directions if quota else _NO_VECTORS
        search = Search(
            min(quota, _AMPLE), self._walks, self._network.bipartite, contacts.trending, directions
        )
        given = given or (blank.offsets, blank.bans)
        pairs = Pairs(
            *_build(contacts.arrays, vectors, search, sources, lists, given, (filters or blank)[1:])
        )
        if contacts.any_cut(sources):  # A hub's list does not hold all that it has seen.
            seen = self._network.seen.holds(sources.repeat(np.diff(pairs.starts)), pairs.dst)
            pairs.features[:, SEEN_COLUMN] = seen * np.float32(2)
        if not self._memory:
            pairs.features[:, columns_of(PAIR)] = 0
        return pairs

    def features(self, source: int, dst: Array, basket: Array | None = None) -> Array:
        """A row for each of one source's destinations."""
        return self.pairs(
            np.array([source], np.int32), (np.array([0, len(dst)]), dst), basket=basket
        ).features

    @cached_property
    def _directions(self) -> Array:
        if not self._space:
            return _NO_VECTORS
        directions = np.array(self._space.vectors(self._contacts.trending), np.float32)
        normalise(directions)
        return directions


def _just_met(rows: Array) -> tuple[Array, Array, Array]:
    """The contact list of a visitor who has reached these rows a moment ago."""
    counts = np.zeros((len(rows), COUNTS), np.float32)
    counts[:, :AGE], counts[:, BACK + AGE] = 1, NEVER
    return np.array([0, len(rows)]), rows, counts


@kernel
def _build(
    contacts: ContactArrays,
    vectors: Array,
    search: Search,
    sources: Array,
    lists: tuple[Array, Array, Array],
    given: tuple[Array, Array],
    filters: tuple[Array, Array, Array],
) -> tuple[Array, Array, Array, Array]:
    """The fields of `Pairs`. One set of walks serves both to find a source's candidates and to describe them."""
    (list_offsets, all_others, all_counts), (given_offsets, given_rows) = lists, given
    allowed, ban_offsets, all_bans = filters
    room = (
        (len(all_others) + 4 * search.quota * len(sources)) * (search.quota > 0)
        + given_offsets[-1]
        - given_offsets[0]
    )
    dst, features, table = np.empty(room, np.int32), np.empty((room, WIDTH), np.float32), empty_table()
    starts, retrieved = np.zeros(len(sources) + 1, np.int64), np.zeros(len(sources), np.int64)
    for i, source in enumerate(sources):
        start, first, last = starts[i], list_offsets[i], list_offsets[i + 1]
        others, counts = all_others[first:last], all_counts[first:last]
        entries = walk(contacts, table, source, others, counts, search.walks)
        tastes = tastes_of(vectors, source, others, counts)
        if search.quota:
            bans = all_bans[ban_offsets[i] : ban_offsets[i + 1]]
            retrieved[i] = find_candidates(search, table, entries, source, tastes, allowed, bans, dst[start:])
        stop, found = start + retrieved[i], dst[start : start + retrieved[i]]
        for node in given_rows[given_offsets[i] : given_offsets[i + 1]]:
            repeated = False
            for place in range(len(found)):
                repeated |= found[place] == node
            dst[stop] = node
            stop += not repeated
        describe(contacts, vectors, table, source, counts, tastes, dst[start:stop], features[start:stop])
        starts[i + 1] = stop
        clear(table, entries)
    return starts, retrieved, dst[: starts[-1]], features[: starts[-1]]
