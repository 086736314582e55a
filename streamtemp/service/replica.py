"""A read replica of a state directory that another process writes."""

import logging
import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from streamtemp import Engine
from streamtemp.errors import StreamtempError
from streamtemp.store.manifest import generations, journal_name, manifest_name

_log = logging.getLogger(__name__)
POLL = 0.05  # Seconds between the refreshes of `serve`.


class Served(Protocol):
    """What the HTTP service answers from: a `Replica` or a `Follower`."""

    engine: Engine  # It may be replaced at any time, so a request takes it once.

    def facts(self) -> dict[str, Any]:
        """Entries for `/status`, beside the engine's own."""


class Replica:
    """Follows the commits that another process makes. It takes no lock and writes nothing.

    It reads the journal as that grows, and loads the state again only when the writer has made a full checkpoint.

    Parameters
    ----------
    state
        The state directory.

    Attributes
    ----------
    engine
        A read-only `Engine`. `refresh` may replace it, so take it anew for each request.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Engine("1h", "recency", state=folder) as writer:
    ...     writer.checkpoint()
    ...     replica = Replica(folder)
    ...     _ = writer.push("ann", "bob", 60), writer.flush(), writer.checkpoint()
    ...     replica.refresh()
    ...     replica.engine.knows("ann")
    True
    """

    def __init__(self, state: str | os.PathLike[str]) -> None:
        self._state = Path(state)
        self._loaded, self._following = self._newest(), True
        self.engine = Engine.open(state, read_only=True)

    def refresh(self) -> None:
        """Take in any new commits. Call it from one thread, as often as you like: others may ask meanwhile."""
        if (newest := self._newest()) == self._loaded:
            with suppress(StreamtempError, OSError):
                return self.engine.catch_up() if self._following else None
        self._loaded, self._following = newest, False
        try:
            self.engine, self._following = Engine.open(self._state, read_only=True), True
        except (StreamtempError, OSError) as error:
            _log.warning("%s Still answering from the checkpoint that was loaded before.", error)

    def facts(self) -> dict[str, Any]:
        return {}

    def mark(self) -> tuple[object, int]:
        """Where the directory stands now, for `written_since`."""
        if newest := self._newest():
            with suppress(OSError):
                return newest, (self._state / journal_name(newest[0])).stat().st_size
        return newest, 0

    def written_since(self, mark: tuple[object, int]) -> float:
        """The bytes by which the journal has grown since a `mark`, or infinity after a full checkpoint."""
        newest, size = self.mark()
        return size - mark[1] if newest == mark[0] else math.inf

    def _newest(self) -> tuple[int, int] | None:
        """A generation's number is not enough: a state that was made anew counts from 1 again."""
        while listed := generations(self._state):
            with suppress(FileNotFoundError):
                return listed[0], (self._state / manifest_name(listed[0])).lstat().st_mtime_ns
        return None
