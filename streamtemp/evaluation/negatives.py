"""Sample the links and the negatives on which every model is scored in one window."""

from typing import NamedTuple

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.numeric.arrays import distinct_pairs
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import holds
from streamtemp.numeric.random import below, draw

SOURCES = 500
_SIZES = np.array([4, 50, 10])  # For each source: its links, random negatives and historical negatives.
_HISTORY = 64  # How many of a source's past destinations the historical negatives are drawn from.

LINK, RANDOM, HISTORICAL = range(3)  # The kinds of pair.


class Sample(NamedTuple):
    """Pairs of rows, grouped by source: source i has those from `starts[i]` to `starts[i + 1]`.

    `kinds` marks each as LINK, RANDOM or HISTORICAL, and `seen` says whether it occurred in an earlier window.
    """

    starts: Array
    src: Array
    dst: Array
    kinds: Array
    seen: Array


def draw_sample(network: Network, src: Array, dst: Array, key: int) -> Sample | None:
    """Sample a window's links between known nodes, with negatives that are also known nodes.

    Returns None if the window has no such link. `key` seeds the draws.
    """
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


@kernel
def group_by_source(links: Array) -> tuple[Array, Array, Array]:
    """The distinct sources of sorted pair keys, and the index at which each one's keys start and stop."""
    sources, bounds, count = np.empty(len(links), np.int32), np.zeros(len(links) + 1, np.int64), 0
    for i in range(len(links)):
        if i + 1 == len(links) or links[i + 1] >> 32 != links[i] >> 32:
            sources[count], bounds[count + 1] = links[i] >> 32, i + 1
            count += 1
    return sources[:count], bounds[:count], bounds[1 : count + 1]


@kernel
def draw_pairs(
    links: Array,
    firsts: Array,
    lasts: Array,
    pool: Array,
    offsets: Array,
    past: Array,
    sizes: Array,
    key: int,
) -> tuple[Array, Array, Array]:
    """For each source, draw some of its links, then random and historical destinations that it did not reach.

    Source i has the sorted pair keys `links[firsts[i]:lasts[i]]` and the past destinations
    `past[offsets[i]:offsets[i + 1]]`. Random negatives come from `pool`, and `sizes` (3,) caps each kind.
    Returns a `Sample`'s starts, destinations and kinds.
    """
    starts = np.zeros(len(firsts) + 1, np.int64)
    dst, kinds = np.empty(len(firsts) * sizes.sum(), np.int32), np.empty(len(firsts) * sizes.sum(), np.int8)
    size = 0
    for i in range(len(firsts)):
        source = links[firsts[i]] >> 32
        for kind in range(3):
            own, wanted = draw(draw(key, source), kind), sizes[kind]
            choices = (lasts[i] - firsts[i], 4 * wanted, offsets[i + 1] - offsets[i])[kind]
            for choice in range(choices):
                if not wanted:
                    break
                if kind == RANDOM:
                    target = np.int64(pool[below(own, choice, len(pool))])
                elif below(own, choice, choices - choice) >= wanted:  # Selection sampling.
                    continue
                elif kind == LINK:
                    target = links[firsts[i] + choice] & 0xFFFFFFFF
                else:
                    target = np.int64(past[offsets[i] + choice])
                pair = source << 32 | target
                if kind == LINK or not (target == source or holds(links, firsts[i], lasts[i], pair)):
                    dst[size], kinds[size] = target, kind
                    size += 1
                    wanted -= 1
        starts[i + 1] = size
    return starts, dst[:size], kinds[:size]
