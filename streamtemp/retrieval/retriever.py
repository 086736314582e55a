"""Turns a model's scores into recommendations, and gives the reasons for them."""

from typing import NamedTuple, Protocol

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.graph.questions import Questions
from streamtemp.numeric.arrays import distinct
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.paging import ALWAYS
from streamtemp.retrieval.space import VectorSpace
from streamtemp.retrieval.top import Top

_FEW = 2048  # A pool this small is scored whole.


class Reason(NamedTuple):
    """Why a node is recommended. `{}` in the words stands for the id of the node in `row`."""

    words: str
    row: int = -1


SEEN, TRENDING, POPULAR = Reason("seen before"), Reason("trending"), Reason("popular now")


class Scorer(Protocol):
    """The part of the `Model` contract that retrieval uses."""

    network: Network

    def score(self, src: Array, dst: Array) -> Array: ...
    def candidates(self, src: int, k: int) -> Array: ...
    def vectors(self, nodes: Array) -> Array | None: ...


class Retriever:
    """Answers queries for any model. One that has a faster or better way overrides `Model.retriever`."""

    live = False  # Whether it reads the recent events. If not, it is given only rows that closed windows have held.
    exact = False  # Set it to search without any index, which only queries under the lock may update.

    def __init__(self, model: Scorer, space: VectorSpace | None = None) -> None:
        self.model, self.space = model, space or VectorSpace(model.network, model.vectors)

    def score(self, questions: Questions, dst: Array) -> Array:
        """The score of one destination for each question. They hold no baskets."""
        return np.asarray(self.model.score(questions.sources, dst))

    def candidates(self, question: Questions, k: int) -> Array:
        """About k promising destinations for one question."""
        return self.model.candidates(int(question.sources[0]), k)

    def steady(self, filters: CandidateFilter) -> int:
        """Up to this length, each list from `top` is the start of any longer one."""
        return ALWAYS if len(filters.pool) <= _FEW else 0

    def top(self, questions: Questions, k: int, filters: CandidateFilter) -> Top:
        """Each source's k best eligible rows. More candidates are fetched until k pass, or none are left."""
        top = Top.empty(len(questions.sources), k)
        for i in range(len(questions.sources)):
            wanted, rows = k + len(filters.banned(i)), filters.pool[:0]
            while len(rows) < k and max(4 * wanted, _FEW) < len(filters.pool):
                found = self.candidates(questions.take([i]), wanted)
                rows = filters.passing(i, distinct(found).astype(np.int32))
                wanted *= 4
            rows = filters.passing(i, filters.pool) if len(rows) < k else rows
            top.fill(i, rows, self.score(questions.take(np.full(len(rows), i)), rows))
        return top

    @property
    def takes_baskets(self) -> bool:
        """Whether `for_basket` can be used. By default that takes vectors."""
        return self.space.vectors(np.empty(0, np.int32)) is not None

    def for_basket(self, question: Questions, k: int, filters: CandidateFilter) -> Top:
        """The k best rows for one question with a basket."""
        rows = self.model.network.nodes.learned(np.append(question.items, question.sources))
        vectors = np.asarray(self.space.vectors(rows.clip(0))) * (rows[:, None] >= 0)
        parts = np.array([question.weights @ vectors[:-1], vectors[-1]], np.float32)
        normalise(parts)
        normalise(query := parts.sum(axis=0, keepdims=True))
        return self.space.nearest(query, k, filters)

    def reasons(self, question: Questions, dst: Array) -> list[Reason]:
        """Why each destination is recommended in answer to one question."""
        seen, nodes = self.model.network.seen, self.model.network.nodes
        sources = question.sources.repeat(len(dst))
        past = question.items if len(question.items) else seen.destinations(question.sources, 256)[1]
        alike = self.likenesses(past[nodes.learned(past) >= 0], nodes.learned(dst).clip(0))
        return [SEEN if old else reason for old, reason in zip(seen.holds(sources, dst), alike, strict=True)]

    def likenesses(self, past: Array, dst: Array) -> list[Reason]:
        """For each destination, the row among `past` that is most similar to it, if the model has vectors."""
        vectors, earlier = self.space.vectors(dst), self.space.vectors(past)
        if vectors is None or earlier is None or not len(past):
            return [TRENDING] * len(dst)
        cosines = vectors @ earlier.T / (np.linalg.norm(earlier, axis=1) + 1e-30)
        return [Reason("similar to {}", row) for row in past[cosines.argmax(axis=1)].tolist()]


def answer(
    retriever: Retriever, fallback: Retriever, questions: Questions, k: int, filters: CandidateFilter
) -> Top:
    """The served lists. A model that is not live leaves the sources that it does not know to the fallback."""
    if k and len(questions.sources) and (retriever.live or questions.sources.min() >= 0):
        return retriever.top(questions, k, filters)
    known, top = questions.sources >= 0, Top.empty(len(questions.sources), k)
    for chosen, own in ((known, retriever), (~known, fallback)):
        if k and chosen.any():
            top.rows[chosen], top.scores[chosen] = own.top(questions.take(chosen), k, filters.of(chosen))
    return top
