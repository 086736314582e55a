"""The one way by which an engine changes: one thread at a time, and never on top of a change that was cut short."""

import logging
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

from streamtemp.engine.buffer_log import BufferLog
from streamtemp.engine.learner import Learner
from streamtemp.engine.persistence import Persistence
from streamtemp.engine.reject_warnings import RejectWarnings
from streamtemp.engine.reports import WindowReport
from streamtemp.errors import InputError, SettingsError, StateError
from streamtemp.ingest.events import Reject
from streamtemp.ingest.source import SourceBatch
from streamtemp.numeric.threads import serial_blas
from streamtemp.store.directory import StateDirectory

_log = logging.getLogger(__name__)
_SPILL = 10_000  # Rows of metrics or rejects that may wait in memory for a commit.
_FORK_WAIT = 5  # Seconds that a fork waits for the queries in progress.
_CLOSED = "This engine is closed."
_FORKED = (
    "This engine was inherited through a fork, so it only answers queries. Write from the process that made it, "
    "or make the engine after the fork. copy.deepcopy gives an independent engine without a state directory."
)


class _NotWholeError(StateError):
    """A call was refused, because it would have seen half a change."""


class Writer:
    """Makes every change to a learner, and records it for the journal.

    The order of the locks is the writer's, then the learner's, which queries take. Both are re-entrant, so a signal
    handler could get in during a call: `_busy` keeps it out. `_half_way` stays set if a change is cut short.
    """

    def __init__(self, learner: Learner, directory: StateDirectory | None = None) -> None:
        self.learner, self.log = learner, BufferLog(learner.buffer)
        self.persistence = Persistence(learner, directory, self.log) if directory else None
        self.refusal = ""  # Why nothing more may be written.
        self.rejected: list[Reject] = []  # By the last call that took events or closed windows.
        self._caller_commits = self._busy = self._half_way = False
        self._lock, self._warnings = threading.RLock(), RejectWarnings()
        _writers[id(self)] = self

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Be the only writer. A thread that has the second lock takes the first only if that is free."""
        if not self._lock.acquire(blocking=not self.learner.lock._is_owned()):  # type: ignore[attr-defined]
            raise StateError(
                "Another thread is writing, and waits for frozen() to end. Make this call after it."
            )
        try:
            yield
        finally:
            self._lock.release()

    def require_whole(self) -> None:
        if self._busy or self._half_way:
            raise _NotWholeError(
                "Another call is in progress, or failed half way, so this engine's state is not whole. After a "
                "failure or Ctrl-C, open its last checkpoint again. To stop on a signal, use streamtemp.stop_signals."
            )

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Make one public call that writes. The methods below that change anything belong inside this."""
        with self.exclusive():
            if self.refusal:
                raise StateError(self.refusal)
            self.require_whole()
            try:
                self._busy = True
                with self.step(), self.learner.lock:
                    self.log.settle()
                yield
                self.learner.buffer.expect_singles()
            finally:
                self._busy = False

    @contextmanager
    def step(self, *harmless: type[Exception]) -> Iterator[None]:
        """A change that must not be left half done. The `harmless` errors are those that leave everything whole."""
        self._half_way = True
        try:
            yield
        except harmless as error:
            self._half_way = isinstance(error, _NotWholeError)  # From a signal handler, in the middle.
            raise
        except SystemError as error:  # How numba reports a signal's exception that arrives during a kernel.
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise cause from None
        self._half_way = False

    def take_single(self, src: Any, dst: Any, time: Any) -> bool:
        """Take one event by the buffer's fast path, if that is possible. Says whether it was."""
        if self.learner.lock._is_owned():  # type: ignore[attr-defined]
            return False
        with self._lock, self.learner.lock:
            if self.refusal or self._busy or self._half_way:
                return False
            self._half_way = True
            taken = self.learner.buffer.take_single(src, dst, time)
            self._half_way = False
            return taken

    def take(
        self, batch: SourceBatch, on_window: Callable[[WindowReport], None] | None = None
    ) -> list[WindowReport]:
        """Take a batch, and learn the windows that have closed."""
        learner, earlier = self.learner, len(self.learner.output_rows.rejects)
        if learner.sealed and len(batch.events):
            raise StateError(f"A state cut into {learner.config.window} cannot take further events.")
        self._caller_commits |= batch.position is not None
        with self.step(InputError, SettingsError), learner.lock:
            learner.buffer.take(batch)
            self.log.take(batch)
        return self._learn(earlier, on_window)

    def correct(self, kind: str, terms: Sequence[Sequence[Any]]) -> None:
        """Take some corrections, such as retractions. The next window to be learned settles them."""
        if terms:
            with self.step(), self.learner.lock:
                self.log.correct(kind, terms)

    def close_windows(self, method: str, *arguments: int) -> list[WindowReport]:
        """Call a method of the windower, and learn the windows that have closed."""
        earlier = len(self.learner.output_rows.rejects)
        with self.step(), self.learner.lock:
            self.log.windower(method, *arguments)
        return self._learn(earlier)

    def commit(self, position: Any) -> None:
        if self.persistence is None:
            raise StateError("This engine has nowhere to keep a checkpoint: give it a state directory.")
        self._caller_commits = True
        with self.step(InputError, StateError):
            self.persistence.commit(position)

    def finish(self, position: Any) -> list[WindowReport]:
        """Commit, flush, and commit that for readers alone."""
        learner, persistence = self.learner, self.persistence
        learner.sealed = learner.config.cuts is not None
        if persistence:
            self.commit(position)
        self.refusal = "This engine has finished. Open its state again to go on."
        learner.settled = learner.network.windows
        reports = self.close_windows("close_open")
        if persistence:
            persistence.checkpoint(persistence.position, flushed=True)
        return reports

    def close(self, commit: bool, quietly: bool = False) -> None:
        """Stop writing for good. With `commit`, first commit, unless the caller has taken charge of that."""
        persistence = self.persistence
        with self.exclusive(), ExitStack() as stack:
            if self.refusal == _FORKED:  # The lock and the cluster are the parent's.
                return
            stack.callback(self._release)
            if self.refusal or not persistence:
                return
            rows = self.learner.buffer.read - persistence.committed_rows
            ours = not self._caller_commits and persistence.position is None
            if commit and ours and (rows or persistence.has_changes) and not (self._busy or self._half_way):
                with self.changing():
                    self.commit(None)
            elif rows and not quietly:
                folder = persistence.directory.folder
                _log.warning(
                    "%s events since the last checkpoint were not committed to %s.", f"{rows:,}", folder
                )

    def _release(self) -> None:
        self.refusal = _CLOSED
        if self.learner.shards:
            self.learner.shards.close()
        if self.persistence:
            self.persistence.directory.close()

    def _learn(
        self, earlier: int, on_window: Callable[[WindowReport], None] | None = None
    ) -> list[WindowReport]:
        """Report the rejects that follow the first `earlier`, and learn every closed window."""
        learner, reports = self.learner, list[WindowReport]()
        self.rejected = learner.output_rows.rejects[earlier:]
        self._warnings.note(self.rejected)
        with ExitStack() as stack:
            while self.refusal != _CLOSED and (window := learner.buffer.windower.next_closed()):
                if not reports:  # Limiting BLAS anew for each would be a tenth of a small window's cost.
                    stack.enter_context(serial_blas())
                with self.step():
                    report = learner.learn(window)
                    reports += [report] if report else []
                    self.log.done(report.events if report else 0)
                if on_window and report:
                    self._busy = False
                    on_window(reports[-1])
                    self.require_whole()
                    self._busy = True
        self._bound_outputs()
        return reports

    def _bound_outputs(self) -> None:
        """Keep the metrics and rejects in memory few, however long the caller goes without a commit."""
        rows = self.learner.output_rows
        if self.persistence is None:
            with self.learner.lock:
                rows.trim()
        elif not self.refusal and rows.waiting(_SPILL):
            try:
                with self.step(StateError):
                    self.persistence.spill()
            except StateError as error:  # The events have been taken, so a full disk must not fail the call.
                if self._half_way:
                    raise
                _log.warning("%s", error)

    def _enter_child(self, whole: bool) -> None:
        self.refusal, self._lock = _FORKED, threading.RLock()
        if not whole:
            self.learner.lock = _Unusable()  # type: ignore[assignment]


class _Unusable:
    """Replaces the learner's lock in a forked child that has half a change, or no connection to the shards."""

    def __enter__(self) -> None:
        raise StateError(
            "This process was forked from an engine that was changing, or on a cluster. Open its state again."
        )

    def __exit__(self, *_: object) -> None:
        pass

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        return False

    def _is_owned(self) -> bool:
        return False


_writers: weakref.WeakValueDictionary[int, Writer] = weakref.WeakValueDictionary()
_forking = threading.local()


def _before_fork() -> None:
    """Hold each learner's lock across the fork, so that the child's copy is one that queries could see."""
    deadline, _forking.held = monotonic() + _FORK_WAIT, {}
    for writer in filter(None, (reference() for reference in _writers.valuerefs())):
        _forking.held[writer] = writer.learner.lock.acquire(timeout=max(deadline - monotonic(), 0))


def _after_fork(in_child: bool) -> None:
    held, _forking.held = _forking.held, {}
    for writer, locked in held.items():
        if locked:
            writer.learner.lock.release()
        if in_child:
            writer._enter_child(whole=locked and not writer.learner.shards)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(in_child=False),
        after_in_child=lambda: _after_fork(in_child=True),
    )
