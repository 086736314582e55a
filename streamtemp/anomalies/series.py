"""One count through time, such as a pair's events, and how far it stands above its own usual peak.

The count fades at four time scales. Its peak in each active hour is a sample of what is usual, and the logarithms
of those peaks are taken to be normal. At each scale

    deviations = (log₂ count − mean) / sqrt(variance + FLOOR)

where the mean and the variance are shrunk toward those of all series of the same kind. That is how a newcomer is
judged. A sample is clipped at three deviations, so that one attack cannot hide the next.
"""

from typing import Any

import numpy as np

from streamtemp.ingest.times import DAY, SECOND
from streamtemp.numeric.jit import Array, inline

HOUR = 3600 * SECOND
SCALES = np.array([SECOND, 60 * SECOND, HOUR, DAY])  # A count fades by a factor of e in this time.
UNUSUAL = 3.0  # Deviations.
_MEMORY, _PRIOR_MEMORY = 200, 1000  # In samples.
_MEAN_PRIOR, _VARIANCE_PRIOR = 2, 16  # The samples that the prior is worth.
_FLOOR = 0.25  # However steady a series is, a deviation is at least a factor of √2.
_LASTING = 1 / 8  # The weight of an unusual peak while it goes on, so that it is slow to become usual.
_FEWEST = 32  # Samples of a kind, before which nothing is known of what is unusual.
_RATES, _LOG2 = (1 / SCALES).astype(np.float32), np.float32(1 / np.log(2))


def _per_scale(names: str, kind: type) -> list[Any]:
    return [(name, kind, len(SCALES)) for name in names.split()]


# `mean` and `variance` are of the series' own `samples`. `usual` and `sharpness`, which is 1 / deviation, include
# the prior, and stay fixed for the period that began at `opened`. `last` is the time of the last event.
SERIES = np.dtype(
    [
        *_per_scale("level peak samples mean variance usual sharpness", np.float32),
        ("last", np.int64),
        ("opened", np.int64),
    ]
)
PRIOR = np.dtype(_per_scale("samples weight mean variance", np.float64))


@inline
def advance(series: Any, prior: Any, time: int, age: int, kept: Array) -> None:
    """Bring a series to the time of its next event. Writes to `kept` (4) the share of each count that is left.

    `age` is the stream's. A young stream has shorter periods, so that it soon knows what is usual. Time counts
    in either direction, so that neither a late event nor a wrong clock can make counts pile up.
    """
    fresh, gap = series.sharpness[0] == 0, np.float32(abs(time - series.last))
    for scale in range(len(SCALES)):
        fading = gap * _RATES[scale]
        kept[scale] = 0 if fresh or fading > 30 else 1 if gap == 0 else np.exp(-fading)
        series.level[scale] *= kept[scale]
    period, passed = min(HOUR, age // 16), abs(time - series.opened)
    if fresh or passed > period:
        if not fresh:
            _take_samples(series, prior, age, passed < 2 * period)
        _open_period(series, prior)
        series.opened = time
    series.last = time


@inline
def add(series: Any, scale: int, amount: Any) -> np.float32:
    """Add to the count at one scale, and return its deviations above the usual peak."""
    level = series.level[scale] + np.float32(amount)
    series.level[scale], series.peak[scale] = level, max(series.peak[scale], level)
    excess = np.log(max(level, np.float32(1))) * _LOG2 - series.usual[scale]
    return np.float32(excess * series.sharpness[scale])


@inline
def is_settled(prior: Any, scale: int, age: int) -> bool:
    """Whether the stream has run for long enough to tell what is usual at a scale."""
    return age > 2 * SCALES[scale] and prior.samples[scale] >= _FEWEST  # type: ignore[no-any-return]


@inline
def _take_samples(series: Any, prior: Any, age: int, going_on: bool) -> None:
    """Learn the peaks of the period that has ended."""
    explained = False
    for scale in range(len(SCALES)):
        if scale and age < SCALES[scale] // 2:  # Every count at this scale is still rising.
            break
        sample, weight = np.log(series.peak[scale]) * _LOG2, 1.0
        limit = series.usual[scale] + UNUSUAL / series.sharpness[scale]
        if explained:  # A short burst would otherwise linger in the long counts, and hide the next.
            series.level[scale] = min(series.level[scale], np.exp2((series.usual[scale] + limit) / 2))
        if sample > limit and is_settled(prior, scale, age):
            sample, weight, explained = limit, _LASTING if going_on else 1.0, True
        series.samples[scale] = min(series.samples[scale] + weight, _MEMORY)
        share = weight / series.samples[scale]
        _update_moments(series, scale, sample, share)
        # In the prior, a series counts about once, however long it has been active.
        share = weight / max(series.samples[scale], 1)
        prior.samples[scale] += 1
        prior.weight[scale] = min(prior.weight[scale] + share, _PRIOR_MEMORY)
        _update_moments(prior, scale, sample, share / prior.weight[scale])


@inline
def _update_moments(moments: Any, scale: int, sample: float, share: float) -> None:
    error = sample - moments.mean[scale]
    moments.mean[scale] += share * error
    moments.variance[scale] = (1 - share) * (moments.variance[scale] + share * error * error)


@inline
def _open_period(series: Any, prior: Any) -> None:
    for scale in range(len(SCALES)):
        own = series.samples[scale]
        mean = (own * series.mean[scale] + _MEAN_PRIOR * prior.mean[scale]) / (own + _MEAN_PRIOR)
        spread = own * series.variance[scale] + _VARIANCE_PRIOR * (prior.variance[scale] + _FLOOR)
        series.usual[scale], series.peak[scale] = mean, 1
        series.sharpness[scale] = 1 / np.sqrt(spread / (own + _VARIANCE_PRIOR) + _FLOOR)
