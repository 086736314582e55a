"""A window's lesson: pairs as they looked before it, labelled by what then happened."""

from typing import NamedTuple

import numpy as np

from streamtemp.kernels.examples import choose_examples, further_pairs
from streamtemp.kernels.features import SEEN
from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks
from streamtemp.models.blend.pairs import QUOTA, Surveyor
from streamtemp.models.blend.ranker import Ranker
from streamtemp.stream.snapshot import Snapshot, distinct_pairs

_SOURCES = 512
_NEWCOMERS = 4  # Sources with no past are all alike, so one in so many is enough.


class Examples(NamedTuple):
    features: Array
    marks: Array
    hits: Array  # Whether each source's top ten held one of its links.


def draw_examples(
    snapshot: Snapshot, pool: Array, surveyor: Surveyor, ranker: Ranker, key: int
) -> Examples | None:
    if not len(pool):
        return None
    sources, bounds, links = _links_of_some(snapshot, key)

    def lesson(i: int, j: int) -> Examples:
        given = further_pairs(sources[i:j], bounds[i:j], links, pool, key + 2 * i)
        starts, retrieved, _, dst, features = surveyor.pairs(sources[i:j], given, QUOTA)
        pairs = starts, retrieved, dst, features[:, SEEN] == 0, ranker.score(features)
        places, marks, hits = choose_examples(*pairs, bounds[i:j], links, len(pool), key + 2 * i + 1)
        return Examples(features.take(places, axis=0), marks, hits)

    if not len(sources):
        return None
    return Examples(*map(np.concatenate, zip(*over_blocks(lesson, len(sources), 32), strict=True)))


def _links_of_some(snapshot: Snapshot, key: int) -> tuple[Array, Array, Array]:
    """Some of the window's sources, and the bounds of each one's ascending destinations in the third array.

    A newcomer is row -1, as it was when the window was scored.
    """
    timely = int(snapshot.time.searchsorted(snapshot.start))
    src, dst = snapshot.local_src[timely:], snapshot.local_dst[timely:]
    if snapshot.undirected:
        src, dst = np.concatenate([src, dst]), np.concatenate([dst, src])
    rows, chosen = np.where(snapshot.new, -1, snapshot.nodes), np.zeros(len(snapshot.nodes), bool)
    chosen[src] = True
    askers = np.flatnonzero(chosen & ((rows >= 0) | (snapshot.nodes % _NEWCOMERS == 0)))
    if len(askers) > 64:  # The drift watch sees only the first of them, so their order matters too.
        askers = np.random.default_rng(key).choice(askers, min(len(askers), _SOURCES), replace=False)
        chosen[:], chosen[askers] = False, True
        src, dst = src[chosen[src]], dst[chosen[src]]
    keys = distinct_pairs(src, rows[dst] + 1)
    return rows[askers], keys.searchsorted(np.add.outer(askers, (0, 1)) << 32), keys.astype(np.int32) - 1
