"""One file that is being followed, known by its inode for as long as its content bears that out."""

import os
import time
from pathlib import Path

from streamtemp_connectors.files.content import Content, MovedError
from streamtemp_connectors.files.marks import Mark
from streamtemp_connectors.files.paths import family
from streamtemp_connectors.files.reader import Reader
from streamtemp_connectors.parsing.parser import Rows

SETTLED = 2.0  # Seconds after which a file's size and time of change can be trusted to show the next change.
ABANDONED = 60.0  # Seconds after which an unfinished line or archive is no longer waited for.


class Followed:
    def __init__(self, path: Path, status: os.stat_result) -> None:
        self.found_at(path, status)
        self.named = False  # Whether the user asked for it, and not only for the log that it came from.
        self.listed = True  # If not, it was deleted or moved away, and only the open file remains.
        self.content: Content | None = None
        self.reader: Reader | None = None
        self.mark: Mark | None = None  # of the log that it holds
        self.step: tuple[Rows, Mark] | None = None  # Looked at, and not yet delivered.
        self.since = 0  # The ledger's latest file when this one was identified.
        self._idle_at: tuple[int, int] | None = None

    def found_at(self, path: Path, status: os.stat_result) -> None:
        self.path, self.status, self.family, self._looked = path, status, family(path), time.time()
        self.is_drained = False

    @property
    def stamp(self) -> tuple[int, int]:
        return self.status.st_size, self.status.st_mtime_ns

    @property
    def quiet_for(self) -> float:
        status = os.fstat(self.content.file.fileno()) if self.content else self.status
        return abs(time.time() - status.st_mtime)

    @property
    def is_idle(self) -> bool:
        return self._idle_at == self.stamp

    def open(self, encoding: str | None) -> Content:
        try:
            self.content = self.content or Content(self.path.open("rb", buffering=0), encoding)
        except FileNotFoundError:
            raise MovedError from None
        if not os.path.samestat(os.fstat(self.content.file.fileno()), self.status):
            self.close()
            raise MovedError
        self.content = Content(self.content.file, encoding)  # It may have been empty, and now be an archive.
        return self.content

    def peek(self, final: bool) -> tuple[Rows, Mark] | None:
        assert self.reader and self.content
        self.step = self.reader.peek(final)
        self.is_drained = not self.step and not self.reader.waiting
        return self.step

    def forget(self) -> None:
        """Find out again, from its content, which log this is."""
        self.reader = self.step = self.mark = self._idle_at = None
        self.is_drained = False

    def rest(self) -> None:
        """Let go of the file, and pass over it until it changes."""
        self._idle_at = self.stamp if abs(self._looked - self.status.st_mtime) > SETTLED else None
        self.close()

    def close(self) -> None:
        if self.content:
            self.content.file.close()
        self.content = self.reader = self.step = None
