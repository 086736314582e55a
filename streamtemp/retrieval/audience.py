"""Which sources are likeliest to reach one destination soon.

A source's score is a weighted sum of what the recent events say: how often and how lately it has reached the item, how
active it is, and how much of its activity goes to items with the same buyers or the same attributes. The weights are
those that best tell the last part of the stream from the part before it, by a softmax over the sources. So where
nobody buys a thing twice, its past buyers go last.
"""

from typing import NamedTuple

import numpy as np

from streamtemp.graph.recent import EVENT, LENGTH, OTHER, SENT, START, RecentArrays, RecentEvents
from streamtemp.graph.tokens import Tokens
from streamtemp.numeric.arrays import distinct, distinct_pairs
from streamtemp.numeric.jit import Array, kernel

# fmt: off
PRIOR = {
    "events": 0.5, "recent_events": 0, "visits": 0.3, "loyalty": 0, "by_buyers": 0.5, "by_attributes": 0.35,
    # These are 0 for a source that has never reached the item.
    "buyer": 2.5, "own_count": 0.2, "own_events": 1, "own_recent_events": 0, "item_share": -0.4, "item_repeats": 0.4,
    "buyer_events": -0.2, "buyer_loyalty": 0.2, "buyer_by_buyers": -0.3, "buyer_by_attributes": -0.3,
}
"""The features in order, with the weights that hold where a stream is too short to say otherwise."""
# fmt: on

_PAST = 0.85  # The share of the events from which the fit predicts the others.
_ITEMS, _SAMPLE = 192, 256  # Items in the fit, and the sources of each kind that stand for the rest.
_FEW = 5000  # In a stream of fewer events, no item can be said to be one that everybody buys.
_ANCHOR, _STEPS = 4.0, 10  # The pull toward the prior, and Newton's steps.
_COUNT, _SLOW, _FAST, _VISITS = range(4)
_FLOORS = np.array([0.01, 0.1, 0.01], np.float32)  # Added to the last three, before their logarithms.


class Events(NamedTuple):
    """Events between rows, in the order of their coming."""

    src: Array
    dst: Array
    time: Array
    weight: Array

    @staticmethod
    def closed(recent: RecentEvents) -> "Events":
        """Those of the closed windows, which nothing will write to again."""
        return Events(*(column[: recent.closed] for column in recent.arrays[:4]))

    @staticmethod
    def present(recent: RecentEvents) -> "Events":
        """All that queries see, after any retractions and merges."""
        events = Events(*(column[: recent.size] for column in recent.arrays[:4]))
        if not recent.edited:
            return events
        src, dst = _listed(recent.arrays, recent.size)
        return Events(*(column[src >= 0] for column in (src, dst, *events[2:])))


class Shoppers:
    """What some events say of each source, at one time. All rows lie below `size`."""

    def __init__(self, events: Events, now: int, tokens: Tokens, size: int) -> None:
        self._events, self._tokens, self._size = events, tokens, size
        span = max(2 * (now - int(events.time[len(events.time) // 2])), 1) if len(events.time) else 1
        self._fades, self.totals = _activity(events.src, events.time, events.weight, now, span, size)
        self._popularity = np.bincount(events.dst, minlength=size).astype(np.float32)
        sent, pairs = (
            np.bincount(own, minlength=size) for own in (events.src, distinct_pairs(*events[:2]) >> 32)
        )
        self._loyalty = np.log(
            (sent - pairs + 1) / (sent + 5)
        )  # The share of a source's events that are repeats.
        self._holders = np.arange(len(tokens.offsets) - 1, dtype=np.int32).repeat(np.diff(tokens.offsets))
        self._rarity = tokens.rarity[tokens.tokens]
        self._squares = self._spread(self._holders, tokens.tokens, self._rarity, tokens.rarity) + 1e-9

    def features(self, item: int, rows: Array, buyers: Array | None = None) -> Array:
        """(rows, features) for an item, which may be -1. `buyers` marks further rows as having reached it once."""
        (src, dst, *_), (ones, slow, fast), totals = self._events, self._fades, self.totals
        own = np.flatnonzero(dst == item)
        counts, lasting, recent = (
            np.bincount(src[own], fade[own], self._size) for fade in (ones, slow, fast)
        )
        share, distinct_buyers = (len(own) + 0.5) / (len(src) + 1), np.count_nonzero(counts)
        # For each other item, the share that this one has in the events of its buyers, over its share of all.
        together = self._spread(dst, src, ones, counts / (totals[:, _COUNT] + 10))
        together += self._popularity * np.float32(
            0.5 / (len(src) + 1)
        )  # As in `share`, half an event is anyone's.
        lifts = ((together + 20 * share) / (self._popularity + 20) / share) ** 2
        by_buyers, by_attributes = (self._liking(own, item, rows) for own in (lifts, self._likeness(item)))
        totals, had = totals[rows], (counts[rows] > 0) | (False if buyers is None else buyers)
        activity = np.log(totals[:, _SLOW:] + _FLOORS)
        repeats = (len(own) - distinct_buyers + 0.5) / (len(own) + 3)
        of_pair = np.log(counts[rows].clip(1)), np.log1p(2 * lasting[rows]), np.log1p(4 * recent[rows])
        of_source = self._loyalty[rows], by_buyers, by_attributes
        of_buyers = (
            1,
            *of_pair,
            np.log(1000 * (len(own) + 0.5) / (len(src) + _FEW)),
            np.log(repeats),
            activity[:, 0],
            *of_source,
        )
        return np.column_stack([activity, *of_source, *(had * feature for feature in of_buyers)])

    def _likeness(self, item: int) -> Array:
        """The squared cosine of each row's attributes with the item's."""
        tokens, own = self._tokens, np.zeros(len(self._tokens.rarity), np.float32)
        if not 0 <= item < len(tokens.listed):
            return np.zeros(self._size, np.float32)
        held = tokens.tokens[tokens.offsets[item] : tokens.offsets[item + 1]]
        own[held] = tokens.rarity[held]
        products = self._spread(self._holders, tokens.tokens, self._rarity, own)
        likeness: Array = products**2 / (self._squares * self._squares[item])
        return likeness

    def _liking(self, values: Array, item: int, rows: Array) -> Array:
        """The logarithm of the mean value of each source's other items, over that of everyone's."""
        values[item] *= item < 0
        if not (mean := float((values * self._popularity).sum(dtype=float)) / max(len(self._events.src), 1)):
            return np.zeros(len(rows))
        sums = self._spread(self._events.src, self._events.dst, self._fades[1], values)[rows] / mean
        liking: Array = np.log((sums + 5) / (self.totals[rows, _SLOW] + 5))
        return liking

    def _spread(self, into: Array, of: Array, weights: Array, values: Array) -> Array:
        return _spread(into, of, weights, values.astype(np.float32, copy=False), self._size)


def fitted_weights(events: Events, tokens: Tokens, size: int, seed: int) -> Array:
    """The weights of the features that best predict who reached some items in the last of these events."""
    prior, cut, random = (
        np.array(list(PRIOR.values())),
        int(_PAST * len(events.src)),
        np.random.default_rng(seed),
    )
    if cut and (apart := events.time[:cut][::-1] != events.time[cut]).any():  # No basket is cut in two.
        cut -= int(apart.argmax())
    if not cut:
        return prior
    past = Events(*(column[:cut] for column in events))
    shoppers = Shoppers(past, int(events.time[cut]), tokens, size)
    active = np.flatnonzero(shoppers.totals[:, _COUNT])
    later = cut + np.flatnonzero(shoppers.totals[events.src[cut:], _COUNT])
    src, dst, parts = events.src[later], events.dst[later], []
    for item in distinct(random.choice(dst, _ITEMS)).tolist() if len(later) else ():
        came, had = distinct(src[dst == item]), distinct(past.src[past.dst == item])
        kinds = came, had[~np.isin(had, came)], active[~np.isin(active, np.append(came, had), kind="table")]
        samples = [random.choice(rows, min(len(rows), _SAMPLE), replace=False) for rows in kinds]
        sizes = np.array([len(rows) for rows in samples])
        stands_for = (np.array([len(rows) for rows in kinds]) / sizes.clip(1)).repeat(sizes)
        targets = np.array([1 / sizes[0], 0, 0]).repeat(sizes)
        parts.append((shoppers.features(item, np.concatenate(samples)), np.log(stands_for), targets))
    return _softmax_fit(parts, prior) if parts else prior


def _softmax_fit(parts: list[tuple[Array, Array, Array]], prior: Array) -> Array:
    """Each part is one question's features, the logarithms of how many sources each row stands for, and its targets."""
    (features, offsets, targets), weights = map(np.concatenate, zip(*parts, strict=True)), prior
    sizes = np.array([len(part[1]) for part in parts])
    starts = sizes.cumsum() - sizes
    for _ in range(_STEPS):
        scores = np.einsum("ij,j->i", features, weights) + offsets
        chances = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
        chances /= np.add.reduceat(chances, starts).repeat(sizes)
        centred = features - np.add.reduceat(features * chances[:, None], starts).repeat(sizes, axis=0)
        curvature = np.einsum("ij,ik->jk", centred * chances[:, None], centred) + _ANCHOR * np.eye(len(prior))
        step = np.linalg.solve(
            curvature, np.einsum("i,ij->j", targets - chances, centred) - _ANCHOR * (weights - prior)
        )
        weights = weights + step / max(np.abs(step).max(), 1)
    return weights


@kernel
def _activity(src: Array, time: Array, weight: Array, now: int, span: int, size: int) -> tuple[Array, Array]:
    """Each event's weight as it is, fading slowly and fading fast: (3, events). Then each source's totals: (size, 4).

    A visit is a source's events at one time. Ages are in shares of the `span` of the events.
    """
    fades, totals = np.empty((3, len(src)), np.float32), np.zeros((size, 4), np.float32)
    last, usual = np.full(size, -(2**62)), 0.0
    for event in range(len(src)):
        usual += weight[event] / len(src)
    for event, source in enumerate(src):
        age, own = np.float32(max(now - time[event], 0) / span), np.float32(min(weight[event] / usual, 16))
        slow, fast, is_visit = 1 / (1 + 2 * age), 1 / (1 + 16 * age) ** 2, time[event] != last[source]
        fades[0, event], fades[1, event], fades[2, event], last[source] = (
            own,
            own * slow,
            own * fast,
            time[event],
        )
        totals[source, _COUNT] += own
        totals[source, _SLOW] += own * slow
        totals[source, _FAST] += own * fast
        totals[source, _VISITS] += slow * is_visit
    return fades, totals


@kernel
def _spread(into: Array, of: Array, weights: Array, values: Array, size: int) -> Array:
    """A sparse matrix times a vector: row `into[i]` of the result gains `weights[i] * values[of[i]]`."""
    sums = np.zeros(size, np.float32)
    for i in range(len(into)):
        sums[np.uint32(into[i])] += weights[i] * values[np.uint32(of[i])]
    return sums


@kernel
def _listed(log: RecentArrays, size: int) -> tuple[Array, Array]:
    """The source and destination of each event as the lists have it, or -1 for one that has left them."""
    src, dst = np.full(size, -1, np.int32), np.full(size, -1, np.int32)
    for source in range(len(log.spans)):
        start = log.spans[source, SENT, START]
        for entry in range(start, start + log.spans[source, SENT, LENGTH]):
            src[log.entries[entry, EVENT]], dst[log.entries[entry, EVENT]] = source, log.entries[entry, OTHER]
    return src, dst
