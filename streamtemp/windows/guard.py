"""Holds the events whose time is ahead of the stream's clock, until `watermark` has judged them."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.windows import watermark
from streamtemp.windows.rules import UNSET, WindowRule
from streamtemp.windows.watermark import (
    ARRIVED,
    BOUNDARY,
    DISORDERED_UNTIL,
    DOUBTING_UNTIL,
    FIRST,
    LATEST,
    NEXT_REVIEW,
    ORIGIN,
    PATIENCE,
    RECENT,
    RELEASED,
    VOTES,
)

WILD = "the time is far ahead of the stream, and later events came nowhere near it"
HISTORY = (
    "the time is before this state's first event, and history cannot follow later events: "
    "replay the history into a new state, and then the later events"
)
_LAST_WORD = 16  # At a flush, this many later events are enough to reject a far one.


class Held(NamedTuple):
    """Events in the order of their arrival, with where each stood in the input."""

    events: EventBatch
    serials: Array
    hidden: Array  # Whether queries must not see it.
    files: Array  # Of Python strings.
    lines: Array

    @staticmethod
    def of(
        events: EventBatch, serials: Array, file: str = "(accepted earlier)", lines: Array | None = None
    ) -> "Held":
        files = np.broadcast_to(np.array(file, object), len(events))
        lines = np.zeros(len(events), np.int64) if lines is None else lines
        return Held(events, serials, np.zeros(len(events), bool), files, lines)

    def take(self, places: Array) -> "Held":
        return Held(self.events.take(places), *(column[places] for column in self[1:]))

    def then(self, later: "Held") -> "Held":
        if not (len(self.events) and len(later.events)):
            return self if len(self.events) else later
        columns = map(np.concatenate, zip(self[1:], later[1:], strict=True))
        return Held(EventBatch.concat([self.events, later.events]), *columns)


OnReject: TypeAlias = Callable[[Held, Array], None]
"""Is told of rejected events, and the reason for each."""

_NOTHING = Held.of(EventBatch.empty(), np.empty(0, np.int64))


class TimestampGuard:
    """Decides when each event may go into a window, so that a few wrong times cannot close one."""

    def __init__(self, rule: WindowRule, on_reject: OnReject) -> None:
        self.held, self._on_reject = _NOTHING, on_reject
        self.rejected = 0
        self.changes = 0  # Rises when a hidden event is released, or one that was not hidden is rejected.
        self._rule = rule
        self._clock, self._recent = watermark.new_clock(), np.zeros(watermark.RECENT, np.int64)

    @property
    def latest(self) -> int | None:
        """The latest time that is believed."""
        return None if self._clock[LATEST] == UNSET else int(self._clock[LATEST])

    @property
    def limits(self) -> tuple[int, int]:
        """The times from which and until which an event is neither behind the clock nor far ahead of it."""
        return watermark.limits(self._clock, self._rule.reach)

    def slack(self, most: int) -> tuple[int, int, int]:
        """How many more events, with times from when until when, would be accepted, on time, and close nothing."""
        clock, reach, held = self._clock.copy(), self._rule.reach, self.held.events.time
        if self.latest is None or (len(held) and held.min() < clock[BOUNDARY]):
            return 0, 0, 0
        room, start, end = self._rule.slack()
        most = min(most, int(clock[NEXT_REVIEW] - clock[ARRIVED]) - 1) if clock[NEXT_REVIEW] else most
        clock[RELEASED] += most + len(held)  # A counted window's average length may shrink meanwhile.
        earliest, far = watermark.limits(clock, reach)
        disordered = clock[ARRIVED] + most < clock[DISORDERED_UNTIL]
        if (
            len(held)
            and clock[VOTES]
            and (disordered or self._recent[(clock[ARRIVED] - 1) % RECENT] >= held[0])
        ):
            # A vote is under way, and nothing that is held can leave before it ends.
            most = min(most, watermark.quorum_of(clock, reach) - int(clock[VOTES]) - 1, PATIENCE)
            start = max(start, earliest) if disordered else max(start, int(held.max()))
            return most, start, far if clock[ARRIVED] < clock[DOUBTING_UNTIL] else -UNSET
        if not reach[2]:
            return min(most, room), max(start, earliest), min(end, int(clock[BOUNDARY]))
        if self.held.hidden.any():
            return 0, 0, 0
        half = (
            far - self.latest
        ) // 2  # The clock may reach any of the events, and none may then be far behind.
        start = max(start, earliest, int(held.max(initial=self.latest)) - half)
        return min(most, room - len(held)), start, self.latest + half

    def judge(
        self, new: Held, most_held: int, may_stop: bool = True, until: int = UNSET
    ) -> tuple[EventBatch, Array, int]:
        """Returns the events that may go into windows, their serial numbers, and a count.

        The count is 0, unless the clock must be `set_back`. Then only this many of the new events have been judged.
        """
        first, pool = len(self.held.events), self.held.then(new)
        columns, clock = (pool.events.time.copy(), pool.serials, pool.hidden), self._clock
        order, rejected, held, stop = watermark.judge(
            columns, first, clock, self._recent, self._rule.reach, until, most_held, may_stop
        )
        self._reject(pool, rejected)
        self.held = pool.take(held[np.argsort(pool.serials[held])]) if len(held) else _NOTHING
        self.changes += bool(pool.hidden.any() and pool.hidden[order].any())
        if len(order) and order[-1] - order[0] == len(order) - 1 and (order[1:] > order[:-1]).all():
            span = slice(order[0], order[-1] + 1)
            return pool.events.slice(span.start, span.stop), pool.serials[span], stop and stop - first
        return pool.events.take(order), pool.serials[order], stop and stop - first

    def release(self, before: int) -> tuple[EventBatch, Array]:
        """The held events before a time, and any that follow them closely, with their serial numbers."""
        if not len(self.held.events):
            return self.held[:2]
        return self.judge(_NOTHING, 0, until=before - 1)[:2]

    def confirmed(self) -> int:
        """The time just past the median of the last seven events, which is what a silent stream has reached."""
        times = watermark.last_times(self._clock, self._recent, 7)
        return int(times[-4]) + 1 if len(times) >= 4 else UNSET

    def reject_outliers(self, next_serial: int) -> None:
        """Before a flush: reject the far events that are hidden, or that the last events have left behind."""
        if len(self.held.events) and self._clock[ARRIVED]:
            bound = watermark.fence(self._clock, self._recent, 2 * _LAST_WORD - 1, self._rule.reach)
            outvoted = self.held.hidden | (self.held.serials < next_serial - _LAST_WORD)
            wrong = outvoted & (self.held.events.time >= bound)
            self._reject(self.held, np.flatnonzero(wrong))
            self.keep(~wrong)

    def move_to(self, time: int) -> None:
        """Believe that the stream has come this far. Only a long run of events from far behind undoes that."""
        if time > self._clock[LATEST]:
            self._clock[[LATEST, ORIGIN]] = time
        self.follow_rule()

    def follow_rule(self) -> None:
        """Take note of windows that were closed by a call, and not by an event."""
        if self.latest is not None:
            self._clock[BOUNDARY] = max(self._clock[BOUNDARY], self.latest + 1, self._rule.closing_time)

    def set_back(self, time: int) -> None:
        watermark.set_back(self._clock, time)

    def hold(self, events: Held) -> None:
        """Hold some events that were released on a wrong clock. `judge` must follow, and puts them in order."""
        self.held = self.held.then(events)

    def keep(self, chosen: Array) -> None:
        """Go on holding only the marked events."""
        self.held = self.held.take(np.flatnonzero(chosen))

    def state(self) -> State:
        columns = {"events": self.held.events.state(), "files": pa.array(self.held.files, pa.string())}
        clock = {"clock": self._clock, "recent": self._recent, "rejected": self.rejected}
        return {"held": self.held._asdict() | columns} | clock

    def restore(self, state: State) -> None:
        self._clock, self._recent, self.rejected = state["clock"], state["recent"], state["rejected"]
        held = state["held"]
        files = held["files"].to_numpy(zero_copy_only=False)
        self.held = Held(**held | {"events": EventBatch(**held["events"]), "files": files})
        self.follow_rule()

    def _reject(self, pool: Held, places: Array) -> None:
        if len(places):
            history = pool.events.time[places] < self._clock[FIRST]
            self._on_reject(pool.take(places), np.array([WILD, HISTORY], object)[history.astype(int)])
            self.rejected += len(places)
            self.changes += not pool.hidden[places].all()
