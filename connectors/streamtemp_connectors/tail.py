"""Follow live log files through growth, rotation and compression."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamtemp.errors import InputError
from streamtemp.stream.source import Delivery, Source
from streamtemp_connectors.files.content import Content, DamagedError
from streamtemp_connectors.files.followed import ABANDONED, SETTLED, Followed, MovedError
from streamtemp_connectors.files.interleave import interleave, shares
from streamtemp_connectors.files.ledger import Ledger
from streamtemp_connectors.files.marks import recognise
from streamtemp_connectors.files.paths import absolute, history, signature
from streamtemp_connectors.files.reader import Reader, about
from streamtemp_connectors.files.rotation import Listing
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.parser import Parser, Rows, Tally

log = logging.getLogger(__name__)
MAX_MERGED = 32  # logs whose backlogs are merged by time


class _NotReadyError(Exception):
    """A file must be finished before the newer files of its log are read."""


class Tail(Source):
    """Follows files, folders and globs, including files that appear later.

    Each line is delivered exactly once and in its log's order, across restarts and rotation, provided that
    the file holding it can still be found beside the log; if not, the gap is reported. Lines written between
    the copy and the truncation of a copytruncate are in no file, and so beyond any reader.
    """

    def __init__(
        self,
        patterns: Iterable[str | os.PathLike[str]],
        options: ReadOptions,
        position: Mapping[str, Any] | None = None,
    ) -> None:
        self._parser, self._encoding = Parser(options, position), options.encoding
        self._ledger, self._listing = Ledger.for_live(position), Listing(map(absolute, patterns))
        before = history(self._listing.patterns, options.encoding, (position or {}).get("history", {}))
        self._position = {**(position or {}), "history": before}
        self._history = {found for signatures in before.values() for found in signatures}
        self._said: set[str] = set()
        logs = self._listing.look()
        for pattern in self._listing.patterns:
            if pattern.exists() and not (pattern.is_file() or pattern.is_dir()):
                raise InputError(f"{pattern} is not a file. Pipe it to standard input, and name that as -.")
            if not any(
                _covers(pattern, file.path) or path == pattern for path in logs for file in logs[path]
            ):
                log.warning("Waiting for %s, which matches no file yet.", pattern)
        self._vanished = {
            path
            for path in {mark.log for mark in self._ledger.marks if not mark.closed}
            if path not in logs and any(_covers(pattern, path) for pattern in self._listing.patterns)
        }

    @property
    def two_kinds(self) -> bool | None:
        return self._ledger.two_kinds

    def read(self) -> Delivery | None:
        while ready := self._ready():
            parts = [
                self._take(file, lines) for file, lines in zip(ready, shares(map(_rows, ready)), strict=True)
            ]
            if len(rows := interleave(parts)):
                names = [str(file.path) for file, part in zip(ready, parts, strict=True) if len(part.events)]
                return self._parser.deliver(rows, self._position | self._ledger.saved, " or ".join(names))
        return None

    def close(self) -> None:
        self._listing.close()

    def _ready(self) -> list[Followed]:
        """The oldest file with something to deliver, of each log that has one."""
        for _ in range(3):
            ready: dict[Any, Followed] = {}
            with suppress(MovedError):
                while self._vanished:
                    self._report_gaps(self._vanished.pop(), [])
                for files in self._listing.look().values():
                    with suppress(_NotReadyError):
                        if len(ready) < MAX_MERGED and (file := self._oldest_unread(files)) and file.step:
                            # Copies of one log take turns, so that the second finds its rows already read.
                            ready.setdefault(str(file.step[1].rungs[:1] or id(file)), file)
                return list(ready.values())
        return []

    def _oldest_unread(self, files: Sequence[Followed]) -> Followed | None:
        for place, file in enumerate(files):
            if file.step:
                return file
            try:
                with about(str(file.path)):
                    self._look_into(file, files[:place], files[place + 1 :])
                # Between the listing and the reading, the rows before these may have moved or grown.
                is_new = file.step and not file.mark
                if is_new and self._listing.has_moved(file):
                    raise MovedError
                if is_new or file is files[-1]:
                    self._report_gaps(file.family, files[: place + 1])
            except MovedError:
                file.forget()
                if file.listed:
                    file.close()
                raise
            if file.step:
                return file
        return None

    def _look_into(self, file: Followed, older: Sequence[Followed], newer: Sequence[Followed]) -> None:
        if file.content and file.reader and not (file.mark and file.content.is_intact()):
            file.forget()
        if not file.reader and (file.is_idle or not self._identify(file, older, newer)):
            return
        assert file.content and file.reader
        superseded = file.content.is_packed or any(other.status.st_size for other in newer)
        if not file.peek(final=file.content.is_packed) and file.reader.waiting:
            if superseded and file.quiet_for < SETTLED:
                raise _NotReadyError
            if (superseded or file.quiet_for > ABANDONED) and not file.content.has_writer():
                file.peek(final=True)
        if not file.content.is_intact():
            raise MovedError
        if file.step:
            return
        if file.mark and superseded and not file.mark.closed:
            self._update(file, closed=True)
        if file.quiet_for > ABANDONED and not file.content.has_writer():
            if file.mark and file.mark.stamp != file.stamp:
                self._update(file, stamp=file.stamp, closed=file.mark.closed or not file.listed)
            if superseded or not file.listed or not file.mark:
                file.rest()

    def _identify(self, file: Followed, older: Sequence[Followed], newer: Sequence[Followed]) -> bool:
        """Find which log a file holds and start a reader there, unless it has nothing to give."""
        content, file.mark = file.open(self._encoding), None
        try:
            file.mark = self._ledger.untouched(content, file.stamp)
            if file.mark:
                file.rest()
                return False
            while content.is_packed and content.read(1 << 20):
                pass
        except DamagedError as error:
            has_original = any(other.path == file.path.with_suffix("") for other in (*older, *newer))
            if not has_original and file.quiet_for < ABANDONED:
                raise _NotReadyError from None
            if not has_original:
                self._warn(f"{file.path} is passed over. {error}")
            file.rest()
            return False
        is_history = not file.named and not any(other.mark for other in older) and self._is_history(content)
        file.mark, likeness = recognise(content, self._ledger.marks)
        if likeness.verdict == "shorter" and not newer:
            self._warn(f"{file.path} begins like a log that was read further. Waiting for it to catch up.")
        if (
            likeness.verdict == "shorter"
            or (not file.mark and is_history)
            or (file.mark and content.is_table)
        ):
            file.rest()
            return False
        earlier = self._ledger.layout_before(file.family)
        file.reader = Reader(content.read, str(file.path), self._parser, file.mark, likeness.rest, earlier)
        return True

    def _is_history(self, content: Content) -> bool:
        return signature(content) in self._history

    def _take(self, file: Followed, lines: int | None) -> Rows:
        """Take a file's next rows up to a line, or all that were looked at."""
        assert file.reader and file.reader.mark and file.content
        if lines is not None and (
            lines <= file.reader.mark.line or not file.peek(False, lines - file.reader.mark.line)
        ):
            return Rows()
        assert file.step
        (rows, mark), old, file.step = file.step, file.mark, None
        if not self._ledger.marks:
            Tally().add(rows).check(least=20)
        file.reader.name = str(file.path)
        file.reader.take(
            mark := replace(mark, path=str(file.path if file.listed else file.family), closed=False)
        )
        if mark.rungs:
            for other in self._listing.files.values():
                is_copy = (
                    other.mark is old if old else other.step and other.step[1].rungs[:1] == mark.rungs[:1]
                )
                if other is not file and other.reader and is_copy:
                    other.forget()
            file.mark = self._ledger.put(old, mark)
            if not old:
                self._ledger.prune()
        for note in file.reader.notes if not old else ():
            log.info("%s: %s.", file.path, note)
        if not old and file.content.decoder.nuls:
            log.warning("%s: passed over %d NUL bytes at its start.", file.path, file.content.decoder.nuls)
        return rows

    def _update(self, file: Followed, **changes: Any) -> None:
        assert file.mark and file.reader
        old, new = file.mark, self._ledger.put(file.mark, replace(file.mark, **changes), latest=False)
        for other in self._listing.files.values():
            if other.mark is old:
                other.mark = new
                if other.reader:
                    other.reader.mark = new

    def _report_gaps(self, path: Path, files: Sequence[Followed]) -> None:
        """Look for the log's files that were being read and are now missing, and say if they are lost."""
        for mark in self._ledger.unclosed(path):
            if any(f.mark and f.mark.rungs[0] == mark.rungs[0] for f in self._listing.files.values()):
                continue
            if files and self._listing.has_moved(files[-1]):
                raise MovedError
            for file in [*self._listing.strays(path)]:
                with suppress(InputError, OSError):
                    if mark.begins(file.open(self._encoding).head(mark.first)) and self._identify(
                        file, (), ()
                    ):
                        self._listing.adopt(file)
                        raise MovedError
                file.close()
            log.warning(
                "Gap: the file that was %s is gone. Whatever was written to it after line %d is lost.",
                mark.path,
                mark.line - 1,
            )
            self._ledger.put(mark, replace(mark, closed=True), latest=False)

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)


def _rows(file: Followed) -> Rows:
    assert file.step
    return file.step[0]


def _covers(pattern: Path, path: Path) -> bool:
    return path.is_relative_to(pattern) or path.match(str(pattern)) or "**" in pattern.parts
