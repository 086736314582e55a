"""A figure over several seeds."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import TypedDict


class Spread(TypedDict):
    mean: float | None
    spread: float | None  # The sample standard deviation, which one run does not have.
    runs: list[float]


def over_seeds(runs: Sequence[Mapping[str, float | None]]) -> dict[str, Spread]:
    """Each figure of the runs, over those that have a value for it."""
    figures = {}
    for name in runs[0] if runs else ():
        values = [value for run in runs if (value := run.get(name)) is not None]
        figures[name] = Spread(
            mean=fmean(values) if values else None,
            spread=stdev(values) if len(values) > 1 else None,
            runs=values,
        )
    return figures


def written(figure: Spread, digits: int = 3, scale: float = 1) -> str:
    """As in 0.331±0.012."""
    numbers = figure["mean"], figure["spread"]
    return "±".join(f"{number * scale:.{digits}f}" for number in numbers if number is not None) or "-"
