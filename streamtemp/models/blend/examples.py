"""The ranker's training examples: pairs as they looked when a question was asked, labelled by what followed."""

from typing import NamedTuple

import numpy as np

from streamtemp.models.blend.candidates import QUOTA
from streamtemp.models.blend.lessons import Lessons
from streamtemp.models.blend.mlp import GROUP, LABEL, OFFSET, UNSEEN
from streamtemp.models.blend.pairs import SEEN_COLUMN, PairBuilder
from streamtemp.models.blend.ranker import Ranker
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import holds
from streamtemp.numeric.random import below, uniform
from streamtemp.numeric.threads import over_blocks

_QUOTA = QUOTA // 2  # The better half of the candidates teaches as much as all of them.
_LINKS = 64  # Of one source's links, the most that are added to its candidates.
_WIDE = 0.25  # The share of the questions that teach the scores of pairs which are no candidates.
_STRANGERS = 16  # Random nodes, which stand for all that were not retrieved.


class Examples(NamedTuple):
    """A group of `GROUP` pairs for each question that has a link among its pairs."""

    features: Array  # (sources, GROUP, features)
    marks: Array  # (sources, 3, GROUP) Each pair's LABEL, OFFSET and UNSEEN.
    hits: Array  # Whether the top ten held a link, for a fair sample of the questions before the window.


def draw_examples(
    lessons: Lessons, pool: Array, builder: PairBuilder, ranker: Ranker, key: int
) -> Examples | None:
    """Describe and score each lesson's candidates as a query would, and keep a group of them."""
    questions, bounds, links, weights, ahead, about_unheard = lessons

    def block(i: int, j: int) -> Examples:
        given = further_pairs(questions.sources[i:j], bounds[i:j], links, pool, about_unheard, key + 2 * i)
        starts, retrieved, dst, features = builder.pairs(questions.take(np.s_[i:j]), given, _QUOTA)
        pairs = starts, retrieved, dst, features[:, SEEN_COLUMN] == 0, ranker.score(features)
        places, marks, hits = choose_examples(*pairs, bounds[i:j], links, len(pool), key + 2 * i + 1)
        marks[:, LABEL] *= weights[i:j, None]
        answered = marks[:, LABEL].any(axis=1)
        return Examples(features.take(places[answered], axis=0), marks[answered], hits)

    if not len(bounds):
        return None
    features, marks, hits = map(np.concatenate, zip(*over_blocks(block, len(bounds), 16), strict=True))
    fair = np.random.default_rng(key).random(ahead) * weights[:ahead].max(initial=0) < weights[:ahead]
    return Examples(features, marks, hits[:ahead][fair])


@kernel
def further_pairs(
    sources: Array, bounds: Array, linked: Array, pool: Array, unheard: bool, key: int
) -> tuple[Array, Array]:
    """Offsets and rows of what is described beside a source's candidates: its links, random nodes, and maybe row -1.

    A list is chosen from the candidates alone, so most questions get none of these, unless `unheard` ones count.
    """
    offsets = np.zeros(len(sources) + 1, np.int64)
    rows = np.empty(len(sources) * (_LINKS + _STRANGERS + 1), np.int32)
    for i in range(len(sources)):
        if not unheard and uniform(key, -1 - i) > _WIDE:
            offsets[i + 1] = offsets[i]
            continue
        size, start = offsets[i], bounds[i, 0] + (linked[bounds[i, 0]] < 0)
        links = bounds[i, 1] - start
        for link in range(min(links, _LINKS)):
            rows[size] = linked[start + link * max(links, _LINKS) // _LINKS]
            size += 1
        for turn in range(i * _STRANGERS, (i + 1) * _STRANGERS):
            rows[size] = pool[below(key, turn, len(pool))]
            size += rows[size] != sources[i] and not holds(linked, start, bounds[i, 1], rows[size])
        rows[size], offsets[i + 1] = -1, size + unheard
    return offsets, rows


@kernel
def choose_examples(
    starts: Array,
    retrieved: Array,
    dst: Array,
    unseen: Array,
    scores: Array,
    bounds: Array,
    links: Array,
    pool: int,
    key: int,
) -> tuple[Array, Array, Array]:
    """Cut each source's pairs down to a group: its links, and a sample of the rest that favours the hard ones.

    Returns the places of the pairs kept, their marks, and whether each source's top ten held a link. An offset
    is the logarithm of how many pairs one stands for, so that the group's softmax estimates that over every node.
    """
    places, hits = np.zeros((len(retrieved), GROUP), np.int64), np.zeros(len(retrieved), np.bool_)
    marks = np.zeros((len(retrieved), 3, GROUP), np.float32)
    marks[:, OFFSET] = -60
    linked, weights = np.empty(len(dst), np.bool_), np.empty(len(dst), np.float32)
    stands_for, totals = np.ones(len(dst), np.float32), np.empty(2)
    for i in range(len(retrieved)):
        found, count, best = starts[i] + retrieved[i], 0, -np.inf
        for pair in range(starts[i], starts[i + 1]):
            linked[pair] = holds(links, bounds[i, 0], bounds[i, 1], dst[pair])
            count += linked[pair]
            if pair >= found and (dst[pair] < 0 or not linked[pair]):
                stands_for[pair] = max(pool / _STRANGERS, 1)
            elif pair < found and linked[pair]:
                best = max(best, scores[pair])
        better, old, new = 0, 0.0, 0.0
        for pair in range(starts[i], starts[i + 1]):
            better += pair < found and scores[pair] > best
            odds = np.exp(np.float32(min(max(scores[pair], -50), 50)))
            weights[pair] = 0 if linked[pair] else np.sqrt(odds * stands_for[pair])
            old, new = old + weights[pair] * (not unseen[pair]), new + weights[pair] * unseen[pair]
        hits[i], totals[0], totals[1] = better < 10 and best > -np.inf, old, new
        kept = min(count, GROUP // 4)
        each = (GROUP - kept) / max((old > 0) + (new > 0), 1)
        size, turn, link_turn = 0, uniform(key, 2 * i), uniform(key, 2 * i + 1)
        for pair in range(starts[i], starts[i + 1]):  # Systematic sampling.
            if linked[pair]:
                chance = kept / count
                taken = link_turn + chance >= 1
                link_turn += chance - taken
            else:
                chance = min(each * weights[pair] / totals[int(unseen[pair])], 1.0)
                taken = turn + chance >= 1
                turn += chance - taken
            if taken and size < GROUP:
                places[i, size] = pair
                marks[i, LABEL, size], marks[i, UNSEEN, size] = linked[pair], unseen[pair]
                marks[i, OFFSET, size] = np.log(stands_for[pair] / chance)
                size += 1
    return places, marks, hits
