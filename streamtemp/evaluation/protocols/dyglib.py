"""DyGLib (Yu et al. 2023), transductive: tell each event from one negative, 200 events at a time."""

import random
from collections.abc import Iterator

import numpy as np

from streamtemp.errors import InputError, SettingsError
from streamtemp.evaluation.protocols.batches import Batching
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.protocol import Figures, TimeSplit
from streamtemp.evaluation.protocols.trial import Trial
from streamtemp.numeric.arrays import distinct_pairs, pair_keys
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Asking

BATCH = 200


class DyGLib(TimeSplit):
    """DyGLib's transductive protocol: AP and AUC of each event against one negative.

    Weights are learned from the first 70% of the events, less those of a tenth of the nodes. The last 15% are
    scored. The metrics are taken within each 200 events and averaged, whatever the window. A model that reads
    open windows, such as `blend`, sees every event of an earlier time, as DyGLib's neighbour samplers do.

    Parameters
    ----------
    log : Log
        The events.
    window : str
        How often the model learns, such as "20events" or "1h".
    split : {"test", "validation"}
        Which events are scored. Under "validation", no test event is scored or learned.
    negatives : {"random", "historical", "inductive"}
        The event's source with any destination; a pair that met before the batch but not during it; or such
        a pair that first met in the scored part.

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
    >>> protocol = DyGLib(log, window="20events")
    >>> protocol.scored, list(protocol.run(EdgeBank))
    (150, ['ap', 'auc'])

    References
    ----------
    Yu et al. (2023), "Towards Better Dynamic Graph Learning: New Architecture and Unified Library".
    """

    name = "dyglib"
    asking = Asking.AT_EVENTS

    def __init__(
        self, log: Log, window: str = "200events", split: str = "test", negatives: str = "random"
    ) -> None:
        super().__init__(log, window, split)
        if negatives not in ("random", "historical", "inductive"):
            raise SettingsError(f"The negatives are random, historical or inductive, not {negatives!r}.")
        self.batches = Batching(window, log)
        training, validation, test = log.cut_at_quantiles()
        self.parts = _without_new_nodes(log, training), validation, test
        self.scored, self._strategy = len(self.held_out), negatives
        self._spans = [slice(first, first + BATCH) for first in range(0, self.scored, BATCH)]
        self._sources, self._destinations = np.unique(log.src), np.unique(log.dst)
        rng = np.random.RandomState(2 if split == "test" else 0)
        keys = np.concatenate(list(self._random(rng) if negatives == "random" else self._past(rng)))
        self.negatives = keys >> 32, keys & 0xFFFFFFFF

    def measure(self, trial: Trial) -> Figures:
        from sklearn.metrics import average_precision_score, roc_auc_score

        src, dst = np.stack([(self.held_out.src, self.held_out.dst), self.negatives], axis=1)
        scores = np.empty((2, self.scored))
        for batch in self.stream(trial):
            events = np.s_[:, batch.first : batch.stop]
            times = np.tile(self.held_out.time[batch.first : batch.stop], 2)
            scores[events] = trial.score(src[events].ravel(), dst[events].ravel(), times).reshape(2, -1)
        truth = np.repeat([[1], [0]], self.scored, axis=1)
        batches = [(truth[:, span].ravel(), scores[:, span].ravel()) for span in self._spans]
        metrics = {"ap": average_precision_score, "auc": roc_auc_score}
        return {name: float(np.mean([of(*batch) for batch in batches])) for name, of in metrics.items()}

    @property
    def notes(self) -> list[str]:
        drawn = "DyGLib's own draws" if self._strategy == "random" else "redrawn by DyGLib's recipe"
        return [
            f"The {self._strategy} negatives are {drawn}.",
            f"Memory advances every {self.window}, and in DyGLib every {BATCH} events. Like the record holders, a "
            "model that reads open windows also sees every event of an earlier time. The baselines do not.",
        ]

    def _random(self, rng: np.random.RandomState) -> Iterator[Array]:
        """The event's own source, and any destination of the whole log, even the true one."""
        for span in self._spans:
            src = self.held_out.src[span]
            rng.randint(len(self._sources), size=len(src))  # DyGLib draws sources too, and discards them.
            yield pair_keys(src, self._destinations[rng.randint(len(self._destinations), size=len(src))])

    def _past(self, rng: np.random.RandomState) -> Iterator[Array]:
        """Pairs that met before the batch but not during it. Inductive ones first met in the scored part."""
        keys, time = pair_keys(self.log.src, self.log.dst), self.log.time
        arrivals = np.sort(np.unique(keys, return_index=True)[1])
        if self._strategy == "inductive":
            arrivals = arrivals[time[arrivals] >= self.held_out.time[0]]
        pairs, generator = keys[arrivals], np.random.default_rng(rng.randint(2**31))
        for span in self._spans:
            batch = self.held_out[span]
            first, stop = time.searchsorted(batch.time[0]), time.searchsorted(batch.time[-1], "right")
            active, known = np.unique(keys[first:stop]), int(arrivals.searchsorted(first))
            drawn = pairs[generator.choice(known, min(len(batch) + len(active), known), replace=False)]
            drawn = drawn[~np.isin(drawn, active)][: len(batch)]
            yield np.concatenate([self._any_other(batch, len(batch) - len(drawn), generator), drawn])

    def _any_other(self, batch: Log, count: int, rng: np.random.Generator) -> Array:
        """Random pairs of any source and any destination, except the batch's own."""
        own, width = distinct_pairs(batch.src, batch.dst), len(self._destinations)
        possible = len(self._sources) * width
        places = rng.choice(possible, min(count + len(own), possible), replace=False)
        drawn = pair_keys(self._sources[places // width], self._destinations[places % width])
        drawn = drawn[~np.isin(drawn, own)]
        if count and not len(drawn):
            raise InputError("A batch holds every possible pair of nodes, which leaves no negatives.")
        return np.resize(drawn, count)


def _without_new_nodes(log: Log, training: Log) -> Log:
    """Remove the training events of a tenth of the nodes, drawn from those that are active later."""
    later = log[len(training) :]
    # The published draw depends on the order in which a set holds these numbers, counted from 1.
    active = list(set((later.src + 1).tolist()).union(set((later.dst + 1).tolist())))
    hidden = np.array(random.Random(2020).sample(active, min(int(0.1 * log.nodes), len(active)))) - 1
    return training[np.flatnonzero(~np.isin(training.src, hidden) & ~np.isin(training.dst, hidden))]
