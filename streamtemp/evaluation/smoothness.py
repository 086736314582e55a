"""The link-prediction protocol of Saha et al. (2018), "Models for Capturing Temporal Smoothness".

A model learns every snapshot but the last. The last one's edges are split 50/30/20 for training, testing and
validation, each part beside as many non-edges. A logistic regression on the Hadamard products of the model's
vectors then tells them apart. That classifier sees half of the target's edges, so this is no true forecast.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score

from streamtemp.errors import InputError
from streamtemp.numeric.arrays import pair_keys
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.numeric.threads import serial_blas


class Sample(NamedTuple):
    """Pairs of nodes, and whether each is an edge."""

    pairs: Array  # Two columns of nodes.
    linked: Array


class Draw(NamedTuple):
    """One split of the target's edges, with freshly drawn non-edges."""

    train: Sample
    test: Sample
    validation: Sample


class Scores(NamedTuple):
    """The paper's three figures."""

    auc: float
    auprc: float
    ndcg: float  # Over the best 50.


Scorer = Callable[[Sample, Array], Array]
"""Given a sample to learn from, scores some pairs."""


def cut(time: Array, count: int) -> Array:
    """Each event's snapshot: an equal share of the distinct timestamps, with the remainder in the last."""
    times, ranks = np.unique(time, return_inverse=True)
    if len(times) < count:
        raise InputError(f"{count} snapshots need as many distinct timestamps, and there are {len(times)}.")
    return np.minimum(ranks // (len(times) // count), count - 1)


def snapshots_of(src: Array, dst: Array, period: Array) -> list[Array]:
    """The distinct undirected pairs of each period, in order."""
    pairs = np.sort(np.column_stack([src, dst]), axis=1)
    return [np.unique(pairs[(period == each) & (src != dst)], axis=0) for each in np.unique(period)]


class Task:
    """One data set, as snapshots of the nodes 0 to `nodes` − 1.

    The edges are split once and only the non-edges are drawn anew, so that what validates one draw is never
    tested in another.
    """

    def __init__(self, nodes: int, snapshots: Sequence[Array], draws: int = 10, seed: int = 0) -> None:
        self.nodes, self.history, target = nodes, snapshots[:-1], snapshots[-1]
        if not self.history or not 10 <= len(target) <= nodes * (nodes - 1) // 4:
            raise InputError("This needs two snapshots, the last with 10 edges and as many non-edges.")
        rng = np.random.default_rng(key_for(seed, "smoothness"))
        edges, ends = rng.permutation(target), [len(target) // 2, len(target) * 4 // 5]
        self.draws = []
        for _ in range(draws):
            parts = zip(np.split(edges, ends), np.split(_non_edges(nodes, edges, rng), ends), strict=True)
            samples = [Sample(np.vstack(part), np.repeat([True, False], len(part[0]))) for part in parts]
            self.draws.append(Draw(*samples))

    def validate(self, scorer: Scorer) -> float:
        """The AUC on the first draw's validation part, by which settings are chosen."""
        train, _, (pairs, linked) = self.draws[0]
        return float(roc_auc_score(linked, scorer(train, pairs)))

    def test(self, scorer: Scorer) -> list[Scores]:
        """The figures on each draw's test part."""
        results = []
        for train, (pairs, linked), _ in self.draws:
            scores = scorer(train, pairs)
            auc, auprc = roc_auc_score(linked, scores), average_precision_score(linked, scores)
            results.append(Scores(float(auc), float(auprc), float(ndcg_score([linked], [scores], k=50))))
        return results

    def degree_product(self, _: Sample, pairs: Array) -> Array:
        """A baseline scorer: the product of the two degrees in the last known snapshot."""
        products: Array = np.bincount(self.history[-1].ravel(), minlength=self.nodes)[pairs].prod(axis=1)
        return products

    def past_count(self, _: Sample, pairs: Array) -> Array:
        """A baseline scorer: the number of known snapshots that hold the pair."""
        past, keys = np.sort(pair_keys(*np.vstack(self.history).T)), pair_keys(*pairs.T)
        return np.searchsorted(past, keys, "right") - np.searchsorted(past, keys, "left")


def hadamard(vectors: Array, c: float = 1.0) -> Scorer:
    """Logistic regression on element-wise products, scaled together to a mean square length of 1.

    Without that scaling, the length of a model's vectors would set the strength of the regularisation.
    """

    def features(pairs: Array) -> Array:
        products: Array = vectors[pairs[:, 0]].astype(np.float64) * vectors[pairs[:, 1]]
        return products

    def scorer(train: Sample, pairs: Array) -> Array:
        known = features(train.pairs)
        scale = np.sqrt(np.square(known).sum() / len(known)) or 1.0
        with serial_blas():
            classifier = LogisticRegression(C=c, max_iter=1000).fit(known / scale, train.linked)
            scores: Array = classifier.decision_function(features(pairs) / scale)
        return scores

    return scorer


def _non_edges(nodes: int, edges: Array, rng: np.random.Generator) -> Array:
    """As many distinct pairs as there are edges, drawn uniformly from all other pairs of all nodes."""
    pairs = edges
    while len(pairs) < 2 * len(edges):
        drawn = np.sort(rng.integers(nodes, size=(2 * len(edges), 2)), axis=1)
        pairs = np.vstack([pairs, drawn[drawn[:, 0] != drawn[:, 1]]])
        pairs = pairs[np.sort(np.unique(pair_keys(*pairs.T), return_index=True)[1])]
    return pairs[len(edges) : 2 * len(edges)]
