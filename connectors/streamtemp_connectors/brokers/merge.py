"""Merge partitions by event time, so that reading one does not make the events of the others late.

Of the partitions' first waiting events the earliest goes next, and the lower partition wins a tie. A
partition's watermark is the time up to which it is known, and nothing passes the lowest one. The rule has no
memory, so a backlog comes out in one order however it is fetched, and wherever it is resumed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamtemp.numeric.jit import Array

WILD_RUN = 8  # So many wild times in a row hold nothing back.
LOOK_AHEAD = 2 * WILD_RUN
_NEVER, _ALWAYS = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class Waiting(NamedTuple):
    """The events of one partition that are fetched and not yet delivered."""

    times: Array
    complete: bool  # Nothing can be fetched to go after them just now.
    caught_up: bool = False  # The broker has nothing more.
    overdue: int = 0  # So many of them have waited long enough for the partitions that are caught up.


def merge(partitions: Sequence[Waiting]) -> tuple[list[int], Array]:
    """How many events of each partition can go, and the order of those, were they laid end to end."""
    turns = [_turns(waiting) for waiting in partitions]
    overdue = max(_last(turn[: waiting.overdue]) for turn, waiting in zip(turns, partitions, strict=True))
    watermark, slowest = min(
        max((_last(turn), number), (overdue, len(turns))) if waiting.caught_up else (_last(turn), number)
        for number, (turn, waiting) in enumerate(zip(turns, partitions, strict=True))
    )
    going = [
        turn[: np.searchsorted(turn, watermark, "right" if number <= slowest else "left")]
        for number, turn in enumerate(turns)
    ]
    return [len(turn) for turn in going], np.argsort(np.concatenate(going), kind="stable")


def _turns(waiting: Waiting) -> Array:
    """When each event is due, as far as that can be told yet.

    An event that is later than most of its successors is due with them. Otherwise one time in the far future
    would dam its partition, and make all behind it late.
    """
    times, size = waiting.times, len(waiting.times)
    if (times[1:] < times[:-1]).any():
        padded, earlier, least = np.append(times, np.full(LOOK_AHEAD, _ALWAYS)), np.zeros(size, int), times
        for step in range(1, LOOK_AHEAD + 1):
            earlier += padded[step : step + size] < times
            least = np.minimum(least, padded[step : step + size])
        successors = np.minimum(np.arange(size)[::-1], LOOK_AHEAD)
        times = np.maximum.accumulate(np.where(2 * earlier > successors, least, times))
    return times if waiting.complete else times[:-LOOK_AHEAD]


def _last(turns: Array) -> int:
    return int(turns[-1]) if len(turns) else _NEVER
