"""Pairs with their features: what the ranker is asked about, and what it learns from."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.graph.questions import Questions
from streamtemp.graph.trends import read_trends
from streamtemp.models.blend.candidates import Search, find_candidates, most_candidates
from streamtemp.models.blend.context import Knowledge, context_of, empty_scratch, learned
from streamtemp.models.blend.describe import WIDTH, describe
from streamtemp.models.blend.features import NAMES, REPEAT, REPLY, RHYTHM, columns_of
from streamtemp.models.contacts.contact_lists import DEGREE, LONGEST, lists_now
from streamtemp.models.contacts.contacts import Contacts
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array, kernel
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.space import VectorSpace

SEEN_COLUMN = NAMES.index("seen")
_AMPLE = 4096  # A quota that takes all that walks and trends can offer.
_NO_VECTORS = np.zeros((0, 0), np.float32)


class Pairs(NamedTuple):
    """Question i has the pairs from `starts[i]` to `starts[i + 1]`. The first `retrieved[i]` are its candidates."""

    starts: Array
    retrieved: Array
    dst: Array
    features: Array


class PairBuilder:
    """Finds and describes pairs, for serving and training alike. Make a new one when a window has closed."""

    def __init__(
        self, network: Network, contacts: Contacts, space: VectorSpace | None, memory: bool, walks: bool
    ) -> None:
        self._network, self._contacts, self._space = network, contacts, space
        self._memory, self._walks = memory, walks

    def pairs(
        self,
        questions: Questions,
        given: tuple[Array, Array] | None = None,
        quota: int = 0,
        filters: CandidateFilter | None = None,
    ) -> Pairs:
        """Each question's candidates, if there is a quota, then its `given` destinations (offsets and rows)."""
        network, contacts, sources = self._network, self._contacts, questions.sources
        recent, vectors = network.recent, self._space.matrix() if self._space else _NO_VECTORS
        tables = contacts.arrays, vectors, network.nodes.last_active.values, network.catalog.tokens
        knowledge = Knowledge(
            *tables, recent.arrays, recent.closed, network.now, network.bipartite, self._walks
        )
        search = Search(min(quota, _AMPLE), contacts.trending, self._directions if quota else _NO_VECTORS)
        blank = CandidateFilter.open(sources, len(sources))
        given, wanted = given or (blank.offsets, blank.bans), (filters or blank)[1:]
        *fields, any_cut = build_pairs(knowledge, search, questions, contacts.counts(sources), given, wanted)
        pairs = Pairs(*fields)
        if any_cut:  # A hub's list does not hold all that it has seen.
            known = network.nodes.learned(sources).repeat(pairs.starts[1:] - pairs.starts[:-1])
            pairs.features[network.seen.holds(known, pairs.dst), SEEN_COLUMN] = 2
        if not self._memory:
            pairs.features[:, columns_of(REPEAT, REPLY, RHYTHM)] = 0
        return pairs

    def features(self, question: Questions, dst: Array) -> Array:
        """A row for each of one question's destinations."""
        return self.pairs(question, (np.array([0, len(dst)]), dst)).features

    @cached_property
    def _directions(self) -> Array:
        if not self._space:
            return _NO_VECTORS
        directions = np.array(self._space.vectors(self._contacts.trending), np.float32)
        normalise(directions)
        return directions


@kernel
def build_pairs(
    knowledge: Knowledge,
    search: Search,
    questions: Questions,
    stored: Array,
    given: tuple[Array, Array],
    filters: tuple[Array, Array, Array],
) -> tuple[Array, Array, Array, Array, bool]:
    """The fields of `Pairs`, and whether any source has had more contacts than its list can hold."""
    known, any_cut = questions.sources.copy(), False
    for i, source in enumerate(questions.sources):
        known[i] = learned(knowledge, source)
        any_cut |= known[i] >= 0 and knowledge.contacts.totals[known[i], DEGREE] > LONGEST
    list_offsets, others, counts = lists_now(knowledge.contacts, stored, known)
    (given_offsets, given_rows), (allowed, ban_offsets, bans) = given, filters
    room = given_offsets[-1] - given_offsets[0] + 1
    if search.quota:
        room += most_candidates(search.quota) * len(questions.sources)
    dst, features, scratch = np.empty(room, np.int32), np.empty((room, WIDTH), np.float32), empty_scratch()
    starts, retrieved = (
        np.zeros(len(questions.sources) + 1, np.int64),
        np.zeros(len(questions.sources), np.int64),
    )
    trends = read_trends(knowledge.log, questions.cuts[0] if len(known) else 0)
    for i, source in enumerate(questions.sources):
        own, held = (
            slice(list_offsets[i], list_offsets[i + 1]),
            slice(questions.offsets[i], questions.offsets[i + 1]),
        )
        basket, weights, cut, time = (
            questions.items[held],
            questions.weights[held],
            questions.cuts[i],
            questions.times[i],
        )
        if i and cut != questions.cuts[i - 1]:
            trends = read_trends(knowledge.log, cut)
        context = context_of(
            knowledge, scratch, source, cut, time, basket, weights, others[own], counts[own], trends
        )
        rows, start = given_rows[given_offsets[i] : given_offsets[i + 1]], starts[i]
        if search.quota:
            banned = bans[ban_offsets[i] : ban_offsets[i + 1]]
            retrieved[i], size = find_candidates(
                knowledge, scratch, context, search, basket, rows, allowed, banned, dst[start:]
            )
            rows = dst[start : start + size]
        for place, row in enumerate(rows):
            dst[start + place] = row
        starts[i + 1] = start + len(rows)
        describe(knowledge, scratch, context, dst[start : starts[i + 1]], features[start : starts[i + 1]])
    return starts, retrieved, dst[: starts[-1]], features[: starts[-1]], any_cut
