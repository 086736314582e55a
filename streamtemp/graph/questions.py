"""Who asks, when, and with what in hand; and past events as questions whose answers are known."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamtemp.graph.recent import EVENT, OTHER, RECEIVED, SENT, STEP, RecentArrays, RecentEvents, before
from streamtemp.numeric.arrays import spans
from streamtemp.numeric.jit import Array, kernel

_NO_ROWS, _NO_WEIGHTS = np.empty(0, np.int32), np.empty(0, np.float32)


class Questions(NamedTuple):
    """Source i asks at `times[i]`, when the recent events before `cuts[i]` are known.

    It holds the basket `items[offsets[i] : offsets[i + 1]]`, with those `weights`. Row -1 is an anonymous visitor.
    """

    sources: Array
    cuts: Array
    times: Array
    offsets: Array
    items: Array = _NO_ROWS
    weights: Array = _NO_WEIGHTS

    @staticmethod
    def of(sources: Array, cuts: Any, times: Any) -> "Questions":
        """Questions without baskets. The cut and the time may each be one for all."""
        columns = np.zeros((3, len(sources) + 1), np.int64)
        columns[0, :-1], columns[1, :-1] = cuts, times
        return Questions(sources.astype(np.int32), columns[0, :-1], columns[1, :-1], columns[2])

    @staticmethod
    def joined(parts: list["Questions"]) -> "Questions":
        whole = Questions(*map(np.concatenate, zip(*parts, strict=True)))
        return whole._replace(
            offsets=np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum()
        )

    def alike(self) -> tuple[Array, Array]:
        """An order that brings equal questions together, and the offsets of their runs in it. Baskets are ignored."""
        keys = np.array([self.times, self.cuts, self.sources])
        order, first = np.lexsort(keys), np.ones(len(self.sources) + 1, bool)
        keys = keys.take(order, axis=1)
        first[1:-1] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
        return order, first.nonzero()[0]

    def take(self, places: Any) -> "Questions":
        """The questions at some places, given as a slice, a mask or numbers."""
        columns = self.sources[places], self.cuts[places], self.times[places]
        if not len(self.items):
            return Questions(*columns, np.zeros(len(columns[0]) + 1, np.int64))
        offsets, entries = _end_to_end(self.offsets[:-1][places], self.offsets[1:][places])
        return Questions(*columns, offsets, self.items[entries], self.weights[entries])


def _end_to_end(firsts: Array, lasts: Array) -> tuple[Array, Array]:
    """Some ranges laid end to end: their offsets, and their entries."""
    return np.append(0, (lasts - firsts).cumsum()), spans(firsts, lasts)[1]


@dataclass(frozen=True)
class Moment:
    """What a `LiveModel` may know when it is asked: the time, and each node's latest events before then.

    Attributes
    ----------
    time : int
        The time of the question, in microseconds since 1970.
    """

    time: int
    _log: RecentArrays
    _cut: int

    def sent(self, node: int, most: int = 100) -> tuple[Array, Array, Array]:
        """The destinations, times and weights of a node's latest events, newest first."""
        return self._listed(node, SENT, most)

    def received(self, node: int, most: int = 100) -> tuple[Array, Array, Array]:
        """The sources, times and weights of the latest events that reached a node, newest first."""
        return self._listed(node, RECEIVED, most)

    def _listed(self, node: int, direction: int, most: int) -> tuple[Array, Array, Array]:
        start, stop = span_of(self._log, node, direction, self._cut)
        entries = self._log.entries[max(start, stop - most) : stop][::-1]
        return (
            entries[:, OTHER].copy(),
            self._log.time[entries[:, EVENT]],
            self._log.weight[entries[:, EVENT]],
        )


class Occasions(NamedTuple):
    """Times at which a source acted in the window being learned, as questions asked just before, with the answers."""

    questions: Questions
    previous: Array  # The source's event before, or -1.
    offsets: Array  # Question i was followed by events to `reached[offsets[i] : offsets[i + 1]]`.
    reached: Array

    def take(self, places: Array) -> "Occasions":
        offsets, entries = _end_to_end(self.offsets[places], self.offsets[places + 1])
        return Occasions(self.questions.take(places), self.previous[places], offsets, self.reached[entries])


def draw_occasions(recent: RecentEvents, start: int, count: int, key: int) -> Occasions:
    """Draw up to `count` occasions evenly from the window being learned. Events before `start` came late."""
    log = recent.arrays
    time = log.time[recent.closed : recent.learning]
    late = int(time.searchsorted(start))
    # An occasion is known by its first event, and most events of a log of baskets are not the first.
    drawn = np.random.default_rng(key).choice(
        len(time) - late, min(16 * count, len(time) - late), replace=False
    )
    events, previous, firsts, lasts = _occasions(log, recent.closed + late + drawn, count)
    cuts = recent.closed + time.searchsorted(log.time[events])
    questions = Questions.of(log.src[events], cuts, log.time[events])
    offsets, entries = _end_to_end(firsts, lasts)
    return Occasions(questions, previous, offsets, log.entries[entries, OTHER])


@kernel
def span_of(log: RecentArrays, node: int, direction: int, cut: int) -> tuple[int, int]:
    """`before`, for Python."""
    return before(log, node, direction, cut)


@kernel
def _occasions(log: RecentArrays, drawn: Array, count: int) -> Array:
    """Four lines: the first `count` drawn events that begin an occasion, the event before, and the entries' bounds."""
    found, size = np.empty((4, count), np.int64), 0
    for event in drawn:
        if size == count:
            break
        start, first = before(log, log.src[event], SENT, event)
        if first == start or log.entries[first - 1, STEP] != log.entries[first, STEP]:
            last, stop = first + 1, before(log, log.src[event], SENT, len(log.src))[1]
            while last < stop and log.entries[last, STEP] == log.entries[first, STEP]:
                last += 1
            found[0, size], found[2, size], found[3, size] = event, first, last
            found[1, size] = log.entries[first - 1, EVENT] if first > start else -1
            size += 1
    return found[:, :size]
