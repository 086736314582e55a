"""The figures that say how well a sample was ranked, and their running means."""

from typing import TypeAlias

from streamtemp.evaluation.sample import Sample
from streamtemp.kernels.evaluation import rank_links, separate
from streamtemp.kernels.jit import Array
from streamtemp.stream.state import State

TASKS = ("", "new_", "hist_", "new_hist_")
MEASURES = ("auc", "ap", "mrr", "hits", "ndcg")

Metrics: TypeAlias = dict[str, float | None]
"""Each measure of each task, or None where there was nothing to rank; and the task's number of `links`."""

_NAMES = {task + "links": [task + name for name in MEASURES] for task in TASKS}
UNSCORED: Metrics = {
    name: 0 if name == links else None for links, names in _NAMES.items() for name in (*names, links)
}


def measure(sample: Sample, scores: Array) -> list[Metrics]:
    """The metrics of each model, whose scores of the sample are one row."""
    figures, counts, compared = rank_links(sample.starts, sample.kinds, sample.seen, scores)
    compared.sort()
    separate(compared, counts, figures)
    results = [dict(UNSCORED) for _ in scores]
    for (links, names), count, task in zip(_NAMES.items(), counts.tolist(), figures.tolist(), strict=True):
        if count:
            for metrics, values in zip(results, task, strict=True):
                metrics.update(zip(names, values, strict=True))
                metrics[links] = count
    return results


class Scoreboard:
    """Each model's metrics over all windows, every window weighing as much as the links scored in it."""

    def __init__(self, models: list[str]) -> None:
        self._sums: dict[str, dict[str, float]] = {model: dict.fromkeys(UNSCORED, 0) for model in models}

    def add(self, window: dict[str, Metrics]) -> None:
        for model, metrics in window.items():
            sums = self._sums[model]
            for links, names in _NAMES.items():
                if count := metrics[links]:
                    sums[links] += count
                    for name in names:
                        sums[name] += count * (metrics[name] or 0)

    def means(self) -> dict[str, Metrics]:
        means = {model: dict(UNSCORED) for model in self._sums}
        for model, sums in self._sums.items():
            for links, names in _NAMES.items():
                if count := sums[links]:
                    means[model].update({name: sums[name] / count for name in names} | {links: count})
        return means

    def state(self) -> State:
        return {model: list(sums.items()) for model, sums in self._sums.items()}

    def restore(self, state: State) -> None:
        self._sums = {model: dict(sums) for model, sums in state.items()}
