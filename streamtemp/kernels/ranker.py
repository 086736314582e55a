"""A small network that scores pairs, the choice of its training examples, and its loss."""

import numpy as np

from streamtemp.kernels.jit import Array, kernel
from streamtemp.kernels.primitives import uniform

GROUP = 64  # The pairs kept of one source, of which at most a quarter are links.
LABEL, OFFSET, UNSEEN = range(3)  # What is marked of each.


@kernel
def forward(features: Array, first: Array, bias: Array, second: Array, linear: Array) -> Array:
    """x·linear + relu(x·first + bias)·second. Unlike BLAS, it gives a row the same bits in any batch."""
    scores, hidden = np.empty(len(features)), np.empty(len(bias), np.float32)
    for i in range(len(features)):
        for unit in range(len(hidden)):
            hidden[unit] = bias[unit]
        total = np.float32(0)
        for column in range(len(linear)):
            value = features[i, column]
            total += value * linear[column]
            if value != 0:
                for unit in range(len(hidden)):
                    hidden[unit] += value * first[column, unit]
        for unit in range(len(hidden)):
            total += max(hidden[unit], np.float32(0)) * second[unit]
        scores[i] = total
    return scores


@kernel
def choose_examples(
    starts: Array, scores: Array, linked: Array, unseen: Array, stands_for: Array, key: int
) -> tuple[Array, Array]:
    """Cut each source's pairs down to a group: its links, and a sample of the rest that favours the hard ones.

    Returns the places of the pairs kept and their marks. An offset is the logarithm of how many pairs one
    stands for, so that the group's softmax estimates that over every node.
    """
    places = np.zeros((len(starts) - 1, GROUP), np.int64)
    marks, weights = np.zeros((len(starts) - 1, GROUP, 3), np.float32), np.empty(len(scores))
    marks[:, :, OFFSET] = -60
    for i in range(len(starts) - 1):
        peaks, totals, links = np.full(2, -np.inf), np.full(2, 1e-30), 0
        for pair in range(starts[i], starts[i + 1]):
            peaks[int(unseen[pair])] = max(peaks[int(unseen[pair])], scores[pair])
            links += linked[pair]
        for pair in range(starts[i], starts[i + 1]):
            kind = int(unseen[pair])
            weights[pair] = (
                0 if linked[pair] else np.sqrt(np.exp(scores[pair] - peaks[kind]) * stands_for[pair])
            )
            totals[kind] += weights[pair]
        kept_links, kinds = min(links, GROUP // 4), max(int(totals[0] > 1e-30) + int(totals[1] > 1e-30), 1)
        size, turn, link_turn = 0, uniform(key, 2 * i), uniform(key, 2 * i + 1)
        for pair in range(starts[i], starts[i + 1]):  # Systematic sampling.
            if linked[pair]:
                chance = kept_links / links
                link_turn, taken = (link_turn + chance) % 1, link_turn + chance >= 1
            else:
                chance = min((GROUP - kept_links) / kinds * weights[pair] / totals[int(unseen[pair])], 1.0)
                turn, taken = (turn + chance) % 1, turn + chance >= 1
            if taken and size < GROUP:
                places[i, size], marks[i, size, LABEL], marks[i, size, UNSEEN] = (
                    pair,
                    linked[pair],
                    unseen[pair],
                )
                marks[i, size, OFFSET] = np.log((1.0 if linked[pair] else stands_for[pair]) / chance)
                size += 1
    return places, marks


@kernel
def loss_gradient(scores: Array, marks: Array) -> Array:
    """Of the softmax loss, once over all of a group's pairs and once over the unseen ones.

    A slight pull on the first softmax's normaliser makes a score a log-probability, comparable between sources.
    """
    gradient, shares = np.zeros(scores.shape, np.float32), np.empty(GROUP, np.float32)
    for i in range(len(scores)):
        peak = np.float32(-np.inf)
        for pair in range(GROUP):
            peak = max(peak, scores[i, pair] + marks[i, pair, OFFSET])
        for pair in range(GROUP):
            shares[pair] = np.exp(max(scores[i, pair] + marks[i, pair, OFFSET] - peak, np.float32(-50)))
        for task in range(2):
            total, links = 0.0, 0.0
            for pair in range(GROUP):
                counted = marks[i, pair, UNSEEN] if task else 1.0
                total, links = total + counted * shares[pair], links + counted * marks[i, pair, LABEL]
            if links:
                pull = 1.0 if task else 1 + 0.05 * min(max(peak + np.log(total), -5.0), 5.0)
                for pair in range(GROUP):
                    counted = marks[i, pair, UNSEEN] if task else 1.0
                    gradient[i, pair] += counted * (
                        pull * shares[pair] / total - marks[i, pair, LABEL] / links
                    )
    return gradient
