"""A window's lesson: pairs as they looked before it, labelled by what then happened."""

from typing import NamedTuple

import numpy as np

from streamtemp.kernels.features import SEEN
from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks
from streamtemp.kernels.ranker import choose_examples
from streamtemp.models.blend.pairs import QUOTA, Surveyor
from streamtemp.models.blend.ranker import Ranker
from streamtemp.stream.snapshot import Snapshot, distinct_pairs, pair_keys
from streamtemp.stream.state import distinct

_SOURCES = 512
_LINKS = 64  # Of one source's links, at most so many are added to its candidates.
_STRANGERS = 16  # Random nodes, which stand for all that were not retrieved.


class Examples(NamedTuple):
    features: Array
    marks: Array
    hits: Array  # Whether each source's top ten held one of its links.


def draw_examples(
    snapshot: Snapshot, pool: Array, surveyor: Surveyor, ranker: Ranker, key: int
) -> Examples | None:
    usable = snapshot.known & (snapshot.time >= snapshot.start)
    links = distinct_pairs(snapshot.src[usable], snapshot.dst[usable], snapshot.undirected)
    if not len(links):
        return None
    random = np.random.default_rng(key)
    active = distinct((links >> 32).astype(np.int32))
    sources = random.choice(active, min(len(active), _SOURCES), replace=False)
    firsts, lasts = (np.searchsorted(links, (sources.astype(np.int64) + step) << 32) for step in (0, 1))
    strangers = random.choice(pool, (len(sources), _STRANGERS))

    def lesson(i: int, j: int) -> Examples:
        # Each source's row holds its links, evenly thinned, and then its strangers.
        counts = (lasts - firsts)[i:j, None]
        places = firsts[i:j, None] + np.arange(_LINKS) * np.maximum(counts, _LINKS) // _LINKS
        rows = np.hstack([links.take(places, mode="clip").astype(np.int32), strangers[i:j]])
        wanted = np.hstack([np.arange(_LINKS) < counts, strangers[i:j] != sources[i:j, None]])
        pairs = surveyor.pairs(sources[i:j], (np.append(0, wanted.sum(axis=1).cumsum()), rows[wanted]), QUOTA)

        asked = pair_keys(pairs.src, pairs.dst)
        linked = links.take(np.searchsorted(links, asked), mode="clip") == asked
        sizes = np.diff(pairs.starts)
        retrieved = np.arange(len(asked)) < (pairs.starts[:-1] + pairs.retrieved).repeat(sizes)
        stands_for = np.where(retrieved, 1, max(len(pool) / _STRANGERS, 1))
        scores, unseen = ranker.score(pairs.features), pairs.features[:, SEEN] == 0
        chosen, marks = choose_examples(pairs.starts, scores, linked, unseen, stands_for, key + i)
        best_link = np.maximum.reduceat(np.where(linked & retrieved, scores, -np.inf), pairs.starts[:-1])
        better = np.add.reduceat(retrieved & (scores > best_link.repeat(sizes)), pairs.starts[:-1], dtype=int)
        return Examples(pairs.features[chosen], marks, (better < 10) & np.isfinite(best_link))

    return Examples(*map(np.concatenate, zip(*over_blocks(lesson, len(sources), 64), strict=True)))
