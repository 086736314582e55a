"""TGB's way to rank a true destination among negatives, which UTG shares."""

from collections.abc import Iterable

import numpy as np

from streamtemp.errors import SettingsError
from streamtemp.evaluation.protocols.batches import Batch
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.protocol import Figures
from streamtemp.evaluation.protocols.trial import Trial
from streamtemp.numeric.arrays import distinct_pairs
from streamtemp.numeric.jit import Array

_PAIRS = 2**21  # The most pairs that are scored in one call, which bounds the memory of a long window.


class Negatives:
    """Draws negative destinations by TGB's recipe, and ranks each held-out event among them.

    For an event (s, d, t), up to half come from s's training destinations, and the rest from the other nodes
    between the log's lowest and highest destination. None is drawn twice, or is a destination of s at t.
    """

    def __init__(self, log: Log, training: Log, held_out: Log, count: int) -> None:
        if count < 1:
            raise SettingsError("An event needs at least one negative.")
        self._low, self._pool = int(log.dst.min()), int(log.dst.max() - log.dst.min()) + 1
        self.held_out, self.count = held_out, count
        pairs = distinct_pairs(training.src, training.dst)
        self._past = (pairs & 0xFFFFFFFF).astype(np.int32)
        self._past_starts = np.searchsorted(pairs >> 32, np.arange(log.nodes + 1))
        moments = np.unique(held_out.time, return_inverse=True)[1].astype(np.int64)
        self._groups = np.unique(moments << 32 | held_out.src, return_inverse=True)[1]
        pairs = distinct_pairs(self._groups, held_out.dst)
        self._true = (pairs & 0xFFFFFFFF).astype(np.int32)
        self._true_starts = np.searchsorted(pairs >> 32, np.arange(self._groups.max() + 2))

    @property
    def note(self) -> str:
        if self._pool <= self.count + 1 and np.diff(self._past_starts).max() <= self.count // 2:
            return f"Each event is ranked among all {self._pool:,} destinations, so no negatives are drawn."
        return f"Up to {self.count:,} negatives an event are redrawn by TGB's recipe, not from its files."

    def draw(self, event: int, rng: np.random.Generator) -> Array:
        """The negatives of one held-out event."""
        source, group = self.held_out.src[event], self._groups[event]
        true = self._true[self._true_starts[group] : self._true_starts[group + 1]]
        past = self._past[self._past_starts[source] : self._past_starts[source + 1]]
        past = past[true.take(true.searchsorted(past), mode="clip") != past]
        barred = np.sort(np.concatenate([past, true]))
        past = past[_choose(len(past), self.count // 2, rng)]
        places = _choose(self._pool - len(barred), self.count - len(past), rng) + self._low
        # The i-th node that is not barred lies as far past i as there are barred ones before it.
        others = places + (barred - np.arange(len(barred))).searchsorted(places, "right")
        return np.concatenate([past, others])

    def rank(self, trial: Trial, batches: Iterable[Batch]) -> Figures:
        """MRR and Hits@10. Like TGB's files, the draws are the same for every model, seed and window."""
        rng, ranks = np.random.default_rng(42), np.empty(len(self.held_out))
        step = max(_PAIRS // min(self.count, self._pool), 1)
        for batch in batches:
            for first in range(batch.first, batch.stop, step):
                events = np.arange(first, min(first + step, batch.stop))
                negatives = [self.draw(event, rng) for event in events.tolist()]
                counts = np.array([len(drawn) for drawn in negatives])
                owners = np.concatenate([events, events.repeat(counts)])
                dst = np.concatenate([self.held_out.dst[events], *negatives])
                scores = trial.score(self.held_out.src[owners], dst, self.held_out.time[owners])
                ranks[events] = mean_ranks(scores[: len(events)], scores[len(events) :], counts)
        return {"mrr": float(np.mean(1 / ranks)), "hits@10": float(np.mean(ranks <= 10))}


def mean_ranks(positive: Array, negative: Array, counts: Array) -> Array:
    """1, plus the negatives that score higher, plus half of those that tie. Event i has `counts[i]` of them."""
    own, bounds = positive.repeat(counts), np.append(0, counts.cumsum())
    higher, no_lower = (
        np.diff(np.flatnonzero(ahead).searchsorted(bounds)) for ahead in (negative > own, negative >= own)
    )
    ranks: Array = 1 + (higher + no_lower) / 2
    return ranks


def _choose(available: int, wanted: int, rng: np.random.Generator) -> Array:
    if available <= wanted:
        return np.arange(available)
    return rng.choice(available, wanted, replace=False, shuffle=False)
