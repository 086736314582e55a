"""The checks that every model passes. Registering a model puts it through all of them."""

import threading
from functools import cache

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.models.registry import MODELS
from streamtemp.sample import DAY
from tests.streams import learned, outcome, planted

pytestmark = pytest.mark.parametrize("model", MODELS)
SRC, DST, TIME, _ = planted()


@cache
def whole(model):
    return learned(SRC, DST, TIME, model)


def test_it_beats_chance_on_a_planted_stream(model):
    assert whole(model).status()["metrics"][model]["auc"] > 0.6


def test_a_uniformly_random_log_scores_one_half(model):
    src, dst = np.random.default_rng(0).integers(250, size=(2, 6000))
    engine = learned(src, dst, np.arange(6000) * DAY // 1000, model)
    assert engine.status()["metrics"][model]["auc"] == pytest.approx(0.5, abs=0.025)


def test_altering_the_future_changes_no_past_score(model):
    future = TIME[0] // DAY * DAY + 5 * DAY <= TIME
    altered = learned(np.where(future, SRC + 70, SRC), np.where(future, DST[::-1], DST), TIME, model)
    before, after = (engine.metrics().to_pylist() for engine in (whole(model), altered))
    assert [row for row in before if row["window"] <= 5] == [row for row in after if row["window"] <= 5]
    assert before != after


def test_batch_sizes_and_queries_change_nothing(model):
    engine, start = Engine("1d", model), 0
    for size in np.random.default_rng(1).choice([1, 2, 7, 150], 200):
        if size == 1 and start < len(TIME):
            engine.push(int(SRC[start]), int(DST[start]), int(TIME[start]))
        else:
            engine.push(SRC[start : start + size], DST[start : start + size], TIME[start : start + size])
        if size == 150:
            engine.recommend(int(SRC[0]), exclude_seen=True)
        start += size
    engine.flush()
    assert outcome(engine) == outcome(whole(model))


def test_restarts_change_nothing(model, tmp_path):
    for part in np.array_split(np.arange(len(TIME)), 5):
        with Engine("1d", model, state=tmp_path) as engine:
            engine.push(SRC[part], DST[part], TIME[part])
            engine.checkpoint()
    with Engine.open(tmp_path) as engine:
        engine.flush()
        assert outcome(engine) == outcome(whole(model))


def test_scores_are_finite_for_unknown_nodes(model):
    for engine in (Engine("1d", model), whole(model)):
        scores = engine.score([1, 10**9, 10**9], [10**9, 1, 10**9 + 1])
        assert scores.shape == (3,) and np.isfinite(scores).all()


def test_recommendations_are_ordered_distinct_and_scored_as_pairs_are(model):
    engine, node = whole(model), int(SRC[0])
    nodes, scores = zip(*engine.recommend(node, 20), strict=True)
    assert len(set(nodes)) == 20 and node not in nodes
    assert list(scores) == sorted(scores, reverse=True)
    np.testing.assert_allclose(scores, engine.score(node, nodes), rtol=1e-4, atol=1e-5)
    assert engine.recommend_many([int(SRC[1]), node], 20)[1] == engine.recommend(node, 20)


def test_filters_leave_exactly_the_eligible_nodes(model):
    engine, node = whole(model), int(SRC[0])
    allow, exclude = list(range(0, 120, 2)), [2, 4, 6]
    eligible = set(allow) & set(engine.nodes()) - set(exclude) - set(DST[node == SRC].tolist()) - {node}
    assert {item for item, _ in engine.recommend(node, 500, True, allow, exclude)} == eligible
    assert len(engine.recommend(node, len(eligible) - 1, True, allow, exclude)) == len(eligible) - 1


def test_a_bipartite_model_recommends_destinations_only(model):
    engine = learned(
        [f"u{i}" for i in SRC[:900]], [f"i{i}" for i in DST[:900]], TIME[:900], model, bipartite=True
    )
    assert {item for item, _ in engine.recommend(f"u{SRC[0]}", 500)} == set(engine.nodes("dst"))


def test_tiny_star_and_disconnected_windows_stay_finite(model):
    engine = Engine("1", model, undirected=True)
    windows = [([0], [1]), ([0] * 9, range(1, 10)), ([20, 22, 24], [21, 23, 25]), ([1], [0]), ([30], [31])]
    for step, (src, dst) in enumerate(windows):
        engine.push(src, list(dst), step * 1000, weight=10.0 ** (3 * step - 6))
    engine.flush()
    assert engine.status()["windows"] == 5
    assert np.isfinite(engine.score(engine.nodes(), engine.nodes()[::-1])).all()


def test_a_forgotten_node_is_gone_and_its_row_starts_afresh(model, tmp_path):
    half, node = len(TIME) // 2, int(np.bincount(DST).argmax())
    with Engine("1d", model, state=tmp_path) as engine:
        engine.push(SRC[:half], DST[:half], TIME[:half])
        engine.checkpoint()
        assert engine.forget(node)
        assert all(node not in dict(answer) for answer in engine.recommend_many(engine.nodes(), 500))
        assert outcome(Engine.open(tmp_path, read_only=True)) == outcome(engine)
        engine.push(777, int(SRC[0]), int(TIME[half]))
        engine.flush()
        others = set(engine.nodes()) - {777, int(SRC[0])}
        assert {item for item, _ in engine.recommend(777, 500, exclude_seen=True)} == others


def test_queries_from_another_thread_see_whole_windows(model):
    asked, days = (SRC[:40], DST[:40]), np.array_split(np.arange(1500), 5)

    def scores_by_window(engine):
        for day in days:
            engine.push(SRC[day], DST[day], TIME[day])
            yield engine.score(*asked).tobytes()
            engine.flush()
            yield engine.score(*asked).tobytes()

    engine, answers, done = Engine("1d", model), set(), threading.Event()
    expected = {engine.score(*asked).tobytes(), *scores_by_window(Engine("1d", model))}

    def ask():
        while not done.wait(0.001):
            answers.add(engine.score(*asked).tobytes())

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        assert set(scores_by_window(engine)) <= expected
    finally:
        done.set()
        thread.join()
    assert answers and answers <= expected
