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
    base: str = "deepwalk"
    warm: bool = True
    unit: bool = True
    align: bool = True
    carry: bool = True


class Static(VectorModel):
    """φₜ is the base's embedding of window t alone. With `carry`, an absent node keeps its last vector."""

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
            absent = np.setdiff1d(before, snapshot.nodes)

        def write() -> None:
            self.embedding.write(absent, np.zeros((len(absent), self.settings.dim), np.float32))
            self.embedding.write(snapshot.nodes, vectors)

        return write
