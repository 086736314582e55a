"""A read replica of a state directory that another process writes."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from streamtemp import Engine
from streamtemp.errors import StreamtempError
from streamtemp.store.manifest import generations, manifest_name

_log = logging.getLogger(__name__)


class Served(Protocol):
    """What the HTTP service answers from: a `Replica` or a `Follower`."""

    engine: Engine  # It may be replaced at any time, so a request takes it once.

    def facts(self) -> dict[str, Any]:
        """Entries for `/status`, beside the engine's own."""


class Replica:
    """The newest checkpoint of a state directory. It takes no lock and writes nothing."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._loaded = self._newest()
        self.engine = Engine.open(state, read_only=True)

    def refresh(self) -> None:
        """If there is a newer checkpoint, load it and then switch to it. Queries go on meanwhile."""
        if (newest := self._newest()) != self._loaded:
            self._loaded = newest
            try:
                self.engine = Engine.open(self._state, read_only=True)
            except (StreamtempError, OSError) as error:
                _log.warning("%s Still answering from the checkpoint that was loaded before.", error)

    def facts(self) -> dict[str, Any]:
        return {}

    def _newest(self) -> tuple[int, int] | None:
        """A generation's number is not enough: a state that was made anew counts from 1 again."""
        while listed := generations(self._state):
            with suppress(FileNotFoundError):
                return listed[0], (self._state / manifest_name(listed[0])).lstat().st_mtime_ns
        return None
