"""The mean and standard deviation of a metric over several seeds."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import TypedDict


class Spread(TypedDict):
    """One metric over several runs."""

    mean: float | None
    spread: float | None  # The sample standard deviation, which one run does not have.
    runs: list[float]


def over_seeds(runs: Sequence[Mapping[str, float | None]]) -> dict[str, Spread]:
    """Summarise each metric over the runs that have a value for it."""
    figures = {}
    for name in runs[0] if runs else ():
        values = [value for run in runs if (value := run.get(name)) is not None]
        mean, spread = fmean(values) if values else None, stdev(values) if len(values) > 1 else None
        figures[name] = Spread(mean=mean, spread=spread, runs=values)
    return figures


def format_spread(figure: Spread, digits: int = 3, scale: float = 1) -> str:
    """Format a mean and its deviation, as in 0.331±0.012."""
    numbers = figure["mean"], figure["spread"]
    return "±".join(f"{number * scale:.{digits}f}" for number in numbers if number is not None) or "-"
