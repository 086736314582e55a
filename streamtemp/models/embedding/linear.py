"""What the two linear-transformation models share: they score, search and export the forecast φ·W."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from streamtemp.graph.network import Network
from streamtemp.models.embedding.static import Static, StaticSettings
from streamtemp.models.embedding.transition import Heterogeneous, Homogeneous
from streamtemp.models.model import Apply
from streamtemp.models.settings import Settings
from streamtemp.numeric.arrays import State
from streamtemp.numeric.dense import BLOCK
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import dot
from streamtemp.numeric.threads import over_blocks, serial_blas
from streamtemp.windows.snapshot import Snapshot


class LinearSettings(StaticSettings):
    """The settings that `HomoLT` describes."""

    ridge: float = Field(1.0, ge=0, le=1e12)
    identity: bool = False  # The control W = I.


class LinearTransformation(Static):
    """Static embeddings φ, and a matrix W fitted to how returning nodes' vectors change from window to window.

    Every window changes W, and with it every node's forecast. Forecasts are therefore not stored, so that a window
    costs no more than its own nodes do. The first search after a window works them all out, and later ones reuse that.
    """

    schema: ClassVar[type[Settings]] = LinearSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "linear") -> None:
        super().__init__(network, settings, name)
        self._sums, self._steps = self.estimator.empty(self.settings.dim), 0
        self._transposed: Array = np.eye(self.settings.dim, dtype=np.float32)  # Wᵀ
        self._all_forecasts: Array | None = None

    @property
    @abstractmethod
    def estimator(self) -> Homogeneous | Heterogeneous:
        """How the steps so far make one W."""

    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        last = self.embedding.read(snapshot.nodes)
        vectors = self._fit(snapshot, last)
        write = self._writing(snapshot, vectors)
        sums, steps, transposed = self._sums, self._steps, self._transposed
        if train and last.any() and not self.settings.identity:
            old, steps = last.astype(np.float64), steps + 1  # A newcomer's zeros add nothing to either sum.
            with serial_blas():
                sums = self.estimator.after(sums, steps, old.T @ old, old.T @ vectors)
                transposed = np.ascontiguousarray(self.estimator.matrix(sums, steps).T, np.float32)

        def apply() -> None:
            write()
            self._sums, self._steps, self._transposed, self._all_forecasts = sums, steps, transposed, None

        return apply

    def forecast(self, nodes: Array) -> Array:
        # Sampled pairs name the same nodes many times.
        rows, places = np.unique(nodes, return_inverse=True)
        return self._transformed(self.embedding.read(rows)).take(places, axis=0)

    def all_forecasts(self) -> Array:
        if self._all_forecasts is None:
            self._all_forecasts = self._transformed(self.embedding.values[: self.network.nodes.size])
        return self._all_forecasts

    def drop(self, gone: Array) -> None:
        self._all_forecasts = None

    def state(self) -> State:
        return super().state() | {"sums": self._sums, "steps": self._steps, "transposed": self._transposed}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._sums, self._steps, self._transposed = state["sums"], state["steps"], state["transposed"]
        self._all_forecasts = None

    def _transformed(self, vectors: Array) -> Array:
        out = np.empty_like(vectors)
        over_blocks(partial(transform, vectors, self._transposed, out), len(vectors), BLOCK)
        return out


@kernel
def transform(vectors: Array, transposed: Array, out: Array, start: int, stop: int) -> None:
    """Write `out[start:stop] = vectors[start:stop]·W`, given Wᵀ. The matrices are (rows, dim) and (dim, dim).

    Unlike BLAS, this gives a row the same bits alone as in any batch.
    """
    for row in range(start, stop):
        for column in range(len(transposed)):
            out[row, column] = dot(vectors, row, transposed, column)
