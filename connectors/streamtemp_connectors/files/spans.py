"""Choose a window length, or the starts of snapshots, from a log's sorted times."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from streamtemp.errors import InputError
from streamtemp.ingest.times import MICROS, SECOND, TimeUnit, parse_length
from streamtemp.numeric.jit import Array

_WINDOWS = ["1ms", "10ms", "100ms", "1s", "10s", "1min", "10min", "1h", "6h", "1d", "7d", "30d", "365d"]
_STEPS = ["1", "10", "100", "1000", "10000"]


def distinct(times: Iterable[Array]) -> Iterator[Array]:
    last = None
    for batch in times:
        yield batch[np.concatenate([[batch[0] != last], batch[1:] != batch[:-1]])]
        last = batch[-1]


def snapshot_cuts(times: Callable[[], Iterable[Array]], count: int) -> Array:
    """Of m distinct times, the one of rank r goes to snapshot min(r // (m // count), count - 1)."""
    total = sum(map(len, distinct(times())))
    if not 1 <= count <= total:
        raise InputError(
            f"The log has {total:,} distinct times, so it cannot be cut into {count:,} snapshots."
        )
    ranks, cuts = np.arange(1, count) * (total // count), []
    for batch in distinct(times()):
        cuts.append(batch[ranks[(ranks >= 0) & (ranks < len(batch))]])
        ranks = ranks - len(batch)
    return np.concatenate(cuts)


def fitting_window(times: Iterable[Array], count: int, unit: TimeUnit | None) -> str:
    """A round length that gives about 100 windows with events in them, or fewer if the log is small.

    Counting those on a sample, rather than dividing the span, lets no gap or wild time sway it.
    """
    stride, seen, pieces = count // 20_000 + 1, 0, [np.empty(0, np.int64)]
    for batch in times:
        pieces.append(batch[-seen % stride :: stride].copy())
        seen += len(batch)
    sample = np.concatenate(pieces)
    if not len(sample):
        return "1d"
    # Small whole numbers are steps, such as years or the numbers of snapshots.
    steps = unit == "s" and np.abs(sample).max() < 100_000 * SECOND and not (sample % int(MICROS["s"])).any()
    wanted = np.clip(count / 50, 4, 100)

    def misfit(window: str) -> float:
        windows = len(np.unique(sample // parse_length(window, unit, "window")))
        return float(abs(np.log(windows / wanted)))

    lengths = _STEPS if steps else _WINDOWS
    if sample[0] == sample[-1]:
        return "1" if steps else "1d"
    return min(reversed(lengths), key=misfit)
