"""Collects events into open windows, and hands each over once it has closed."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.times import LATEST
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.windows.guard import Refuted, TimestampGuard
from streamtemp.windows.rules import TimeWindows, WindowRule

LONGEST_GAP = 4  # A pause of any length ages the models by at most this many windows.


@dataclass(frozen=True)
class Window:
    """A closed window's events in time order, with their ids still raw. The first few may have come `late`."""

    index: int
    start: int
    end: int
    elapsed: float
    events: EventBatch
    late: int = 0


@dataclass(frozen=True)
class StreamClock:
    """Where a stream stands in its own time, in microseconds."""

    latest: int | None  # Of the accepted events.
    doubtful: list[int]  # The times of the events that wait to be confirmed, ascending.
    length: int | None  # A window's, with its lateness. None where windows have no fixed length.
    only_late: bool  # Whether the stream has yet to reach the open window.


@dataclass
class _OpenWindow:
    """A window's events so far, each with its serial number: how many events were accepted before it."""

    floor: int  # Events before this time came late.
    batches: list[EventBatch] = field(default_factory=list)
    serials: list[Array] = field(default_factory=list)  # An ascending array for each batch.

    def add(self, events: EventBatch, serials: Array) -> None:
        # Joining batches of like size keeps them few, and copies each event only log n times.
        while self.batches and len(self.batches[-1]) <= len(events) < 65_536:
            events = EventBatch.concat([self.batches.pop(), events])
            serials = np.concatenate([self.serials.pop(), serials])
        self.batches.append(events)
        self.serials.append(serials)

    def since(self, serial: int) -> list[tuple[EventBatch, Array]]:
        """The batches and their serial numbers from one of those on, newest batch first."""
        found = []
        for events, serials in zip(reversed(self.batches), reversed(self.serials), strict=True):
            if serials[-1] < serial:
                break
            first = int(serials.searchsorted(serial))
            found.append((events.slice(first, len(events)), serials[first:]))
        return found

    def joined(self) -> tuple[EventBatch, Array]:
        return EventBatch.concat(self.batches), np.concatenate(self.serials)


class Windower:
    """Sorts events into windows. An event is `pending` here until its window is `done`, or its time is rejected."""

    def __init__(self, rule: WindowRule) -> None:
        self.rule = rule
        self.late = 0
        self.waiting = 0  # The accepted events in open windows.
        self.epoch = 0  # Rises whenever accepted events leave.
        self._next_serial = 0
        self._guard = TimestampGuard()
        self._open: dict[int, _OpenWindow] = {}
        self._last_done: int | None = None

    @property
    def pending(self) -> list[EventBatch]:
        batches = [batch for window in self._open.values() for batch in window.batches]
        return [*batches, self._guard.held] if len(self._guard.held) else batches

    @property
    def held(self) -> EventBatch:
        """The events whose time is in doubt."""
        return self._guard.held

    @property
    def clock(self) -> StreamClock:
        latest, (width, lateness, _) = self._guard.latest, self.rule.reach
        timed, doubtful = isinstance(self.rule, TimeWindows), sorted(self.held.time.tolist())
        only_late = timed and latest is not None and latest < self.rule.frontier * width
        return StreamClock(latest, doubtful, width + lateness if timed else None, only_late)

    def slack(self) -> tuple[int, int, int]:
        """How many more events, with times from when until when, would neither be late nor close a window."""
        room, start, end = self.rule.slack() if self._guard.clear else (0, 0, 0)
        return room, start, min(end, self._guard.horizon(self.rule, room))

    def newest(self, count: int) -> EventBatch:
        """The last `count` accepted events of the open windows, in the order of their acceptance."""
        for first in (self._next_serial - count, 0):  # The numbers have gaps where events have left.
            parts = [part for window in self._open.values() for part in window.since(first)]
            if sum(len(events) for events, _ in parts) >= count:
                break
        if len(parts) == 1:
            return parts[0][0].slice(len(parts[0][0]) - count, len(parts[0][0]))
        batches, serials = zip(*reversed(parts), strict=True)
        return EventBatch.concat(batches).take(np.argsort(np.concatenate(serials), kind="stable")[-count:])

    def add(self, events: EventBatch, file: str, lines: Array) -> Refuted | None:
        """Take events in the order of their arrival. Returns any that are rejected for their time."""
        accepted, refuted = self._guard.sift(events, file, lines, self.rule)
        self._place(accepted)
        return refuted

    def advance(self, time: int) -> None:
        """Accept the held events before a time, and close every window that ends by then."""
        self._place(self._guard.release(before=time))
        self._guard.move_to(time)
        self.rule.advance(time)

    def close_open(self, accept_before: int = LATEST) -> None:
        """Close every open window, after accepting the held events that lie before a time."""
        self._place(self._guard.release(accept_before))
        if self._open and self.clock.only_late:
            # The stream has not reached this window, which must stay open. Its stragglers close as the one before.
            self._open[self.rule.frontier - 1] = self._open.pop(self.rule.frontier)
        elif self._open:
            self.rule.close_through(max(self._open))

    def next_closed(self) -> Window | None:
        """The earliest window that has closed and is not yet done."""
        index = next(iter(self._open), None)
        if index is None or index >= self.rule.frontier:
            return None
        events = EventBatch.concat(self._open[index].batches)
        if (events.time[1:] < events.time[:-1]).any():
            events = events.take(np.argsort(events.time, kind="stable"))
        elapsed = 1 if self._last_done is None else min(index - self._last_done, LONGEST_GAP)
        floor = self._open[index].floor
        late = int(events.time.searchsorted(floor))
        return Window(index, *self.rule.bounds(index, floor, events.time), elapsed, events, late)

    def done(self, window: Window) -> None:
        """Let go of a window that has been learned."""
        del self._open[window.index]
        self._last_done = window.index
        self.waiting -= len(window.events)
        self.epoch += 1

    def remove(self, node: str | int, as_source: bool, as_destination: bool) -> int:
        """Take out a node's events, and return how many there were."""

        def others(events: EventBatch) -> Array:
            ends = [ids for ids, on in ((events.src, as_source), (events.dst, as_destination)) if on]
            kept: Array = np.all([ids.to_numpy(zero_copy_only=False) != node for ids in ends], axis=0)
            return kept

        before = self.waiting + len(self.held)
        self._guard.keep(others(self._guard.held))
        for index, window in list(self._open.items()):
            events, serials = window.joined()
            kept = np.flatnonzero(others(events))
            window.batches, window.serials = [events.take(kept)], [serials[kept]]
            self.waiting -= len(events) - len(kept)
            if not len(kept):
                del self._open[index]
        self.epoch += 1
        return before - self.waiting - len(self.held)

    def state(self) -> State:
        windows = {}
        for index, window in self._open.items():
            events, serials = window.joined()
            windows[str(index)] = {"floor": window.floor, "events": events.state(), "serials": serials}
        parts = {"rule": self.rule.state(), "gate": self._guard.state(), "open": windows}
        return parts | {"late": self.late, "last_done": self._last_done, "next_serial": self._next_serial}

    def restore(self, state: State) -> None:
        self.rule.restore(state["rule"])
        self._guard.restore(state["gate"])
        self.late, self._last_done = state["late"], state["last_done"]
        self._open = {
            int(index): _OpenWindow(saved["floor"], [EventBatch(**saved["events"])], [saved["serials"]])
            for index, saved in state["open"].items()
        }
        self._next_serial = state["next_serial"]
        self.waiting = sum(len(saved["serials"]) for saved in state["open"].values())
        self.epoch += 1

    def _place(self, events: EventBatch) -> None:
        if not len(events):
            return
        index, floors = self.rule.assign(events.time)
        self.late += int(np.count_nonzero(events.time < floors))
        serials = np.arange(self._next_serial, self._next_serial + len(events))
        self._next_serial += len(events)
        self.waiting += len(events)
        if (index[1:] < index[:-1]).any():
            order = np.argsort(index, kind="stable")
            events, index, floors, serials = events.take(order), index[order], floors[order], serials[order]
        changes = np.flatnonzero(index[1:] != index[:-1]) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(events)]):
            window = self._open.setdefault(int(index[start]), _OpenWindow(int(floors[start])))
            window.add(events.slice(start, stop), serials[start:stop])
        self._open = dict(sorted(self._open.items()))
