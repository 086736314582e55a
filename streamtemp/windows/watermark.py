"""The stream's clock, which follows the bulk of the events. These kernels judge one event after another.

An event is *ahead* if its time would close a window, and *far* if it lies beyond the next window too.

- In a stream that has been in order, an event that is ahead by a usual gap moves the clock at once.
- Any other event that is ahead is held. The clock moves when most of the recent events have got that far.
- A far event is rejected once the events after it have stayed well behind it.
- If the bulk of the events keeps coming from behind the clock, the clock was wrong, and must be set back.
- But a run of events from before the beginning of an established stream is history, and is rejected.
"""

from heapq import heapify, heappop, heappush
from typing import TypeAlias

import numpy as np

from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import sort
from streamtemp.windows.rules import UNSET

Reach: TypeAlias = tuple[int, int, int]  # A window's width, the lateness, and a counted window's size or 0.
_Heap: TypeAlias = list[tuple[int, int]]  # The held events' times and places.

# The fields of `clock`, an int64 array.
LATEST = 0  # The latest time that is believed.
SPAN = 1  # The time that the stream has covered, with long pauses cut short.
RELEASED = 2  # Events passed on to the windows.
ARRIVED = 3
BOUNDARY = 4  # The first time that is ahead.
GAPS = 5  # How often the clock has moved,
LONGEST_GAP = 6  # and by how much at most.
ORIGIN = 7  # The clock just before its last jump, to another window or over an unusual gap,
SUPPORT = 8  # the events on time since then,
EARLIER_SUPPORT = 9  # and those between the two jumps before.
VOTES = 10  # Recent events that were ahead, less those that were not.
PEAK = 11  # The time of a recent event,
BELOW_PEAK = 12  # and how many in a row have been earlier than that by more than the lateness.
DISORDERED_UNTIL = 13  # Until this many have arrived, no event moves the clock on its own.
DOUBTING_UNTIL = 14  # Until this many have arrived, an unusually far event is hidden from queries.
NEXT_REVIEW = 15  # When this many have arrived, the far events are judged. 0 if there are none.
SINCE_ORIGIN = 16  # Recent events from between the origin and the clock's window, less all others.
FAR_BEHIND = 17  # Recent events in order from far behind the clock, less twice all others.
LAST_BEHIND = 18  # The time of the last event that was behind.
LANDING = 19  # The clock just after its last jump.
SUSPECT_UNTIL = 20  # Until this many have arrived, another sign of disorder is taken seriously.
FIRST = 21  # The time at which the clock started,
JUMPS = 22  # and its jumps since.
FIELDS = 23

RECENT = 2048  # `recent` is a ring of the times of this many arrivals.
PATIENCE = 100  # Later events that must have come before a far one is rejected.
_MINUTE = 60 * 10**6
_ALMOST_A_YEAR = 300 * 1440 * _MINUTE
_YOUNG = 32  # With fewer gaps than this, any gap is usual.
_MEMORY = 2**16  # For this many events, a stream is remembered to have had disorder or wrong times.


@inline
def horizon(time: int, clock: Array, reach: Reach) -> int:
    """The first time that is far from `time`: beyond the next window, or two counted windows of average length."""
    width, lateness, size = reach
    if not size:
        return (time // width + 2) * width + lateness
    usual = clock[SPAN] * float(size) / max(clock[RELEASED] - 1, 1)
    return time + int(min(max(2 * usual, _MINUTE), 2.0**60))


@inline
def _behind(clock: Array, reach: Reach) -> int:
    """The time before which an event disagrees with the clock."""
    (width, lateness, size), latest = reach, clock[LATEST]
    if not size:
        return (latest - lateness) // width * width  # type: ignore[no-any-return]
    return max(2 * latest - horizon(latest, clock, reach), clock[LANDING])  # type: ignore[no-any-return]


@kernel
def limits(clock: Array, reach: Reach) -> tuple[int, int]:
    """The times from which and until which an event is neither behind the clock nor far ahead of it."""
    return _behind(clock, reach), horizon(clock[LATEST], clock, reach)


@inline
def _usual_size(clock: Array, reach: Reach) -> int:
    return reach[2] if reach[2] else max(clock[SUPPORT], clock[EARLIER_SUPPORT])


@kernel
def quorum_of(clock: Array, reach: Reach) -> int:
    """The votes that move the clock: a quarter of a usual window, from 4 to 1,024."""
    return min(max(_usual_size(clock, reach) // 4, 4), RECENT // 2)


@inline
def _expected(time: int, clock: Array, reach: Reach) -> bool:
    """Whether an event may move the clock on its own."""
    latest = clock[LATEST]
    usual = clock[GAPS] < _YOUNG or time - latest <= 2 * clock[LONGEST_GAP]
    ordered = clock[ARRIVED] > clock[DISORDERED_UNTIL]
    return latest != UNSET and usual and ordered and time < horizon(latest, clock, reach)


@inline
def _believe(time: int, clock: Array, reach: Reach) -> None:
    """Count an event as released, and move the clock to it."""
    (width, lateness, size), latest = reach, clock[LATEST]
    if time > latest:
        if latest != UNSET:
            if size:
                jumps = time - latest > 2 * clock[LONGEST_GAP] or time >= horizon(latest, clock, reach)
            else:
                jumps = time >= _behind(clock, reach) + width + lateness
            if jumps:
                clock[ORIGIN], clock[EARLIER_SUPPORT] = latest, clock[SUPPORT]
                clock[LANDING], clock[SUPPORT], clock[JUMPS] = time, 0, clock[JUMPS] + 1
            # One pause may at most double the span, so that it says little about the stream's usual pace.
            clock[SPAN] += min(time - latest, max(clock[SPAN], _MINUTE))
            clock[GAPS], clock[LONGEST_GAP] = clock[GAPS] + 1, max(clock[LONGEST_GAP], time - latest)
        else:
            clock[FIRST] = time
        clock[LATEST] = time
        if time >= clock[BOUNDARY]:
            clock[BOUNDARY] = time + 1 if size else _behind(clock, reach) + width + lateness
    clock[RELEASED] += 1
    clock[SUPPORT] += time >= latest or time >= _behind(clock, reach)


@inline
def _arrive(time: int, clock: Array, recent: Array, lateness: int) -> None:
    """Note an arrival. A stream is disordered once two events have each been followed by three earlier ones."""
    recent[clock[ARRIVED] & (RECENT - 1)] = time
    clock[ARRIVED] += 1
    clock[BELOW_PEAK] = clock[BELOW_PEAK] + 1 if time < clock[PEAK] - lateness else 0
    if clock[BELOW_PEAK] == 3:
        if clock[ARRIVED] <= clock[SUSPECT_UNTIL]:
            clock[DISORDERED_UNTIL] = clock[ARRIVED] + _MEMORY
        clock[SUSPECT_UNTIL], clock[BELOW_PEAK] = clock[ARRIVED] + _MEMORY, 0
    if not clock[BELOW_PEAK]:
        clock[PEAK] = time


@inline
def _fooled(time: int, clock: Array, reach: Reach) -> bool:
    """Weigh an event as evidence against the clock, and say whether there is now enough.

    Events that go on from before the last jump undo it once they outnumber its supporters. Any other run
    from far behind must be as long as eight usual windows, or a quarter of the stream.
    """
    behind = time < clock[LATEST] and time < _behind(clock, reach)
    clock[SINCE_ORIGIN] = max(clock[SINCE_ORIGIN] + (1 if behind and time > clock[ORIGIN] else -1), 0)
    if not behind:
        clock[FAR_BEHIND] = max(clock[FAR_BEHIND] - 2, 0)
        return False
    limit = horizon(time, clock, reach)
    far, in_order = limit <= clock[LATEST], clock[LAST_BEHIND] < limit
    clock[FAR_BEHIND], clock[LAST_BEHIND] = max(clock[FAR_BEHIND] + (1 if far and in_order else -2), 0), time
    if not in_order:  # A shuffled log has no better clock to offer.
        clock[SINCE_ORIGIN] = max(clock[SINCE_ORIGIN] - 4, 0)
    longest_run = max(min(8 * _usual_size(clock, reach), clock[RELEASED] // 4), PATIENCE)
    undone = clock[SINCE_ORIGIN] >= max(clock[SUPPORT] + 1, 8 if far else 32)
    return undone or clock[FAR_BEHIND] >= longest_run  # type: ignore[no-any-return]


@inline
def _history(time: int, clock: Array, reach: Reach) -> bool:
    """Whether an event goes on a run from before the beginning of a stream with two windows and 1,000 events.

    Models would take such events for the latest. But a short stream that is ahead by a year more likely began
    with a wrong clock, and is left to be set back.
    """
    if clock[FAR_BEHIND] < PATIENCE - 1 or time >= clock[FIRST]:
        return False
    established = clock[RELEASED] >= max(2 * reach[2], 1000) + PATIENCE and (
        reach[2] > 0 or clock[JUMPS] >= 2
    )
    return established and (clock[FIRST] - time < _ALMOST_A_YEAR or clock[RELEASED] >= 10_000)  # type: ignore[no-any-return]


@kernel
def last_times(clock: Array, recent: Array, count: int) -> Array:
    """The times of the last this many arrivals, or of all if there are fewer, ascending."""
    times = np.empty(min(count, clock[ARRIVED]), np.int64)
    for i in range(len(times)):
        times[i] = recent[(clock[ARRIVED] - len(times) + i) & (RECENT - 1)]
    sort(times, 0, len(times))
    return times


@kernel
def fence(clock: Array, recent: Array, count: int, reach: Reach) -> int:
    """The first time that is far from the clock, and a far outlier among the last arrivals by Tukey's rule."""
    times = last_times(clock, recent, count)
    low, high = times[len(times) // 4], times[len(times) * 3 // 4]
    return horizon(max(high + 3 * (high - low), clock[LATEST]), clock, reach)


@kernel
def _vote(time: int, clock: Array, recent: Array, reach: Reach) -> int:
    """Count an event that is ahead. Returns a time that the stream has been shown to have reached, or UNSET."""
    if clock[LATEST] == UNSET and clock[ARRIVED] > 1:  # The clock starts with two events near each other.
        before = recent[(clock[ARRIVED] - 2) & (RECENT - 1)]
        if max(time, before) < horizon(min(time, before), clock, reach):
            return min(time, before)
    quorum = quorum_of(clock, reach)
    clock[VOTES] += 1
    if clock[VOTES] < quorum:
        return UNSET
    clock[VOTES] = quorum - quorum // 4  # Sorting for every event would be slow.
    return last_times(clock, recent, 2 * quorum - 1)[-quorum]  # type: ignore[no-any-return]


@kernel
def _release(until: int, held: _Heap, clock: Array, reach: Reach, order: Array, size: int) -> int:
    """Append to `order[:size]` the held events up to a time, then any that follow closely. Returns the size."""
    while held and (held[0][0] < max(until + 1, clock[BOUNDARY]) or _expected(held[0][0], clock, reach)):
        time, order[size] = heappop(held)
        _believe(time, clock, reach)
        size += 1
    if not held:
        clock[NEXT_REVIEW] = 0
    return size


@kernel
def _review(held: _Heap, serials: Array, event: int, clock: Array, recent: Array, reach: Reach) -> Array:
    """Take from `held` the outliers that came `PATIENCE` events or more before this one, and return their places."""
    bound, oldest = fence(clock, recent, 2 * PATIENCE - 1, reach), serials[event] - PATIENCE
    wrong, size = np.empty(len(held), np.int64), 0
    for i in range(len(held) - 1, -1, -1):
        if held[i][0] >= bound and serials[held[i][1]] <= oldest:
            wrong[size], held[i], size = held[i][1], held[-1], size + 1
            held.pop()
    if size:
        heapify(held)
        clock[DOUBTING_UNTIL] = clock[ARRIVED] + _MEMORY
    far = horizon(clock[LATEST], clock, reach)
    clock[NEXT_REVIEW] = 0
    for time, _ in held:
        if time >= far:
            clock[NEXT_REVIEW] = clock[ARRIVED] + max(PATIENCE, len(held) // 4)
    sort(wrong, 0, size)
    return wrong[:size]


@kernel
def judge(
    events: tuple[Array, Array, Array],
    first: int,
    clock: Array,
    recent: Array,
    reach: Reach,
    until: int,
    most_held: int,
    may_stop: bool,
) -> tuple[Array, Array, Array, int]:
    """Release the held events up to the time `until`, and then judge each new event in turn.

    `events` holds the times, the serial numbers and whether each is hidden; the first `first` are held already.
    Writes `clock`, `recent` and the hidden flags. Returns the places of the events that were released (in order),
    rejected and still held, and 0. If the clock must be set back and it `may_stop`, the last is instead the
    number of events that it has dealt with.
    """
    times, serials, hidden = events
    order, rejected, lost, stop = np.empty(len(times), np.int64), np.empty(len(times), np.int64), 0, 0
    held = [(times[place], place) for place in range(first)]
    heapify(held)
    size = _release(until, held, clock, reach, order, 0) if until != UNSET else 0
    for event in range(first, len(times)):
        time, until = times[event], UNSET
        _arrive(time, clock, recent, reach[1])
        history = _history(time, clock, reach)
        if history:
            rejected[lost], hidden[event], lost = event, True, lost + 1
        elif time < clock[BOUNDARY] or (not held and _expected(time, clock, reach)):
            _believe(time, clock, reach)
            order[size], clock[VOTES] = event, max(clock[VOTES] - 1, 0)
            size += 1
        else:
            if time >= horizon(clock[LATEST], clock, reach):
                unusual = time - clock[LATEST] > 2 * clock[LONGEST_GAP]
                hidden[event] = unusual and clock[ARRIVED] <= clock[DOUBTING_UNTIL]
                clock[NEXT_REVIEW] = clock[NEXT_REVIEW] or clock[ARRIVED] + PATIENCE
            heappush(held, (time, event))
            until = _vote(time, clock, recent, reach) if len(held) <= most_held else held[0][0]
        if held:
            size = _release(until, held, clock, reach, order, size)
        if clock[ARRIVED] == clock[NEXT_REVIEW]:
            for place in _review(held, serials, event, clock, recent, reach):
                rejected[lost], lost = place, lost + 1
                # If a jump as long was once believed, it no longer makes such a gap usual.
                clock[LONGEST_GAP] = min(clock[LONGEST_GAP], (times[place] - clock[LATEST]) // 4)
        if not history and _fooled(time, clock, reach) and may_stop:
            stop = event + 1
            break
    places = np.empty(len(held), np.int64)
    for i in range(len(held)):
        places[i] = held[i][1]
    return order[:size], rejected[:lost], places, stop


def new_clock() -> Array:
    """The clock of a stream that has had no event."""
    clock = np.zeros(FIELDS, np.int64)
    clock[[LATEST, BOUNDARY, ORIGIN, LANDING, PEAK, FIRST]] = UNSET
    return clock


def set_back(clock: Array, time: int) -> None:
    """Start the clock again just before a time. It then moves only by vote, since it has been fooled once."""
    clock[[LONGEST_GAP, SUPPORT, VOTES, SINCE_ORIGIN, FAR_BEHIND]] = 0
    if time < clock[FIRST]:
        clock[[FIRST, JUMPS]] = time, 0
    clock[[LATEST, ORIGIN, BOUNDARY, LANDING]] = time - 1, time - 1, time + 1, UNSET
    clock[DISORDERED_UNTIL] = clock[ARRIVED] + _MEMORY
    clock[NEXT_REVIEW] = clock[ARRIVED] + PATIENCE
