"""Hold back events that are far ahead of the clock, until later events confirm or refute them."""

import numpy as np

from streamtemp.kernels.jit import Array, inline, kernel

CONFIRMATIONS, REFUTATIONS = 3, 100
LATEST, SPAN, ACCEPTED = range(3)  # The places in `clock`.
UNSET = -(2**62)
_MINUTE = 60 * 10**6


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
