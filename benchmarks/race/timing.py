"""How a race is timed, and the row that it adds to the table."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np


class Effort(NamedTuple):
    small: bool
    stride: int


class Row(NamedTuple):
    """Two costs. The target is either to be so many times `faster`, or to cost at most `within` so many times."""

    work: str
    peer: str
    ours: float | None
    theirs: float | None
    note: str = ""
    faster: float | None = None
    within: float | None = None
    unit: str = "s"
    sound: bool = True  # Whether the accuracy, too, is as the target asks.

    @property
    def target(self):
        if self.within:
            return f"at most {self.within:.3g}×"
        return f"{self.faster:g}× faster" if self.faster else ""

    def __str__(self):
        if self.ours is None:
            return " | ".join([self.work, self.peer, "", "", "unmeasured", self.target, "", self.note])
        ratio, verdict = self.ours / self.theirs, ""
        if self.target:
            verdict = "yes" if self.sound and ratio <= (self.within or 1 / self.faster) else "**no**"
        costs = [amount(cost, self.unit) for cost in (self.ours, self.theirs)]
        shown = (
            f"{ratio:.2f}×" if self.within or (ratio > 1 and not self.faster) else f"{1 / ratio:.3g}× faster"
        )
        return " | ".join([self.work, self.peer, *costs, shown, self.target, verdict, self.note])


def amount(value, unit="s"):
    if unit == "s" and value < 1:
        value, unit = (value * 1e3, "ms") if value >= 1e-4 else (value * 1e6, "µs")
    return f"{float(f'{value:.3g}'):g} {unit}"


class Stopwatch:
    """Adds up the seconds spent inside `with`."""

    seconds = 0.0

    def __enter__(self):
        self._began = time.perf_counter()
        return self

    def __exit__(self, *_):
        self.seconds += time.perf_counter() - self._began


def latencies(ask, questions):
    """The seconds that each question took, and the answers."""
    seconds, answers = [], []
    for question in questions:
        with Stopwatch() as watch:
            answers.append(ask(question))
        seconds.append(watch.seconds)
    return np.array(seconds), answers


def apart(function, *arguments):
    """Call a function in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
