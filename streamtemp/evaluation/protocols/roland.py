"""ROLAND's live update (You, Du and Leskovec 2022): predict a tenth of each week, then learn the rest."""

from itertools import pairwise

import numpy as np

from streamtemp.errors import InputError
from streamtemp.evaluation.protocols.batches import Batching
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.protocol import Figures, Protocol
from streamtemp.evaluation.protocols.trial import Trial
from streamtemp.ingest.times import SECOND
from streamtemp.numeric.arrays import pair_keys
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.windows.snapshot import Asking

_DRAWN, _KEPT = 1500, 1000  # Negatives for each source, before and after its true pairs are removed.
_SOURCES = 2048  # The most sources that are scored in one call, which bounds the memory of a busy week.


class ROLAND(Protocol):
    """ROLAND's live update: MRR of each source's best true destination, averaged over sources, then weeks.

    Each calendar week's events are split at random, 80/10/10, anew for each seed. The test tenth is scored and
    never learned. The model then learns the rest of the week, weights included.

    Parameters
    ----------
    log : Log
        The events.
    window : str, optional
        Cuts what is learned of a week into smaller windows, such as "1d". By default a week is one window.
    split : {"test", "validation"}
        Which events are scored. The test tenth is never learned.

    Raises
    ------
    InputError
        If fewer than two weeks have ten events.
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
    >>> protocol = ROLAND(log)
    >>> len(protocol.weeks), protocol.run(EdgeBank)
    (7, {'mrr': 1.0})

    References
    ----------
    You, Du and Leskovec (2022), "ROLAND: Graph Learning Framework for Dynamic Graphs".
    """

    name = "roland"
    asking = Asking.BEFORE_WINDOW
    redraws = True

    def __init__(self, log: Log, window: str | None = None, split: str = "test") -> None:
        super().__init__(log, window or "week", split)
        self._batches = Batching(window or f"{len(log)}events", log)
        starts = np.unique(_weeks(log.time), return_index=True)[1].tolist()
        self.weeks = [log[i:j] for i, j in pairwise([*starts, len(log)]) if j - i >= 10]
        if len(self.weeks) < 2:
            raise InputError("ROLAND needs at least two calendar weeks with ten or more events each.")
        self.scored = sum(len(self._split(np.arange(len(week)))[0]) for week in self.weeks[1:])

    def measure(self, trial: Trial) -> Figures:
        means = []
        for number, week in enumerate(self.weeks):
            rng = np.random.default_rng(key_for(trial.network.seed, number, "roland"))
            held_out, learned = (week[np.sort(places)] for places in self._split(rng.permutation(len(week))))
            if number:
                means.append(np.mean(1 / _ranks(trial, held_out, rng)))
            trial.learn_all(learned, self._batches(learned), train=True)
        return {"mrr": float(np.mean(means))}

    @property
    def notes(self) -> list[str]:
        return [
            "Each week's 80/10/10 split and the negatives are redrawn for every seed.",
            "After a week is scored, the model learns its training and validation events. ROLAND's own models "
            "learn the former, and stop early on the latter.",
        ]

    def _split(self, places: Array) -> tuple[Array, Array]:
        """Divide a week's shuffled events into those that are scored and those that are then learned."""
        training = len(places) * 8 // 10
        known = training + len(places) // 10
        return places[known:] if self.split == "test" else places[training:known], places[:known]


def _weeks(time: Array) -> Array:
    """The day on which each event's week begins: a Monday, or the first of January."""
    seconds = (time / SECOND).astype(np.float32).astype(np.int64)  # ROLAND's loaders round them so.
    days = seconds // 86_400
    new_year = days.astype("datetime64[D]").astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64)
    starts: Array = np.maximum(days - (days + 3) % 7, new_year)
    return starts


def _ranks(trial: Trial, held_out: Log, rng: np.random.Generator) -> Array:
    """The rank of each source's best true destination. A tie counts against the model.

    Negatives are drawn with replacement from all nodes, future ones too.
    """
    sources, ranks = np.unique(held_out.src), []
    for first in range(0, len(sources), _SOURCES):
        some = sources[first : first + _SOURCES]
        own = np.isin(held_out.src, some)
        src, dst = held_out.src[own], held_out.dst[own]
        drawn = rng.integers(held_out.nodes, size=(len(some), _DRAWN))
        kept = ~np.isin(pair_keys(some[:, None], drawn), pair_keys(src, dst))
        kept &= kept.cumsum(axis=1) <= _KEPT
        owners = kept.nonzero()[0]
        scores = trial.score(np.concatenate([src, some[owners]]), np.concatenate([dst, drawn[kept]]))
        best = np.full(len(some), -np.inf)
        np.maximum.at(best, some.searchsorted(src), scores[: len(src)])
        ranks.append(1 + np.bincount(owners[scores[len(src) :] >= best[owners]], minlength=len(some)))
    return np.concatenate(ranks)
