"""Keeps a wrong timestamp from moving the clock, by holding events that are far ahead until later ones decide."""

from typing import NamedTuple

import numpy as np

from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.windows.rules import UNSET, WindowRule

CONFIRMATIONS, REFUTATIONS = 3, 100
WILD = f"the time is far ahead of the stream, and {REFUTATIONS} later events came nowhere near it"
LATEST, SPAN, ACCEPTED = range(3)  # The places in `clock`.
_MINUTE = 60 * 10**6


class Refuted(NamedTuple):
    """Events whose time was wild, and where each stood."""

    events: EventBatch
    places: list[tuple[str, int]]


class TimestampGuard:
    """Holds an event far past the open window. Three later events in or past its window accept it; a hundred
    that stay far behind it reject it.
    """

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

    def horizon(self, rule: WindowRule, events: int) -> int:
        """A time before which the next so many events are sure to be accepted."""
        width, lateness, size = rule.reach
        latest, span, accepted = self._clock.tolist()
        if not size:
            return (latest // width + 2) * width + lateness  # type: ignore[no-any-return]
        return latest + max(span * size // max(accepted + events, 1), _MINUTE)  # type: ignore[no-any-return]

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


@inline
def _horizon(time: int, clock: Array, width: int, lateness: int, size: int) -> int:
    """The first time that is far from `time`: beyond the next window, or two windows of average length."""
    if not size:
        return (time // width + 2) * width + lateness
    usual = clock[SPAN] * float(size) / max(clock[ACCEPTED] - 1, 1)
    return time + int(min(max(2 * usual, _MINUTE), 2.0**60))


@inline
def _accept(event: int, time: Array, clock: Array, order: Array, accepted: int) -> int:
    if time[event] > clock[LATEST]:
        # One pause may at most double the span, so that it says little about the stream's usual pace.
        clock[SPAN] += min(time[event] - clock[LATEST], max(clock[SPAN], _MINUTE)) * (clock[LATEST] != UNSET)
        clock[LATEST] = time[event]
    clock[ACCEPTED] += 1
    order[accepted] = event
    return accepted + 1


@kernel
def _release(until: int, time: Array, held: list[int], clock: Array, order: Array, accepted: int) -> int:
    """Accept the held events up to a time, earliest first."""
    while held:
        earliest = 0
        for place in range(len(held)):
            if time[held[place]] < time[held[earliest]]:
                earliest = place
        if time[held[earliest]] > until:
            break
        accepted = _accept(held.pop(earliest), time, clock, order, accepted)
    return accepted


@kernel
def sift(
    time: Array, votes: Array, waiting: int, clock: Array, width: int, lateness: int, size: int
) -> tuple[Array, Array, Array]:
    """Judge each event in turn. Returns the places of those accepted (in order), refuted and still held.

    The first `waiting` events are held already, and `votes` counts each one's confirmations and
    refutations. Windows are `width` long, or hold `size` events if that is not 0.
    """
    order, refuted = np.empty(len(time), np.int64), np.empty(len(time), np.int64)
    held, accepted, lost = [place for place in range(waiting)], 0, 0  # noqa: C416
    horizon = UNSET
    for event in range(waiting, len(time)):
        now = time[event]
        if not held and not size and now < horizon:
            accepted = _accept(event, time, clock, order, accepted)
            continue
        window_end = now if size else (now // width + 1) * width - 1
        confirmed, place = UNSET, 0
        while place < len(held):
            other = held[place]
            near = time[other] < _horizon(max(now, clock[LATEST]), clock, width, lateness, size)
            votes[other, 0] += time[other] <= window_end
            votes[other, 1] += not near
            # The clock starts with the first two events that are near each other.
            starts = (
                clock[LATEST] == UNSET and near and now < _horizon(time[other], clock, width, lateness, size)
            )
            if starts or votes[other, 0] >= CONFIRMATIONS:
                confirmed = max(confirmed, time[other])
            if votes[other, 1] >= REFUTATIONS:
                refuted[lost] = held.pop(place)
                lost += 1
            else:
                place += 1
        accepted = _release(confirmed, time, held, clock, order, accepted)
        horizon = _horizon(clock[LATEST], clock, width, lateness, size)
        if clock[LATEST] != UNSET and now < horizon:
            accepted = _release(window_end, time, held, clock, order, accepted)
            accepted = _accept(event, time, clock, order, accepted)
        else:
            held.append(event)
    still_held = np.empty(len(held), np.int64)
    for place in range(len(held)):
        still_held[place] = held[place]
    return order[:accepted], refuted[:lost], still_held
