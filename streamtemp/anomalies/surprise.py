"""Scores each event from the events before it.

    surprise = max(burst, fan-out, fan-in, 0) + volume + link / 8

The first three are deviations above a usual peak (see `series`): of the pair's events, of the source's distinct
destinations, and of the destination's distinct sources. Peaks say nothing of how often a pair is active, so `volume`
is ½·log₂(1 + χ²) of its events in the last hour, against its mean over all the hours of some months. `link` is −log₂
of the chance that the source reaches this destination in one of its active hours.
"""

from typing import Any, NamedTuple

import numpy as np

from streamtemp.anomalies.series import HOUR, PRIOR, SCALES, SERIES, UNUSUAL, add, advance, is_settled
from streamtemp.ingest.times import DAY
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.random import mix

BURST, FAN_OUT, SWAMPED = range(3)
MOST_PAIRS = 1 << 18  # Past this, a new pair takes the place of one that has long been idle.
_WAYS = 32  # The places that a pair may have.
_LINK_WEIGHT = 1 / 8
_HOURLY, _MONTHS = 2, 90 * DAY  # The scale of an hour, and the time in which a pair's volume fades.
_SPREAD = 30  # Added to the variance of an hour's events, since even a few tend to come together.
_MOST_GROWTH = 10  # An hour adds at most this many usual hours to a pair's volume.
_STRANGERS = 4  # The active hours that a destination's popularity is worth, beside the source's own.

# `age` is the stream's, with a pause counting for a day at most. `visits` sums all destinations' active hours.
STREAM = np.dtype([("time", np.int64), ("age", np.int64), ("nodes", np.int64), ("visits", np.float64)])
# An event whose count at one scale is `level`, where `usual` is the usual peak.
OUTLIER = np.dtype(
    [(name, np.int64) for name in ("event", "age")]
    + [(name, np.int16) for name in ("kind", "scale")]
    + [(name, np.float32) for name in ("deviations", "level", "usual")]
)


class Counts(NamedTuple):
    """All that the scores depend on."""

    nodes: Array  # (nodes, 2) SERIES: each node as a source, and as a destination.
    numbers: Array  # (nodes) In order of appearance, from 1. Unlike a row, a number is never used again.
    pairs: Array  # (pairs) SERIES
    volumes: Array  # (pairs) Each pair's events, fading over months.
    keys: Array  # (pairs / 32, 2, 32) Each pair's key or 0, and its claim to stay.
    priors: Array  # (3) PRIOR
    stream: Array  # (1) STREAM

    @staticmethod
    def empty() -> "Counts":
        nodes = np.zeros((0, 2), SERIES), np.zeros(0, np.int64)
        return Counts(*nodes, *_pair_table(256), np.zeros(3, PRIOR), np.zeros(1, STREAM))


def score(
    counts: Counts, src: Array, dst: Array, time: Array, met: Array, undirected: bool
) -> tuple[Counts, Array, Array]:
    """Score and count some events. Returns the counts to go on with, each event's surprise, and the outliers.

    `met` marks the pairs that are known to have met before, though the table of pairs may have let them go.
    """
    surprises, outliers = np.empty(len(src), np.float32), np.empty(len(src), OUTLIER)
    done = found = 0
    while True:
        done, found = _score(counts, src, dst, time, met, undirected, surprises, outliers, done, found)
        if done == len(src):
            return counts, surprises, outliers[:found]
        pairs, volumes, keys = _pair_table(2 * len(counts.pairs))
        old, counts = counts, counts._replace(pairs=pairs, volumes=volumes, keys=keys)
        _rehash(old, counts)


def _pair_table(size: int) -> tuple[Array, Array, Array]:
    return np.zeros(size, SERIES), np.zeros(size), np.zeros((size // _WAYS, 2, _WAYS), np.int64)


@inline
def _key(first: int, second: int, undirected: bool) -> int:
    if undirected and first > second:
        first, second = second, first
    return np.int64(mix(mix(first) + np.uint64(second)) >> np.uint64(2)) + 1  # type: ignore[return-value]


@inline
def _way(keys: Array, bucket: int, key: int) -> int:
    """Where a key stands in its bucket; or else the first free place; or else the one with the weakest claim."""
    weakest = 0
    for step in range(_WAYS):
        way = ((key >> 32) + step) & (_WAYS - 1)
        if keys[bucket, 0, way] == key or keys[bucket, 0, way] == 0:
            return way
    for way in range(_WAYS):
        if keys[bucket, 1, way] < keys[bucket, 1, weakest]:
            weakest = way
    return weakest


@inline
def _shortest_span(series: Any, scale: int) -> int:
    """The shortest scale, from a minute up, that holds most of a count. It says best how sudden that was."""
    level = series.level[scale]
    while scale > 1 and series.level[scale - 1] > 0.75 * level:
        scale -= 1
    return scale


@inline
def _volume(volumes: Array, place: int, hourly: float, gap: int, age: int) -> float:
    """The `volume` term of a pair that had `hourly` events before this one. Adds the event to `volumes[place]`."""
    if gap:
        volumes[place] *= np.exp(-gap / _MONTHS)
    mean = volumes[place] * HOUR / (_MONTHS * (1 - np.exp(-(age + HOUR) / _MONTHS)))
    volumes[place] += min(_MOST_GROWTH * (mean + _SPREAD) / (hourly + 1), 1)
    if hourly <= mean:
        return 0.0
    return np.log(1 + (hourly - mean) ** 2 / (_SPREAD + mean + mean**2 / 4)) / np.log(4)  # type: ignore[no-any-return]


@kernel
def _rehash(old: Counts, new: Counts) -> None:
    """Write the old table's pairs to the new one, which is empty and twice the size."""
    for place in range(len(old.pairs)):
        key, claim = old.keys[place // _WAYS, 0, place % _WAYS], old.keys[place // _WAYS, 1, place % _WAYS]
        if key:
            bucket = key & (len(new.keys) - 1)
            way = _way(new.keys, bucket, key)
            new.keys[bucket, 0, way], new.keys[bucket, 1, way] = key, claim
            new.pairs[bucket * _WAYS + way], new.volumes[bucket * _WAYS + way] = (
                old.pairs[place],
                old.volumes[place],
            )


@kernel
def _score(
    counts: Counts,
    src: Array,
    dst: Array,
    time: Array,
    met: Array,
    undirected: bool,
    surprises: Array,
    outliers: Array,
    first: int,
    found: int,
) -> tuple[int, int]:
    """Writes `counts`, `surprises` (events) from `first` on, and `outliers` (events) from `found` on.

    Returns how far it came in each. It stops early where the table of pairs must grow.
    """
    nodes, numbers, pairs, volumes, keys, priors = counts[:6]
    stream, receiving, blank = counts.stream[0], 0 if undirected else 1, np.zeros(1, SERIES)
    kept, unused = np.empty(len(SCALES), np.float32), np.empty(len(SCALES), np.float32)
    for event in range(first, len(src)):
        ahead = min(event + 8, len(src) - 1)
        prefetch(nodes, 2 * src[ahead])
        prefetch(nodes, 2 * dst[ahead] + receiving)
        now = time[event]
        if stream.nodes:
            stream.age = max(stream.age + min(max(now - stream.time, -DAY), DAY), 0)
        stream.time, age = now, stream.age
        for node in (src[event], dst[event]):
            if numbers[node] == 0:
                stream.nodes += 1
                numbers[node] = stream.nodes

        key = _key(numbers[src[event]], numbers[dst[event]], undirected)
        bucket = key & (len(keys) - 1)
        way = _way(keys, bucket, key)
        place = bucket * _WAYS + way
        if keys[bucket, 0, way] != key:
            if keys[bucket, 0, way] and len(pairs) < MOST_PAIRS:
                return event, found
            keys[bucket, 0, way], pairs[place], volumes[place] = key, blank[0], 0
        pair, source, target = pairs[place], nodes[src[event], 0], nodes[dst[event], receiving]

        visits, gap = target.samples[0], abs(now - pair.last)
        advance(pair, priors[BURST], now, age, kept)
        advance(source, priors[FAN_OUT], now, age, unused)
        advance(target, priors[FAN_OUT + receiving], now, age, unused)
        stream.visits += target.samples[0] - visits
        keys[bucket, 1, way] = age + np.int64(pair.samples[0] * DAY)  # So a scan displaces no regular pair.

        volume = _volume(volumes, place, pair.level[_HOURLY], gap, age)
        highest, outlier = np.float32(0), outliers[found]
        outlier.deviations = UNUSUAL
        for scale in range(len(SCALES)):
            # A partner counts anew to the extent that its last event has faded.
            for kind, series in ((BURST, pair), (FAN_OUT, source), (SWAMPED, target)):
                deviations = add(series, scale, np.float32(1) - (kind != BURST) * kept[scale])
                if scale == 0 or age > 2 * SCALES[scale]:
                    highest = max(highest, deviations)
                if deviations > outlier.deviations and is_settled(
                    priors[min(kind, 1 + receiving)], scale, age
                ):
                    shortest = _shortest_span(series, scale)
                    outlier.event, outlier.age, outlier.kind, outlier.scale = event, age, kind, shortest
                    outlier.deviations, outlier.level = deviations, series.level[shortest]
                    outlier.usual = series.usual[shortest]
        if outlier.deviations > UNUSUAL:
            outlier.usual, found = np.exp2(outlier.usual), found + 1

        popularity = min((target.samples[0] + 1) / (stream.visits + 2), 1)
        hours = max(pair.samples[0], met[event]) + _STRANGERS * popularity
        link = max(np.log((source.samples[0] + _STRANGERS) / hours) / np.log(2), 0)
        surprises[event] = highest + volume + _LINK_WEIGHT * link
    return len(src), found
