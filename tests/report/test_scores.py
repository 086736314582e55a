import numpy as np
import pytest
from scipy import stats

from streamtemp.report import scores
from tests.streams import learned, planted


def test_the_bounds_are_those_of_wilson():
    expected = stats.binomtest(7, 20).proportion_ci(method="wilson")
    assert np.ravel(scores.wilson(np.array([0.35]), np.array([20]))) == pytest.approx(expected, abs=1e-4)


def test_the_margin_covers_the_truth_though_neighbouring_windows_are_alike():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        values, links = np.convolve(random.normal(size=404), np.ones(5), "valid"), random.integers(0, 50, 400)
        covered.append(abs(np.average(values, weights=links)) < scores.margin(values, links))
    assert 0.91 < np.mean(covered) < 0.98


def test_a_few_windows_give_no_margin():
    assert scores.margin(np.array([np.nan, 0.1, 0.2, 0.3, 0.4]), np.array([0, 5, 5, 5, 5])) is None


def test_pooled_windows_weigh_by_their_links(monkeypatch):
    monkeypatch.setattr(scores, "POINTS", 3)
    metrics = learned(*planted()[:3], model="recency").metrics()
    curves = scores.curves(metrics, ["recency", "popularity"])
    rows = [row for row in metrics.to_pylist() if row["model"] == "popularity" and row["window"] > 6]
    expected = np.average([row["mrr"] for row in rows], weights=[row["links"] for row in rows])
    assert (curves["first"], curves["last"]) == ([1, 4, 7], [3, 6, 8])
    assert curves["scores"]["mrr"][1][0][2] == pytest.approx(expected, abs=1e-4)
    assert curves["facts"]["events"] == [300, 300, 300]


def test_the_verdict_speaks_of_every_model_that_was_asked_for():
    def standing(name, mean, rival, lead, margin=0.02):
        return {"name": name, "mean": mean, "lead": {"rival": rival, "mean": lead, "margin": margin}}

    standings = [
        standing("static", 0.2, "recency", -0.3),
        standing("blend", 0.49, "recency", -0.01),
        standing("recency", 0.5, "blend", 0.01),
    ]
    assert scores.verdict(standings, ["static", "blend", "edgebank"]) == [
        "blend trails the baseline recency by 0.010 ± 0.020: that may be chance.",
        "static trails the baseline recency by 0.300 ± 0.020: a clear gap.",
        "edgebank has sampled scores only.",
    ]
    assert scores.verdict(standings, ["blend", "recency"]) == [
        "recency leads blend by 0.010 ± 0.020: that may be chance."
    ]
