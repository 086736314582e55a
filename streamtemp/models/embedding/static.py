"""A fresh embedding of each window: the baseline that the temporal models must beat."""

from typing import Any, ClassVar

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.models.embedding.alignment import embed_next
from streamtemp.models.embedding.vector_model import VectorModel
from streamtemp.models.model import Apply
from streamtemp.models.settings import BaseSettings, Settings
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot


class StaticSettings(BaseSettings):
    """The settings that `Static` describes."""

    base: str = "deepwalk"
    warm: bool = True
    unit: bool = True
    align: bool = True
    carry: bool = True


class Static(VectorModel):
    """A static embedding of each window's graph alone, rotated onto the nodes' last vectors.

    This is the control for the temporal models: it knows the past only through its warm start and the rotation.

    Settings
    --------
    dim, scorer, base
        The length of a vector (64); `cosine` or `hadamard`; and the static method (`deepwalk`).
    warm, unit, align : bool
        Start the base from the last vectors; scale rows to length 1; rotate them onto the last vectors by
        orthogonal Procrustes. All are on by default.
    carry : bool
        An absent node keeps its last vector (the default). Otherwise it gets zeros.

    References
    ----------
    Saha, Williams, Hasan, Joty and Varberg, "Models for Capturing Temporal Smoothness in Evolving Networks for
    Learning Latent Representation of Nodes", 2018.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "static", settings={"dim": 4})
    >>> _ = engine.push(list("abcabd"), list("bcacda"), [0, 1, 2, 3600, 3601, 3602]) + engine.flush()
    >>> engine.vectors(["a", "d"]).shape
    (2, 4)
    """

    schema: ClassVar[type[Settings]] = StaticSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "static") -> None:
        super().__init__(network, settings, name)
        self._base = self.settings.embedder()

    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        return self._writing(snapshot, self._fit(snapshot, self.embedding.read(snapshot.nodes)))

    def _fit(self, snapshot: Snapshot, last: Array) -> Array:
        modes = self.settings.model_dump(include={"warm", "unit", "align"})
        return embed_next(self._base, snapshot.links, last, self.key(snapshot, "base") >> 1, **modes)

    def _writing(self, snapshot: Snapshot, vectors: Array) -> Apply:
        absent = snapshot.nodes[:0]
        if not self.settings.carry and snapshot.number > 1:
            before = np.flatnonzero(self.network.nodes.last_active.values == snapshot.number - 1)
            absent = np.setdiff1d(before, snapshot.nodes, assume_unique=True)

        def write() -> None:
            self.embedding.write(absent, np.zeros((len(absent), self.settings.dim), np.float32))
            self.embedding.write(snapshot.nodes, vectors)

        return write
