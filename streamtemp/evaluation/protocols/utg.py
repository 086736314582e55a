"""Unified Temporal Graph (Huang et al. 2024): rank a whole snapshot's edges, then remember it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamtemp.errors import SettingsError
from streamtemp.evaluation.protocols.batches import Batch, Batching
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.protocol import Figures, TimeSplit
from streamtemp.evaluation.protocols.ranking import Negatives
from streamtemp.evaluation.protocols.trial import Trial


class UTG(TimeSplit):
    """MRR over the edges of the last 15% of the snapshots, with weights from the first 70%.

    A pair counts once in a snapshot, and an edge has no time but its snapshot's.
    """

    name = "utg"

    def __init__(self, log: Log, window: str = "7d", split: str = "test") -> None:
        self._batching = Batching(window, log.time_unit)
        if self._batching.size:
            raise SettingsError(f"UTG's window is the length of a snapshot, such as 7d, not {window}.")
        width, self.batches = self._batching.width, self._snapshots
        super().__init__(_discretised(log, width), window, split)
        cuts = np.ceil(np.quantile(np.unique(self.log.time // width), [0.70, 0.85])).astype(np.int64)
        self.parts = self.log.cut(*((cuts + 1) * width - 1).tolist())
        self.scored = len(self.asked)
        self.negatives = Negatives(self.log, self.parts[0], self.asked, min(log.nodes, 1000))

    def measure(self, trial: Trial) -> Figures:
        return self.negatives.rank(trial, self.stream(trial))

    @property
    def notes(self) -> list[str]:
        return [self.negatives.note, f"Snapshots are {self.window} long. The records on UCI use 7d."]

    def _snapshots(self, part: Log) -> Iterator[Batch]:
        """No snapshot is shared by two parts, so even the last is whole."""
        return (batch._replace(end=batch.start + self._batching.width) for batch in self._batching(part))


def _discretised(log: Log, width: int) -> Log:
    """Snapshot ⌈(t − first t) / width⌉ holds each of its pairs once, at its middle, in the order of their ids."""
    ids = -((log.time[0] - log.time) // width)
    order = np.lexsort((log.dst, log.src, ids))
    firsts = np.flatnonzero(np.diff(np.stack([ids, log.src, log.dst])[:, order], prepend=-1).any(axis=0))
    weight = None if log.events.weight is None else np.add.reduceat(log.events.weight[order], firsts)
    edges, time = log[order[firsts]], ids[order[firsts]] * width + width // 2
    return replace(edges, events=replace(edges.events, time=time, weight=weight))
