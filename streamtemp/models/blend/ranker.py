"""Scores a pair by its features: a linear term plus one hidden layer, trained by Adam from a replay buffer."""

import numpy as np

from streamtemp.models.blend.describe import WIDTH
from streamtemp.models.blend.features import FEATURES, NAMES
from streamtemp.models.blend.mlp import BATCH, GRAIN, GROUP, descend, forward
from streamtemp.numeric.arrays import State, aligned_zeros, with_room
from streamtemp.numeric.jit import Array
from streamtemp.numeric.simd import LANES

_GROUPS = 8192  # In the replay buffer.
_REPLAYS = 2  # How often a group is trained on, on average.


class Ranker:
    """Queries use `served`, a running mean of the weights, so `train` can work on its own copy meanwhile."""

    def __init__(self, seed: int) -> None:
        weights = np.zeros((WIDTH + 2, LANES), np.float32)
        weights[:WIDTH, 1:] = np.random.default_rng(seed).normal(0, WIDTH**-0.5, (WIDTH, LANES - 1))
        weights[:WIDTH, 0], weights[-1, 0] = [feature.prior for feature in FEATURES], 1
        # The weights, Adam's two moments, and the weights' running mean.
        self._layers = aligned_zeros((4, *weights.shape), np.float32)
        self._layers[[0, 3]] = weights
        self._moments = np.zeros((2, WIDTH))  # The features' means, and their mean squares.
        self._features = np.zeros((0, GROUP, WIDTH), np.uint8)
        self._marks = np.zeros((0, 3, GROUP), np.float32)
        self.studied = self._replayed = 0
        self.served = self._to_serve(self._scaling())

    def score(self, features: Array) -> Array:
        return forward(features, self.served)

    def train(self, features: Array, marks: Array, key: int) -> Array:
        """Add a window's groups to the buffer, and take the steps that are due. Returns the weights to serve."""
        places = (self.studied + np.random.default_rng(key).permutation(len(marks))) % _GROUPS
        self.studied += len(marks)
        held, steps = min(self.studied, _GROUPS), self._replayed // BATCH
        self._features, self._marks = with_room(self._features, held), with_room(self._marks, held)
        self._features[places], self._marks[places] = (
            features * np.float32(1 / GRAIN) + np.float32(0.5),
            marks,
        )
        some = features.reshape(-1, WIDTH)[::13]
        moments = np.array([some.sum(axis=0), (some * some).sum(axis=0)]) / len(some)
        self._moments += (moments - self._moments) * (len(marks) / min(self.studied, 100 * _GROUPS))

        # A young ranker has the most to learn.
        self._replayed += len(marks) * _REPLAYS * (4 if held < _GROUPS // 2 else 1)
        if self._replayed // BATCH == steps:
            return self.served
        buffer, scaling = (self._features[:held], self._marks[:held], self.studied), self._scaling()
        scratch = aligned_zeros((2, max(WIDTH + 2, GROUP), LANES), np.float32)
        descend(self._layers, scaling, buffer, steps, self._replayed // BATCH, key, scratch)
        return self._to_serve(scaling)

    def state(self) -> State:
        held = min(self.studied, _GROUPS)
        arrays = {"layers": self._layers, "served": self.served, "moments": self._moments}
        buffer = {"features": self._features[:held], "marks": self._marks[:held]}
        return arrays | buffer | {"groups": self.studied, "replayed": self._replayed, "names": NAMES}

    def restore(self, state: State | None) -> None:
        """Features are matched by name. One that the saved ranker did not have starts at weight zero."""
        if state is None:  # Format 1 had other features altogether.
            return
        saved = {name: column for column, name in enumerate(state["names"])}
        columns = np.array([saved.get(name, -1) for name in NAMES])

        def matched(array: Array, axis: int, after: tuple[int, ...] = ()) -> Array:
            if list(saved) == list(NAMES) and array.flags.writeable:  # A reader then need not load it.
                return array
            taken: Array = array.take([*columns, *after], axis)
            np.moveaxis(taken, axis, 0)[np.flatnonzero(columns < 0)] = 0
            return taken

        self._layers, self.served[:] = (
            matched(state["layers"], 1, (-2, -1)),
            matched(state["served"], 0, (-2, -1)),
        )
        self._moments, self._features = matched(state["moments"], 1), matched(state["features"], 2)
        self._marks = state["marks"]
        self.studied, self._replayed = state["groups"], state["replayed"]

    def _scaling(self) -> Array:
        """Each feature's mean and spread. The floor keeps a nearly constant feature from being blown up."""
        mean, square = self._moments
        return np.array([mean, np.sqrt(square - mean * mean + 2)], np.float32)

    def _to_serve(self, scaling: Array) -> Array:
        """The running mean of the weights, with the standardising folded in."""
        served = aligned_zeros((WIDTH + 2, LANES), np.float32)
        served[:] = self._layers[3]
        served[:WIDTH] /= scaling[1, :, None]
        served[WIDTH] -= (scaling[0, :, None] * served[:WIDTH]).sum(axis=0)
        return served
