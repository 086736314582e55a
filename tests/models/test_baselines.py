"""Popularity is not decided by one source, and no model is lastingly misled by a wrong time."""

import numpy as np
import pytest

from streamtemp import Engine

DAY, NOW = 86_400, 1_700_006_400


def crowd(engine, day):
    random = np.random.default_rng(day)
    engine.push(random.integers(200, size=400), 1000 + random.zipf(1.5, 400) % 30, NOW + day * DAY)


@pytest.mark.parametrize("model", ["popularity", "blend"])
@pytest.mark.parametrize(("targets", "weight"), [(1, None), (10, None), (2000, None), (10, 1e9)])
def test_one_bot_does_not_decide_what_a_stranger_sees(model, targets, weight):
    engine = Engine(model=model, bipartite=True)
    for day in range(6):
        crowd(engine, day)
        engine.push(-1, 10**6 + np.arange(4000) % targets, NOW + day * DAY, weight)
    engine.flush()
    assert all(node < 10**6 for node, _ in engine.recommend(-2, 5))


def test_weights_count_as_votes():
    engine = Engine(model="popularity")
    engine.push(["a", "b", "c"], ["x", "x", "y"], 0, [1, 2, 5])
    engine.flush()
    assert engine.score("a", ["x", "y"]) == pytest.approx([3, 5])


def test_a_late_event_has_faded_by_its_age():
    engine = Engine(model="popularity")
    engine.push(["a", "b", "c"], ["x", "x", "y"], [10 * DAY, 10 * DAY, 6 * DAY])
    engine.flush()
    assert engine.score("a", ["x", "y"]) == pytest.approx([2, 0.25])


@pytest.mark.parametrize("model", ["recency", "blend"])
def test_a_learned_row_from_the_far_future_does_not_stay_the_most_recent(model):
    engine = Engine(model=model, bipartite=True)
    crowd(engine, 0)
    engine.push(7, 5000, "9999-12-31")
    engine.flush()
    for day in range(1, 5):
        crowd(engine, day)
        engine.push(7, 1001, NOW + day * DAY)
    engine.flush()
    assert np.isfinite(engine.score(7, [5000, 1001])).all() and engine.status()["events"]["late"] == 0
    assert engine.rank(7, [5000, 1001])[0][0] == 1001
