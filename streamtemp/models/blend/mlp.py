"""The kernels of the ranker's network: one hidden layer, its softmax loss, and Adam.

The weights are one matrix, `LANES` wide: a row for each feature, then the hidden units' biases, then their output
weights. Unit 0 is not rectified, which makes it a linear term.
"""

import numpy as np

from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.random import below
from streamtemp.numeric.simd import LANES, Lanes, load, store, total

GROUP = 64  # The pairs kept of one source.
BATCH = 16  # The groups in a step.
LABEL, OFFSET, UNSEEN = range(3)  # What is marked of each pair in a group.
GRAIN = 1 / 1024  # Remembered features are whole multiples of this.
_RATE, _DECAY = 0.003, np.float32(0.001)
_AVERAGING = 0.015  # The share of each step in the running mean.
_FLOORS = np.array([[-np.inf] + [0] * (LANES - 1)], np.float32)


@inline
def _hidden(features: Array, i: int, j: int, weights: Array, floors: Lanes) -> tuple[Lanes, Lanes]:
    """The hidden layers of two pairs, which together keep the processor busy."""
    left = right = load(weights, len(weights) - 2)
    for column in range(features.shape[1]):
        row = load(weights, column)
        left, right = left + row * features[i, column], right + row * features[j, column]
    return left * (left > floors), right * (right > floors)


@kernel
def forward(features: Array, weights: Array) -> Array:
    """The score of each row of features. Unlike BLAS, this gives a row the same bits in any batch."""
    scores, second = np.empty(len(features)), load(weights, len(weights) - 1)
    for i in range(0, len(features), 2):
        j = min(i + 1, len(features) - 1)
        left, right = _hidden(features, i, j, weights, load(_FLOORS, 0))
        scores[i], scores[j] = total(left * second), total(right * second)
    return scores


@kernel
def loss_gradient(scores: Array, marks: Array, slopes: Array) -> None:
    """Write to `slopes` the gradient of a group's two softmax losses: over all its pairs, and over the unseen ones.

    A slight pull on the first softmax's normaliser makes a score a log-probability, comparable between sources.
    """
    peak = np.float32(-np.inf)
    for pair in range(len(scores)):
        peak = max(peak, scores[pair] + marks[OFFSET, pair])
    for pair in range(len(scores)):
        slopes[pair] = np.exp(max(scores[pair] + marks[OFFSET, pair] - peak, np.float32(-40)))
    whole = links = unseen = unseen_links = np.float32(0)
    for pair in range(len(scores)):
        whole, unseen = whole + slopes[pair], unseen + slopes[pair] * marks[UNSEEN, pair]
        links += marks[LABEL, pair]
        unseen_links += marks[LABEL, pair] * marks[UNSEEN, pair]
    pull = np.float32((1 + 0.05 * min(max(peak + np.log(whole), -5), 5)) / whole)
    unseen_pull = np.float32(1 / unseen if unseen_links else 0)
    share, unseen_share = np.float32(1 / np.maximum(links, 1)), np.float32(1 / np.maximum(unseen_links, 1))
    for pair in range(len(scores)):
        target = marks[LABEL, pair] * (share + unseen_share * marks[UNSEEN, pair])
        slopes[pair] = slopes[pair] * (pull + unseen_pull * marks[UNSEEN, pair]) - target


@kernel
def add_gradient(
    features: Array, marks: Array, weights: Array, gradient: Array, hidden: Array, work: Array
) -> None:
    """Add the gradient of one group's loss. `hidden` and `work` are scratch."""
    width, scores, slopes = features.shape[1], work[0], work[1]
    second, of_bias, of_second = load(weights, width + 1), load(gradient, width), load(gradient, width + 1)
    for i in range(0, len(features), 2):
        left, right = _hidden(features, i, i + 1, weights, load(_FLOORS, 0))
        store(hidden, i, left)
        store(hidden, i + 1, right)
        scores[i], scores[i + 1] = total(left * second), total(right * second)
    loss_gradient(scores, marks, slopes)
    for i in range(len(features)):
        units = load(hidden, i)
        error = (units > load(_FLOORS, 0)) * second * slopes[i]
        store(hidden, i, error)
        of_bias, of_second = of_bias + error, of_second + units * slopes[i]
    store(gradient, width, of_bias)
    store(gradient, width + 1, of_second)
    for column in range(0, width, 2):
        other = min(column + 1, width - 1)  # With an odd width, the last column is both of a pair.
        left, right = load(gradient, column), load(gradient, other)
        for i in range(len(features)):
            error = load(hidden, i)
            left, right = left + error * features[i, column], right + error * features[i, other]
        store(gradient, column, left)
        store(gradient, other, right)


@kernel
def descend(
    layers: Array,
    scaling: Array,
    buffer: tuple[Array, Array],
    first: int,
    last: int,
    key: int,
    scratch: Array,
) -> None:
    """Take steps `first` to `last` of Adam, each on a batch of groups drawn from the buffer.

    `layers` are the weights, their two moments and their running mean. Features are standardised by `scaling`.
    """
    remembered, marks = buffer
    group, width = remembered.shape[1:]
    weights, gradient, hidden = scratch[0, : width + 2], scratch[1, : width + 2], scratch[2, :group]
    features, work = np.empty((group, width), np.float32), np.empty((2, group), np.float32)
    gain, shift = np.empty(group * width, np.float32), np.empty(group * width, np.float32)
    for i in range(group):
        for column in range(width):
            gain[i * width + column] = GRAIN / scaling[1, column]
            shift[i * width + column] = scaling[0, column] / scaling[1, column]
    weights[:] = layers[0]
    stored, plain = remembered.reshape(len(marks), -1), features.reshape(-1)
    values, slopes, moments = weights.reshape(-1), gradient.reshape(-1), layers.reshape(4, -1)
    for step in range(first + 1, last + 1):
        for turn in range(step * BATCH, (step + 1) * BATCH):
            chosen, following = below(key, turn, len(marks)), below(key, turn + 1, len(marks))
            for place in range(0, len(plain), 32):
                prefetch(stored, following * len(plain) + place)
            for place in range(len(plain)):
                plain[place] = stored[chosen, place] * gain[place] - shift[place]
            add_gradient(features, marks[chosen], weights, gradient, hidden, work)
        size = np.float32(_RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step))
        news = np.float32(max(4 / (step + 3), _AVERAGING))
        for i in range(len(values)):
            slope = slopes[i] * np.float32(1 / BATCH) + _DECAY * values[i]
            mean = moments[1, i] + np.float32(0.1) * (slope - moments[1, i])
            square = moments[2, i] + np.float32(0.01) * (slope * slope + np.float32(1e-12) - moments[2, i])
            # Noise of no consequence keeps an idle weight clear of slow subnormal numbers.
            value = values[i] - size * mean / np.sqrt(square) + np.float32(1e-12)
            values[i], slopes[i], moments[1, i], moments[2, i] = value, 0, mean, square
            moments[3, i] += news * (value - moments[3, i])
    layers[0] = weights
