"""What every model that keeps a vector for each node has in common."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.models.embedding.hadamard import fit_hadamard
from streamtemp.models.model import Apply, StagedModel
from streamtemp.models.settings import Settings, VectorSettings
from streamtemp.numeric.arrays import State
from streamtemp.numeric.dense import cosines, normalise
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.exact import search
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.index import Index
from streamtemp.retrieval.top import Top
from streamtemp.retrieval.vector_search import VectorSearch
from streamtemp.windows.snapshot import Snapshot


class VectorModel(StagedModel):
    """A subclass keeps the table `embedding` current. Pairs are scored, and searched for, by their forecast."""

    schema: ClassVar[type[Settings]] = VectorSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "model") -> None:
        super().__init__(network, settings, name)
        self.embedding = self.table("vectors", (self.settings.dim,))
        self._hadamard: Array | None = None  # Until the scorer has been fitted, the cosine stands in.
        self._search, self._forecast_index = VectorSearch(self.embedding), Index()

    @abstractmethod
    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        """Work out the new vectors aside. The result writes them."""

    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        weights = None
        if train and self.settings.scorer == "hadamard":
            weights = fit_hadamard(snapshot, self.network.pool, self.forecast, self.key(snapshot, "hadamard"))
        write = self.embed(snapshot, train)

        def apply() -> None:
            write()
            self._hadamard = self._hadamard if weights is None else weights
            self._search.expire()
            self._forecast_index.expire()

        return apply

    def vectors(self, nodes: Array) -> Array:
        return self.embedding.read(nodes)

    def forecast(self, nodes: Array) -> Array:
        return self.vectors(nodes)

    @property
    def forecasts(self) -> bool:
        return type(self).forecast is not VectorModel.forecast

    def all_vectors(self) -> Array:
        return self.embedding.values

    def all_forecasts(self) -> Array:
        """The forecasts as one matrix by row. A model that overrides `forecast` overrides this too."""
        return self.embedding.values

    def changed(self, nodes: Array) -> Array:
        return self.embedding.last_changed(nodes)

    def score(self, src: Array, dst: Array) -> Array:
        if self._hadamard is not None:
            products: Array = (self.forecast(src) * self._hadamard * self.forecast(dst)).sum(1, np.float64)
            return products
        if not self.forecasts:
            return cosines(*self.embedding.view(src, dst))
        places = np.arange(2 * len(src), dtype=np.int32)
        return cosines(self.forecast(np.concatenate([src, dst])), places[: len(src)], places[len(src) :])

    def candidates(self, src: int, k: int) -> Array:
        rows: Array = self.top(np.array([src], np.int32), k, CandidateFilter.open(self.network.pool, 1)).rows[
            0
        ]
        return rows[rows >= 0]

    def nearest(self, queries: Array, k: int, filters: CandidateFilter) -> Top:
        return self._search.top(queries, k, filters)

    def top(self, sources: Array, k: int, filters: CandidateFilter) -> Top:
        queries = self.forecast(sources)
        if self._hadamard is not None:
            find = partial(search, self.all_forecasts()) if self.forecasts else self._search.top
            return find(queries * self._hadamard, k, filters, cosine=False)
        normalise(queries)
        if not self.forecasts:
            return self.nearest(queries, k, filters)
        forecasts = self.all_forecasts()  # Any window may move them all.
        versions = np.broadcast_to(np.int32(self.network.windows), len(forecasts))
        return self._forecast_index.search(forecasts, versions, queries, k, filters)

    def state(self) -> State:
        return {"hadamard": self._hadamard}

    def restore(self, state: State) -> None:
        self._hadamard = state["hadamard"]
        self._search.reset()
        self._forecast_index = Index()
