"""What is being reached right now."""

import numpy as np

from streamtemp.graph.recent import EVENT, RECEIVED, RecentArrays, before, heat_of
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.row_map import enter, highest

# How far back the sampled events lie. After the first 128, each step is a little longer than the one before.
_BACK = np.cumsum(1.012 ** np.arange(-128, 384).clip(0)).astype(np.int32)
_KEPT = 128
_HOT, _WARM = 1, 2  # The half-lives of 256 and 2,048 votes.


@kernel
def read_trends(log: RecentArrays, cut: int) -> tuple[Array, Array]:
    """The hottest destinations of the last 8,000 events before a cut, and their heat at the two speeds.

    The last few events are all read, and earlier ones ever more thinly, which still finds every hot destination.
    Its heat at the sampled event says whether its present heat is worth looking up.
    """
    slots, rows, entries = np.zeros(2048, np.uint16), np.empty(len(_BACK) + 1, np.int32), 1
    guesses = np.zeros(len(rows), np.float32)
    for back in _BACK:
        if back <= cut:
            entry, grown = enter(slots, rows, entries, log.dst[cut - back])
            if grown > entries:
                hot, warm = heat_of(log, cut - back, cut, _HOT), heat_of(log, cut - back, cut, _WARM)
                guesses[entry], entries = 4 * hot + warm, grown
    kept = highest(guesses[:entries], _KEPT)
    for i, entry in enumerate(kept):
        kept[i] = rows[entry]
        prefetch(log.spans, 6 * kept[i] + 3)
    lasts, heat = np.empty_like(kept), np.empty((len(kept), 2), np.float32)
    for i, row in enumerate(kept):
        lasts[i] = log.entries[before(log, row, RECEIVED, cut)[1] - 1, EVENT]
    for i, last in enumerate(lasts):
        heat[i, 0], heat[i, 1] = heat_of(log, last, cut, _HOT), heat_of(log, last, cut, _WARM)
    return kept, heat
