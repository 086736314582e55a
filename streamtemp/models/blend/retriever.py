"""`blend`'s answers to queries: it scores each source's candidates, and says why the best were chosen."""

from itertools import pairwise

import numpy as np

from streamtemp.models.blend.candidates import QUOTA
from streamtemp.models.blend.features import POPULARITY, VECTORS, WALKS, columns_of
from streamtemp.models.blend.pairs import PairBuilder
from streamtemp.models.blend.ranker import Ranker
from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.retriever import SEEN, TRENDING, Reason, Retriever
from streamtemp.retrieval.space import VectorSpace
from streamtemp.retrieval.top import Top

_FEW = 512  # If no more nodes than this are eligible, all are scored.


class BlendRetriever(Retriever):
    """Applies a query's filters while it gathers candidates, so that few are scored in vain."""

    def __init__(self, model: Model, space: VectorSpace | None, builder: PairBuilder, ranker: Ranker) -> None:
        super().__init__(model, space)
        self._builder, self._ranker = builder, ranker

    def top(self, sources: Array, k: int, filters: CandidateFilter, basket: Array | None = None) -> Top:
        top, quota = Top.empty(len(sources), k), max(2 * k, QUOTA) * (len(filters.pool) > _FEW)

        def retrieve(i: int, j: int) -> None:
            own = filters._replace(offsets=filters.offsets[i : j + 1])
            pairs = self._builder.pairs(sources[i:j], None, quota, own, basket)
            scores = self._ranker.score(pairs.features)
            for place, (start, stop) in enumerate(pairwise(pairs.starts.tolist()), i):
                if stop - start >= k:
                    top.fill(place, pairs.dst[start:stop], scores[start:stop])
                else:
                    rows = filters.passing(place, filters.pool)
                    top.fill(
                        place, rows, self._ranker.score(self._builder.features(sources[place], rows, basket))
                    )

        over_blocks(retrieve, len(sources), 16)
        return top

    def for_basket(self, items: Array, k: int, filters: CandidateFilter) -> Top:
        return self.top(np.array([-1], np.int32), k, filters, items)

    def reasons(self, source: int, dst: Array) -> list[Reason]:
        """An unseen node is trending if it stands out from the candidates more by popularity than by nearness."""
        features = self._builder.features(source, dst)
        field = self._builder.pairs(np.array([source], np.int32), quota=QUOTA).features
        usual = np.median(field, axis=0) if len(field) else np.zeros(features.shape[1])

        def without(*groups: str) -> Array:
            changed, columns = features.copy(), columns_of(*groups)
            changed[:, columns] = usual[columns]
            return self._ranker.score(changed)

        reasons = zip(
            super().reasons(source, dst), without(POPULARITY) < without(WALKS, VECTORS), strict=True
        )
        return [TRENDING if hot and reason != SEEN else reason for reason, hot in reasons]
