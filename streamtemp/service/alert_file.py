"""The file of `follow --alerts`: a line of JSON for each alert, written once."""

import json
import logging
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from streamtemp import Engine
from streamtemp.anomalies.detector import KEPT
from streamtemp.anomalies.incidents import QUIET
from streamtemp.errors import InputError
from streamtemp.ingest.times import MICROS, SECOND
from streamtemp.store import disk

_log = logging.getLogger(__name__)
_FIELDS = "time", "kind", "src", "dst", "count", "within", "usual", "deviations", "message"
_START = b'{"time": '
_TAIL = 1 << 22  # Bytes at the file's end that are read on starting.
_REVISED = 100  # Events that come out of order may change this many of the last alerts.


class AlertFile:
    """Appends an engine's new alerts to a file. Call `update` before every commit.

    So the alerts in a state that is opened have been written, even if the file has been rotated since. Those that
    were written but not committed come again after a restart, and are found at the file's end.
    """

    def __init__(self, path: Path, engine: Engine) -> None:
        self._path, self._raised = path, _raised(engine)
        self._written: deque[Mapping[str, Any]] = deque(map(vars, engine.alerts()), 2 * KEPT)
        self._written.extend(_tail(path))
        self._events = engine.status()["events"]

    def update(self, engine: Engine) -> None:
        """Write the alerts that are new, and wait until they are on the disk."""
        if (events := engine.status()["events"]) == self._events:
            return
        raised = _raised(engine)
        latest = engine.alerts(max(raised - self._raised, 0) + _REVISED)
        times: dict[tuple[str, Any], list[float]] = {}
        for alert in self._written:
            for end in _ends(engine, alert):
                times.setdefault(end, []).append(alert["time"])

        def is_new(alert: Mapping[str, Any]) -> bool:
            earlier = (time for end in _ends(engine, alert) for time in times.get(end, ()))
            return bool(_ends(engine, alert)) and all(
                abs(_micros(engine, time) - _micros(engine, alert["time"])) > QUIET for time in earlier
            )

        if new := [alert for alert in map(vars, latest) if is_new(alert)]:
            lines = (
                json.dumps({name: alert[name] for name in _FIELDS}, default=datetime.isoformat)
                for alert in new
            )
            with self._path.open("ab") as file:  # Opened anew each time, so that it can be rotated.
                file.write("".join(f"{line}\n" for line in lines).encode())
                file.flush()
                disk.sync(file.fileno())
            self._written.extend(new)
            for alert in new:
                _log.warning("Alert at %s: %s", alert["time"], alert["message"])
        self._raised, self._events = raised, events


def _raised(engine: Engine) -> int:
    return sum((engine.alert_counts() or {}).values())


def _ends(engine: Engine, alert: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Whom an alert is about. Two on the same node within `QUIET` are one incident."""
    alike = engine.config.undirected and not engine.config.bipartite
    return [("" if alike else end, alert[end]) for end in ("src", "dst") if alert[end] is not None]


def _micros(engine: Engine, time: Any) -> float:
    time = datetime.fromisoformat(time) if isinstance(time, str) else time
    if isinstance(time, datetime):
        return time.timestamp() * SECOND
    return float(time * MICROS[engine.time_unit or "s"])


def _tail(path: Path) -> Iterator[Mapping[str, Any]]:
    """The alerts at a file's end. It is made if need be, and a last line that a crash cut short is removed."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file, so alerts cannot be kept in it.")
    with path.open("a+b") as file:
        file.seek(0)
        first = file.readline(_TAIL)
        is_cut = not first.endswith(b"\n") and first.startswith(_START[: len(first)]) and b"}" not in first
        if not (is_cut or (first.startswith(_START) and b'"deviations": ' in first)):
            raise InputError(f"{path} holds something other than alerts. Give --alerts a file of its own.")
        start = file.seek(max(file.seek(0, 2) - _TAIL, 0))
        whole, newline, _ = file.read().rpartition(b"\n")
        file.truncate(start + len(whole + newline))
    for line in whole.splitlines():
        with suppress(ValueError, KeyError, TypeError):  # The first may be only the end of a line.
            alert = json.loads(line)
            yield {name: alert[name] for name in _FIELDS}
