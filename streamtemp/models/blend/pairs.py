"""Pairs with their features: what the ranker is asked about, and what it learns from."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.models.blend.candidates import survey
from streamtemp.models.blend.contact_lists import AGE, BACK, COUNTS, LONGEST, NEVER
from streamtemp.models.blend.contacts import Contacts
from streamtemp.models.blend.features import PAIR, SEEN
from streamtemp.models.model import Model
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.filters import CandidateFilter

QUOTA = 96  # Candidates from each kind of walk and from the trends; a third as many by their vectors.
_AMPLE = 4096  # A quota that takes all that walks and trends can offer.
_NO_VECTORS = np.zeros((0, 0), np.float32)


class Pairs(NamedTuple):
    """Source i has the pairs from `starts[i]` to `starts[i + 1]`, of which the first `retrieved[i]` it found."""

    starts: Array
    retrieved: Array
    src: Array
    dst: Array
    features: Array


class Surveyor:
    """Finds and describes pairs as of the last closed window. Make a new one when a window has closed."""

    def __init__(
        self, network: Network, contacts: Contacts, embedding: Model | None, memory: bool, walks: bool
    ) -> None:
        self._network, self._contacts, self._embedding = network, contacts, embedding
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
        pairs = Pairs(
            *survey(
                (*contacts.arrays, self._embedding.all_vectors() if self._embedding else _NO_VECTORS),
                contacts.now,
                sources,
                contacts.of(sources) if basket is None else _just_met(basket[:LONGEST]),
                given or (blank.offsets, blank.bans),
                (contacts.trending, self._near if quota else _NO_VECTORS),
                (filters or blank)[1:],
                min(quota, _AMPLE),
                self._network.bipartite,
                self._walks,
            )
        )
        if contacts.any_cut(sources):
            pairs.features[:, SEEN] = self._network.seen.holds(pairs.src, pairs.dst) * np.float32(2)
        if not self._memory:
            pairs.features[:, PAIR:SEEN] = 0
        return pairs

    @cached_property
    def _near(self) -> Array:
        """The trending nodes' unit vectors."""
        if not self._embedding:
            return _NO_VECTORS
        near = np.array(self._embedding.vectors(self._contacts.trending), np.float32)
        normalise(near)
        return near


def _just_met(rows: Array) -> tuple[Array, Array, Array]:
    """The contact list of a visitor who has reached these rows a moment ago."""
    counts = np.zeros((len(rows), COUNTS), np.float32)
    counts[:, :AGE], counts[:, BACK + AGE] = 1, NEVER
    return np.array([0, len(rows)]), rows, counts
