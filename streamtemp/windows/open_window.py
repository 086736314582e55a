"""The events of a window that has not yet been learned."""

import numpy as np

from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array


class OpenWindow:
    """A window's events so far, each with its serial number: how many events of the stream came before it."""

    def __init__(self, index: int, floor: int) -> None:
        self.index, self.size = index, 0
        self.floor = floor  # Events before this time came late.
        self.batches: list[EventBatch] = []
        self._serials: list[Array] = []
        self._ceilings: list[
            Array
        ] = []  # The running maximum of the serials, which held events put out of order.

    def add(self, events: EventBatch, serials: Array) -> None:
        self.size += len(events)
        # Joining batches of like size keeps them few, and copies each event only log n times.
        while self.batches and len(self.batches[-1]) <= len(events) < 65_536:
            events = EventBatch.concat([self.batches.pop(), events])
            serials = np.concatenate([self._serials.pop(), serials])
            self._ceilings.pop()
        before = self._ceilings[-1][-1] if self.batches else -1
        ascending = serials[0] > before and (serials[1:] > serials[:-1]).all()
        self._ceilings.append(serials if ascending else np.maximum.accumulate(np.maximum(serials, before)))
        self.batches.append(events)
        self._serials.append(serials)

    def since(self, serial: int) -> list[tuple[EventBatch, Array]]:
        """Batches with their serial numbers, which hold every event from a serial on, and maybe a few before it."""
        found = []
        for place in reversed(range(len(self.batches))):
            events, first = self.batches[place], int(self._ceilings[place].searchsorted(serial))
            if first == len(events):
                break
            found.append((events.slice(first, len(events)), self._serials[place][first:]))
        return found[::-1]

    @property
    def oldest(self) -> int:
        """The lowest serial number."""
        return min(int(serials.min()) for serials in self._serials)

    def joined(self) -> tuple[EventBatch, Array]:
        return EventBatch.concat(self.batches), np.concatenate(self._serials)

    def only(self, chosen: Array) -> "OpenWindow":
        """A copy with the marked events alone."""
        window, (events, serials) = OpenWindow(self.index, self.floor), self.joined()
        if chosen.any():
            window.add(events.take(np.flatnonzero(chosen)), serials[chosen])
        return window

    def state(self) -> State:
        events, serials = self.joined()
        return {"index": self.index, "floor": self.floor, "events": events.state(), "serials": serials}

    @staticmethod
    def restored(state: State) -> "OpenWindow":
        window = OpenWindow(state["index"], state["floor"])
        window.add(EventBatch(**state["events"]), state["serials"])
        return window
