"""The pairs on which every model is scored in one window."""

from typing import NamedTuple

import numpy as np

from streamtemp.kernels.evaluation import HISTORICAL, LINK, RANDOM, draw_pairs
from streamtemp.kernels.jit import Array
from streamtemp.stream.network import Network
from streamtemp.stream.snapshot import distinct_pairs

SOURCES = 1000
_SIZES = np.array([4, 50, 10])  # For each source: its links, random negatives and historical negatives.
_HISTORY = 64  # Historical negatives come from so many of a source's past destinations.


class Sample(NamedTuple):
    """Pairs grouped by source. Each task marks its positives and its negatives among them."""

    starts: Array
    src: Array
    dst: Array
    tasks: dict[str, tuple[Array, Array]]


def draw_sample(network: Network, src: Array, dst: Array, key: int) -> Sample | None:
    """Sample from a window's events between known nodes. Negatives, too, are nodes known before it."""
    known = (src >= 0) & (dst >= 0)
    if not known.any():
        return None
    links = distinct_pairs(src[known], dst[known], network.undirected)
    owners = (links >> 32).astype(np.int32)
    bounds = np.flatnonzero(np.concatenate([[True], owners[1:] != owners[:-1], [True]]))
    chosen = np.arange(len(bounds) - 1)
    if len(chosen) > SOURCES:
        chosen = np.sort(np.random.default_rng(key).choice(len(chosen), SOURCES, replace=False))
    sources = owners[bounds[chosen]]
    past = network.seen.destinations(sources, _HISTORY)
    starts, dst, kinds = draw_pairs(
        links, bounds[chosen], bounds[chosen + 1], network.pool, *past, _SIZES, key
    )

    src = sources.repeat(starts[1:] - starts[:-1])
    link, random, historical = kinds == LINK, kinds == RANDOM, kinds == HISTORICAL
    unseen = ~network.seen.holds(src, dst)
    tasks = {
        "": (link, random),
        "new_": (link & unseen, random & unseen),
        "hist_": (link, historical),
        "new_hist_": (link & unseen, historical),
    }
    return Sample(starts, src, dst, tasks)
