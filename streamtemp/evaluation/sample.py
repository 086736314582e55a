"""The pairs on which every model is scored in one window."""

from typing import NamedTuple

import numpy as np

from streamtemp.kernels.evaluation import draw_pairs, group_by_source
from streamtemp.kernels.jit import Array
from streamtemp.stream.network import Network
from streamtemp.stream.snapshot import distinct_pairs

SOURCES = 1000
_SIZES = np.array([4, 50, 10])  # For each source: its links, random negatives and historical negatives.
_HISTORY = 64  # Historical negatives come from so many of a source's past destinations.


class Sample(NamedTuple):
    """Pairs grouped by source. Each is a link or a kind of negative, and may have been seen before."""

    starts: Array
    src: Array
    dst: Array
    kinds: Array
    seen: Array


def draw_sample(network: Network, src: Array, dst: Array, key: int) -> Sample | None:
    """Sample from a window's events between known nodes. Negatives, too, are nodes known before it."""
    links = distinct_pairs(src, dst, network.undirected)
    links = links[links.searchsorted(0) :]  # The row of an unknown node makes a key negative.
    if not len(links):
        return None
    sources, firsts, lasts = group_by_source(links)
    if len(sources) > SOURCES:
        chosen = np.sort(np.random.default_rng(key).choice(len(sources), SOURCES, replace=False))
        sources, firsts, lasts = sources[chosen], firsts[chosen], lasts[chosen]
    past = network.seen.destinations(sources, _HISTORY)
    starts, dst, kinds = draw_pairs(links, firsts, lasts, network.pool, *past, _SIZES, key)
    src = sources.repeat(starts[1:] - starts[:-1])
    return Sample(starts, src, dst, kinds, network.seen.holds(src, dst))
