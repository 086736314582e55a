"""The table of metrics as curves and summaries, with 95% intervals."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from streamtemp.evaluation.metrics import MEASURES, SERVED_MEASURES, SERVED_TASKS, TASKS
from streamtemp.models.registry import BASELINES
from streamtemp.numeric.jit import Array

POINTS = 200  # A longer stream has several windows to a point.
_BATCHES, _FEWEST = 20, 5
_Z = 1.96
_METRICS = [*product(SERVED_TASKS, SERVED_MEASURES), *product(TASKS, MEASURES)]
RULE = "live rule"


def curves(metrics: pa.Table, models: list[str]) -> dict[str, Any]:
    """The windows' facts, and each model's scores with their bounds, in at most `POINTS` points."""
    tables = _by_model(metrics, models)
    own = tables[models[0]]
    starts = np.arange(0, len(own), -(-len(own) // POINTS))
    windows = own["window"].to_numpy()

    def mean(values: Array, weights: Array | float = 1.0) -> Array:
        weights = np.where(np.isnan(values), 0, weights)
        sums = np.add.reduceat(np.nan_to_num(values) * weights, starts)
        with np.errstate(invalid="ignore"):
            means: Array = sums / np.add.reduceat(weights, starts)
        return means

    def band(table: pa.Table, column: str, task: str) -> list[list[float | None]]:
        links = np.nan_to_num(_numbers(table, task + "links"))
        means = mean(_numbers(table, column), links)
        return [_plain(line) for line in (means, *wilson(means, np.add.reduceat(links, starts)))]

    facts = ("events", "edges", "new_nodes", "links", "new_links", "effective_rank", "moved")
    return {
        "first": windows[starts].tolist(),
        "last": windows[np.append(starts[1:], len(own)) - 1].tolist(),
        "bounds": [
            *own["start"].take(starts).to_pylist(),
            own["end"][-1].as_py(),
        ],  # Where they start and end.
        "drifts": np.add.reduceat(_numbers(own, "drift"), starts).astype(int).tolist(),
        "facts": {name: _plain(mean(_numbers(own, name))) for name in facts},
        "scores": {
            task + measure: [
                band(tables[model], column, task) for model, column in _series(models, task, measure).values()
            ]
            for task, measure in _METRICS
        },
    }


def summary(metrics: pa.Table, means: dict[str, dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """For each metric and model: the mean, and its lead over the best other model, each with its margin."""
    tables, rows = _by_model(metrics, list(means)), {}
    for task, measure in _METRICS:
        series, links = (
            _series(list(means), task, measure),
            _numbers(next(iter(tables.values())), task + "links"),
        )
        scores = {name: _numbers(tables[model], column) for name, (model, column) in series.items()}
        own = {name: means[model][column] for name, (model, column) in series.items()}
        rows[task + measure] = [
            {"name": name, "baseline": name in (*BASELINES, RULE)} | _mean_and_lead(name, own, scores, links)
            for name in series
        ]
    return rows


def wilson(means: Array, counts: Array) -> tuple[Array, Array]:
    """Wilson's 95% bounds for means of `counts` scores. A score between 0 and 1 varies no more than a coin toss."""
    spread = _Z * np.sqrt(np.maximum(counts * means * (1 - means), 0) + _Z**2 / 4)
    centre = counts * means + _Z**2 / 2
    return (centre - spread) / (counts + _Z**2), (centre + spread) / (counts + _Z**2)


def margin(values: Array, links: Array) -> float | None:
    """Half the interval of a weighted mean, by batch means, since neighbouring windows are alike."""
    values, links = values[links > 0], links[links > 0]
    if len(links) < _FEWEST:
        return None
    batches = min(len(links), _BATCHES)
    starts = np.arange(batches) * len(links) // batches
    errors = np.add.reduceat((values - np.average(values, weights=links)) * links, starts) / links.sum()
    return float(stats.t.ppf(0.975, batches - 1) * np.sqrt(np.square(errors).sum() * batches / (batches - 1)))


def verdict(standings: list[dict[str, Any]], asked: Sequence[str]) -> list[str]:
    """A sentence on each model that was asked for: how it stands to the best of the others, and whether by chance."""
    named = {own["name"]: own for own in standings}
    if "lead" not in standings[0]:
        return ["No link of this kind has been scored yet."]
    sentences, pairs = [], set()
    for model in sorted(asked, key=lambda name: -named[name]["mean"] if name in named else np.inf):
        if model not in named:
            sentences.append(f"{model} has sampled scores only.")
        elif (pair := frozenset([model, (lead := named[model]["lead"])["rival"]])) not in pairs:
            pairs.add(pair)
            rival = lead["rival"] if lead["rival"] in asked else f"the baseline {lead['rival']}"
            sentences.append(f"{model} {_gap(rival.replace(f'baseline {RULE}', RULE), lead)}.")
    return sentences


def _gap(rival: str, lead: dict[str, Any]) -> str:
    size, bound = abs(lead["mean"]), lead["margin"]
    if not size:
        return f"is level with {rival}"
    gap = f"{'leads' if lead['mean'] > 0 else 'trails'} {rival} by {size:.3f}"
    if bound is None:
        return f"{gap}: too few windows to say whether that is chance"
    return f"{gap} ± {bound:.3f}: {'a clear gap' if size > bound else 'that may be chance'}"


def _series(models: list[str], task: str, measure: str) -> dict[str, tuple[str, str]]:
    """The lines that a metric has, each with the model and the column that hold it."""
    if task in TASKS:
        return {model: (model, task + measure) for model in models}
    served = {
        model: (model, task + measure) for model in models if model == models[0] or model not in BASELINES
    }
    return served | {RULE: (models[0], task.replace("served", "rule") + measure)}


def _mean_and_lead(
    model: str, means: dict[str, Any], scores: dict[str, Array], links: Array
) -> dict[str, Any]:
    if means[model] is None:
        return {"mean": None, "margin": None}
    rival = max((other for other in means if other != model), key=means.__getitem__)
    lead_margin = margin(scores[model] - scores[rival], links)
    lead = {"rival": rival, "mean": means[model] - means[rival], "margin": lead_margin}
    return {"mean": means[model], "margin": margin(scores[model], links), "lead": lead}


def _by_model(metrics: pa.Table, models: list[str]) -> dict[str, pa.Table]:
    """Each model's rows for the same windows. An engine without a state directory drops its oldest rows."""
    tables = {model: metrics.filter(pc.field("model") == model) for model in models}
    length = min(map(len, tables.values()))
    return {model: table.slice(len(table) - length) for model, table in tables.items()}


def _numbers(table: pa.Table, name: str) -> Array:
    return np.asarray(table[name].cast(pa.float64()).to_numpy())


def _plain(values: Array) -> list[float | None]:
    return [None if np.isnan(value) else round(value, 4) for value in values.tolist()]
