"""The loop of `follow`: read, learn, close what a quiet stream leaves open, commit."""

import logging
from collections.abc import Callable
from typing import Any

from streamtemp import Engine
from streamtemp.engine.receipts import Receipts
from streamtemp.engine.reports import WindowReport
from streamtemp.errors import StreamtempError
from streamtemp.ingest.source import Source, SourceBatch
from streamtemp.service.alert_file import AlertFile
from streamtemp.service.idle import Clocks, IdleTimer
from streamtemp.service.write_queue import WriteQueue, Writing
from streamtemp.store.policy import CheckpointPolicy

_log = logging.getLogger(__name__)
POLL = 0.1  # Seconds between reads while there is no input.
_LATE_SHARE = 0.05  # A larger share of late events is warned of.
_LATE_SAMPLE = 100  # The fewest events on which that share is judged.
_LATE_PAUSE = 600  # Seconds between warnings


class NoInput(Source):
    """The source of a follower that gets its events over HTTP alone."""

    def read(self) -> None:
        return None

    def close(self) -> None:
        pass


class Follower:
    """Feeds a live source to an engine, and commits the source's position with each checkpoint.

    One thread runs it, and any other may query its `engine` meanwhile. `idle` is the silence, in seconds, after
    which open windows close. `as_bipartite` opens the engine that takes over if the first row names two kinds of
    thing. `on_commit` is called with the newest window's report, after each checkpoint that holds a new window.
    The changes in `writes` are made between reads, from when the source has first been read to its end.
    `weights` are for the kinds of their events.
    """

    def __init__(
        self,
        engine: Engine,
        source: Source,
        idle: float | None = None,
        *,
        as_bipartite: Callable[[], Engine] | None = None,
        on_commit: Callable[[WindowReport], None] | None = None,
        writes: WriteQueue | None = None,
        weights: str | None = None,
        alerts: AlertFile | None = None,
        clocks: Clocks | None = None,
    ) -> None:
        self.engine, self.source, self.position = engine, source, engine.position
        self._caught_up = self._connected = False
        self._as_bipartite, self._on_commit = as_bipartite, on_commit
        self._writes, self._past_backlog, self._alerts = writes, False, alerts
        self._weights = weights
        self._receipts = None if writes is None else Receipts(engine)
        self._clocks = clocks = clocks or (Clocks() if writes is None else Clocks(sleep=writes.wait))
        self._idle = IdleTimer(idle, engine.status()["window"], clocks)
        self._policy = CheckpointPolicy(clocks.monotonic)
        self._idle.restart(engine.clock)
        self._before_first_row: list[SourceBatch] = []
        self._newest: WindowReport | None = None
        self._unsaved = self._unannounced = False
        self._counts_at_check, self._silent_until = engine.status()["events"], clocks.monotonic()

    def run(self, stopping: Callable[[], bool]) -> None:
        """Go on until told to stop, which leaves the open windows open, or until the source ends."""
        while not stopping():
            if self.source.finished:
                if not self._as_bipartite:
                    self._write_alerts()
                    self.engine.finish(self.position)
                    self._write_alerts()
                return
            self.step()
        self._commit()
        self._take_writes()

    def step(self) -> None:
        """Read once, learn any window that closes, and commit if that is due. With no input, wait a moment."""
        try:
            batch = self.source.read()
        except (StreamtempError, OSError):
            self._commit()  # What has been read is sound, and a pipe would not give it again.
            raise
        self._connected = self.source.connected
        self._caught_up = batch is None and self._connected
        if batch:
            self._feed(batch)
        elif not self._connected:
            self._idle.restart(self.engine.clock)
        elif self._idle.expired(stream := self.engine.clock):
            self._note(self.engine.close_idle(self._idle.trusted_until(stream)))
        self._past_backlog |= batch is None  # Events of now, before a log's old ones, would make those late.
        self._take_writes()
        if self._policy.due(caught_up=batch is None) or not self.source.repeatable:
            self._commit()
        if batch is None and not self.source.finished:
            self._idle.wait(POLL)

    def facts(self) -> dict[str, Any]:
        """What `/status` says about the input, beside the engine's own status."""
        queue = self._writes
        return ({} if queue is None else {"waiting_writes": len(queue), "overloads": queue.overloads}) | {
            "caught_up": self._caught_up,
            "connected": self._connected,
            "lost": (self.position or {}).get("lost", 0),
            "last_window": self._newest and self._newest.metrics,
        }

    def _feed(self, batch: SourceBatch) -> None:
        if self._as_bipartite and self.source.two_kinds:
            self.engine.close(commit=False)
            self.engine = self._as_bipartite()
            self._receipts = self._receipts and Receipts(self.engine)
            for earlier in self._before_first_row:
                self.engine.feed(earlier)
        if self.source.two_kinds is not None or len(batch.events):
            self._as_bipartite, self._before_first_row = None, []
        elif self._as_bipartite and (batch.rejects or batch.skipped):
            self._before_first_row.append(batch)
        self._note(self.engine.feed(batch))
        self.position, self._unsaved = batch.position, True
        if len(batch.events):
            self._idle.restart(self.engine.clock)
            self._warn_if_late()

    def _take_writes(self) -> None:
        if not (self._writes and self._receipts and self._past_backlog):
            return
        writing, read = Writing(self._receipts, self._weights), self.engine.status()["events"]["read"]

        def commit() -> None:
            self._as_bipartite, self._before_first_row, self._unsaved = None, [], True
            self._note(writing.reports)
            self._commit()

        self._writes.drain(writing, commit)
        if self.engine.status()["events"]["read"] > read:
            self._idle.restart(self.engine.clock)
            self._warn_if_late()

    def _note(self, reports: list[WindowReport]) -> None:
        if reports:
            self._newest, self._unsaved, self._unannounced = reports[-1], True, True
            self._write_alerts()  # The engine keeps only so many.

    def _write_alerts(self) -> None:
        if self._alerts:
            self._alerts.update(self.engine)

    def _commit(self) -> None:
        # A checkpoint would settle whether the network is bipartite, so none is made before the first row.
        if self._unsaved and not self._as_bipartite:
            self._write_alerts()
            with self._policy.timed():
                self.engine.checkpoint(self.position)
            if self._unannounced and self._newest and self._on_commit:
                self._on_commit(self._newest)
            self._unsaved = self._unannounced = False

    def _warn_if_late(self) -> None:
        counts, now = self.engine.status()["events"], self._clocks.monotonic()
        read, late = (counts[name] - self._counts_at_check[name] for name in ("read", "late"))
        if read < _LATE_SAMPLE:
            return
        self._counts_at_check = counts
        if late > _LATE_SHARE * read and now >= self._silent_until:
            self._silent_until = now + _LATE_PAUSE
            _log.warning(
                "%s of the last %s events came after their window had closed, so they are not scored. "
                "Windows stay open longer with a longer --idle, or with --lateness in a new state.",
                *(f"{late:,}", f"{read:,}"),
            )
