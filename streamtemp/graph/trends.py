"""What is being reached right now."""

import numpy as np

from streamtemp.graph.recent import EVENT, RECEIVED, RecentArrays, before, heat_of, prefetch_latest
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.row_map import enter

_DENSE, _SAMPLES, _GROWTH = 128, 512, 0.012  # After this many events, each step back is longer by this share.


@kernel
def read_trends(log: RecentArrays, cut: int) -> tuple[Array, Array]:
    """Destinations from the last 10,000 events before a cut, and their heat: (destinations, half-lives).

    The last few events are all read, and earlier ones ever more thinly, which still finds every hot destination.
    """
    slots, rows, entries = np.zeros(2048, np.uint16), np.empty(_SAMPLES + 1, np.int32), 1
    back, step = 1.0, 1.0
    for sample in range(_SAMPLES):
        if back > cut:
            break
        entries = enter(slots, rows, entries, log.dst[cut - int(back)])[1]
        back, step = back + step, step * (1 + _GROWTH * (sample >= _DENSE))
    heat = np.empty((entries, log.heat.shape[1]), np.float32)
    for entry in range(1, entries):
        prefetch_latest(
            log,
            rows[min(entry + 12, entries - 1)],
            rows[min(entry + 8, entries - 1)],
            rows[min(entry + 4, entries - 1)],
        )
        last = log.entries[before(log, rows[entry], RECEIVED, cut)[1] - 1, EVENT]
        for speed in range(heat.shape[1]):
            heat[entry, speed] = heat_of(log, last, cut, speed)
    return rows[1:entries], heat[1:entries]
