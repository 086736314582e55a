"""Both LT models and `static`, as a user meets them."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from streamtemp import Engine
from streamtemp.embedders import EMBEDDERS
from streamtemp.embedders.embedder import Embedder
from streamtemp.models.embedding import linear
from tests.streams import learned, outcome, planted

LT = ["homo-lt", "heter-lt"]
LITERAL = {"warm": False, "unit": False, "align": False, "carry": False}
SRC, DST, TIME, _ = planted(nodes=60, events=600, days=6)
DRIFT = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]


class Drifting(Embedder):
    """Whatever the graph, the last vectors times DRIFT."""

    def fit(self, graph, start=None, seed=0):
        vectors = (
            np.random.default_rng(seed).normal(size=(graph.nodes, 4)) if start is None else start @ DRIFT
        )
        return vectors.astype(np.float32)


def day_by_day(engine):
    for day in np.split(np.arange(600), 6):
        engine.push(SRC[day], DST[day], TIME[day])
        engine.flush()
        yield np.union1d(SRC[day], DST[day]).tolist()


def steps_of(engine):
    """Each step's old and new vectors, of the nodes that are in both of its windows."""
    windows = [dict(zip(nodes, engine.vectors(nodes), strict=True)) for nodes in day_by_day(engine)]
    return [
        np.array([[window[node] for node in old.keys() & new.keys()] for window in (old, new)], float)
        for old, new in pairwise(windows)
    ]


def assert_forecast_is(engine, matrix):
    nodes = engine.nodes()
    assert engine.vectors(nodes, forecast=True) == pytest.approx(engine.vectors(nodes) @ matrix, abs=1e-4)


def test_literal_homo_lt_forecasts_with_the_batch_solution():
    engine = Engine("1d", "homo-lt", settings=LITERAL | {"dim": 4, "ridge": 0})
    assert_forecast_is(engine, np.linalg.lstsq(*np.concatenate(steps_of(engine), axis=1))[0])


def test_literal_heter_lt_forecasts_with_the_papers_weighted_sum():
    settings = {"dim": 4, "ridge": 0, "smoothing": "wct", "theta": 0.5, "normalise": False}
    engine = Engine("1d", "heter-lt", settings=LITERAL | settings)
    maps = [np.linalg.lstsq(old, new)[0] for old, new in steps_of(engine)]
    assert_forecast_is(engine, np.tensordot(0.5 ** np.arange(5)[::-1], maps, 1))


@pytest.mark.parametrize("model", LT)
def test_a_planted_drift_is_forecast(model, monkeypatch):
    monkeypatch.setitem(EMBEDDERS, "drifting", f"{__name__}:Drifting")
    engine, ring = (
        Engine("1d", model, settings={"base": "drifting", "dim": 4, "align": False}),
        np.arange(400),
    )
    for day in range(4):
        expected = engine.vectors(ring, forecast=True) if day else None
        engine.push(ring, np.roll(ring, 1), day * 86_400)
        engine.flush()
    assert engine.vectors(ring) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("model", LT)
def test_the_identity_control_is_static(model):
    control, static = (
        learned(SRC, DST, TIME, model, settings={"identity": True}),
        learned(SRC, DST, TIME, "static"),
    )
    assert control.status()["metrics"][model] == static.status()["metrics"]["static"]
    assert outcome(control)["recommendations"] == outcome(static)["recommendations"]


@pytest.mark.parametrize("model", LT)
def test_scores_and_searches_follow_the_newest_forecast(model):
    engine = Engine("1d", model)
    for active in day_by_day(engine):
        nodes, scores = zip(*engine.recommend(active[0], 100), strict=True)
        forecast = normalize(engine.vectors([active[0], *nodes], forecast=True))
        assert scores == pytest.approx(forecast[1:] @ forecast[0], abs=1e-5)
        assert engine.score(active[0], nodes) == pytest.approx(scores, abs=1e-5)


def test_only_the_first_search_after_a_window_transforms_every_node(monkeypatch):
    engine, rows, transform = learned(SRC, DST, TIME, "homo-lt"), [], linear.transform
    monkeypatch.setattr(linear, "transform", lambda *given: (rows.append(len(given[0])), transform(*given)))
    for node in SRC[:3].tolist():
        engine.recommend(node)
    assert sorted(rows) == [1, 1, 1, len(engine.nodes())]


@pytest.mark.parametrize("carry", [True, False])
def test_an_absent_node_keeps_its_vector_only_if_carried(carry):
    engine = Engine("1d", "static", settings={"carry": carry})
    engine.push(["ann", "bob"], ["bob", "cy"], 0)
    engine.flush()
    before = engine.vectors("ann")
    engine.push("bob", "cy", 86_400)
    engine.flush()
    assert before.any() and engine.vectors("bob").any()
    assert np.array_equal(engine.vectors("ann"), before * carry)
