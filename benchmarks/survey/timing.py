"""A row of the survey, and how its CPU time is taken."""

import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.survey.data import Data

PATIENCE = 0.5  # Seconds for which a quick call is repeated.


class Work(NamedTuple):
    """Something to time. `seconds` gives its CPU time on some data, and `floor` is the work to set it beside."""

    name: str
    seconds: Callable[[Data], float]
    floor: "Work | None" = None

    def smaller(self):
        """The same on a tenth of the data, for what would take too long."""
        return Work(
            f"{self.name}, on a tenth",
            lambda data: self.seconds(data.tenth),
            self.floor and self.floor.smaller(),
        )


def once(call, *arguments, **named):
    began = time.process_time()
    call(*arguments, **named)
    return time.process_time() - began


def least(call, *arguments):
    """The best of a few runs, for a floor."""
    times = [once(call, *arguments)]
    while len(times) < 5 and sum(times) < 2 * PATIENCE:
        times.append(once(call, *arguments))
    return min(times)


def each(call, cases, clock=time.process_time):
    """The mean time of a call on some cases. The first few, which build indexes, are not counted."""
    cases = iter(cases)
    for _, case in zip(range(5), cases, strict=False):
        call(*case)
    began, count, end = clock(), 0, time.monotonic() + PATIENCE
    for case in cases:
        call(*case)
        count += 1
        if count >= 5 and time.monotonic() > end:
            break
    return (clock() - began) / count
