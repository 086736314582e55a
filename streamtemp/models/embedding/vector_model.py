"""What every model that keeps a vector for each node has in common."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.graph.questions import Questions
from streamtemp.models.embedding.hadamard import fit_hadamard
from streamtemp.models.model import Apply, StagedModel
from streamtemp.models.settings import Settings, VectorSettings
from streamtemp.numeric.arrays import State
from streamtemp.numeric.dense import cosines, normalise
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.exact import search
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.index import Index, steadiness
from streamtemp.retrieval.retriever import Retriever
from streamtemp.retrieval.space import TableSpace
from streamtemp.retrieval.top import Top
from streamtemp.retrieval.vector_search import VectorSearch
from streamtemp.windows.snapshot import Snapshot


class VectorModel(StagedModel):
    """A model whose subclass writes `embed`, which keeps the table `embedding` current.

    A pair's score is the cosine of its two forecasts, or with `scorer=hadamard` a weighted dot product. A node's
    forecast is its vector, unless the subclass overrides `forecast` and `all_forecasts`.
    """

    schema: ClassVar[type[Settings]] = VectorSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "model") -> None:
        super().__init__(network, settings, name)
        self.embedding = self.table("vectors", (self.settings.dim,))
        self.hadamard: Array | None = None  # Until these weights have been fitted, the cosine stands in.
        self.search, self.forecast_index = VectorSearch(self.embedding), Index()
        self.forecasts = type(self).forecast is not VectorModel.forecast

    @abstractmethod
    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        """Work out the new vectors aside, and return a function that writes them."""

    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        weights = None
        if train and self.settings.scorer == "hadamard":
            weights = fit_hadamard(snapshot, self.network.pool, self.forecast, self.key(snapshot, "hadamard"))
        write = self.embed(snapshot, train)

        def apply() -> None:
            write()
            self.hadamard = self.hadamard if weights is None else weights
            self.search.expire()
            self.forecast_index.expire()

        return apply

    def vectors(self, nodes: Array) -> Array:
        return self.embedding.read(nodes)

    def forecast(self, nodes: Array) -> Array:
        """The vectors that are expected in the next window."""
        return self.vectors(nodes)

    def all_forecasts(self) -> Array:
        """Every row's forecast, as one matrix."""
        return self.embedding.values

    def score(self, src: Array, dst: Array) -> Array:
        if self.hadamard is not None:
            products: Array = (self.forecast(src) * self.hadamard * self.forecast(dst)).sum(1, np.float64)
            return products
        if not self.forecasts:
            return cosines(*self.embedding.view(src, dst))
        places = np.arange(2 * len(src), dtype=np.int32)
        return cosines(self.forecast(np.concatenate([src, dst])), places[: len(src)], places[len(src) :])

    def candidates(self, src: int, k: int) -> Array:
        return (
            self.retriever()
            .top(Questions.of(np.array([src]), 0, 0), k, CandidateFilter.open(self.network.pool, 1))
            .found(0)
        )

    def retriever(self) -> Retriever:
        return _VectorRetriever(self, _Space(self))

    def state(self) -> State:
        return {"hadamard": self.hadamard}

    def restore(self, state: State) -> None:
        self.hadamard, self.forecast_index = state["hadamard"], Index()
        self.search.reset()


class _Space(TableSpace):
    def __init__(self, model: VectorModel) -> None:
        super().__init__(model.network, model.vectors, model.search)
        self._model, self.forecasts, self.queries = model, model.forecasts, model.hadamard is not None

    def forecast(self, rows: Array) -> Array:
        return self._model.forecast(rows)

    def query(self, rows: Array) -> Array:
        weights = self._model.hadamard
        return self.forecast(rows) if weights is None else self.forecast(rows) * weights


class _VectorRetriever(Retriever):
    model: VectorModel

    def steady(self, filters: CandidateFilter) -> int:
        return steadiness(filters)

    def top(self, questions: Questions, k: int, filters: CandidateFilter) -> Top:
        model = self.model
        queries = model.forecast(questions.sources)
        if model.hadamard is not None:
            find = partial(search, model.all_forecasts()) if model.forecasts else model.search.top
            return find(queries * model.hadamard, k, filters, cosine=False)
        normalise(queries)
        if not model.forecasts:
            return model.search.top(queries, k, filters, exact=self.exact)
        forecasts = model.all_forecasts()  # Any window may move them all.
        if self.exact:
            return search(forecasts, queries, k, filters)
        versions = np.broadcast_to(np.int32(model.network.windows), len(forecasts))
        return model.forecast_index.search(forecasts, versions, queries, k, filters)
