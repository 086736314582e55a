"""Which pairs were linked in each of the last few snapshots."""

from collections import deque
from typing import NamedTuple

import numpy as np

from streamtemp.models.dtine.neighbourhood import found_among
from streamtemp.numeric.arrays import State, pair_keys
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks
from streamtemp.windows.snapshot import Snapshot


class Past(NamedTuple):
    """What came before each edge of a window's graph."""

    share: Array  # C(i, j)/t, the share of the earlier snapshots that held it.
    new: Array  # Whether the snapshot just before did not.


class RecentPairs:
    """The sorted pairs of the last few snapshots. Counting over the whole stream would take unbounded memory."""

    def __init__(self, snapshots: int) -> None:
        self._pairs: deque[Array] = deque(maxlen=snapshots)

    def add(self, snapshot: Snapshot) -> Past:
        """Store a window's pairs, and return how they occurred in the snapshots before it."""
        graph = snapshot.graph
        src, dst = snapshot.nodes.repeat(graph.degrees), snapshot.nodes[graph.indices]
        keys = pair_keys(src, dst)  # These ascend, as a graph's rows and their neighbours do.
        count, held = np.zeros(len(keys), np.uint8), np.zeros(len(keys), bool)

        def look_back(first: int, last: int) -> None:
            for earlier in self._pairs:
                held[first:last] = found_among(keys[first:last], earlier)
                count[first:last] += held[first:last]

        over_blocks(look_back, len(keys), 65_536)
        past = Past(count / max(len(self._pairs), 1), ~held)
        self._pairs.append(keys)
        return past

    def drop(self, gone: Array) -> None:
        kept = [keys[~(gone[keys >> 32] | gone[keys & 0xFFFFFFFF])] for keys in self._pairs]
        self._pairs = deque(kept, self._pairs.maxlen)

    def state(self) -> State:
        return {str(place): keys for place, keys in enumerate(self._pairs)}

    def restore(self, state: State) -> None:
        self._pairs.extend(state[str(place)] for place in range(len(state)))
