"""Unified Temporal Graph (Huang et al. 2024): rank a whole snapshot's edges, then remember it."""

from dataclasses import replace

import numpy as np

from streamtemp.errors import SettingsError
from streamtemp.evaluation.protocols.batches import Batching
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.protocol import Figures, TimeSplit
from streamtemp.evaluation.protocols.ranking import Negatives
from streamtemp.evaluation.protocols.trial import Trial
from streamtemp.windows.snapshot import Asking


class UTG(TimeSplit):
    """The Unified Temporal Graph protocol: MRR and Hits@10 over the edges of the last 15% of the snapshots.

    Weights are learned from the first 70%. A pair counts once in a snapshot, and has no time but the snapshot's.
    Each snapshot is ranked whole, with TGB's negatives, before the model remembers it.

    Parameters
    ----------
    log : Log
        The events.
    window : str
        The length of a snapshot, such as "7d".
    split : {"test", "validation"}
        Which events are scored. Under "validation", no test event is scored or learned.

    Raises
    ------
    InputError
        If the log has too few snapshots to split.
    SettingsError
        If an argument is not one of those described.

    Examples
    --------
    >>> from streamtemp.evaluation.protocols import Log
    >>> from streamtemp.models.baselines import EdgeBank
    >>> from streamtemp.ingest.events import EventBatch
    >>> import numpy as np, pyarrow as pa
    >>> hour = np.arange(1000)  # Ten pairs take turns to meet.
    >>> log = Log.of(EventBatch(pa.array(hour % 10), pa.array(10 + hour % 10), hour * 3_600_000_000))
    >>> UTG(log, window="1d").run(EdgeBank)
    {'mrr': 1.0, 'hits@10': 1.0}

    References
    ----------
    Huang et al. (2024), "UTG: Towards a Unified View of Snapshot and Event Based Models for Temporal Graphs".
    """

    name = "utg"
    asking = Asking.AT_TIMES

    def __init__(self, log: Log, window: str = "7d", split: str = "test") -> None:
        self.batches = Batching(window, log, whole=True)  # No snapshot is shared by two parts.
        if self.batches.size:
            raise SettingsError(f"UTG's window is the length of a snapshot, such as 7d, not {window}.")
        width = self.batches.width
        super().__init__(_discretised(log, width), window, split)
        cuts = np.ceil(np.quantile(np.unique(self.log.time // width), [0.70, 0.85])).astype(np.int64)
        self.parts = self.log.cut(*((cuts + 1) * width - 1).tolist())
        self.scored = len(self.held_out)
        self.negatives = Negatives(self.log, self.parts[0], self.held_out, min(log.nodes, 1000))

    def measure(self, trial: Trial) -> Figures:
        return self.negatives.rank(trial, self.stream(trial))

    @property
    def notes(self) -> list[str]:
        return [self.negatives.note, f"Snapshots are {self.window} long. The records on UCI use 7d."]


def _discretised(log: Log, width: int) -> Log:
    """The log with one edge for each pair in each snapshot ⌈(t − first t) / width⌉.

    An edge's time is the middle of its snapshot, and the edges of a snapshot are sorted by id.
    """
    ids = -((log.time[0] - log.time) // width)
    order = np.lexsort((log.dst, log.src, ids))
    firsts = np.flatnonzero(np.diff(np.stack([ids, log.src, log.dst])[:, order], prepend=-1).any(axis=0))
    weight = None if log.events.weight is None else np.add.reduceat(log.events.weight[order], firsts)
    edges, time = log[order[firsts]], ids[order[firsts]] * width + width // 2
    return replace(edges, events=replace(edges.events, time=time, weight=weight))
