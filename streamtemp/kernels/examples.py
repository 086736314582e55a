"""Choose what the ranker learns from."""

import numpy as np

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import below, holds, uniform
from streamtemp.kernels.ranker import GROUP, LABEL, OFFSET, UNSEEN

_LINKS = 64  # Of one source's links, at most so many are added to its candidates.
_STRANGERS = 16  # Random nodes, which stand for all that were not retrieved. A newcomer weighs as one more.


@kernel
def further_pairs(sources: Array, bounds: Array, linked: Array, pool: Array, key: int) -> tuple[Array, Array]:
    """What is described beside each source's candidates: its links, evenly thinned, strangers and a newcomer."""
    offsets, rows = (
        np.zeros(len(sources) + 1, np.int64),
        np.empty(len(sources) * (_LINKS + _STRANGERS + 1), np.int32),
    )
    for i in range(len(sources)):
        size, start = offsets[i], bounds[i, 0] + (linked[bounds[i, 0]] < 0)
        links = bounds[i, 1] - start
        for link in range(min(links, _LINKS)):
            rows[size] = linked[start + link * max(links, _LINKS) // _LINKS]
            size += 1
        for turn in range(i * _STRANGERS, (i + 1) * _STRANGERS):
            rows[size] = pool[below(key, turn, len(pool))]
            size += rows[size] != sources[i] and not holds(linked, start, bounds[i, 1], rows[size])
        rows[size], offsets[i + 1] = -1, size + 1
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
    linked, weights, stands_for = (
        np.empty(len(dst), np.bool_),
        np.empty(len(dst), np.float32),
        np.ones(len(dst), np.float32),
    )
    totals = np.empty(2)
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
                places[i, size], marks[i, LABEL, size], marks[i, UNSEEN, size] = (
                    pair,
                    linked[pair],
                    unseen[pair],
                )
                marks[i, OFFSET, size] = np.log(stands_for[pair] / chance)
                size += 1
    return places, marks, hits
