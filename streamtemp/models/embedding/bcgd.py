"""BCGD: a non-negative factorisation of each window, whose rows stay near their last values."""

from typing import Any

import numpy as np
from pydantic import Field

from streamtemp.graph.network import Network
from streamtemp.models.embedding.factorisation import descend, restart
from streamtemp.models.embedding.vector_model import VectorModel
from streamtemp.models.model import Apply
from streamtemp.models.settings import VectorSettings
from streamtemp.numeric.arrays import State
from streamtemp.numeric.dense import gram
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot


class BCGDSettings(VectorSettings):
    """The settings that `BCGD` describes."""

    smoothness: float = Field(10.0, ge=0, le=1e6)
    sweeps: int = Field(300, ge=1, le=10_000)


class BCGD(VectorModel):
    """Incremental block-coordinate gradient descent.

    With A a window's adjacency matrix and z'_u a node's last vector, it minimises, over non-negative rows of unit
    length::

        ‖A − Z·Zᵀ‖² + λ·Σ_u (1 − z_u·z'_u)

    Only the window's nodes move. All others enter through ZᵀZ, a running sum, so they cost a window nothing.

    Settings
    --------
    dim, scorer
        The length of a vector (64), and `cosine` or `hadamard`.
    smoothness : float
        λ, the pull of a row toward its last value (10).
    sweeps : int
        The most sweeps in a window (300).

    References
    ----------
    Zhu, Guo, Yin, Ver Steeg and Galstyan, "Scalable Temporal Latent Space Inference for Link Prediction in Dynamic
    Social Networks", IEEE TKDE, 2016.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "bcgd", settings={"dim": 4})
    >>> _ = engine.push(list("abcabd"), list("bcacda"), [0, 1, 2, 3600, 3601, 3602]) + engine.flush()
    >>> engine.vectors(["a", "d"]).shape
    (2, 4)
    """

    schema = BCGDSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "bcgd") -> None:
        super().__init__(network, settings, name)
        self._gram: Array = np.zeros((self.settings.dim, self.settings.dim))

    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        prior = self.embedding.read(snapshot.nodes)
        rest, nodes = self._gram - _products(prior), self.network.nodes.count + int(snapshot.new.sum())
        z = restart(snapshot.links, prior, self.key(snapshot, "corners"))
        descend(snapshot.links, z, prior, rest, nodes, self.settings.smoothness, self.settings.sweeps)
        total = rest + _products(z)

        def apply() -> None:
            self.embedding.write(snapshot.nodes, z)
            self._gram = total

        return apply

    def drop(self, gone: Array) -> None:
        self._gram = self._gram - _products(self.embedding.read(np.flatnonzero(gone)))

    def state(self) -> State:
        return super().state() | {"gram": self._gram}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._gram = state["gram"]


def _products(rows: Array) -> Array:
    """ZᵀZ in double precision, because single precision's errors would pile up in the running sum."""
    precise = rows.astype(np.float64)
    return gram(precise, precise)
