"""A sweep's runs as a table: a row for each variant and baseline, over the seeds, the best first."""

from collections.abc import Sequence
from typing import Any

from streamtemp.evaluation.metrics import MEASURES, SERVED_MEASURES, SERVED_TASKS, TASKS
from streamtemp.evaluation.spread import over_seeds
from streamtemp.models.registry import BASELINES
from streamtemp.sweep.run import Outcome, Run

METRICS = [task + measure for task in TASKS for measure in MEASURES]
METRICS += [task + measure for task in SERVED_TASKS for measure in SERVED_MEASURES]


def leaderboard(ended: Sequence[tuple[Run, Outcome]], by: str) -> list[dict[str, Any]]:
    """The table's rows, sorted by the metric `by`. Failed runs are left out.

    A seed decides the samples, so the baselines' figures are taken from any run with that seed.
    """
    groups: dict[str, list[tuple[Run, Outcome]]] = {}
    for run, outcome in ended:
        if "error" not in outcome:
            groups.setdefault(str(run.variant), []).append((run, outcome))
    rows = []
    for group in groups.values():
        variant = group[0][0].variant
        row = _row(variant.model, {run.seed: outcome for run, outcome in group})
        costs = over_seeds([outcome["costs"] for _, outcome in group])
        rows.append(row | {"grid": variant.varied, "settings": variant.effective, "costs": costs})
    if by_seed := {run.seed: outcome for group in groups.values() for run, outcome in group}:
        rows += [_row(name, by_seed) for name in BASELINES if name not in groups]
    return sorted(rows, key=lambda row: -(row["metrics"][by]["mean"] or 0))


def _row(model: str, by_seed: dict[int, Outcome]) -> dict[str, Any]:
    seeds = sorted(by_seed)
    runs = [by_seed[seed]["metrics"][model] for seed in seeds]
    metrics = over_seeds([{name: run[name] for name in METRICS} for run in runs])
    return {"model": model, "grid": {}, "settings": {}, "seeds": seeds, "metrics": metrics, "costs": None}
