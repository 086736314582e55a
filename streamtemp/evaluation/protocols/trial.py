"""One run of one model, which a protocol scores and teaches in turn."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streamtemp.errors import SettingsError
from streamtemp.evaluation.protocols.batches import Batch
from streamtemp.evaluation.protocols.log import Log
from streamtemp.graph.network import Network
from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array
from streamtemp.windows.windower import Window


class Trial:
    """Feeds a model without an engine, turning the log's node numbers into rows. An unlearned node has row -1."""

    def __init__(self, log: Log, kind: type[Model], settings: Mapping[str, Any], seed: int) -> None:
        self.network = Network(log.bipartite, log.undirected, seed)
        self.model = kind(self.network, kind.schema.parse(settings))
        self._rows = np.full(log.nodes, -1, np.int32)

    def score(self, src: Array, dst: Array) -> Array:
        scores = np.asarray(self.model.score(self._rows[src], self._rows[dst]))
        # Nothing compares above NaN, so it would be ranked first.
        if scores.shape != src.shape or not np.isfinite(scores).all():
            raise SettingsError(f"{type(self.model).__name__}.score must give a finite number for each pair.")
        return scores

    def learn(self, part: Log, batch: Batch, train: bool) -> None:
        network, events = self.network, part.events.slice(batch.first, batch.stop)
        src, dst = part.src[batch.first : batch.stop], part.dst[batch.first : batch.stop]
        window = Window(network.windows, batch.start, batch.end, batch.elapsed, events)
        rows = network.admit(window, self._rows[src], self._rows[dst])
        snapshot = network.snapshot(window, *rows)
        self.model.learn(snapshot, train)
        network.absorb(snapshot)
        self._rows[src], self._rows[dst] = rows

    def learn_all(self, part: Log, batches: Iterable[Batch], train: bool) -> None:
        for batch in batches:
            self.learn(part, batch, train)
