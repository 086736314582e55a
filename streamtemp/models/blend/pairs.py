"""Pairs with their features: what the ranker is asked about, and what it learns from."""

from typing import NamedTuple

import numpy as np

from streamtemp.kernels.contacts import LONGEST
from streamtemp.kernels.features import PAIR, PAIR_AGE, SEEN, VECTOR, WALK, survey
from streamtemp.kernels.jit import Array
from streamtemp.kernels.pairs import NEVER
from streamtemp.kernels.rows import normalise
from streamtemp.models.blend.contacts import Contacts
from streamtemp.models.model import Model
from streamtemp.models.sieve import Sieve
from streamtemp.stream.network import Network

QUOTA = 96  # Candidates from each kind of walk and from the trends; a third as many by their vectors.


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
        self,
        network: Network,
        contacts: Contacts,
        embedding: Model | None,
        span: float,
        memory: bool,
        walks: bool,
    ) -> None:
        self._network, self._contacts, self._embedding = network, contacts, embedding
        self._span, self._memory, self._walks = span, memory, walks
        near = embedding.vectors(contacts.trending) if embedding else None
        self._near = (
            np.zeros((len(contacts.trending), 0), np.float32) if near is None else np.array(near, np.float32)
        )
        normalise(self._near)

    def pairs(
        self,
        sources: Array,
        given: tuple[Array, Array] | None = None,
        quota: int = 0,
        sieve: Sieve | None = None,
        basket: Array | None = None,
    ) -> Pairs:
        """Each source's candidates, if there is a quota, then its `given` destinations (offsets and rows)."""
        network, blank = self._network, Sieve.open(sources, len(sources))
        own = self._contacts.of(sources) if basket is None else _just_met(basket[:LONGEST])
        vectors = (
            self._embedding.all_vectors()
            if self._embedding
            else np.zeros((network.nodes.capacity, 0), np.float32)
        )
        starts, retrieved, dst, features = survey(
            (*self._contacts.arrays, vectors),
            network.clock,
            sources,
            own,
            given or (blank.offsets, blank.bans),
            (self._contacts.trending, self._near),
            (sieve or blank)[1:],
            quota,
            network.bipartite,
            self._walks,
        )
        src = sources.repeat(starts[1:] - starts[:-1])
        contact = network.seen.last_contact(src, dst)
        seen = np.flatnonzero(contact != NEVER)
        features[seen, SEEN] = 2
        features[seen, PAIR_AGE] = 4 * np.maximum(network.now - contact[seen], 0) / self._span
        if not self._memory:
            features[:, PAIR:SEEN] = features[:, PAIR_AGE:WALK] = 0
        if not self._embedding:
            features[:, VECTOR : VECTOR + 4] = 0
        return Pairs(starts, retrieved, src, dst, np.log1p(features, out=features))


def _just_met(rows: Array) -> tuple[Array, Array, Array]:
    """The contact list of a visitor who has reached these rows a moment ago."""
    counts = np.zeros((len(rows), 8), np.float32)
    counts[:, :4] = 1
    return np.array([0, len(rows)]), rows, counts
