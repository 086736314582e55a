"""Merge several inputs by event time, so that reading one does not make the events of the others late.

An input is a Kafka partition or a followed log. Each keeps its own order. Of their first waiting events the
earliest goes next, and the lower-numbered input wins a tie. An input's watermark is the time of its last waiting
event, and nothing passes the lowest watermark. The rule has no memory, so a backlog comes out in one order
however it is fetched, and wherever it is resumed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.rows import Rows
from streamtemp.numeric.jit import Array

WILD_RUN = 8  # Up to this many outlying times in a row do not block their input.
LOOK_AHEAD = 2 * WILD_RUN
_NEVER, _ALWAYS = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class Waiting(NamedTuple):
    """The events of one input that are fetched and not yet delivered."""

    times: Array
    complete: bool = True  # Nothing can be fetched to go after them just now.
    caught_up: bool = False  # The input has nothing more.
    overdue: int = 0  # How many of them have waited long enough for the inputs that are caught up.


def releasable(inputs: Sequence[Waiting]) -> list[Array]:
    """For each input, the due times of those of its first events that can be delivered now."""
    due = [_due_times(waiting) for waiting in inputs]
    overdue = max(_last(times[: waiting.overdue]) for times, waiting in zip(due, inputs, strict=True))
    watermark, slowest = min(
        max((_last(times), number), (overdue, len(due))) if waiting.caught_up else (_last(times), number)
        for number, (times, waiting) in enumerate(zip(due, inputs, strict=True))
    )
    return [
        times[: times.searchsorted(watermark, "right" if number <= slowest else "left")]
        for number, times in enumerate(due)
    ]


def interleave(parts: Sequence[Rows], due: Sequence[Array]) -> Rows:
    """Join the rows taken from each input, in the order of the due times that `releasable` gave."""
    # A line or a message with several events is taken whole or not at all, so the counts may differ.
    due = [
        times.take(np.arange(len(rows.events)), mode="clip") for rows, times in zip(parts, due, strict=True)
    ]
    order = np.argsort(np.concatenate(due), kind="stable")
    return Rows(
        EventBatch.concat([rows.events for rows in parts]).take(order),
        np.concatenate([rows.lines for rows in parts])[order],
        [reject for rows in parts for reject in rows.rejects],
        sum(rows.skipped for rows in parts),
    )


def _due_times(waiting: Waiting) -> Array:
    """The ascending times by which an input's events are merged, as far as they can be told yet.

    An event that is later than most of its successors is due with them. Otherwise one time in the far future
    would block its input, and make all the events behind it late.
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


def _last(times: Array) -> int:
    return int(times[-1]) if len(times) else _NEVER
