"""The incidents and the movers, as the report's page takes them."""

from datetime import datetime
from typing import Any

import numpy as np

from streamtemp import Engine
from streamtemp.engine.time_labels import labels_for

INCIDENTS, MOVERS = 300, 10


def incidents(engine: Engine, bounds: list[Any]) -> dict[str, Any]:
    """The most unusual incidents. Each has a `place` among the charts' points, which start and end at `bounds`."""
    alerts = engine.alerts()
    shown = sorted(alerts, key=lambda alert: -alert.highest)[:INCIDENTS]
    edges = np.maximum.accumulate(_numbers(bounds))  # A clock may have been set back.
    places = np.interp(_numbers([alert.time for alert in shown]), edges, np.arange(len(edges)))
    times = labels_for(engine, [alert.time for alert in shown])
    facts = "kind", "message", "events", "highest"
    rows = [
        {"place": round(place, 3), "time": time} | {name: getattr(alert, name) for name in facts}
        for alert, place, time in zip(shown, places.tolist(), times, strict=True)
    ]
    return {"count": len(alerts), "shown": rows}


def movers(engine: Engine) -> list[dict[str, Any]]:
    """The nodes whose contacts changed most. Ids are text, since JavaScript would round a large integer."""
    found = engine.movers(MOVERS)
    return [
        vars(mover)
        | {"node": str(mover.node), "since": since}
        | {name: list(map(str, getattr(mover, name))) for name in ("gained", "lost")}
        for mover, since in zip(found, labels_for(engine, [mover.since for mover in found]), strict=True)
    ]


def _numbers(times: list[Any]) -> list[float]:
    return [time.timestamp() if isinstance(time, datetime) else float(time) for time in times]
