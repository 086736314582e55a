"""Collects events into open windows, and hands each over once it has closed."""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.times import EARLIEST, LATEST
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.windows.guard import Held, OnReject, TimestampGuard
from streamtemp.windows.open_window import OpenWindow
from streamtemp.windows.rules import TimeWindows, WindowRule

LONGEST_GAP = 4  # A pause of any length ages the models by at most this many windows.
_FEW = (
    16  # When the clock is set back, at most this many far events are held again. More are learned at once.
)


@dataclass(frozen=True)
class Window:
    """A closed window's events in time order, with their ids still raw. The first few may have come `late`."""

    index: int
    start: int
    end: int
    elapsed: float
    events: EventBatch
    late: int = 0
    serials: Array | None = None  # For each event, how many of the stream's came before it.


@dataclass(frozen=True)
class StreamClock:
    """Where a stream stands in its own time, in microseconds."""

    latest: int | None  # The latest time that is believed.
    doubtful: list[int]  # The times of the events that are held ahead of it, ascending.
    length: int | None  # A window's, with its lateness. None where windows have no fixed length.
    only_late: bool  # Whether the stream has yet to reach the open window.


class Windower:
    """Sorts events into windows. An event is `pending` here until its window is `done`, or its time is rejected."""

    def __init__(self, rule: WindowRule, on_reject: OnReject) -> None:
        self.rule, self.guard = rule, TimestampGuard(rule, on_reject)
        self.most_open = 2**60  # Open windows that hold this many events are learned so far, and then go on.
        self.late = self.splits = 0
        self.announced = EARLIEST  # The latest time given to `advance`.
        self._open: dict[int, OpenWindow] = {}
        self._closed: deque[OpenWindow] = deque()
        self._last_done: int | None = None
        self._next_serial = self._changes = 0

    @property
    def pending(self) -> list[EventBatch]:
        batches = [batch for window in self._windows for batch in window.batches]
        return [*batches, self.guard.held.events] if len(self.guard.held.events) else batches

    @property
    def pending_count(self) -> int:
        return sum(window.size for window in self._windows) + len(self.guard.held.events)

    @property
    def accepted_count(self) -> int:
        """The pending events that are not hidden."""
        return self.pending_count - int(np.count_nonzero(self.guard.held.hidden))

    @property
    def epoch(self) -> int:
        """A counter that rises whenever the accepted events change other than by growing at their end."""
        return self._changes + self.guard.changes

    @property
    def clock(self) -> StreamClock:
        latest, (width, lateness, _) = self.guard.latest, self.rule.reach
        timed, doubtful = isinstance(self.rule, TimeWindows), np.sort(self.guard.held.events.time).tolist()
        return StreamClock(latest, doubtful, width + lateness if timed else None, self._only_late)

    def slack(self, most: int) -> tuple[int, int, int]:
        """How many more events, with times from when until when, would be accepted, on time, and close nothing."""
        return self.guard.slack(min(most, self.most_open - self.pending_count - 1))

    def newest(self, count: int) -> tuple[EventBatch, Array]:
        """The last `count` accepted events in the order of their arrival, and their serial numbers."""
        held, reach = self.guard.held, count
        while (
            True
        ):  # The serial numbers have gaps where events are hidden or have left, so look ever further back.
            first, reach = self._next_serial - reach, 4 * reach
            parts = [part for window in self._windows for part in window.since(first)]
            start = held.serials.searchsorted(first)
            if len(shown := start + np.flatnonzero(~held.hidden[start:])):
                parts.append((held.events.take(shown), held.serials[shown]))
            if sum(np.count_nonzero(serials >= first) for _, serials in parts) >= count:
                break
        events, serials = _joined(parts)
        if len(events) == 1:
            return events, serials
        order = np.argsort(serials, kind="stable")[-count:]
        return events.take(order), serials[order]

    def oldest(self) -> int:
        """The serial number of the first event that is pending, or else of the next to come."""
        held = int(self.guard.held.serials.min(initial=self._next_serial))
        return min([held, *(window.oldest for window in self._windows)])

    def add(self, events: EventBatch, file: str, lines: Array) -> None:
        """Take events in the order of their arrival."""
        while len(events):
            new = Held.of(events, self._next_serial + np.arange(len(events)), file, lines)
            released, serials, stop = self.guard.judge(new, self.most_open)
            self._next_serial += stop or len(events)
            self._place(released, serials)
            if not stop:
                break
            self._set_back()
            events, lines = events.slice(stop, len(events)), lines[stop:]

    def advance(self, time: int) -> None:
        """Release the held events before a time, and close every window that ends by then."""
        self._place(*self.guard.release(before=time))
        self.rule.advance(time)
        self.guard.move_to(time)
        self.announced = max(self.announced, time)
        self._close_before(self.rule.frontier)

    def close_open(self, accept_before: int = LATEST) -> None:
        """Close every open window, after releasing the held events that lie before a time or are confirmed."""
        if accept_before == LATEST:
            self.guard.reject_outliers(self._next_serial)
        self._place(*self.guard.release(max(accept_before, self.guard.confirmed())))
        if self._open and self._only_late:
            # The stream has not reached this window, which must stay open. Its late events close as the one before.
            self._open[self.rule.frontier].index -= 1
        elif self._open:
            self.rule.close_through(max(self._open))
        self._close_before(2**62)
        self.guard.follow_rule()

    @property
    def has_closed(self) -> bool:
        """Whether a window has closed and waits to be learned."""
        return bool(self._closed)

    @property
    def place(self) -> tuple[int, int]:
        """Where the stream stands: the events that have come, and the closed windows that wait to be learned."""
        return self._next_serial, len(self._closed)

    def open_events(self) -> tuple[EventBatch, Array]:
        """The accepted events that are in no closed window, by window and then the held ones, and their serials."""
        parts = [part for index in sorted(self._open) for part in self._open[index].since(0)]
        if len(shown := np.flatnonzero(~self.guard.held.hidden)):
            parts.append((self.guard.held.events.take(shown), self.guard.held.serials[shown]))
        return _joined(parts or [(EventBatch.empty(), shown)])

    def next_closed(self) -> Window | None:
        """The earliest window that has closed and is not yet done."""
        if not self._closed:
            return None
        index, floor, (events, serials) = (
            self._closed[0].index,
            self._closed[0].floor,
            self._closed[0].joined(),
        )
        if (events.time[1:] < events.time[:-1]).any():
            order = np.argsort(events.time, kind="stable")
            events, serials = events.take(order), serials[order]
        gap = -1 if self._last_done is None else index - self._last_done
        elapsed, late = 1 if gap < 0 else min(gap, LONGEST_GAP), int(events.time.searchsorted(floor))
        return Window(index, *self.rule.bounds(index, floor, events.time), elapsed, events, late, serials)

    def done(self, window: Window) -> None:
        """Let go of the window that `next_closed` gave, which has been learned."""
        self._closed.popleft()
        self._last_done = window.index
        self._changes += 1

    def note_change(self) -> None:
        """Move `epoch` on, so that whoever has observed the pending events does so anew."""
        self._changes += 1

    def remove(self, node: str | int, as_source: bool, as_destination: bool) -> int:
        """Take out a node's events, and return how many there were."""

        def others(events: EventBatch) -> Array:
            ends = [ids for ids, on in ((events.src, as_source), (events.dst, as_destination)) if on]
            kept: Array = np.all([ids.to_numpy(zero_copy_only=False) != node for ids in ends], axis=0)
            return kept

        before, closed = self.pending_count, len(self._closed)
        self.guard.keep(others(self.guard.held.events))
        windows = [window.only(others(window.joined()[0])) for window in self._windows]
        self._closed = deque(window for window in windows[:closed] if window.size)
        self._open = {window.index: window for window in windows[closed:] if window.size}
        self._changes += 1
        return before - self.pending_count

    def state(self) -> State:
        return {
            "rule": self.rule.state(),
            "guard": self.guard.state(),
            "open": {str(index): window.state() for index, window in self._open.items()},
            "closed": {str(place): window.state() for place, window in enumerate(self._closed)},
            "late": self.late,
            "most_open": self.most_open,
            "announced": self.announced,
            "splits": self.splits,
            "last_done": self._last_done,
            "next_serial": self._next_serial,
        }

    def restore(self, state: State) -> None:
        self.rule.restore(state["rule"])
        self.guard.restore(state["guard"])
        self.late, self._last_done, self._next_serial = (
            state["late"],
            state["last_done"],
            state["next_serial"],
        )
        self.most_open, self.splits = state["most_open"], state["splits"]
        self.announced = state["announced"]
        self._open = {int(index): OpenWindow.restored(saved) for index, saved in state["open"].items()}
        self._closed = deque(map(OpenWindow.restored, state["closed"].values()))
        self._close_before(self.rule.frontier)
        self._changes += 1

    @property
    def _windows(self) -> list[OpenWindow]:
        return [*self._closed, *self._open.values()]

    @property
    def _only_late(self) -> bool:
        latest, timed = self.guard.latest, isinstance(self.rule, TimeWindows)
        return timed and latest is not None and latest < self.rule.frontier * self.rule.reach[0]

    def _close_before(self, index: int) -> None:
        self._closed.extend(self._open.pop(earlier) for earlier in sorted(self._open) if earlier < index)

    def _place(self, events: EventBatch, serials: Array) -> None:
        """Put released events into their windows, and close those at the very event that makes them too large."""
        while len(events):
            room = max(self.most_open - sum(window.size for window in self._open.values()), 1)
            self._distribute(events.slice(0, room) if room < len(events) else events, serials[:room])
            self._close_before(self.rule.frontier)
            if sum(window.size for window in self._open.values()) >= self.most_open:
                self.splits += 1
                self._close_before(2**62)
            if room >= len(events):
                break
            events, serials = events.slice(room, len(events)), serials[room:]

    def _distribute(self, events: EventBatch, serials: Array) -> None:
        index, floors = self.rule.assign(events.time)
        self.late += int(np.count_nonzero(events.time < floors))
        if (index[1:] < index[:-1]).any():
            order = np.argsort(index, kind="stable")
            events, index, floors, serials = events.take(order), index[order], floors[order], serials[order]
        changes = np.flatnonzero(index[1:] != index[:-1]) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(events)]):
            if (own := int(index[start])) not in self._open:
                self._open[own] = OpenWindow(own, int(floors[start]))
            self._open[own].add(events.slice(start, stop), serials[start:stop])

    def _set_back(self) -> None:
        """Start the clock again where the run of events from behind it began, and judge the open events anew."""
        windows = [self._open[index] for index in sorted(self._open)]
        if (
            not windows
        ):  # They have just been closed for their size. The next event will bring the clock back.
            return
        events, serials = _joined([window.joined() for window in windows])
        pool = Held.of(events, serials).take(np.argsort(serials))
        time, (earliest, far) = pool.events.time, self.guard.limits
        behind = time < earliest
        first = int(np.argmax(np.cumsum(np.where(behind, 1, -1)[::-1])[::-1]))
        opening = np.sort(time[first:][:5])  # One or two of these may be wrong in their own way.
        start = int(opening[opening >= opening[len(opening) // 2] - (far - (self.guard.latest or 0))][0])
        self.guard.set_back(start)
        self.announced = EARLIEST

        # What came before the run and lies beyond its start was released on the wrong clock, or the run is history.
        displaced = (np.arange(len(time)) < first) & (time > start) & ~behind
        learned = displaced & (np.count_nonzero(displaced & (time >= self.guard.limits[1])) > _FEW)
        self.guard.hold(pool.take(np.flatnonzero(displaced & ~learned)))
        for window in windows:
            own, own_serials = window.joined()
            leaving = ~np.isin(own_serials, pool.serials[learned])
            self.late -= int(np.count_nonzero(leaving & (own.time < window.floor)))
            self._closed.extend([window.only(~leaving)] if not leaving.all() else [])
        self._open = {}
        self._changes += 1
        self.rule.reopen(start)
        self._place(*self.guard.judge(pool.take(np.flatnonzero(~displaced)), self.most_open, False)[:2])


def _joined(parts: list[tuple[EventBatch, Array]]) -> tuple[EventBatch, Array]:
    if len(parts) == 1:
        return parts[0]
    batches, serials = zip(*parts, strict=True)
    return EventBatch.concat(batches), np.concatenate(serials)
