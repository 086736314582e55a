"""The figures that say how well a sample was ranked, and their running means."""

from typing import TypeAlias

from streamtemp.evaluation.sample import Sample
from streamtemp.kernels.evaluation import auc_and_ap, rank_links
from streamtemp.kernels.jit import Array
from streamtemp.stream.state import State

TASKS = ("", "new_", "hist_", "new_hist_")
MEASURES = ("auc", "ap", "mrr", "hits", "ndcg")

Metrics: TypeAlias = dict[str, float | None]
"""Each measure of each task, or None where there was nothing to rank; and the task's number of `links`."""

UNSCORED: Metrics = {
    task + name: 0 if name == "links" else None for task in TASKS for name in (*MEASURES, "links")
}


def measure(sample: Sample, scores: Array) -> Metrics:
    metrics = dict(UNSCORED)
    for task, (positive, negative) in sample.tasks.items():
        sums, positives, negatives = rank_links(sample.starts, scores, positive, negative)
        if links := len(positives):
            positives.sort()
            negatives.sort()
            values = (*auc_and_ap(positives, negatives), *(sums / links).tolist())
            metrics.update({task + name: value for name, value in zip(MEASURES, values, strict=True)})
            metrics[task + "links"] = links
    return metrics


class Scoreboard:
    """Each model's metrics over all windows, every window weighing as much as the links scored in it."""

    def __init__(self, models: list[str]) -> None:
        self._sums: dict[str, dict[str, float]] = {model: dict.fromkeys(UNSCORED, 0) for model in models}

    def add(self, window: dict[str, Metrics]) -> None:
        for model, metrics in window.items():
            for task in TASKS:
                links = metrics[task + "links"] or 0
                self._sums[model][task + "links"] += links
                for name in MEASURES:
                    self._sums[model][task + name] += links * (metrics[task + name] or 0)

    def means(self) -> dict[str, Metrics]:
        means = {model: dict(UNSCORED) for model in self._sums}
        for model, sums in self._sums.items():
            for task in TASKS:
                if links := sums[task + "links"]:
                    means[model].update({task + name: sums[task + name] / links for name in MEASURES})
                    means[model][task + "links"] = links
        return means

    def state(self) -> State:
        return {model: list(sums.items()) for model, sums in self._sums.items()}

    def restore(self, state: State) -> None:
        self._sums = {model: dict(sums) for model, sums in state.items()}
