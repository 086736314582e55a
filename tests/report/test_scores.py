from datetime import UTC, datetime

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


@pytest.mark.parametrize(
    ("times", "labels"),
    [
        ([1999, 2000], ["1999", "2000"]),
        ([20240101], ["20240101"]),
        ([1_704_067_200, 1_704_153_600], ["2024-01-01", "2024-01-02"]),
        ([1_704_067_200_000, 1_704_070_800_000], ["2024-01-01 00:00", "2024-01-01 01:00"]),
        ([datetime(1066, 10, 14, 9, 0, 30, tzinfo=UTC)], ["1066-10-14 09:00:30"]),
    ],
)
def test_times_are_shown_no_finer_than_they_are(times, labels):
    assert scores.time_labels(times) == labels
