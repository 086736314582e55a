"""A model's vectors as queries and exports read them."""

from collections.abc import Callable

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.exact import search
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.top import Top
from streamtemp.retrieval.vector_search import VectorSearch


class VectorSpace:
    """Works from a model's `vectors` method alone. A model that keeps its vectors in a table can do better."""

    forecasts = False  # Whether `forecast` differs from `vectors`.
    queries = False  # Whether `query` differs from `forecast`.

    def __init__(self, network: Network, vectors: Callable[[Array], Array | None]) -> None:
        self.network, self.vectors = network, vectors

    def forecast(self, rows: Array) -> Array | None:
        """The vectors that are expected in the next window."""
        return self.vectors(rows)

    def query(self, rows: Array) -> Array | None:
        """What each source searches with. Unless the model has something better, that is its forecast."""
        return self.forecast(rows)

    def changed(self, rows: Array) -> Array:
        """The last window in which each vector may have moved."""
        return np.full(len(rows), self.network.windows)

    def placed(self, rows: Array) -> Array:
        """Whether each of some rows that no closed window has held has a vector all the same."""
        return np.zeros(len(rows), bool)

    def matrix(self) -> Array:
        """Every row's vector. The caller must not change it."""
        rows = np.arange(self.network.nodes.size, dtype=np.int32)
        return np.ascontiguousarray(self.vectors(rows), np.float32)

    def nearest(self, queries: Array, k: int, filters: CandidateFilter) -> Top:
        """For each query of unit length, the k eligible rows with the highest cosine."""
        return search(self.matrix(), queries, k, filters)


class TableSpace(VectorSpace):
    """For a model whose table holds each node's vector."""

    def __init__(self, network: Network, vectors: Callable[[Array], Array], search: VectorSearch) -> None:
        super().__init__(network, vectors)
        self._search = search

    def changed(self, rows: Array) -> Array:
        return self._search.table.last_changed(rows)

    def matrix(self) -> Array:
        return self._search.table.values

    def nearest(self, queries: Array, k: int, filters: CandidateFilter) -> Top:
        return self._search.top(queries, k, filters)
