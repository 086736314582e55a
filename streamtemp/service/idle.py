"""Idle closing: when the open windows of a silent stream close, and which far-ahead times are then accepted."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from streamtemp.ingest.times import DAY, EARLIEST, REAL_TIME, SECOND
from streamtemp.windows.windower import StreamClock

_SKEW = 5  # Seconds by which the writer's clock may be ahead of ours.


class Clocks(NamedTuple):
    """Lengths of time are measured on `monotonic` alone. `wall` is only compared with timestamps."""

    monotonic: Callable[[], float] = time.monotonic
    wall: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


class IdleTimer:
    """Counts the time spent waiting at the end of the input since the last event."""

    def __init__(self, idle: float | None, window: str, clocks: Clocks) -> None:
        """`idle` is in seconds. None stands for one window's length, and infinity for never."""
        self._idle, self._clocks = idle, clocks
        self._has_unit = window.strip()[-1].isalpha()
        self._waited = 0.0
        self._latest: int | None = None
        self._moved_at = clocks.monotonic()

    def restart(self, stream: StreamClock) -> None:
        """Count from zero, because an event has come or the input is out of reach."""
        self._waited = 0.0
        if stream.latest != self._latest:
            self._latest, self._moved_at = stream.latest, self._clocks.monotonic()

    def wait(self, seconds: float) -> None:
        began = self._clocks.monotonic()
        self._clocks.sleep(seconds)
        self._waited += self._clocks.monotonic() - began

    def expired(self, stream: StreamClock) -> bool:
        """Whether the stream has been silent for long enough that its open windows should close."""
        length = math.inf if stream.length is None or self._counts_steps(stream) else stream.length / SECOND
        patience = length if self._idle is None else self._idle
        # If windows of late events closed faster than real time passes, every later event would be late too.
        if stream.only_late and not (stream.doubtful and stream.doubtful[0] < self.trusted_until(stream)):
            patience = max(patience, length)
        return self._waited >= patience

    def trusted_until(self, stream: StreamClock) -> int:
        """The time before which held events are accepted.

        A time is believed if it is within the last day by the wall clock, or if the stream could have reached it in the
        real time that has passed since its latest event.
        """
        now = round((self._clocks.wall() + _SKEW) * SECOND)
        past = [moment for moment in stream.doubtful if moment < now]
        if past and past[-1] >= now - DAY - self._waited * SECOND:
            return now
        if stream.latest is None:
            return past[0] + 1 if past else EARLIEST
        if self._counts_steps(stream):
            return EARLIEST
        return stream.latest + round((self._clocks.monotonic() - self._moved_at + _SKEW) * SECOND)

    def _counts_steps(self, stream: StreamClock) -> bool:
        """Whether the times are plain steps, such as years, which do not say how many seconds a window lasts."""
        time = min(stream.doubtful, default=0) if stream.latest is None else stream.latest
        return not self._has_unit and time < REAL_TIME
