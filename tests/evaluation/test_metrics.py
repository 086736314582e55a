import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn import metrics

from streamtemp import Engine, Model
from streamtemp.evaluation.health import effective_rank
from streamtemp.evaluation.metrics import auc_and_ap, measure
from streamtemp.evaluation.negatives import LINK, RANDOM, Sample
from tests.streams import learned, planted


def measured(scores):
    """Each row holds one link's score, and then those of its negatives."""
    link = (np.indices(scores.shape)[1] == 0).ravel()
    starts = np.arange(len(scores) + 1) * scores.shape[1]
    kinds = np.where(link, LINK, RANDOM).astype(np.int8)
    return measure(Sample(starts, link, link, kinds, link), scores.reshape(1, -1))[0]


@pytest.mark.parametrize("levels", [2, 7, 10**9])
def test_auc_and_ap_agree_with_scikit_learn_ties_included(levels):
    random = np.random.default_rng(levels)
    scores, labels = random.integers(levels, size=500) / levels, random.random(500) < 0.4
    scores[labels] += (random.random(labels.sum()) < 0.3) * 0.5
    auc, ap = auc_and_ap(np.sort(scores[labels]), np.sort(scores[~labels]))
    assert auc == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert ap == pytest.approx(metrics.average_precision_score(labels, scores))


def test_ranking_metrics_agree_with_scikit_learn():
    scores = np.random.default_rng(0).normal(size=(200, 51)) + np.eye(51)[0]
    truth, ours = np.tile(np.eye(51)[0], (200, 1)), measured(scores)
    assert ours["mrr"] == pytest.approx(metrics.label_ranking_average_precision_score(truth, scores))
    assert ours["ndcg"] == pytest.approx(metrics.ndcg_score(truth, scores, k=10))
    assert ours["hits"] == pytest.approx(
        metrics.top_k_accuracy_score([0] * 200, scores, k=10, labels=range(51))
    )


def test_ties_take_the_mean_rank():
    scores = np.random.default_rng(0).integers(3, size=(50, 9)).astype(float)
    assert measured(scores)["mrr"] == pytest.approx(np.mean(1 / rankdata(-scores, axis=1)[:, 0]))


def test_edgebank_knows_nothing_of_new_links_and_prefers_historical_negatives_to_them():
    edgebank = learned(*planted()[:3], "edgebank").status()["metrics"]["edgebank"]
    assert (edgebank["new_auc"], edgebank["new_hist_auc"]) == (0.5, 0)
    assert 0 < edgebank["new_links"] < edgebank["links"]


class Witness(Model):
    def learn(self, snapshot, train=True):
        pass

    def score(self, src, dst):
        assert set(self.network.nodes.names(np.concatenate([src, dst])).to_pylist()) == set("abcd")
        return np.zeros(len(src))

    def candidates(self, src, k):
        return self.network.pool


def test_a_windows_newcomers_are_counted_and_never_drawn_as_negatives():
    engine = Engine("1", Witness)
    engine.push(["a", "c", "a", "a", "x"], ["b", "d", "c", "x", "y"], [0, 0, 1, 1, 1])
    (report,) = engine.flush()
    assert (report.unknown, report.new_nodes, report.metrics["recency"]["links"]) == (2, 2, 1)


def test_effective_rank_counts_the_directions_in_use():
    vectors = np.zeros((4000, 16))
    vectors[:, :5] = np.random.default_rng(0).normal(size=(4000, 5))
    assert effective_rank(vectors + 3) == pytest.approx(5, abs=0.05)
    assert effective_rank(np.ones((9, 4))) == 0
