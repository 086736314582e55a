"""Keeps one wild timestamp from moving the clock."""

from typing import NamedTuple

import numpy as np

from streamtemp.kernels.gate import LATEST, REFUTATIONS, UNSET, sift
from streamtemp.kernels.jit import Array
from streamtemp.stream.events import EventBatch
from streamtemp.stream.state import State
from streamtemp.stream.windows import WindowRule

WILD = f"the time is far ahead of the stream, and {REFUTATIONS} later events came nowhere near it"


class Refuted(NamedTuple):
    """Events whose time was wild, and where each stood."""

    events: EventBatch
    places: list[tuple[str, int]]


class Gate:
    """An event far past the open window waits here until a few later ones get as far, or a hundred do not."""

    def __init__(self) -> None:
        self.held = EventBatch.empty()
        self._places: list[tuple[str, int]] = []
        self._votes = np.zeros((0, 2), np.int32)
        self._clock = np.array([UNSET, 0, 0])

    @property
    def clear(self) -> bool:
        """Whether the clock runs and nothing waits."""
        return not self._places and bool(self._clock[LATEST] != UNSET)

    @property
    def latest(self) -> int | None:
        """The latest time that has been accepted."""
        return None if self._clock[LATEST] == UNSET else int(self._clock[LATEST])

    def sift(
        self, events: EventBatch, file: str, lines: Array, rule: WindowRule
    ) -> tuple[EventBatch, Refuted | None]:
        """The events that may go on, held ones among them, and those that turned out to be wild."""
        waiting = len(self.held)
        events = EventBatch.concat([self.held, events]) if waiting else events
        votes = np.zeros((len(events), 2), np.int32)
        votes[:waiting] = self._votes
        order, refuted, held = sift(events.time, votes, waiting, self._clock, *rule.reach)
        if not waiting and len(order) == len(events) and (order[1:] > order[:-1]).all():
            return events, None

        def places(chosen: Array) -> list[tuple[str, int]]:
            return [self._places[i] if i < waiting else (file, int(lines[i - waiting])) for i in chosen]

        wild = Refuted(events.take(refuted), places(refuted)) if len(refuted) else None
        self.held, self._places, self._votes = events.take(held), places(held), votes[held]
        return events.take(order), wild

    def release(self, before: int) -> EventBatch:
        """Give up the events that wait before a time, earliest first."""
        if not len(self.held):
            return self.held
        going = np.flatnonzero(self.held.time < before)
        events = self.held.take(going[np.argsort(self.held.time[going], kind="stable")])
        self.keep(self.held.time >= before)
        if len(events):
            self.move_to(int(events.time[-1]))
        return events

    def move_to(self, time: int) -> None:
        """Take it on trust that the stream has come this far."""
        self._clock[LATEST] = max(self._clock[LATEST], time)

    def keep(self, chosen: Array) -> None:
        """Go on holding only the marked events."""
        kept = np.flatnonzero(chosen)
        self.held, self._votes = self.held.take(kept), self._votes[kept]
        self._places = [self._places[i] for i in kept]

    def state(self) -> State:
        return {"held": self.held.state(), "places": self._places, "votes": self._votes, "clock": self._clock}

    def restore(self, state: State) -> None:
        self.held, self._votes, self._clock = EventBatch(**state["held"]), state["votes"], state["clock"]
        self._places = [(file, line) for file, line in state["places"]]
