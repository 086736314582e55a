"""One file that is being followed. It is identified by its inode, as long as its content agrees."""

import os
import time
from pathlib import Path

from streamtemp.ingest.rows import Rows
from streamtemp_connectors.files.content import Content, MovedError
from streamtemp_connectors.files.marks import Mark
from streamtemp_connectors.files.paths import family
from streamtemp_connectors.files.reader import Reader
from streamtemp_connectors.files.writers import SETTLED

ABANDONED = 60.0  # Seconds after which an unfinished line or archive is no longer waited for.


class FollowedFile:
    """A file on disk, and how far it has been read. It is open only while it may have more to give."""

    def __init__(self, path: Path, status: os.stat_result) -> None:
        self.found_at(path, status)
        self.named = False  # Whether the user asked for it, and not only for the log that it came from.
        self.listed = True  # If not, it was deleted or moved away, and only the open file remains.
        self.content: Content | None = None
        self.reader: Reader | None = None
        self.mark: Mark | None = None  # How far the log in this file has been read.
        self.peeked: tuple[Rows, Mark] | None = (
            None  # The next block and the mark after it, not yet delivered.
        )
        self.since = 0  # The number of the newest file in the offsets when this one was identified.
        self._idle_stamp: tuple[int, int] | None = None

    def found_at(self, path: Path, status: os.stat_result) -> None:
        self.path, self.status, self.family, self._listed_at = path, status, family(path), time.time()
        self.is_drained = False

    @property
    def stamp(self) -> tuple[int, int]:
        """The size and the time of last change, as of the last listing."""
        return self.status.st_size, self.status.st_mtime_ns

    @property
    def quiet_for(self) -> float:
        """Seconds since the file was last written."""
        status = os.fstat(self.content.file.fileno()) if self.content else self.status
        return abs(time.time() - status.st_mtime)

    @property
    def is_idle(self) -> bool:
        return self._idle_stamp == self.stamp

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
        self.peeked = self.reader.peek(final)
        self.is_drained = not self.peeked and not self.reader.waiting
        return self.peeked

    def reset(self) -> None:
        """Drop the reader, so that the file is identified again from its content."""
        self.reader = self.peeked = self.mark = self._idle_stamp = None
        self.is_drained = False

    def set_idle(self) -> None:
        """Close the file, and skip it until it changes."""
        self._idle_stamp = self.stamp if abs(self._listed_at - self.status.st_mtime) > SETTLED else None
        self.close()

    def close(self) -> None:
        if self.content:
            self.content.file.close()
        self.content = self.reader = self.peeked = None
