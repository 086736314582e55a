"""The Temporal Graph Benchmark (Huang et al. 2023): rank a batch of events, then remember it."""

from streamtemp.evaluation.protocols.batches import Batching
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.protocol import Figures, TimeSplit
from streamtemp.evaluation.protocols.ranking import Negatives
from streamtemp.evaluation.protocols.trial import Trial


class TGB(TimeSplit):
    """MRR over the last 15% of the events, with weights from the first 70%."""

    name = "tgb"

    def __init__(
        self, log: Log, window: str = "200events", split: str = "test", negatives: int = 1000
    ) -> None:
        super().__init__(log, window, split)
        self.batches: Batching = Batching(window, log.time_unit)
        self.parts = log.cut_at_quantiles()
        self.scored = len(self.asked)
        self.negatives = Negatives(log, self.parts[0], self.asked, negatives)

    def measure(self, trial: Trial) -> Figures:
        return self.negatives.rank(trial, self.stream(trial))

    @property
    def notes(self) -> list[str]:
        usual = "as in TGB's examples" if self.batches.size == 200 else "where TGB's examples use 200 events"
        return [
            self.negatives.note,
            f"Memory advances every {self.window}, {usual}. TPNet's records on Wikipedia and Review use 20.",
        ]
