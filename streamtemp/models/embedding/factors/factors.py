"""The model `factors`, which ties its parts together."""

from typing import Any

import numpy as np
from pydantic import Field

from streamtemp.graph.network import Network
from streamtemp.graph.questions import Questions
from streamtemp.models.contacts.contact_lists import DEGREE
from streamtemp.models.contacts.contacts import Contacts
from streamtemp.models.embedding.factors import popularity
from streamtemp.models.embedding.factors.attribute_tastes import attribute_tastes, token_tastes
from streamtemp.models.embedding.factors.doubt import LISTED, UNLISTED, add_doubt
from streamtemp.models.embedding.factors.least_squares import is_tiny, moved_tastes
from streamtemp.models.embedding.factors.profile_weights import (
    ProfileWeights,
    draw_destinations,
    draw_examples,
)
from streamtemp.models.embedding.factors.profiles import PRIOR, Spread, products, profiles_of, weighted
from streamtemp.models.model import Apply, StagedModel
from streamtemp.models.settings import Settings
from streamtemp.numeric.arrays import State, with_room
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.paging import ALWAYS
from streamtemp.retrieval.retriever import Retriever
from streamtemp.retrieval.space import TableSpace
from streamtemp.retrieval.top import Top
from streamtemp.retrieval.vector_search import VectorSearch
from streamtemp.windows.snapshot import Snapshot

_ENOUGH = 1024  # Small windows refit the queries only after this many events, or fewer early in the stream.
# G is estimated anew once this share of the nodes has moved. An old one lets them drift together.
_STALE = 1 / 32
_SAME = 0.99  # A vector from attributes is replaced when its cosine with the new one falls below this.


class FactorSettings(Settings):
    """The settings that `Factors` describes."""

    dim: int = Field(64, ge=2, le=1024)


class Factors(StagedModel):
    """Vectors for retrieval: the dot product of a source's query vector and a destination's vector ranks it.

    A node's vector is its *taste* and the doubt about that, which together have unit length, and then five tiny
    coordinates that hold its popularity. Each window moves the tastes of its own nodes by a step of implicit-feedback
    least squares, with a pull toward their last values. No other vector changes.

    A query vector is not stored. It is solved from the source's strongest contacts, so that it scores each by how
    often and how lately they met. The stream decides how much that counts against taste and popularity: where pairs
    never repeat, the query learns to push away what the source has had.

    Settings
    --------
    dim
        The length of a vector (64).

    References
    ----------
    Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", 2008. The query vector is this
    project's own, and is described in docs/factors.md.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> shop = Engine(model="factors", bipartite=True)
    >>> _ = shop.push(["ann", "ann", "bob"], ["tea", "tea", "jam"], [0, 60, 120]), shop.flush()
    >>> tea, jam = shop.vectors(["tea", "jam"]) @ shop.vectors("ann", query=True)
    >>> bool(tea > jam)
    True
    """

    schema = FactorSettings

    def __init__(
        self, network: Network, settings: Any = None, name: str = "factors", contacts: Contacts | None = None
    ) -> None:
        """`contacts` are those of a model that holds this one. It must update them before it applies this one."""
        super().__init__(network, settings, name)
        dim = self.settings.dim
        self._table, self._room = self.table("vectors", (dim,)), np.zeros((0, dim), np.float32)
        self._search = VectorSearch(self._table)
        self._own_contacts = None if contacts else Contacts(self)
        self._contacts: Contacts = contacts or self._own_contacts  # type: ignore[assignment]
        self._origin = np.zeros(
            popularity.coordinates(dim)
        )  # From which popularity's half-lives are counted.
        self._width = dim - len(self._origin) - 1  # Of a taste. The doubt comes next.
        prior = np.array([*PRIOR.values(), *popularity.PRIOR[: len(self._origin)]])
        self._weights = ProfileWeights(prior, np.zeros((len(prior), len(prior))))
        self._moments = np.zeros((self._width, self._width))
        self._spread = Spread.of(self._moments, 1)
        self._token_tastes = np.zeros((0, dim), np.float32)
        self._grams: list[Array] = []  # Those of the last window, which a tiny one uses again.
        self._moved = 0  # Nodes since those were estimated.
        self._unfitted = 0  # Events since the queries were last fitted.

    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        network, table, contacts = self.network, self._table.values, self._contacts
        weights, moments, spread, unfitted = self._weights, self._moments, self._spread, self._unfitted
        self._room = with_room(self._room, 2 * len(snapshot.nodes))  # Reused, since new pages are slow.
        listed = snapshot.nodes if len(self._token_tastes) else snapshot.nodes[:0]
        given = contacts.arrays, attribute_tastes(network.catalog.tokens, self._token_tastes, listed)
        moved = self._moved + len(snapshot.nodes)
        if not is_tiny(snapshot) or moved >= _STALE * len(network.pool):
            moved = 0
        key, grams = self.key(snapshot, "tastes"), self._grams if moved else []
        tastes, grams = moved_tastes(
            snapshot, network, self._table, *given, self._width, key, self._room, grams
        )
        if (unfitted := unfitted + len(snapshot.src)) >= min(4 * (snapshot.number - 1), _ENOUGH):
            random = np.random.default_rng(self.key(snapshot, "queries"))
            asked = train and draw_examples(
                snapshot, network, table, contacts, spread, weights.values, random
            )
            weights = weights.fitted(asked, snapshot.number) if asked else weights
            moments = 0.7 * moments + self._sampled_moments(snapshot, tastes, random)
            spread, unfitted = Spread.of(moments, len(network.pool)), 0
        remember = self._own_contacts and self._own_contacts.prepare(snapshot)

        def apply() -> None:
            if remember:
                remember()
            self._write(snapshot.nodes, tastes)
            self._grams, self._moved = grams, moved
            self._weights, self._moments, self._spread, self._unfitted = weights, moments, spread, unfitted

        return apply

    def vectors(self, nodes: Array) -> Array:
        return self._table.read(nodes)

    def query_vectors(self, sources: Array) -> Array:
        """What to search with for each source. Row -1 asks for what is popular."""

        def solve(i: int, j: int) -> Array:
            profiles = profiles_of(
                self._table.values, sources[i:j], self._contacts.of(sources[i:j]), self._spread
            )
            return weighted(profiles, self._weights.values)

        return np.concatenate(over_blocks(solve, len(sources), 256))

    def score(self, src: Array, dst: Array) -> Array:
        sources, owners = np.unique(src, return_inverse=True)
        scores = products(self.query_vectors(sources)[:, None], owners, self._table.values, dst)[:, 0]
        return np.where(dst >= 0, scores - self._shared(), 0)

    def candidates(self, src: int, k: int) -> Array:
        return self.best(np.array([src], np.int32), k, CandidateFilter.open(self.network.pool, 1)).found(0)

    def best(self, sources: Array, k: int, filters: CandidateFilter) -> Top:
        """Each source's k eligible rows of highest `score`."""
        top = self._search.top(self.query_vectors(sources), k, filters, cosine=False)
        return Top(top.rows, top.scores - self._shared())

    def retriever(self) -> Retriever:
        return _FactorRetriever(self, _Space(self, self._search))

    def catalog_changed(self) -> None:
        catalog, nodes, table = self.network.catalog, self.network.nodes, self._table
        if catalog.edits:
            self._token_tastes = token_tastes(
                catalog.tokens, table.values, nodes.last_active.values, self._width
            )
            rows = catalog.untouched()
            new, old = attribute_tastes(catalog.tokens, self._token_tastes, rows), table.read(rows)
            old[:, self._width :] = 0
            normalise(old)
            moved = (np.einsum("ij,ij->i", new, old) < _SAME) & (new.any(axis=1) | old.any(axis=1))
            blank = rows[moved & ~new.any(axis=1)]
            self._write(rows[moved], new[moved])
            table.changed[rows[moved]] = (
                nodes.window + 1
            )  # An export may already have been made after this window.
            table.clear(blank)

    def drop(self, gone: Array) -> None:
        if self._own_contacts:
            self._own_contacts.drop(gone)

    def drop_pairs(self) -> None:
        if self._own_contacts:
            self._own_contacts.drop_pairs()

    def retract_pairs(self, src: Array, dst: Array) -> None:
        if self._own_contacts:
            self._own_contacts.retract_pairs(src, dst)

    def merge_nodes(self, aliases: Array, into: Array) -> None:
        if self._own_contacts:
            self._own_contacts.merge_nodes(aliases, into)

    def state(self) -> State:
        own = {"contacts": self._own_contacts.state()} if self._own_contacts else {}
        queries = {
            "weights": self._weights.state(),
            "moments": self._moments,
            "unfitted": self._unfitted,
            "spread": self._spread._asdict(),
        }
        grams = {"moved": self._moved, "grams": np.array(self._grams, np.float32)}
        return own | queries | grams | {"origin": self._origin, "token_tastes": self._token_tastes}

    def restore(self, state: State) -> None:
        if self._own_contacts:
            self._own_contacts.restore(state["contacts"])
        self._weights, self._moments = ProfileWeights(**state["weights"]), state["moments"]
        self._origin, self._unfitted, self._token_tastes = (
            state["origin"],
            state["unfitted"],
            state["token_tastes"],
        )
        self._moved = state["moved"]
        self._spread, self._grams = Spread(**state["spread"]), list(state["grams"])
        self._search.reset()

    def _sampled_moments(self, snapshot: Snapshot, tastes: Array, random: np.random.Generator) -> Array:
        """The summed outer products of some destinations' unit tastes, as they will be after the window."""
        pool = self.network.pool if len(self.network.pool) else snapshot.dst
        rows = draw_destinations(snapshot, pool, 256, random)
        places = snapshot.nodes.searchsorted(rows).clip(max=len(tastes) - 1)
        vectors = np.where((snapshot.nodes[places] == rows)[:, None], tastes[places], self._table.read(rows))
        moments: Array = (vectors.T @ vectors)[: self._width, : self._width]
        return moments

    def _shared(self) -> Any:
        """The half-lives that all popularity shares. Less these, scores compare across windows and with 0."""
        return self._clock() @ self._weights.values[len(PRIOR) :]

    def _clock(self) -> Array:
        clock: Array = popularity.half_lives(self._contacts.now, len(self._origin)) - self._origin
        return clock

    def _write(self, rows: Array, tastes: Array) -> None:
        if (clock := self._clock()).max(initial=0) > popularity.HORIZON:
            table, used = self._table, np.flatnonzero(self._table.changed)
            lowered = table.values[used, self._width + 1 :] - clock * popularity.SCALE
            table.values[used, self._width + 1 :] = np.maximum(
                lowered, -popularity.HORIZON * popularity.SCALE
            )
            table.changed[used] = self.network.nodes.window
            self._origin = self._origin + clock
        arrays, clock = self._contacts.arrays, self._clock()

        def complete(i: int, j: int) -> None:
            popularity.add_popularity(arrays, rows[i:j], clock, tastes[i:j])
            given = np.where(self.network.catalog.holds(rows[i:j]), LISTED, UNLISTED)
            add_doubt(tastes[i:j], arrays.totals[rows[i:j], DEGREE] + given, self._width)

        over_blocks(complete, len(rows), 2048)
        self._table.write(rows, tastes)
        self._search.expire()


class _FactorRetriever(Retriever):
    model: Factors

    def steady(self, filters: CandidateFilter) -> int:
        return ALWAYS

    def top(self, questions: Questions, k: int, filters: CandidateFilter) -> Top:
        return self.model.best(questions.sources, k, filters)


class _Space(TableSpace):
    queries = True

    def __init__(self, model: Factors, search: VectorSearch) -> None:
        super().__init__(model.network, model.vectors, search)
        self._model = model

    def query(self, rows: Array) -> Array:
        return self._model.query_vectors(rows)

    def placed(self, rows: Array) -> Array:
        placed: Array = self.changed(rows) > 0
        return placed
