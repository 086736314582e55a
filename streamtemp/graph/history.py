"""A source's own latest events in both directions, summed up for each of its contacts."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from streamtemp.graph.recent import EVENT, OTHER, RECEIVED, SENT, RecentArrays, before
from streamtemp.numeric.arrays import floats
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.row_map import enter

DEPTH = 768  # The most events that are read.
NEVER = float32(1e18)  # The age of what has not happened.
_FADES = (0.5 ** (1 / np.array([0.7, 3, 20]))).astype(float32)

EVENTS = floats("short medium long times age previous_age first_age turns rank daily since follows")
"""The events with one contact in one direction. `short`, `medium` and `long` are counts that halve with every 0.7, 3
and 20 of the source's own timestamps in that direction. `times` counts the distinct timestamps, and the ages, in
seconds, are those of the last, the one before, and the first. Since the last, the source has had `turns` timestamps
in either direction, and `rank` other contacts in this one. `daily` counts the timestamps near this time of day.
`since` counts the whole stream's events since the last. `follows` counts how often the source sent to this contact
next, after earlier events like its last one."""

SUMMARY = floats(
    "events contacts times age previous_age first_age last_size strongest novelty heat_32 heat_2048"
)
"""All the events in one direction: how many, with how many contacts and timestamps, the ages as above, the number of
events at the last timestamp, the highest `medium` count, and the sum of those counts over contacts that it has met
once. The last two are the geometric means of the heat that its last 16 destinations had when it reached them."""


class History(NamedTuple):
    """A `row_map` of the source's contacts, with records by entry and direction."""

    slots: Array
    rows: Array
    events: Array  # (entries, 2) of EVENTS
    summary: Array  # (2,) of SUMMARY


@kernel
def empty_history() -> History:
    return History(
        np.zeros(2048, np.uint16),
        np.empty(DEPTH + 1, np.int32),
        np.empty((DEPTH + 1, 2), EVENTS),
        np.empty(2, SUMMARY),
    )


@kernel
def read_history(log: RecentArrays, source: int, cut: int, now: int, history: History) -> int:
    """Fill `history` with a source's events before a cut. Returns the number of entries."""
    slots, rows, records, summary = history
    slots[:], entries, turns, last_time = 0, 1, 0, now
    starts, stops, fades = np.empty(2, np.int64), np.empty(2, np.int64), np.ones((2, len(_FADES)), float32)
    usual, flat = float32(0), records.reshape(-1).view(float32).reshape(len(records), -1)
    summary.view(float32)[:] = 0
    for direction in (SENT, RECEIVED):
        starts[direction], stops[direction] = before(log, source, direction, cut)
        whole = summary[direction]
        whole.age = whole.previous_age = whole.first_age = NEVER
    sample = log.entries[max(starts[SENT], stops[SENT] - 16) : stops[SENT], EVENT]
    for event in sample:  # The source's usual event weighs 1.
        usual += log.weight[event] / float32(len(sample))
        summary[SENT].heat_32 += np.log2(log.heat[event, 0] + float32(1e-3)) / float32(len(sample))
        summary[SENT].heat_2048 += np.log2(log.heat[event, 2] + float32(1e-3)) / float32(len(sample))
    if len(sample):
        summary[SENT].heat_32, summary[SENT].heat_2048 = (
            np.exp2(summary[SENT].heat_32),
            np.exp2(summary[SENT].heat_2048),
        )
    _blank(flat, records, 0)
    cue, following, followers = -1, np.empty(DEPTH, np.uint16), 0

    for _ in range(min(DEPTH, stops[SENT] - starts[SENT] + stops[RECEIVED] - starts[RECEIVED])):
        direction = SENT
        if stops[SENT] == starts[SENT] or (
            stops[RECEIVED] > starts[RECEIVED]
            and log.entries[stops[RECEIVED] - 1, EVENT] > log.entries[stops[SENT] - 1, EVENT]
        ):
            direction = RECEIVED
        stops[direction] -= 1
        ahead = log.entries[max(stops[direction] - 6, starts[direction]), EVENT]
        prefetch(log.time, ahead)
        prefetch(log.weight, ahead)
        other, event = log.entries[stops[direction], OTHER], log.entries[stops[direction], EVENT]
        age, whole = float32(max(now - log.time[event], 0) / 1e6), summary[direction]
        turns, last_time = turns + (log.time[event] != last_time), log.time[event]
        if 2 * other + direction == cue:
            for follower in following[:followers]:
                records[follower, SENT].follows += np.sqrt(fades[SENT, 2]) * (
                    records[follower, SENT].first_age < age
                )
        cue = 2 * other + direction if cue < 0 else cue
        if age != whole.first_age:
            followers *= direction != SENT
            for speed in range(len(_FADES) if whole.times else 0):
                fades[direction, speed] = max(fades[direction, speed] * _FADES[speed], float32(1e-9))
            whole.age = whole.age if whole.times else age
            whole.previous_age = age if whole.times == 1 else whole.previous_age
            whole.times, whole.first_age = whole.times + 1, age
        whole.events, whole.last_size = whole.events + 1, whole.last_size + (whole.times == 1)

        entry, grown = enter(slots, rows, entries, other)
        if grown > entries:
            _blank(flat, records, entry)
        entries, own = grown, records[entry, direction]
        following[followers], followers = entry, followers + (direction == SENT)
        if not own.times:
            own.age, own.turns, own.rank, own.since = age, turns, whole.contacts, cut - event
            whole.contacts += 1
        if age != own.first_age:
            own.previous_age = age if own.times == 1 else own.previous_age
            own.times, own.first_age = own.times + 1, age
            days = age / float32(86_400)
            own.daily += max(float32(1) - abs(days - np.rint(days)) * float32(8), float32(0)) * (age > 43_200)
        weight = min(log.weight[event] / usual, float32(16)) if usual else float32(1)
        own.short += weight * fades[direction, 0]
        own.medium += weight * fades[direction, 1]
        own.long += weight * fades[direction, 2]
        whole.strongest = max(whole.strongest, own.medium)
    for contact in range(1, entries):
        summary[SENT].novelty += records[contact, SENT].medium * (records[contact, SENT].times == 1)
    return entries


@inline
def _blank(flat: Array, records: Array, entry: Any) -> None:
    for column in range(flat.shape[1]):
        flat[entry, column] = 0
    for direction in (SENT, RECEIVED):
        own = records[entry, direction]
        own.age = own.previous_age = own.first_age = own.turns = own.rank = own.since = NEVER
