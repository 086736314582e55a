"""The ways of cutting a stream: by time, by a number of events, or at given times."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from streamtemp.errors import SettingsError
from streamtemp.ingest.times import MICROS, SECOND, TimeUnit, parse_length
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array

UNSET = -(2**62)  # Stands for a time, or a window, before any other.
_ENDLESS = 2**60
_length = lru_cache(parse_length)  # Every push states its unit again.


class WindowRule(ABC):
    """Gives each event the index of its window. Every window below `frontier` is closed."""

    def __init__(self) -> None:
        self.frontier = UNSET
        self._step = SECOND

    def set_unit(self, unit: TimeUnit | None) -> None:
        """Say what the log's bare numbers count, or that its times are dates."""
        self._step = max(int(MICROS[unit or "s"]), 1)

    @property
    @abstractmethod
    def reach(self) -> tuple[int, int, int]:
        """The windows' width, the lateness and the windows' size, from which the guard judges what is far ahead."""

    @abstractmethod
    def assign(self, time: Array) -> tuple[Array, Array]:
        """Each event's window, and the time below which that window takes an event as late."""

    @abstractmethod
    def advance(self, time: int) -> None:
        """Close every window that ends at or before a time."""

    @property
    def closing_time(self) -> int:
        """The first time that would close the present window, if that is known in advance."""
        return UNSET

    def reopen(self, time: int) -> None:
        """Make the window of a time the present one, after the clock has been set back to it."""
        self.frontier = UNSET
        self.advance(time - self.reach[1])

    def close_through(self, index: int) -> None:
        self.frontier = max(self.frontier, index + 1)

    def bounds(self, index: int, floor: int, time: Array) -> tuple[int, int]:
        """Where a window with these ascending times starts and ends."""
        start = int(time[min(int(time.searchsorted(floor)), len(time) - 1)])
        return max(start, floor), max(int(time[-1]), floor) + self._step

    def slack(self) -> tuple[int, int, int]:
        """How many more events, with times from when until when, would neither be late nor close a window."""
        return 0, 0, 0

    def state(self) -> State:
        return {"frontier": self.frontier}

    def restore(self, state: State) -> None:
        self.frontier = state["frontier"]


class TimeWindows(WindowRule):
    """Half-open windows of one length, aligned to zero. One closes when time passes its end plus lateness."""

    def __init__(self, width: str, lateness: str) -> None:
        super().__init__()
        self._texts = width, lateness
        self.set_unit("s")

    def set_unit(self, unit: TimeUnit | None) -> None:
        self._width = _length(self._texts[0], unit, "window")
        self._lateness = _length(self._texts[1], unit, "lateness")
        if not self._width:
            raise SettingsError("The window must be longer than 0.")

    @property
    def reach(self) -> tuple[int, int, int]:
        return self._width, self._lateness, 0

    def assign(self, time: Array) -> tuple[Array, Array]:
        frontiers = np.maximum((np.maximum.accumulate(time) - self._lateness) // self._width, self.frontier)
        self.frontier = int(frontiers[-1])
        index = np.maximum(time // self._width, frontiers)
        return index, index * self._width

    def advance(self, time: int) -> None:
        self.frontier = max(self.frontier, time // self._width)

    def bounds(self, index: int, floor: int, time: Array) -> tuple[int, int]:
        return index * self._width, (index + 1) * self._width

    @property
    def closing_time(self) -> int:
        return max((self.frontier + 1) * self._width + self._lateness, UNSET)

    def slack(self) -> tuple[int, int, int]:
        return _ENDLESS, self.frontier * self._width, self.closing_time


class CountWindows(WindowRule):
    """Windows of a number of events, each running on until the timestamp changes."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size, self.frontier = size, 0
        self._count, self._latest, self._floor = 0, UNSET, UNSET

    @property
    def reach(self) -> tuple[int, int, int]:
        return 1, 0, self._size

    def assign(self, time: Array) -> tuple[Array, Array]:
        latest = np.maximum(np.maximum.accumulate(time), max(self._latest, self._floor))
        index, floors, start = np.empty_like(time), np.empty_like(time), 0
        while start < len(time):
            last = min(start + self._size - self._count, len(time)) - 1
            closing_time = latest[last] if last >= start else self._latest
            stop = int(np.searchsorted(latest, closing_time, "right"))
            index[start:stop], floors[start:stop] = self.frontier, self._floor
            self._count, self._latest = self._count + stop - start, int(closing_time)
            if stop < len(time):
                self.close_through(self.frontier)
            start = stop
        return index, floors

    def advance(self, time: int) -> None:
        if self._count >= self._size and time > self._latest:
            self.close_through(self.frontier)

    def close_through(self, index: int) -> None:
        if index >= self.frontier:
            self.frontier, self._count, self._floor = index + 1, 0, self._latest + 1

    def reopen(self, time: int) -> None:
        self._count, self._latest, self._floor = 0, UNSET, min(self._floor, time)

    def slack(self) -> tuple[int, int, int]:
        return self._size - self._count, self._floor, _ENDLESS

    def state(self) -> State:
        return super().state() | {"count": self._count, "latest": self._latest, "floor": self._floor}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._count, self._latest, self._floor = state["count"], state["latest"], state["floor"]


class CutWindows(WindowRule):
    """Windows between given times: the snapshots of a log that is known in full."""

    def __init__(self, cuts: Sequence[int]) -> None:
        super().__init__()
        self._starts = np.array([UNSET, *cuts], np.int64)

    @property
    def reach(self) -> tuple[int, int, int]:
        return _ENDLESS, 0, 0

    def assign(self, time: Array) -> tuple[Array, Array]:
        own = np.searchsorted(self._starts, np.maximum.accumulate(time), "right") - 1
        index = np.maximum(own, self.frontier)
        self.frontier = int(index[-1])
        return index, self._starts[np.minimum(index, len(self._starts) - 1)]

    def advance(self, time: int) -> None:
        self.frontier = max(self.frontier, int(np.searchsorted(self._starts, time, "right")) - 1)


def window_rule(window: str, lateness: str = "0", cuts: Sequence[int] | None = None) -> WindowRule:
    """The rule for `1d`, `1` or `5000events`, or else for the given cuts."""
    counted = re.fullmatch(r"(\d{1,15})\s*events?", window.strip())
    if cuts is None and not counted:
        return TimeWindows(window, lateness)
    if parse_length(lateness, "s", "lateness"):
        raise SettingsError(f"Lateness needs windows of a fixed length, and {window!r} is not one.")
    if counted and not int(counted[1]):
        raise SettingsError("A window must hold at least one event.")
    return CountWindows(int(counted[1])) if counted else CutWindows(cuts or [])
