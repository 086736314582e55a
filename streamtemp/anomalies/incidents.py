"""Gathers outliers into incidents, and raises one alert for each of those that a budget has room for.

An incident belongs to the source that fans out, to the destination that is swamped, or to both ends of a burst. It
ends after an hour without an outlier. It raises its alert when it first passes a level that incidents have lately
passed at no more than half the budget's rate. That level rises as the day's alerts are spent, which keeps the last
of them for the worst, and no day has more than the budget.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from streamtemp.anomalies.series import HOUR, SCALES
from streamtemp.anomalies.surprise import BURST, FAN_OUT, SWAMPED
from streamtemp.ingest.times import DAY
from streamtemp.numeric.arrays import with_room
from streamtemp.numeric.jit import Array, inline, kernel

QUIET = HOUR  # Two alerts on one node are always further apart than this.
_LOWEST = 4.5  # Deviations below which nothing is worth an alert, whatever the budget.
_RISE = 6  # Deviations by which the level has risen when the budget is spent.
_SLACK = 2  # After its alert, an incident goes on while it stays within this many deviations of that level.
_STEPS, _LEVELS = 4, 256  # Incidents are tallied in quarters of a deviation.
_REMEMBERED = 28  # Days, after which the tally is halved.

# `alert` is the number of its alert, from 1, or 0. `height` is its most deviations until then.
INCIDENT = np.dtype(
    [(name, np.int64) for name in ("began", "expires", "alert")]
    + [("events", np.int32), ("height", np.float32)]
)
# `event` raised it, and is a place in the last batch. The last three go on changing while the incident lasts.
ALERT = np.dtype(
    [(name, np.int64) for name in ("event", "time", "began", "kind", "scale")]
    + [(name, np.float64) for name in ("deviations", "level", "usual", "highest")]
    + [(name, np.int64) for name in ("last", "events")]
)
# `passed` counts the incidents that reached each level since the stream had the age `since`.
TALLY = np.dtype([("passed", np.float64, _LEVELS), ("since", np.int64), ("raised", np.int64, 3)])


class Incidents(NamedTuple):
    """The open incidents, and the latest alerts."""

    nodes: Array  # (nodes, 2) INCIDENT: the last of each node as a source, and as a destination.
    alerts: Array  # ALERT, oldest first.
    tally: Array  # (1) TALLY

    @staticmethod
    def empty() -> "Incidents":
        return Incidents(np.zeros((0, 2), INCIDENT), np.zeros(0, ALERT), np.zeros(1, TALLY))


def gather(
    incidents: Incidents,
    outliers: Array,
    src: Array,
    dst: Array,
    time: Array,
    undirected: bool,
    budget: float,
) -> Incidents:
    """Add the outliers among some events to their incidents. New alerts are appended to those returned."""
    alerts, done, size = incidents.alerts, 0, len(incidents.alerts)
    most = math.ceil(budget)  # Half an alert a day is one in two days.
    limits = budget, most, round(most / budget * DAY)
    while True:
        done, size = _gather(
            incidents._replace(alerts=alerts), outliers, src, dst, time, undirected, limits, done, size
        )
        if done == len(outliers):
            return incidents._replace(alerts=alerts[:size])
        alerts = with_room(alerts, size + 16)


@inline
def _rank(incident: Any, time: int) -> int:
    """0 if an incident is over, 2 if it has raised an alert, and otherwise 1."""
    is_open = incident.events and incident.began - QUIET <= time <= incident.expires
    return 0 if not is_open else 2 if incident.alert else 1


@inline
def _level(deviations: float) -> int:
    return min(int(deviations * _STEPS), _LEVELS - 1)


@inline
def _is_due(
    outlier: Any, time: int, tally: Any, alerts: Array, size: int, limits: tuple[float, int, int]
) -> bool:
    """Whether an outlier raises the alert of its incident, which is in the tally already."""
    budget, most, span = limits
    spent = 0
    for alert in range(max(size - most, 0), size):
        spent += abs(time - alerts[alert].time) < span
    deviations = outlier.deviations - _RISE * (spent / most) ** 2
    if spent == most or deviations < _LOWEST:
        return False
    others = tally.passed[_level(deviations)] - 1
    return others <= budget / 2 * max((outlier.age - tally.since) / DAY, 1)  # type: ignore[no-any-return]


@kernel
def _gather(
    incidents: Incidents,
    outliers: Array,
    src: Array,
    dst: Array,
    time: Array,
    undirected: bool,
    limits: tuple[float, int, int],
    first: int,
    size: int,
) -> tuple[int, int]:
    """Writes `incidents`, of whose alerts `size` are in use. It stops early where those need more room.

    Returns how far it came in `outliers`, and the new size.
    """
    nodes, alerts, tally = incidents.nodes, incidents.alerts, incidents.tally[0]
    for place in range(first, len(outliers)):
        if size == len(alerts):
            return place, size
        outlier = outliers[place]
        now, kind = time[outlier.event], outlier.kind
        source, target = (src[outlier.event], 0), (dst[outlier.event], 0 if undirected else 1)
        owner, other = target if kind == SWAMPED else source, source if kind == FAN_OUT else target
        if _rank(nodes[other], now) > _rank(nodes[owner], now):
            owner, other = other, owner
        incident = nodes[owner]
        if not _rank(incident, now):
            incident.began, incident.expires, incident.alert, incident.events, incident.height = (
                now,
                now,
                0,
                0,
                0,
            )
        if incident.alert and outlier.deviations < incident.height - _SLACK:
            continue
        incident.events = min(incident.events + 1, 2**31 - 1)
        incident.expires = max(incident.expires, now + max(QUIET, SCALES[outlier.scale] // 2))

        raised = tally.raised[BURST] + tally.raised[FAN_OUT] + tally.raised[SWAMPED]
        if incident.alert:
            if size > raised - incident.alert:  # Or else it is too old to be kept.
                alert = alerts[size - 1 - (raised - incident.alert)]
                alert.last, alert.highest = max(alert.last, now), max(alert.highest, outlier.deviations)
                alert.events += 1
        elif outlier.deviations >= _LOWEST:
            if outlier.age - tally.since > _REMEMBERED * DAY:
                tally.since += (outlier.age - tally.since) // 2
                for level in range(_LEVELS):
                    tally.passed[level] /= 2
            for level in range(_level(incident.height) + 1, _level(outlier.deviations) + 1):
                tally.passed[level] += 1
            incident.height = max(incident.height, outlier.deviations)
            if _is_due(outlier, now, tally, alerts, size, limits):
                alert = alerts[size]
                size += 1
                alert.event, alert.time, alert.began, alert.last = outlier.event, now, incident.began, now
                alert.kind, alert.scale, alert.events = kind, outlier.scale, incident.events
                alert.deviations = alert.highest = incident.height = outlier.deviations
                alert.level, alert.usual, incident.alert = outlier.level, outlier.usual, raised + 1
                tally.raised[FAN_OUT if undirected and kind == SWAMPED else kind] += 1
                nodes[other] = incident
    return len(outliers), size
