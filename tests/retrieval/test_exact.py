import numpy as np
import pytest

from streamtemp.retrieval.exact import search
from streamtemp.retrieval.filters import CandidateFilter


@pytest.mark.parametrize("cosine", [True, False])
@pytest.mark.parametrize(("dim", "spread"), [(64, 1), (64, 1e-7), (5, 1), (100, 1e-6)])
def test_many_queries_get_the_bits_that_each_gets_alone(cosine, dim, spread):
    random = np.random.default_rng(0)
    # With a small spread, only rounding tells the rows apart. The last column is as lopsided as that of `factors`.
    matrix = (random.normal(size=dim) + spread * random.normal(size=(2000, dim))).astype(np.float32)
    queries = random.normal(size=(90, dim)).astype(np.float32)
    matrix[:, -1] /= 1000
    queries[:, -1] *= 1000
    matrix[7], matrix[1000:1200], queries[3] = 0, matrix[:200], 0
    pool = random.permutation(2000).astype(np.int32)[:1800]
    banned = np.arange(90).repeat(300), random.integers(2000, size=90 * 300)
    filters = CandidateFilter.open(pool, 90).banning(*banned)

    together = search(matrix, queries, 10, filters, cosine)
    for i, query in enumerate(queries):
        alone = search(matrix, query[None], 10, filters.only(i), cosine)
        assert together.rows[i].tolist() == alone.rows[0].tolist()
        assert together.scores[i].tolist() == alone.scores[0].tolist()
