"""`blend`'s answers to queries: it scores each source's candidates, and says why the best were chosen."""

from itertools import pairwise

import numpy as np

from streamtemp.graph.questions import Questions
from streamtemp.models.blend.candidates import QUOTA
from streamtemp.models.blend.pairs import PairBuilder
from streamtemp.models.blend.ranker import Ranker
from streamtemp.models.blend.reasons import find_reasons
from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.paging import ALWAYS
from streamtemp.retrieval.retriever import Reason, Retriever
from streamtemp.retrieval.space import VectorSpace
from streamtemp.retrieval.top import Top

_FEW = 512  # If no more nodes than this are eligible, all are scored.
_POPULAR = (
    4 * QUOTA
)  # Under a narrow filter, this many of the most popular eligible nodes are candidates too.
_PAIRS = 4096  # Described at a time.


class BlendRetriever(Retriever):
    """Applies a query's filters while it gathers candidates, so that few are scored in vain."""

    live = takes_baskets = True

    def __init__(self, model: Model, space: VectorSpace | None, builder: PairBuilder, ranker: Ranker) -> None:
        super().__init__(model, space)
        self._builder, self._ranker = builder, ranker

    def score(self, questions: Questions, dst: Array) -> Array:
        (order, runs), scores = questions.alike(), np.empty(len(dst))

        def score_block(i: int, j: int) -> None:
            starts = np.concatenate([[i], runs[runs.searchsorted(i, "right") : runs.searchsorted(j)], [j]])
            pairs = self._builder.pairs(questions.take(order[starts[:-1]]), (starts - i, dst[order[i:j]]))
            scores[order[i:j]] = self._ranker.score(pairs.features)

        if len(dst):
            over_blocks(score_block, len(dst), _PAIRS)
        return scores

    def steady(self, filters: CandidateFilter) -> int:
        return ALWAYS if len(filters.pool) <= _FEW else QUOTA // 2

    def top(self, questions: Questions, k: int, filters: CandidateFilter) -> Top:
        top, is_few = Top.empty(len(questions.sources), k), len(filters.pool) <= _FEW

        def retrieve(i: int, j: int) -> None:
            own, given = filters._replace(offsets=filters.offsets[i : j + 1]), None
            if is_few or filters.is_narrow(len(self.model.network.pool)):
                first = filters.pool if is_few else filters.pool[: max(2 * k, _POPULAR)]
                eligible = [filters.passing(place, first) for place in range(i, j)]
                given = np.cumsum([0, *map(len, eligible)]), np.concatenate(eligible)
            pairs = self._builder.pairs(questions.take(np.s_[i:j]), given, max(2 * k, QUOTA), own)
            scores = self._ranker.score(pairs.features)
            for place, (start, stop) in enumerate(pairwise(pairs.starts.tolist()), i):
                if is_few or stop - start >= max(k, QUOTA // 2):
                    top.fill(place, pairs.dst[start:stop], scores[start:stop])
                else:
                    rows = filters.passing(place, filters.pool)
                    top.fill(
                        place, rows, self._ranker.score(self._builder.features(questions.take([place]), rows))
                    )

        over_blocks(retrieve, len(questions.sources), 16)
        return top

    def for_basket(self, question: Questions, k: int, filters: CandidateFilter) -> Top:
        return self.top(question, k, filters)

    def reasons(self, question: Questions, dst: Array) -> list[Reason]:
        return find_reasons(self, self._builder, self._ranker, question, dst)
