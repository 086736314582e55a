"""How active some nodes have lately been, with anyone."""

import numpy as np
from numpy import float32

from streamtemp.graph.history import NEVER
from streamtemp.graph.recent import (
    EVENT,
    HALF_LIVES,
    OTHER,
    RECEIVED,
    SENT,
    RecentArrays,
    before,
    heat_of,
)
from streamtemp.numeric.arrays import floats
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import prefetch

ACTIVITY = floats(
    "heat_32 heat_256 heat_2048 heat_16384 since_reached since_fifth since_first since_sent since_fourth_sent"
)
"""The votes for a node at each half-life. Then the seconds since it was last reached; since it was reached the fifth
time from last, where a run from one source counts once; since it was first reached; since it last sent; and since it
sent the fourth time from last."""

_SPEEDS, _AGES = len(HALF_LIVES), 5


@kernel
def read_activity(log: RecentArrays, nodes: Array, cut: int, now: int) -> Array:
    """An ACTIVITY record for each node, as of a cut.

    A node leads to its lists, and those to its events. Each pass takes one step, and starts loading the next.
    """
    marks = np.full((len(nodes), _AGES), -1, np.int64)  # The event of each age.
    found = np.zeros((len(nodes), _SPEEDS + _AGES), float32)
    for i, node in enumerate(nodes):
        prefetch(log.spans, 6 * nodes[min(i + 8, len(nodes) - 1)] + 2)
        for direction in range(2 * (0 <= node < len(log.spans))):
            start, length = log.spans[node, direction, 0], log.spans[node, direction, 1]
            prefetch(log.entries, 3 * (start + length) - 2)
            prefetch(log.entries, 3 * start)
    for i, node in enumerate(nodes):
        start, stop = before(log, node, RECEIVED, cut)
        first, end = before(log, node, SENT, cut)
        fifth, sources = stop - 1, 1
        while sources < 5 and fifth > max(start, stop - 32):
            fifth -= 1
            sources += log.entries[fifth, OTHER] != log.entries[fifth + 1, OTHER]
        if stop > start:
            marks[i, 0], marks[i, 2] = log.entries[stop - 1, EVENT], log.entries[start, EVENT]
        if sources == 5:
            marks[i, 1] = log.entries[fifth, EVENT]
        if end > first:
            marks[i, 3] = log.entries[end - 1, EVENT]
        if end - first >= 4:
            marks[i, 4] = log.entries[end - 4, EVENT]
        prefetch(log.votes, marks[i, 0])
        prefetch(log.heat, _SPEEDS * marks[i, 0])
        for age in range(_AGES):
            prefetch(log.time, marks[i, age])
    for i in range(len(nodes)):
        for speed in range(_SPEEDS if marks[i, 0] >= 0 else 0):
            found[i, speed] = heat_of(log, marks[i, 0], cut, speed)
        for age in range(_AGES):
            event = marks[i, age]
            found[i, _SPEEDS + age] = float32(max(now - log.time[event], 0) * 1e-6) if event >= 0 else NEVER
    return found.reshape(-1).view(ACTIVITY)
