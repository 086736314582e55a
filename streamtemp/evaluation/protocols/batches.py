"""Cutting a part of a log into the windows that a model learns. None splits a timestamp."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamtemp.evaluation.protocols.log import Log
from streamtemp.ingest.times import MICROS, TimeUnit
from streamtemp.windows.rules import window_rule
from streamtemp.windows.windower import LONGEST_GAP


class Batch(NamedTuple):
    """The events from `first` up to `stop`, and the window that they fill."""

    first: int
    stop: int
    start: int
    end: int
    elapsed: int = 1


class Batching:
    """Windows of `20events` or of `1h`."""

    def __init__(self, window: str, unit: TimeUnit | None) -> None:
        rule = window_rule(window)
        rule.set_unit(unit)
        self.width, _, self.size = rule.reach  # The size is 0 for windows of a length.
        self._step = max(int(MICROS[unit or "s"]), 1)

    def __call__(self, part: Log) -> Iterator[Batch]:
        if len(part):
            yield from self._by_count(part) if self.size else self._by_time(part)

    def _by_count(self, part: Log) -> Iterator[Batch]:
        """A batch runs on until the timestamp changes, and the next is shorter by as much.

        So no event sees more than it would in batches of exactly this size, as the published code cuts them.
        """
        time = part.time
        stops = np.searchsorted(time, time[self.size - 1 :: self.size], "right")
        for first, stop in pairwise(np.unique([0, *stops, len(time)]).tolist()):
            yield Batch(first, stop, int(time[first]), int(time[stop - 1]) + self._step)

    def _by_time(self, part: Log) -> Iterator[Batch]:
        """The last window ends with the part, since the next part may begin within its length."""
        indices, firsts = np.unique(part.time // self.width, return_index=True)
        gaps = np.minimum(np.diff(indices, prepend=indices[0] - 1), LONGEST_GAP)
        spans, last = pairwise([*firsts.tolist(), len(part)]), int(part.time[-1]) + self._step
        for span, index, gap in zip(spans, indices.tolist(), gaps.tolist(), strict=True):
            yield Batch(*span, index * self.width, min((index + 1) * self.width, last), gap)
