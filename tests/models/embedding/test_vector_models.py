"""The vector models crossed with their bases, with the learned scorer, and with a long stream."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from streamtemp import Engine
from streamtemp.embedders import EMBEDDERS
from streamtemp.evaluation.health import effective_rank
from tests.streams import learned, outcome, planted, separation

BASED = ["retrofit", "static", "homo-lt", "heter-lt"]
VECTOR_MODELS = [*BASED, "bcgd"]
SHAPES = {
    "one edge": ([0], [1]),
    "star": ([0] * 12, list(range(1, 13))),
    "separate pairs": ([1, 20, 22, 24], [2, 21, 23, 25]),
    "strangers": ([30], [31]),
}


@pytest.mark.parametrize("base", EMBEDDERS)
@pytest.mark.parametrize("model", BASED)
@pytest.mark.filterwarnings("error")
def test_every_base_takes_tiny_star_and_disconnected_windows(model, base):
    # Retrofit calls its base on a later window only when it refits.
    settings, windows = {"base": base} | ({"refit": 0} if model == "retrofit" else {}), list(SHAPES.values())
    for first in range(3):
        engine = Engine("1d", model, settings=settings)
        for day, (src, dst) in enumerate(windows[first:] + windows[:first]):
            engine.push(src, dst, day * 86_400)
            engine.flush()
            forecast = engine.vectors(engine.nodes(), forecast=True)
            assert np.isfinite(forecast).all() and forecast.any()
        assert len(engine.recommend(0, 100)) == len(engine.nodes()) - 1


@pytest.mark.parametrize("model", VECTOR_MODELS)
def test_the_hadamard_scorer_beats_chance_and_resumes_exactly(model, tmp_path):
    src, dst, time, _ = planted()
    settings = {"scorer": "hadamard", "dim": 16}
    whole = learned(src, dst, time, model, settings=settings)
    assert whole.status()["metrics"][model]["auc"] > 0.7

    nodes, scores = zip(*whole.recommend(int(src[0]), 100), strict=True)
    products = whole.vectors(nodes, forecast=True) * whole.vectors(int(src[0]), forecast=True)
    assert whole.score(int(src[0]), nodes) == pytest.approx(scores, abs=1e-4)
    assert np.abs(scores - products.sum(axis=1)).max() > 0.5  # No longer the cosine.

    for part in np.array_split(np.arange(len(time)), 3):
        with Engine("1d", model, settings=settings, state=tmp_path) as engine:
            engine.push(src[part], dst[part], time[part])
            engine.checkpoint()
    with Engine.open(tmp_path) as engine:
        engine.flush()
        assert outcome(engine) == outcome(whole)


def after_500_windows(model, settings):
    """The effective rank of the forecast, its mean cosine, and how well it parts four planted communities."""
    src, dst, time, community = planted(nodes=48, events=15_000, days=500, communities=4, drift=0.001)
    engine = learned(src, dst, time, model, settings={"dim": 16} | settings)
    vectors = engine.vectors(engine.nodes(), forecast=True)
    assert engine.status()["windows"] == 500 and np.isfinite(vectors).all()
    return (
        effective_rank(vectors),
        cosine_similarity(vectors).mean(),
        separation(vectors, community[engine.nodes()]),
    )


@pytest.mark.parametrize("model", [*VECTOR_MODELS, "factors"])
def test_five_hundred_windows_leave_the_vectors_finite_and_apart(model):
    rank, cosine, auc = after_500_windows(
        model, {} if model in ("retrofit", "bcgd", "factors") else {"base.walks": 4}
    )
    assert rank > 2 and cosine < 0.8 and auc > 0.7


def test_retrofit_without_refits_does_collapse_on_that_stream():
    assert after_500_windows("retrofit", {"refit": "never", "alpha": 1})[1] > 0.99
