"""Each node's features in the last few snapshots that held it."""

from typing import NamedTuple

import numpy as np

from streamtemp.kernels.jit import Array
from streamtemp.models.model import Model


class Sequences(NamedTuple):
    features: (
        Array  # By node, then from the oldest step to the newest. Steps past a node's length are padding.
    )
    lengths: Array


class History:
    """Features are kept as offsets from the base vectors, so that a refit carries a node's past along."""

    def __init__(self, model: Model, steps: int, dim: int) -> None:
        self.base = model.table("base", (dim,))
        self._steps = steps
        self._offsets = model.table("offsets", (steps, dim))  # A ring for each node.
        self._count = model.table("snapshots", (), np.int32)

    def latest(self, rows: Array) -> Array:
        features: Array = self._offsets.values[rows, (self._count.values[rows] - 1) % self._steps]
        features += self.base.read(rows)
        return features

    def append(self, rows: Array, features: Array, anchor: float) -> None:
        """Add a step, drawn back toward the base by a share: averaging alone would merge all features."""
        offsets = (1 - anchor) * (features - self.base.read(rows))
        self._offsets.values[rows, self._count.values[rows] % self._steps] = offsets
        self._count.values[rows] += 1

    def lengths(self, rows: Array) -> Array:
        lengths: Array = np.minimum(self._count.values[rows], self._steps)
        return lengths

    def sequences(self, rows: Array) -> Sequences:
        lengths = self.lengths(rows)
        slots = ((self._count.values[rows] - lengths)[:, None] + np.arange(lengths.max())) % self._steps
        return Sequences(self._offsets.values[rows[:, None], slots] + self.base.read(rows)[:, None], lengths)
