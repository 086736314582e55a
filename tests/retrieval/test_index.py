import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.retrieval import index
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.index import Index
from streamtemp.retrieval.top import Top
from streamtemp.sample import DAY
from tests.streams import planted

ROWS = np.arange(6000, dtype=np.int32)


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(index, "EXACT", 100)
    monkeypatch.setattr(index, "_SKETCHED", 500)


def clusters(dim=64, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(20, dim))[ROWS % 20] + noise * random.normal(size=(len(ROWS), dim))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def found(matrix, queries, pool=ROWS, k=10, using=None):
    return (using or Index()).search(
        matrix, np.ones_like(ROWS), queries, k, CandidateFilter.open(pool, len(queries))
    )


@pytest.mark.parametrize(("dim", "noise"), [(64, 0.01), (64, 0.5), (64, 100), (3, 0.5), (100, 0.5)])
def test_nearly_all_of_the_nearest_are_found_however_tight_the_clusters(dim, noise):
    units = clusters(dim, noise)
    lengths = np.random.default_rng(0).uniform(0.1, 10, (len(units), 1)).astype(np.float32)
    top, cosines = found(units * lengths, units[:100]), units[:100].astype(float) @ units.T
    np.testing.assert_allclose(top.scores, np.take_along_axis(cosines, top.rows, 1), atol=1e-5)
    assert (np.take_along_axis(cosines, top.rows, 1) >= np.sort(cosines)[:, -10:-9] - 1e-6).mean() >= 0.97


def test_an_answer_depends_neither_on_what_is_sketched_nor_on_how_rows_are_divided(monkeypatch):
    matrix = clusters()
    matrix[3000:] = matrix[:3000]  # Every score is tied.
    queries, used = matrix[:60], Index()
    expected = found(matrix, queries).rows
    np.testing.assert_array_equal([found(matrix, one[None], using=used).rows[0] for one in queries], expected)
    np.testing.assert_array_equal([found(matrix, one[None]).rows[0] for one in queries], expected)
    pools = np.split(np.random.default_rng(0).permutation(ROWS), 3)
    np.testing.assert_array_equal(Top.merged([found(matrix, queries, pool) for pool in pools]).rows, expected)
    monkeypatch.setattr(index, "_SHARE", 1000)
    monkeypatch.setenv("STREAMTEMP_THREADS", "4")
    np.testing.assert_array_equal([found(matrix, one[None], using=used).rows[0] for one in queries], expected)


def test_asking_for_every_row_gives_every_row():
    matrix = clusters()
    assert (np.sort(found(matrix, matrix[:20], ROWS[:500], k=500).rows) == ROWS[:500]).all()


@pytest.mark.parametrize("model", ["retrofit", "homo-lt"])
def test_an_engine_that_was_asked_all_along_answers_as_one_that_was_just_opened(model, tmp_path):
    src, dst, time, _ = planted(nodes=900, events=9000, days=9)
    askers = src[:30].tolist()

    def answers(engine):
        near = [engine.similar(node, exclude=askers[:3]) for node in askers]
        return near, engine.recommend_many(askers, exclude_seen=True)

    with Engine("1d", model, settings={"base": "spectral"}, state=tmp_path) as engine:
        for today in np.split(np.arange(len(time)), 9):
            engine.push(src[today], dst[today], time[today])
            engine.advance((time[today[0]] // DAY + 1) * DAY)
            engine.checkpoint()
            assert answers(engine) == answers(Engine.open(tmp_path, read_only=True))
            engine.forget(next(node for node in engine.nodes() if node not in askers))
        assert {len(answer) for part in answers(engine) for answer in part} == {10}
