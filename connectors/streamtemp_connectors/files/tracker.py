"""Decide which file of a rotated log is to be read next, and from which offset."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from streamtemp.errors import InputError
from streamtemp_connectors.files.content import DamagedError, MovedError
from streamtemp_connectors.files.followed import ABANDONED, FollowedFile
from streamtemp_connectors.files.marks import recognise
from streamtemp_connectors.files.offsets import FileOffsets
from streamtemp_connectors.files.paths import signature, spelled
from streamtemp_connectors.files.reader import Reader, about
from streamtemp_connectors.files.rotation import FileListing
from streamtemp_connectors.files.writers import HELD_BACK, SETTLED, has_writer, is_finished
from streamtemp_connectors.parsing.parser import Parser

log = logging.getLogger(__name__)


class _NotReadyError(Exception):
    """A file must be finished before the newer files of its log are read."""


class RotationTracker:
    """Matches the files on disk with the saved offsets by their content, and reports those that are lost."""

    def __init__(
        self, listing: FileListing, offsets: FileOffsets, parser: Parser, history: Mapping[str, list[int]]
    ) -> None:
        self._listing, self._offsets, self._parser = listing, offsets, parser
        self._history = {found for signatures in history.values() for found in signatures}
        self._warned: set[str] = set()

    def oldest_unread(self, files: Sequence[FollowedFile]) -> FollowedFile | None:
        """The oldest of one log's files that has unread rows, with its next block peeked."""
        for place, file in enumerate(files):
            if file.reader and not self._is_current(file):
                file.reset()
            if file.peeked:
                return file
            try:
                with about(str(file.path)):
                    is_fresh = not file.reader and not file.is_idle
                    if is_fresh:
                        self._identify(file, files[:place], files[place + 1 :])
                    if file.reader:
                        self._peek(file, files[place + 1 :])
                # Between the listing and the reading, the rows before these may have moved or grown.
                is_new = file.peeked and not file.mark
                if is_new and self._listing.has_moved(file):
                    raise MovedError
                if is_new or (is_fresh and file is files[-1]):
                    self.report_gaps(file.family, file)
            except MovedError:
                file.reset()
                raise
            except _NotReadyError:
                return None
            if file.peeked:
                return file
        return None

    def report_gaps(self, path: Path, newest: FollowedFile | None = None) -> None:
        """Look for a log's files that were being read and are now missing, and say if they are lost."""
        for mark in self._offsets.unclosed(path):
            if self._listing.holds(mark.number):
                continue
            if newest and self._listing.has_moved(newest):
                raise MovedError
            for file in self._listing.rename_candidates(path):
                with suppress(InputError, OSError):
                    if mark.begins(file.open(self._parser.options.encoding).head(mark.first)):
                        self._identify(file, (), ())
                if file.reader and file.mark and file.mark.number == mark.number:
                    self._listing.adopt(file)
                    raise MovedError
                file.close()
            self._offsets.amend(mark, closed=True)
            self._warn(
                f"Gap: the file that was {mark.path} is gone. "
                f"Whatever was written to it after line {mark.line - 1} is lost."
            )

    def _is_current(self, file: FollowedFile) -> bool:
        """Whether a reader still stands where its log was left, which a copy of the file may have changed."""
        if file.mark:
            return self._offsets.is_at(file.mark)
        return bool(file.peeked) and not self._offsets.has_begun(file.peeked[1], file.since)  # type: ignore[index]

    def _identify(
        self, file: FollowedFile, older: Sequence[FollowedFile], newer: Sequence[FollowedFile]
    ) -> None:
        """Find which log a file holds and start a reader there, unless it has nothing to give."""
        content, file.since = file.open(self._parser.options.encoding), self._offsets.born
        try:
            file.mark = self._offsets.untouched(content, spelled(file.path), file.stamp)
            while not file.mark and content.is_packed and content.read(1 << 20):
                pass
        except DamagedError as error:
            if not any(other.path == file.path.with_suffix("") for other in (*older, *newer)):
                if file.quiet_for < ABANDONED:
                    raise _NotReadyError from None
                self._warn(f"{file.path} is passed over. {error}")
            return file.set_idle()
        if file.mark:
            return file.set_idle()
        is_history = not (file.named or any(f.mark for f in older)) and signature(content) in self._history
        file.mark, likeness = recognise(content, spelled(file.path), self._offsets.marks)
        if likeness.verdict == "shorter" and not newer:
            self._warn(f"{file.path} begins like a log that was read further. Waiting for it to catch up.")
        if likeness.verdict == "shorter" or (content.is_table if file.mark else is_history):
            return file.set_idle()
        name, earlier = spelled(file.path), self._offsets.layout_before(file.family)
        file.reader = Reader(content.read, name, self._parser, file.mark, likeness.rest, earlier)
        return None

    def _peek(self, file: FollowedFile, newer: Sequence[FollowedFile]) -> None:
        """Peek at a file's next block. A last line without an end is taken only once the file is finished."""
        assert file.content and file.reader
        reader, is_packed = file.reader, file.content.is_packed
        reader.name = spelled(file.path)
        superseded = is_packed or any(other.status.st_size for other in newer)
        is_held = False
        if not file.peek(final=is_packed) and reader.waiting:
            if superseded and file.quiet_for < SETTLED and not reader.has_only_titles:
                raise _NotReadyError
            if superseded or file.quiet_for > ABANDONED:
                is_held = not is_finished(file.content.file, reader.mark)
                if not is_held:
                    file.peek(final=True)
                elif reader.mark:
                    self._warn(f"{file.path}: {HELD_BACK}.")
        # A file is identified by its first row, so no offset can be saved while that row is unfinished.
        is_fragment = superseded and reader.waiting and not (reader.mark or reader.has_only_titles)
        if is_fragment or (file.peeked and not file.peeked[1].rungs):
            self._warn(f"{file.path} holds only an unfinished row, which is left until the file grows.")
            file.peeked = None
        if file.peeked:
            return
        is_over = file.quiet_for > ABANDONED and not is_held and not has_writer(file.content.file)
        if file.mark and (superseded or is_over):
            self._offsets.amend(file.mark, superseded or not file.listed, file.stamp if is_over else ())
        if is_over and (superseded or not file.listed or not file.mark):
            file.set_idle()

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)
