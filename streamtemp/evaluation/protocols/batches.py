"""Cut a part of a log into the windows that a model learns, by the engine's own window rules."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamtemp.evaluation.protocols.log import Log
from streamtemp.windows.rules import CutWindows, WindowRule, window_rule
from streamtemp.windows.windower import LONGEST_GAP


class Batch(NamedTuple):
    """The events from `first` up to `stop`, with the `start`, `end` and `elapsed` of their window."""

    first: int
    stop: int
    start: int
    end: int
    elapsed: int


class Batching:
    """Cuts logs like this one into windows such as `20events` or `1h`. No window splits a timestamp.

    `size` is a window's number of events, or 0 if windows have a `width` in microseconds instead. The last window
    of a part ends with its last event, since the next part may begin within it, unless windows are kept `whole`.
    """

    def __init__(self, window: str, log: Log, whole: bool = False) -> None:
        rule = window_rule(window)
        rule.set_unit(log.time_unit)
        self.width, _, self.size = rule.reach
        self._window, self._whole = window, whole

    def __call__(self, part: Log) -> Iterator[Batch]:
        if not len(time := part.time):
            return
        if self.size:
            # The published code cuts after every `size` events. A batch that runs on to the end of a timestamp
            # therefore shortens the next, so that no event sees more than it would there.
            rule: WindowRule = CutWindows((np.unique(time[self.size - 1 :: self.size]) + 1).tolist())
        else:
            rule = window_rule(self._window)
        rule.set_unit(part.time_unit)
        _, part_end = WindowRule.bounds(rule, 0, int(time[0]), time)  # The bounds of the events themselves.
        indices, floors = rule.assign(time)
        firsts = np.unique(indices, return_index=True)[1].tolist()
        for first, stop in pairwise([*firsts, len(time)]):
            start, end = rule.bounds(int(indices[first]), int(floors[first]), time[first:stop])
            elapsed = min(int(indices[first] - indices[first - 1]), LONGEST_GAP) if first else 1
            yield Batch(first, stop, start, end if self._whole else min(end, part_end), elapsed)
