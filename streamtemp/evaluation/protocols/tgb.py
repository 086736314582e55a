"""The Temporal Graph Benchmark (Huang et al. 2023): rank a batch of events, then remember it."""

from streamtemp.evaluation.protocols.batches import Batching
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.protocol import Figures, TimeSplit
from streamtemp.evaluation.protocols.ranking import Negatives
from streamtemp.evaluation.protocols.trial import Trial
from streamtemp.windows.snapshot import Asking

# TGB's data sets by their number of events, with the negatives that its generators draw for each event.
DATASETS = {
    157_474: ("tgbl-wiki", 1000),
    4_873_540: ("tgbl-review", 100),
    22_809_486: ("tgbl-coin", 20),
    44_314_507: ("tgbl-comment", 20),
    67_169_570: ("tgbl-flight", 20),
    59_835: ("tgbl-uci", 1000),
    125_235: ("tgbl-enron", 1000),
    672_447: ("tgbl-subreddit", 1000),
    1_293_103: ("tgbl-lastfm", 2000),
}


class TGB(TimeSplit):
    """The protocol of the Temporal Graph Benchmark: MRR and Hits@10 over the last 15% of the events.

    Weights are learned from the first 70%. Each event's destination is ranked among negatives, of which up to half
    are its source's training destinations. The model is told the event's time, but sees none of a window's
    events until all of them have been ranked.

    Parameters
    ----------
    log : Log
        The events.
    window : str
        How often the model learns, such as "20events" or "1h".
    split : {"test", "validation"}
        Which events are scored. Under "validation", no test event is scored or learned.
    negatives : int, optional
        How many negatives each event is ranked among. One of TGB's own data sets, recognised by its number of
        events, gets as many as TGB gives it. Any other log gets 1000.
    live : bool
        Also show a model that reads open windows the earlier events of its window. TGB's examples hide them, but
        TPNet's code looks them up.

    Raises
    ------
    InputError
        If the log has too few distinct times to split.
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
    >>> TGB(log, window="20events", negatives=5).run(EdgeBank)
    {'mrr': 1.0, 'hits@10': 1.0}

    References
    ----------
    Huang et al. (2023), "Temporal Graph Benchmark for Machine Learning on Temporal Graphs".
    """

    name = "tgb"

    def __init__(
        self,
        log: Log,
        window: str = "200events",
        split: str = "test",
        negatives: int | None = None,
        live: bool = False,
    ) -> None:
        super().__init__(log, window, split)
        self.asking = Asking.AT_EVENTS if live else Asking.AT_TIMES
        self.batches = Batching(window, log)
        self.parts = log.cut_at_quantiles()
        self.scored = len(self.held_out)
        self._dataset, self._usual = DATASETS.get(len(log) + log.skipped + log.rejected, ("", 1000))
        count = self._usual if negatives is None else negatives
        self.negatives = Negatives(log, self.parts[0], self.held_out, count)

    def measure(self, trial: Trial) -> Figures:
        return self.negatives.rank(trial, self.stream(trial))

    @property
    def notes(self) -> list[str]:
        usual = "as in TGB's examples" if self.batches.size == 200 else "where TGB's examples use 200 events"
        known = f"This log has as many events as {self._dataset}, where TGB draws {self._usual:,} negatives."
        unknown = "TGB draws 20 to 2,000 negatives, by data set. This log matches none of its data sets."
        return [
            known if self._dataset else unknown,
            self.negatives.note,
            f"Memory advances every {self.window}, {usual}. TPNet's records on Wikipedia and Review use 20.",
            "As in TPNet's code, a model that reads open windows also sees every event of an earlier time. The "
            "baselines do not."
            if self.asking is Asking.AT_EVENTS
            else "A window's events are hidden while it is ranked. TPNet's code sees the earlier ones, as --live does.",
        ]
