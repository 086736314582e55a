"""The last coordinates of a vector, which say how popular its node is, on a scale that does not fade.

A count c that halves with each half-life is stored as log₂(c) + the half-lives gone by. That number stays as it is
while the node is idle, and newer counts rise past it. It is multiplied by `SCALE`, which makes it too small to change
a cosine, and a query vector divides by `SCALE` again.
"""

import numpy as np
from numpy import float32

from streamtemp.models.contacts.contact_lists import (
    FRESH_IN,
    IN,
    OUT,
    SPEEDS,
    TOTALS,
    ContactArrays,
    read_node,
)
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import prefetch_row

SCALE = 2.0**-24
HORIZON = 2.0**14  # After this many half-lives float32 would grow coarse, so they are counted anew.

COUNTS = np.array([IN + 1, IN + 2, IN, OUT + 1, FRESH_IN + 1])
"""Columns of a node's totals: links to it fading fast, slowly and at once, links from it, and new links to it."""

PRIOR = np.array([0.5, 0, 0.05, 0, 0])  # Their weights in a query before any are learned.
_FLOOR = float32(0.1)  # Added to each count, so that taking part in a window is worth a little.


def coordinates(dim: int) -> int:
    """How many of a vector's coordinates hold popularity."""
    return min(dim // 4, len(COUNTS))


def half_lives(now: Array, count: int) -> Array:
    """The half-lives gone by, for each of the first this many coordinates."""
    gone: Array = now[COUNTS[:count] % SPEEDS]
    return gone


@kernel
def add_popularity(contacts: ContactArrays, rows: Array, clock: Array, vectors: Array) -> None:
    """Write the last `len(clock)` columns of `vectors`, which is (rows, dim)."""
    totals, width = np.empty(TOTALS, float32), vectors.shape[1] - len(clock)
    for i in range(len(rows)):
        prefetch_row(contacts.totals, rows[min(i + 8, len(rows) - 1)])
        read_node(contacts, rows[i], totals)
        for j in range(len(clock)):
            vectors[i, width + j] = (np.log2(totals[COUNTS[j]] + _FLOOR) + clock[j]) * SCALE
