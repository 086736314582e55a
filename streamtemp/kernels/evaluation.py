"""Draw the pairs on which a window is scored, and measure how a model ranked them."""

import numpy as np

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import below, draw, holds

LINK, RANDOM, HISTORICAL = range(3)  # The kinds of pair.
CUTOFF = 10  # Of Hits and NDCG.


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
    """For each chosen source: some of its links, then random and historical destinations that it did not reach.

    `links` holds ascending pair keys, of which source i has those from `firsts[i]` to `lasts[i]`. Returns
    where each source's pairs start, their destinations and their kinds; `sizes` caps each kind.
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
                if kind == LINK or not (
                    target == source or holds(links, firsts[i], lasts[i], source << 32 | target)
                ):
                    dst[size], kinds[size] = target, kind
                    size += 1
                    wanted -= 1
        starts[i + 1] = size
    return starts, dst[:size], kinds[:size]


@kernel
def rank_links(starts: Array, scores: Array, positive: Array, negative: Array) -> tuple[Array, Array, Array]:
    """Rank each positive among its source's negatives, ties taking the mean rank.

    Returns the sums of reciprocal rank, hit and discounted gain; then the score of each positive that had
    negatives, and that of one negative for each.
    """
    sums, rivals = np.zeros(3), np.empty(len(scores))
    positives, negatives, count = np.empty(len(scores)), np.empty(len(scores)), 0
    for i in range(len(starts) - 1):
        size = 0
        for pair in range(starts[i], starts[i + 1]):
            rivals[size] = scores[pair]
            size += negative[pair]
        for pair in range(starts[i], starts[i + 1]):
            if positive[pair] and size:
                score, above = scores[pair], 0
                for rival in range(size):
                    above += int(rivals[rival] > score) + int(rivals[rival] >= score)
                rank = 1 + above / 2
                sums[0] += 1 / rank
                if rank <= CUTOFF:
                    sums[1] += 1
                    sums[2] += 1 / np.log2(1 + rank)
                positives[count], negatives[count] = score, rivals[count % size]
                count += 1
    return sums, positives[:count], negatives[:count]


@kernel
def auc_and_ap(positives: Array, negatives: Array) -> tuple[float, float]:
    """The area under the ROC curve and the average precision, from ascending scores."""
    area, precision, lower, not_higher, first = 0.0, 0.0, 0, 0, 0
    for i in range(len(positives)):
        while lower < len(negatives) and negatives[lower] < positives[i]:
            lower += 1
        while not_higher < len(negatives) and negatives[not_higher] <= positives[i]:
            not_higher += 1
        if positives[i] > positives[first]:
            first = i
        area += (lower + not_higher) / 2
        precision += (len(positives) - first) / (len(positives) - first + len(negatives) - lower)
    return area / len(positives) / len(negatives), precision / len(positives)
