"""One run of one model, which a protocol scores and teaches in turn."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from streamtemp.errors import SettingsError
from streamtemp.evaluation.protocols.batches import Batch
from streamtemp.evaluation.protocols.log import Log
from streamtemp.graph.network import Network
from streamtemp.graph.questions import Questions
from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Asking, Snapshot
from streamtemp.windows.windower import Window


class Trial:
    """Feeds a model without an engine, turning the log's node numbers into rows. An unheard-of node has row -1."""

    def __init__(
        self, log: Log, kind: type[Model], settings: Mapping[str, Any], seed: int, asking: Asking
    ) -> None:
        self.network = Network(log.bipartite, log.undirected, seed)
        self.model, self._asking = kind(self.network, kind.schema.parse(settings)), asking
        self._rows = np.full(log.nodes, -1, np.int32)

    def score(self, src: Array, dst: Array, times: Array | None = None) -> Array:
        """Score each pair at its time, or else as the last learned window ended.

        If a batch has been admitted, a question sees those of its events that are earlier than its own time.
        """
        network, recent, src, dst = self.network, self.network.recent, self._rows[src], self._rows[dst]
        questions = Questions.of(src, recent.closed, network.now if times is None else times)
        if recent.learning > recent.closed:
            admitted = recent.arrays.time[recent.closed : recent.learning]
            cuts = recent.closed + admitted.searchsorted(questions.times)
            questions, dst = Questions.of(network.as_of(src, cuts), cuts, times), network.as_of(dst, cuts)
        scores = np.asarray(self.model.retriever().score(questions, dst))
        # Nothing compares above NaN, so it would be ranked first.
        if scores.shape != src.shape or not np.isfinite(scores).all():
            raise SettingsError(f"{type(self.model).__name__}.score must give a finite number for each pair.")
        return scores

    @contextmanager
    def holding_out(self, part: Log, batch: Batch) -> Iterator[None]:
        """Let a batch be scored, and then learn it with frozen weights.

        It is admitted beforehand only if the protocol shows earlier events, and the model can read them.
        """
        if self._asking is Asking.AT_EVENTS and self.model.retriever().live:
            admitted = self._admit(part, batch)
            yield
        else:
            yield
            admitted = self._admit(part, batch)
        self._learn(admitted, train=False)

    def learn_all(self, part: Log, batches: Iterable[Batch], train: bool) -> None:
        for batch in batches:
            self._learn(self._admit(part, batch), train)

    def _admit(self, part: Log, batch: Batch) -> Snapshot:
        network, events = self.network, part.events.slice(batch.first, batch.stop)
        src, dst = part.src[batch.first : batch.stop], part.dst[batch.first : batch.stop]
        window = Window(network.windows, batch.start, batch.end, batch.elapsed, events)
        snapshot = network.open(window, self._rows[src], self._rows[dst])
        self._rows[src], self._rows[dst] = snapshot.src, snapshot.dst
        return replace(snapshot, asking=self._asking)

    def _learn(self, snapshot: Snapshot, train: bool) -> None:
        self.model.learn(snapshot, train)
        self.network.absorb(snapshot)
