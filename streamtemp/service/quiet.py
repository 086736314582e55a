"""When a quiet stream's open windows close, and which doubtful times that may take on trust."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from streamtemp.ingest.times import EARLIEST, SECOND
from streamtemp.windows.windower import StreamClock

_RECENT = 86_400  # An event stamped within so many seconds before it was read is taken to be live.
_REAL = 10**8 * SECOND  # Bare numbers below this, which would be before 1973, are taken to count steps.
_SKEW = 5  # Seconds by which the writer's clock may be ahead of ours.


class Clocks(NamedTuple):
    """Lengths of time are measured on `monotonic` alone. `wall` only vouches for timestamps."""

    monotonic: Callable[[], float] = time.monotonic
    wall: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


class Quiet:
    """Counts the time spent waiting at the end of the input since the last event."""

    def __init__(self, idle: float | None, window: str, clocks: Clocks) -> None:
        """`idle` is in seconds. None stands for one window's length, and infinity for never."""
        self._idle, self._clocks = idle, clocks
        self._has_unit = window.strip()[-1].isalpha()
        self._waited = 0.0
        self._latest: int | None = None
        self._moved_at = clocks.monotonic()

    def start_again(self, stream: StreamClock) -> None:
        self._waited = 0.0
        if stream.latest != self._latest:
            self._latest, self._moved_at = stream.latest, self._clocks.monotonic()

    def wait(self, seconds: float) -> None:
        began = self._clocks.monotonic()
        self._clocks.sleep(seconds)
        self._waited += self._clocks.monotonic() - began

    def long_enough(self, stream: StreamClock) -> bool:
        length = math.inf if stream.length is None or self._counts_steps(stream) else stream.length / SECOND
        patience = length if self._idle is None else self._idle
        # Closing windows of stragglers faster than time passes would make every later event late.
        if stream.only_late and not (stream.doubtful and stream.doubtful[0] < self.trusted_until(stream)):
            patience = max(patience, length)
        return self._waited >= patience

    def trusted_until(self, stream: StreamClock) -> int:
        """A time is honest if the stream could have reached it by now, or the wall clock just showed it."""
        now = round((self._clocks.wall() + _SKEW) * SECOND)
        past = [moment for moment in stream.doubtful if moment < now]
        if past and past[-1] >= now - (_RECENT + self._waited) * SECOND:
            return now
        if stream.latest is None:
            return past[0] + 1 if past else EARLIEST
        if self._counts_steps(stream):
            return EARLIEST
        return stream.latest + round((self._clocks.monotonic() - self._moved_at + _SKEW) * SECOND)

    def _counts_steps(self, stream: StreamClock) -> bool:
        """Years or rounds say nothing of how many seconds a window lasts."""
        time = min(stream.doubtful, default=0) if stream.latest is None else stream.latest
        return not self._has_unit and time < _REAL
