"""Draw the pairs on which a window is scored; measure how models ranked them, and how vectors moved."""

import numpy as np

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import below, dot, draw, holds

LINK, RANDOM, HISTORICAL = range(3)  # The kinds of pair.
NEW, HIST = 1, 2  # The bits of a task's number: only unseen pairs count; the negatives are historical.
CUTOFF = 10  # Of Hits and NDCG.


@kernel
def group_by_source(links: Array) -> tuple[Array, Array, Array]:
    """The sources of some ascending pair keys, and where the keys of each start and stop."""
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
def rank_links(starts: Array, kinds: Array, seen: Array, scores: Array) -> tuple[Array, Array, Array]:
    """In each task, rank each positive among its source's negatives by every row of scores. Ties take the mean rank.

    Returns, by task and model, five figures of which the last three are set: reciprocal rank, hit and discounted
    gain. Then each task's number of positives that had negatives. Then, by task and model, the scores of those
    and of one negative for each, padded with infinity.
    """
    links = 0
    for kind in kinds:
        links += kind == LINK
    figures, counts = np.zeros((4, len(scores), 5)), np.zeros(4, np.int64)
    compared = np.full((4, len(scores), 2, links), np.inf)
    positives, negatives = np.empty(len(kinds), np.int64), np.empty(len(kinds), np.int64)
    rivals = np.empty(len(kinds))
    for task in range(4):
        for i in range(len(starts) - 1):
            found, size = 0, 0
            for pair in range(starts[i], starts[i + 1]):
                counted = not (task & NEW and seen[pair])
                positives[found], negatives[size] = pair, pair
                found += counted and kinds[pair] == LINK
                size += kinds[pair] == HISTORICAL if task & HIST else counted and kinds[pair] == RANDOM
            if not (found and size):
                continue
            for model in range(len(scores)):
                for rival in range(size):
                    rivals[rival] = scores[model, negatives[rival]]
                for link in range(found):
                    score, above, place = scores[model, positives[link]], 0, counts[task] + link
                    for rival in range(size):
                        above += int(rivals[rival] > score) + int(rivals[rival] >= score)
                    rank = 1 + above / 2
                    figures[task, model, 2] += 1 / rank
                    if rank <= CUTOFF:
                        figures[task, model, 3] += 1
                        figures[task, model, 4] += 1 / np.log2(1 + rank)
                    compared[task, model, 0, place] = score
                    compared[task, model, 1, place] = rivals[place % size]
            counts[task] += found
    return figures, counts, compared


@kernel
def separate(compared: Array, counts: Array, figures: Array) -> None:
    """Finish what `rank_links` gave, once `compared` is sorted: set AUC and AP, and turn the sums into means."""
    for task in range(len(counts)):
        count = counts[task]
        for model in range(figures.shape[1] if count else 0):
            both, own = compared[task, model], figures[task, model]
            own[0], own[1] = auc_and_ap(both[0, :count], both[1, :count])
            for figure in range(2, len(own)):
                own[figure] /= count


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


@kernel
def centred(vectors: Array) -> Array:
    """The rows less their mean."""
    result = np.empty(vectors.shape, np.float32)
    for column in range(vectors.shape[1]):
        total = 0.0
        for row in range(len(vectors)):
            total += vectors[row, column]
        mean = np.float32(total / len(vectors))
        for row in range(len(vectors)):
            result[row, column] = vectors[row, column] - mean
    return result


@kernel
def turning(before: Array, after: Array) -> tuple[float, int]:
    """The sum of 1 minus the cosine over the rows that are zero in neither matrix, and their number."""
    total, count = 0.0, 0
    for row in range(len(before)):
        lengths = np.sqrt(np.float64(dot(before, row, before, row)) * dot(after, row, after, row))
        if lengths > 0:
            total += 1 - dot(before, row, after, row) / lengths
            count += 1
    return total, count
