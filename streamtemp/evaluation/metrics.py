"""Ranking metrics of one window's sample, and their running means.

There are five measures (AUC, AP, MRR, Hits@10, NDCG@10) for each of four tasks: all links or only new ones,
against random or historical negatives. A metric's name is a task's prefix and a measure, as in `new_hist_mrr`.
Those of served lists, which `served` works out, are named here too.
"""

from typing import TypeAlias

import numpy as np

from streamtemp.evaluation.negatives import HISTORICAL, LINK, RANDOM, Sample
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array, kernel

TASKS = ("", "new_", "hist_", "new_hist_")
MEASURES = ("auc", "ap", "mrr", "hits", "ndcg")

SERVED_TASKS, SERVED_MEASURES = ("served_", "served_new_"), ("hits", "ndcg")

_SAMPLED = {task + "links": [task + name for name in MEASURES] for task in TASKS}
_NAMES = _SAMPLED | {
    task + "links": [own + name for own in (task, task.replace("served", "rule")) for name in SERVED_MEASURES]
    for task in SERVED_TASKS
}
NEW, HIST = 1, 2  # Bits of a task's index in TASKS.
CUTOFF = 10  # Of Hits and NDCG.

Metrics: TypeAlias = dict[str, float | None]
"""Each measure of each task, or None where there was nothing to rank; and the task's number of `links`."""
UNSCORED: Metrics = {
    name: 0 if name == links else None for links, names in _NAMES.items() for name in (*names, links)
}
UNSCORED["served_coverage"] = None


def measure(sample: Sample, scores: Array) -> list[Metrics]:
    """The metrics of each model, given `scores` with a row for each model and a column for each pair."""
    figures, counts, compared = rank_links(sample.starts, sample.kinds, sample.seen, scores)
    compared.sort()
    finish_measures(compared, counts, figures)
    results = [dict(UNSCORED) for _ in scores]
    for (links, names), count, task in zip(_SAMPLED.items(), counts.tolist(), figures.tolist(), strict=True):
        if count:
            for metrics, values in zip(results, task, strict=True):
                metrics.update(zip(names, values, strict=True))
                metrics[links] = count
    return results


class Scoreboard:
    """Each model's mean metrics over all windows, weighted by the number of links scored in each.

    Coverage is already counted over many windows, so its last value stands.
    """

    def __init__(self, models: list[str]) -> None:
        self._sums: dict[str, dict[str, float]] = {model: dict.fromkeys(UNSCORED, 0) for model in models}

    def add(self, window: dict[str, Metrics]) -> None:
        for model, metrics in window.items():
            sums = self._sums[model]
            sums["served_coverage"] = metrics["served_coverage"] or sums["served_coverage"]
            for links, names in _NAMES.items():
                if count := metrics[links]:
                    sums[links] += count
                    for name in names:
                        sums[name] += count * (metrics[name] or 0)

    def means(self) -> dict[str, Metrics]:
        means = {model: dict(UNSCORED) for model in self._sums}
        for model, sums in self._sums.items():
            means[model]["served_coverage"] = sums["served_coverage"] or None
            for links, names in _NAMES.items():
                if count := sums[links]:
                    means[model].update({name: sums[name] / count for name in names} | {links: int(count)})
        return means

    def state(self) -> State:
        return {model: list(sums.items()) for model, sums in self._sums.items()}

    def restore(self, state: State) -> None:
        self._sums = {model: dict.fromkeys(UNSCORED, 0.0) | dict(sums) for model, sums in state.items()}


@kernel
def rank_links(starts: Array, kinds: Array, seen: Array, scores: Array) -> tuple[Array, Array, Array]:
    """Rank each positive among its source's negatives, for every task and model. Ties take the mean rank.

    `starts`, `kinds` and `seen` are a `Sample`'s, and `scores` is (models, pairs). Returns three arrays:

    - figures (tasks, models, measures): the sums of reciprocal rank, hit and gain. AUC and AP are still zero.
    - counts (tasks,): the number of positives that had negatives.
    - compared (tasks, models, 2, links): their scores and one negative's for each, padded with infinity.
    """
    links = 0
    for kind in kinds:
        links += kind == LINK
    figures, counts = np.zeros((4, len(scores), 5)), np.zeros(4, np.int64)
    compared = np.full((4, len(scores), 2, links), np.inf)
    positives, negatives = np.empty(len(kinds), np.int64), np.empty(len(kinds), np.int64)
    negative_scores = np.empty(len(kinds))
    for task in range(4):
        for i in range(len(starts) - 1):
            found, size = 0, 0
            for pair in range(starts[i], starts[i + 1]):
                counted = not (task & NEW and seen[pair])
                positives[found], negatives[size] = pair, pair
                found += counted and kinds[pair] == LINK
                size += kinds[pair] == HISTORICAL if task & HIST else counted and kinds[pair] == RANDOM
            if not (found and size):
                continue
            for model in range(len(scores)):
                for j in range(size):
                    negative_scores[j] = scores[model, negatives[j]]
                for link in range(found):
                    score, above, place = scores[model, positives[link]], 0, counts[task] + link
                    for j in range(size):
                        above += int(negative_scores[j] > score) + int(negative_scores[j] >= score)
                    rank = 1 + above / 2
                    figures[task, model, 2] += 1 / rank
                    if rank <= CUTOFF:
                        figures[task, model, 3] += 1
                        figures[task, model, 4] += 1 / np.log2(1 + rank)
                    compared[task, model, 0, place] = score
                    compared[task, model, 1, place] = negative_scores[place % size]
            counts[task] += found
    return figures, counts, compared


@kernel
def finish_measures(compared: Array, counts: Array, figures: Array) -> None:
    """Complete `figures` in place, given `compared` sorted: set AUC and AP, and turn the sums into means."""
    for task in range(len(counts)):
        count = counts[task]
        for model in range(figures.shape[1] if count else 0):
            both, own = compared[task, model], figures[task, model]
            own[0], own[1] = auc_and_ap(both[0, :count], both[1, :count])
            for figure in range(2, len(own)):
                own[figure] /= count


@kernel
def auc_and_ap(positives: Array, negatives: Array) -> tuple[float, float]:
    """The area under the ROC curve and the average precision, from ascending scores."""
    area, precision, lower, not_higher, first = 0.0, 0.0, 0, 0, 0
    for i in range(len(positives)):
        while lower < len(negatives) and negatives[lower] < positives[i]:
            lower += 1
        while not_higher < len(negatives) and negatives[not_higher] <= positives[i]:
            not_higher += 1
        if positives[i] > positives[first]:
            first = i
        area += (lower + not_higher) / 2
        precision += (len(positives) - first) / (len(positives) - first + len(negatives) - lower)
    return area / len(positives) / len(negatives), precision / len(positives)
