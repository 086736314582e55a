"""Carries changes from the HTTP requests to the one thread that writes, which commits all that wait at once."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from streamtemp.engine.receipts import Receipts
from streamtemp.engine.reports import WindowReport
from streamtemp.errors import StateError, StreamtempError
from streamtemp.ingest.kinds import Weights

MOST_WRITES, MOST_BYTES = 1000, 16 << 20  # That may wait at a time.
_STOPPING = "The service is stopping. Send the request again."


class OverloadError(StreamtempError):
    """Too many writes are waiting. The request was not taken."""


@dataclass
class Writing:
    """What the changes of one commit work on. `weights` are those of the kinds of event."""

    receipts: Receipts
    weights: Weights | None
    reports: list[WindowReport] = field(default_factory=list)  # Of the windows that the changes have closed.


@dataclass
class Write:
    """One request. `change` makes it, and gives the reply."""

    change: Callable[[Writing], str]
    key: str | None
    request: bytes  # What tells it from another request with the same key.
    reply: "Future[str]" = field(default_factory=Future)


class WriteQueue:
    """A bounded queue of writes. Any thread may `submit`, and one thread calls `drain`."""

    def __init__(self, on_arrival: Callable[[], object] = lambda: None) -> None:
        self._on_arrival, self._changed = on_arrival, threading.Condition()
        self._waiting: list[Write] = []
        self._bytes, self._closed = 0, False
        self.overloads = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def require_room(self) -> None:
        """Raise the error with which `submit` would refuse a write just now."""
        if self._closed:
            raise StateError(_STOPPING)
        if len(self._waiting) >= MOST_WRITES or self._bytes >= MOST_BYTES:
            self.overloads += 1
            raise OverloadError("Too many writes are waiting, so this one was not taken. Send it again.")

    def submit(self, write: Write) -> "Future[str]":
        """Queue a write. Its reply comes once it is committed."""
        with self._changed:
            self.require_room()
            self._waiting.append(write)
            self._bytes += len(write.request)
            self._changed.notify()
        self._on_arrival()
        return write.reply

    def wait(self, seconds: float) -> None:
        """Sleep, but no longer than until a write is waiting."""
        with self._changed:
            self._changed.wait_for(self.__len__, seconds)

    def drain(self, writing: Writing, commit: Callable[[], None]) -> None:
        """Make the waiting changes in order, commit them, and only then reply. A bad request fails alone."""
        writes, outcomes = self._take(), list[Callable[[], None]]()
        try:
            for write in writes:
                try:
                    reply = writing.receipts.once(write.key, write.request, partial(write.change, writing))
                    outcomes.append(partial(write.reply.set_result, reply))
                except Exception as error:  # If it has left the engine half changed, the commit refuses.
                    outcomes.append(partial(write.reply.set_exception, error))
            if writes:
                commit()
        except BaseException as error:
            for write in writes:
                write.reply.set_exception(StateError(f"The change could not be committed. {error}"))
            raise
        for tell in outcomes:
            tell()

    def close(self) -> None:
        """Refuse the writes that wait, and all later ones."""
        self._closed = True
        for write in self._take():
            write.reply.set_exception(StateError(_STOPPING))

    def _take(self) -> list[Write]:
        with self._changed:
            writes, self._waiting, self._bytes = self._waiting, [], 0
        return [write for write in writes if write.reply.set_running_or_notify_cancel()]
