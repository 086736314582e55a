"""Each node's features in the last few snapshots that held it."""

import numpy as np

from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks

_BLOCK = 4096


class History:
    """Features are kept as offsets from the base vectors, so that a refit carries a node's past along."""

    def __init__(self, model: Model, steps: int, dim: int) -> None:
        self.base = model.table("base", (dim,))
        self.offsets = model.table("offsets", (steps, dim))  # A ring for each node.
        self.counts = model.table("snapshots", (), np.int32)
        self._steps = steps

    def newest_offsets(self, rows: Array) -> Array:
        offsets: Array = self.offsets.values[rows, (self.counts.values[rows] - 1) % self._steps]
        return offsets

    def latest(self, rows: Array) -> Array:
        """The newest features of some rows."""
        features = self.base.read(rows)

        def add(first: int, last: int) -> None:
            features[first:last] += self.newest_offsets(rows[first:last])

        over_blocks(add, len(rows), _BLOCK)
        return features

    def append(self, rows: Array, features: Array, anchor: float) -> None:
        """Add a step to these rows, pulled back toward the base by the share `anchor`, or all features would merge."""
        self.append_offsets(rows, (1 - anchor) * (features - self.base.read(rows)))

    def append_offsets(self, rows: Array, offsets: Array) -> None:
        """Add a step, given as offsets from the base."""

        def write(first: int, last: int) -> None:
            block = rows[first:last]
            self.offsets.values[block, self.counts.values[block] % self._steps] = offsets[first:last]

        over_blocks(write, len(rows), _BLOCK)
        self.counts.values[rows] += 1

    def lengths(self, rows: Array) -> Array:
        """How many steps each row's history holds."""
        lengths: Array = np.minimum(self.counts.values[rows], self._steps)
        return lengths
