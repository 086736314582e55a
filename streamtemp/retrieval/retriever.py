"""Turns a model's scores into recommendations, and gives the reasons for them."""

from typing import NamedTuple, Protocol

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.space import VectorSpace
from streamtemp.retrieval.top import Top

_FEW = 2048  # A pool this small is scored whole.


class Reason(NamedTuple):
    """Why a node is recommended. `{}` in the words stands for the id of the node in `row`."""

    words: str
    row: int = -1


SEEN, TRENDING = Reason("seen before"), Reason("trending")


class Scorer(Protocol):
    """The part of the `Model` contract that retrieval uses."""

    network: Network

    def score(self, src: Array, dst: Array) -> Array: ...
    def candidates(self, src: int, k: int) -> Array: ...
    def vectors(self, nodes: Array) -> Array | None: ...


class Retriever:
    """Answers queries for any model. One that has a faster or better way overrides `Model.retriever`."""

    def __init__(self, model: Scorer, space: VectorSpace | None = None) -> None:
        self.model, self.space = model, space or VectorSpace(model.network, model.vectors)

    def top(self, sources: Array, k: int, filters: CandidateFilter) -> Top:
        """Each source's k best eligible rows. More candidates are fetched until k pass, or none are left."""
        top = Top.empty(len(sources), k)
        for i, source in enumerate(sources.tolist()):
            wanted, rows = k + len(filters.banned(i)), filters.pool[:0]
            while len(rows) < k and max(4 * wanted, _FEW) < len(filters.pool):
                rows = filters.passing(i, np.unique(self.model.candidates(source, wanted)).astype(np.int32))
                wanted *= 4
            rows = filters.passing(i, filters.pool) if len(rows) < k else rows
            top.fill(i, rows, np.asarray(self.model.score(np.full(len(rows), source, np.int32), rows)))
        return top

    def for_basket(self, items: Array, k: int, filters: CandidateFilter) -> Top | None:
        """The k best rows for a visitor of whom only these items are known, or None if the model cannot tell."""
        vectors = self.space.vectors(items)
        if vectors is None:
            return None
        query = np.array(vectors.mean(axis=0, keepdims=True), np.float32)
        normalise(query)
        return self.space.nearest(query, k, filters)

    def reasons(self, source: int, dst: Array) -> list[Reason]:
        """Why each destination is recommended to a known source."""
        seen, sources = self.model.network.seen, np.full(len(dst), source, np.int32)
        alike = self.likenesses(seen.destinations(sources[:1], 256)[1], dst)
        return [SEEN if old else reason for old, reason in zip(seen.holds(sources, dst), alike, strict=True)]

    def likenesses(self, past: Array, dst: Array) -> list[Reason]:
        """For each destination, the row among `past` that is most similar to it, if the model has vectors."""
        vectors, earlier = self.space.vectors(dst), self.space.vectors(past)
        if vectors is None or earlier is None or not len(past):
            return [TRENDING] * len(dst)
        cosines = vectors @ earlier.T / (np.linalg.norm(earlier, axis=1) + 1e-30)
        return [Reason("similar to {}", row) for row in past[cosines.argmax(axis=1)].tolist()]
