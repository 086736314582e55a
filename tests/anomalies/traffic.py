"""An ordinary mail log, and attacks to plant in it."""

import numpy as np

from streamtemp import Engine
from tests.streams import planted

HOUR, DAY = 3600, 86_400
SRC, DST, TIME, _ = planted(nodes=200, events=8000, days=10)
START = int(TIME[0]) // DAY * DAY


def attack(kind, at, size=150, span=300, who=7, whom=9):
    """Columns of events, `at` seconds into the log."""
    many = 20 + np.arange(size) % 180
    src, dst = {"burst": (who, whom), "fan-out": (who, many), "swamped": (many, whom)}[kind]
    return np.broadcast_arrays(src, dst, START + at + np.arange(size) * span // size)


def log_with(*attacks):
    """Sources, destinations, times, and which events are planted."""
    src, dst, time = (np.concatenate(column) for column in zip((SRC, DST, TIME), *attacks, strict=True))
    order = np.argsort(time, kind="stable")
    return src[order], dst[order], time[order], order >= len(SRC)


THREE = log_with(
    attack("burst", 4 * DAY + 500),
    attack("fan-out", 6 * DAY - 100, who=3),
    attack("swamped", 8 * DAY + 9000, whom=5),
)


def watched(src, dst, time, window="1d", **options):
    """An engine that has learned a log, and the surprises."""
    engine = Engine(window, "recency", surprises=True, **options)
    return engine, surprises_in(engine.push(src, dst, time) + engine.flush())


def surprises_in(reports):
    return np.concatenate([np.zeros(0, np.float32), *(report.surprises["surprise"] for report in reports)])
