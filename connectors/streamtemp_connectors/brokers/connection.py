"""Track whether a broker is reachable, and log its outages without flooding the log."""

import logging
import time

log = logging.getLogger(__name__)
REMINDER = 60.0  # seconds between the warnings of one outage


class ConnectionStatus:
    """Warns when an outage begins, once a minute while it lasts, and when it ends."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_up = self.was_ever_up = False
        self._down_since: float | None = None
        self._next_warning = 0.0

    def up(self) -> None:
        if self._down_since is not None:
            log.warning("Reached %s after %.0f s.", self.name, time.monotonic() - self._down_since)
        self.is_up = self.was_ever_up = True
        self._down_since = None

    def down(self, reason: str) -> None:
        now, self.is_up = time.monotonic(), False
        if self._down_since is None:
            self._down_since = self._next_warning = now
        if now >= self._next_warning:
            log.warning("Cannot read %s, and will keep trying: %s.", self.name, reason.rstrip("."))
            self._next_warning = now + REMINDER
