"""A stream's times as people read them."""

import re
from datetime import UTC, datetime
from typing import Any, Literal

from streamtemp.engine.engine import Engine
from streamtemp.ingest.times import MICROS, SECOND, TimeUnit

_DAY = 86_400
_STEPS = 10_000  # Unless the window has a unit, smaller numbers are more likely years or steps than seconds.
_DATES = 3 * 10**8  # Larger numbers of seconds, which would be after 1979, are taken for Unix times.


def labels_for(engine: Engine, times: list[Any]) -> list[str]:
    """Labels for some of an engine's times. All that one engine gives are of one form."""
    unit, latest = engine.time_unit, engine.clock.latest or 0
    has_steps = latest < _STEPS * SECOND and not re.search(
        r"\d\s*(us|ms|s|m|min|h|d|w)$", engine.config.window
    )
    return time_labels(times, unit, "steps" if has_steps else "dates" if latest > _DATES * SECOND else "days")


def time_labels(
    times: list[Any], unit: TimeUnit | None, form: Literal["dates", "days", "steps"]
) -> list[str]:
    """Times no finer than they need be. Bare numbers are Unix times, count from the log's own start, or are steps."""
    if not times or isinstance(times[0], datetime):
        return _shortened([time.replace(tzinfo=None).isoformat(" ", "milliseconds") for time in times])
    seconds = [float(time * MICROS[unit or "s"] / SECOND) for time in times]
    if form == "steps" or min(seconds) < 0 or max(seconds) > 4e9:
        return [str(time) for time in times]
    if form == "dates":
        return _shortened(list(map(_date, seconds)))
    clocks = _shortened([_date(second % _DAY)[10:] for second in seconds])
    return [f"day {int(second // _DAY)}{clock}" for second, clock in zip(seconds, clocks, strict=True)]


def _date(second: float) -> str:
    return datetime.fromtimestamp(second, UTC).replace(tzinfo=None).isoformat(" ", "milliseconds")


def _shortened(texts: list[str]) -> list[str]:
    for needless in (".000", ":00", " 00:00"):
        if not all(text.endswith(needless) for text in texts):
            break
        texts = [text.removesuffix(needless) for text in texts]
    return texts
