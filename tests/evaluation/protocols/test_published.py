"""Rules that need no training have known figures under each protocol, which check ours."""

from functools import cache

import numpy as np
import pytest

from streamtemp.evaluation.protocols import ROLAND, TGB, UTG, DyGLib, Log
from streamtemp.graph.seen import NEVER
from streamtemp.models.baselines import EdgeBank, Recency
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay


@cache
def read(path, bipartite=False, **how):
    return Log.read(Replay([path], ReadOptions(**how)), bipartite)


@pytest.fixture
def uci(data):
    return read(data / "CollegeMsg.txt.gz")


@pytest.fixture
def enron(data):
    return read(data / "ml_enron.csv.gz")


@pytest.fixture
def wikipedia(data):
    return read(data / "wikipedia.csv.gz", True, src="1", dst="2", time="3")


class LatestEdgeBank(EdgeBank):
    """DyGLib's variant that remembers the last 15% of the events."""

    times = np.empty(0, np.int64)

    def learn(self, snapshot, train=True):
        self.times = np.append(self.times, snapshot.time)

    def score(self, src, dst):
        contact = self.network.seen.last_contact(src, dst)
        return 1.0 * ((contact != NEVER) & (contact >= np.quantile(self.times, 0.85)))


def test_edgebank_has_dyglibs_figure_on_uci_to_the_digit(uci, data):
    assert round(100 * DyGLib(uci).run(EdgeBank)["ap"], 2) == 76.20
    assert DyGLib(read(data / "ml_uci.csv.gz")).run(EdgeBank) == DyGLib(uci).run(EdgeBank)


def test_edgebank_has_dyglibs_figure_on_wikipedia(wikipedia):
    assert 100 * DyGLib(wikipedia).run(EdgeBank)["ap"] == pytest.approx(90.37, abs=0.02)


def test_edgebank_has_dyglibs_figure_with_historical_negatives(uci):
    figure = 100 * DyGLib(uci, negatives="historical").run(LatestEdgeBank)["ap"]
    assert figure == pytest.approx(65.50, abs=0.75)  # From one draw to another, it deviates by 0.25.


def test_edgebank_has_tgbs_figure_on_wikipedia(wikipedia):
    protocol = TGB(wikipedia)
    assert round(protocol.run(EdgeBank)["mrr"], 3) == 0.495
    assert any("all 1,000 destinations" in note for note in protocol.notes)


@pytest.mark.parametrize(
    ("log", "window", "edgebank", "recency"),
    [
        ("uci", "200events", 0.078, 0.375),
        ("uci", "20events", 0.098, 0.472),
        ("enron", "200events", 0.101, 0.522),
    ],
)
def test_the_baselines_have_their_figures_under_tgbs_recipe(request, log, window, edgebank, recency):
    protocol = TGB(request.getfixturevalue(log), window)
    assert protocol.run(EdgeBank)["mrr"] == pytest.approx(edgebank, abs=0.002)
    # Batches that end with a timestamp show Enron's many simultaneous events a little less.
    assert protocol.run(Recency)["mrr"] == pytest.approx(recency, abs=0.008 if log == "enron" else 0.003)


@pytest.mark.parametrize(
    ("log", "window", "sizes", "edgebank", "recency"),
    [("uci", "7d", (29, 26_628, 508), 0.056, 0.253), ("enron", "30d", (45, 10_472, 971), 0.115, 0.320)],
)
def test_the_baselines_have_their_figures_under_utg(request, log, window, sizes, edgebank, recency):
    protocol = UTG(request.getfixturevalue(log), window)
    assert (len(np.unique(protocol.log.time)), len(protocol.log), protocol.scored) == sizes
    assert protocol.run(EdgeBank)["mrr"] == pytest.approx(edgebank, abs=0.004)
    assert protocol.run(Recency)["mrr"] == pytest.approx(recency, abs=0.006)


def test_the_baselines_have_their_figures_under_roland(uci):
    protocol = ROLAND(uci)
    for model, figure in ((EdgeBank, 0.070), (Recency, 0.331)):
        assert np.mean([protocol.run(model, seed=seed)["mrr"] for seed in range(3)]) == pytest.approx(
            figure, abs=0.01
        )


def test_roland_scores_as_many_weeks_as_its_authors_logs_hold(uci, data):
    bitcoin = read(data / "soc-sign-bitcoinotc.csv.gz", time="4")
    assert [len(ROLAND(log).weeks) - 1 for log in (uci, bitcoin)] == [27, 261]
