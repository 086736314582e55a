"""Scores a pair by its features: a linear term plus one hidden layer, trained by Adam from a replay buffer."""

import numpy as np

from streamtemp.kernels.features import FEATURES, PAIR, POPULAR, WALK
from streamtemp.kernels.jit import Array
from streamtemp.kernels.ranker import GROUP, forward, loss_gradient
from streamtemp.stream.state import State, with_room

_HIDDEN = 32
_GROUPS = 4096  # In the replay buffer.
_BATCH = 16  # Groups in a step.
_REPLAYS = 6  # How often a group is trained on, on average.
_RATE = 0.004
_DECAY = np.float32(0.001)
_SIZES = np.cumsum([FEATURES * _HIDDEN, _HIDDEN, _HIDDEN, FEATURES])


def _layers(weights: Array) -> tuple[Array, Array, Array, Array]:
    first, bias, second, linear = (weights[i:j] for i, j in zip((0, *_SIZES), _SIZES, strict=False))
    return first.reshape(FEATURES, _HIDDEN), bias, second, linear


class Ranker:
    """`train` works on weights of its own. Queries use `served`, their running mean, which is set apart."""

    def __init__(self, seed: int) -> None:
        self._weights = np.zeros(_SIZES[-1], np.float32)
        first, _, _, linear = _layers(self._weights)
        first[:] = np.random.default_rng(seed).normal(0, FEATURES**-0.5, first.shape)
        # Until it has learned better: recent contacts first, then friends of friends and what is popular.
        linear[PAIR : PAIR + 8], linear[[WALK, WALK + 3]], linear[POPULAR + 1] = 0.3, 0.2, 0.5
        self.served = self._weights.copy()
        self._moments = np.zeros((2, len(self._weights)), np.float32)
        self._features, self._marks = (
            np.zeros((0, GROUP, FEATURES), np.float32),
            np.zeros((0, GROUP, 3), np.float32),
        )
        self._groups = self._steps = 0

    def score(self, features: Array) -> Array:
        return forward(features, *_layers(self.served))

    def train(self, features: Array, marks: Array, key: int) -> Array:
        """Add a window's groups to the buffer, and take some steps. Returns the weights to serve next."""
        places = (self._groups + np.arange(len(marks))) % _GROUPS
        self._groups += len(marks)
        held = min(self._groups, _GROUPS)
        self._features, self._marks = with_room(self._features, held), with_room(self._marks, held)
        self._features[places], self._marks[places] = features, marks

        replays = _REPLAYS * (4 if self._groups < _GROUPS else 1)  # A young ranker has the most to learn.
        served, steps = self.served.copy(), int(np.ceil(replays * len(marks) / _BATCH))
        for batch in np.random.default_rng(key).integers(held, size=(steps, _BATCH)):
            self._step(self._features[batch].reshape(-1, FEATURES), self._marks[batch])
            served += (self._weights - served) * np.float32(max(4 / (self._steps + 3), 0.02))
        return served

    def state(self) -> State:
        held = min(self._groups, _GROUPS)
        arrays = {"weights": self._weights, "served": self.served, "moments": self._moments}
        buffer = {"features": self._features[:held], "marks": self._marks[:held]}
        return arrays | buffer | {"groups": self._groups, "steps": self._steps}

    def restore(self, state: State) -> None:
        self._weights, self.served, self._moments = state["weights"], state["served"], state["moments"]
        self._features, self._marks = state["features"], state["marks"]
        self._groups, self._steps = state["groups"], state["steps"]

    def _step(self, features: Array, marks: Array) -> None:
        first, bias, second, linear = _layers(self._weights)
        hidden = np.maximum(features @ first + bias, 0)
        scores = hidden @ second + features @ linear
        slope = loss_gradient(scores.reshape(-1, GROUP), marks).ravel() / np.float32(_BATCH)
        active = np.sign(hidden)
        parts = (
            (features.T * slope) @ active * second,
            slope @ active * second,
            slope @ hidden,
            slope @ features,
        )
        gradient = np.concatenate([part.ravel() for part in parts]) + _DECAY * self._weights

        self._steps += 1
        mean, square = self._moments
        mean += np.float32(0.1) * (gradient - mean)
        square += np.float32(0.01) * (gradient * gradient - square)
        rate = _RATE * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        self._weights -= np.float32(rate) * mean / (np.sqrt(square) + np.float32(1e-6))
        self._weights[np.abs(self._weights) < 1e-12] = 0  # Subnormal numbers would slow every product.
