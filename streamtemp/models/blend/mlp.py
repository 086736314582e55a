"""The kernels of the ranker's network: one hidden layer, its softmax loss, and Adam.

The weights are one matrix, `LANES` wide: a row for each feature, then the hidden units' biases, then their output
weights. Unit 0 is not rectified, which makes it a linear term.
"""

import numpy as np

from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.random import uniform
from streamtemp.numeric.simd import LANES, Lanes, load, store, total

GROUP = 32  # The pairs kept of one question.
BATCH = 16  # The groups in a step.
LABEL, OFFSET, UNSEEN = range(
    3
)  # A pair's marks. A link's LABEL is its question's weight, and any other's 0.
GRAIN = 1 / 8  # Remembered features are whole multiples of this, in one byte each.
_RATE, _DECAY = 0.003, np.float32(0.001)
_DROPOUT = 0.1  # The share of the features that is hidden from a group, so that none is relied on alone.
_AVERAGING = 0.006  # The share of each step in the running mean.
_BLOCK = 16
_FLOORS = np.array([[-np.inf] + [0] * (LANES - 1)], np.float32)


@inline
def _hidden(features: Array, i: int, columns: Array, weights: Array) -> Lanes:
    """The hidden layer of one pair, whose features are 0 outside the ascending `columns`."""
    units = load(weights, len(weights) - 2)
    for column in columns:
        units = units + load(weights, column) * features[i, column]
    return units * (units > load(_FLOORS, 0))  # type: ignore[no-any-return]


@kernel
def forward(features: Array, weights: Array) -> Array:
    """The score of each row of features. Unlike BLAS, this gives a row the same bits in any batch.

    Nearby rows lack much the same features, so each block of them skips the columns in which all are 0.
    """
    scores, second, bits = np.empty(len(features)), load(weights, len(weights) - 1), features.view(np.uint32)
    columns, used = np.empty(features.shape[1] + 1, np.uint32), np.empty(features.shape[1], np.uint32)
    for first in range(0, len(features), _BLOCK):
        block, used[:], size = range(first, min(first + _BLOCK, len(features))), 0, 0
        for i in block:
            for column in range(len(used)):
                used[column] |= bits[i, column]
        for column in range(len(used)):
            columns[size] = column
            size += used[column] != 0
        present = columns[:size]
        for i in block:
            scores[i] = total(_hidden(features, i, present, weights) * second)
    return scores


@kernel
def loss_gradient(scores: Array, marks: Array, slopes: Array) -> None:
    """Write to `slopes` the gradient of a group's two softmax losses: over all its pairs, and over the unseen ones.

    A group with n links counts √n times. Its weight holds in the first softmax only, since all questions with a new
    link are equally likely to be drawn. A small penalty on the first softmax's normaliser makes a score a
    log-probability, comparable between sources.
    """
    peak = np.float32(-np.inf)
    for pair in range(len(scores)):
        peak = max(peak, scores[pair] + marks[OFFSET, pair])
    for pair in range(len(scores)):
        slopes[pair] = np.exp(max(scores[pair] + marks[OFFSET, pair] - peak, np.float32(-40)))
    whole = unseen = links = unseen_links = weight = np.float32(0)
    for pair in range(len(scores)):
        whole, unseen = whole + slopes[pair], unseen + slopes[pair] * marks[UNSEEN, pair]
        linked, weight = np.float32(marks[LABEL, pair] > 0), max(weight, marks[LABEL, pair])
        links, unseen_links = links + linked, unseen_links + linked * marks[UNSEEN, pair]
    root, unseen_root = np.sqrt(links), np.sqrt(unseen_links)
    pull = np.float32(weight * (root + 0.05 * min(max(peak + np.log(whole), -5), 5)) / whole)
    unseen_pull = np.float32(unseen_root / unseen if unseen_links else 0)
    for pair in range(len(scores)):
        slopes[pair] *= pull + unseen_pull * marks[UNSEEN, pair]
        if marks[LABEL, pair]:
            slopes[pair] -= weight / root + (np.float32(1) / unseen_root if marks[UNSEEN, pair] else 0)


@kernel
def add_gradient(
    features: Array, marks: Array, weights: Array, gradient: Array, hidden: Array, work: Array
) -> None:
    """Add the gradient of one group's loss. `hidden` and `work` are scratch."""
    width, scores, slopes = features.shape[1], work[0], work[1]
    second, of_bias, of_second = load(weights, width + 1), load(gradient, width), load(gradient, width + 1)
    columns = np.arange(width, dtype=np.uint32)
    for i in range(len(features)):
        units = _hidden(features, i, columns, weights)
        store(hidden, i, units)
        scores[i] = total(units * second)
    loss_gradient(scores, marks, slopes)
    for i in range(len(features)):
        units = load(hidden, i)
        error = (units > load(_FLOORS, 0)) * second * slopes[i]
        store(hidden, i, error)
        of_bias, of_second = of_bias + error, of_second + units * slopes[i]
    store(gradient, width, of_bias)
    store(gradient, width + 1, of_second)
    for column in range(width):
        row = load(gradient, column)
        for i in range(len(features)):
            row = row + load(hidden, i) * features[i, column]
        store(gradient, column, row)


@inline
def _drawn(key: int, turn: int, held: int, studied: int) -> int:
    """A place in a ring buffer. Newer groups are likelier, because streams change."""
    return (studied - 1 - int(uniform(key, turn) ** 1.5 * held)) % held


@kernel
def descend(
    layers: Array,
    scaling: Array,
    buffer: tuple[Array, Array, int],
    first: int,
    last: int,
    key: int,
    scratch: Array,
) -> None:
    """Take steps `first` to `last` of Adam, each on a batch of groups drawn from the buffer.

    `layers` are the weights, their two moments and their running mean. Features are standardised by `scaling`.
    """
    remembered, marks, studied = buffer
    group, width = remembered.shape[1:]
    weights, gradient, hidden = layers[0], scratch[0, : width + 2], scratch[1, :group]
    features, work = np.empty((group, width), np.float32), np.empty((2, group), np.float32)
    gain, shift = np.empty(width, np.float32), np.empty(width, np.float32)
    values, slopes, moments = weights.reshape(-1), gradient.reshape(-1), layers.reshape(4, -1)
    for step in range(first + 1, last + 1):
        for turn in range(step * BATCH, (step + 1) * BATCH):
            chosen, following = (
                _drawn(key, turn, len(marks), studied),
                _drawn(key, turn + 1, len(marks), studied),
            )
            for place in range(0, group * width, 64):
                prefetch(remembered, following * group * width + place)
            for column in range(width):
                scale = np.float32(uniform(key + 1, turn * width + column) >= _DROPOUT) / scaling[1, column]
                gain[column], shift[column] = np.float32(GRAIN) * scale, scaling[0, column] * scale
            for i in range(group):
                for column in range(width):
                    features[i, column] = remembered[chosen, i, column] * gain[column] - shift[column]
            add_gradient(features, marks[chosen], weights, gradient, hidden, work)
        size = np.float32(_RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step))
        news = np.float32(max(4 / (step + 3), _AVERAGING))
        for i in range(len(values)):
            slope = slopes[i] * np.float32(1 / BATCH) + _DECAY * values[i]
            mean = moments[1, i] + np.float32(0.1) * (slope - moments[1, i])
            square = moments[2, i] + np.float32(0.01) * (slope * slope + np.float32(1e-12) - moments[2, i])
            # The tiny term keeps an unused weight from decaying into subnormal numbers, which are slow.
            value = values[i] - size * mean / np.sqrt(square) + np.float32(1e-12)
            values[i], slopes[i], moments[1, i], moments[2, i] = value, 0, mean, square
            moments[3, i] += news * (value - moments[3, i])
