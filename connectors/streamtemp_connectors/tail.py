"""Follow live log files through growth, rotation and compression."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamtemp.errors import InputError
from streamtemp.ingest.source import Source, SourceBatch
from streamtemp_connectors.files.content import MovedError
from streamtemp_connectors.files.followed import Followed
from streamtemp_connectors.files.interleave import interleave, shares
from streamtemp_connectors.files.offsets import FileOffsets
from streamtemp_connectors.files.paths import absolute, covers, history, spelled
from streamtemp_connectors.files.rotation import Listing
from streamtemp_connectors.files.tracker import Tracker
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.parser import Parser, Rows, Tally

log = logging.getLogger(__name__)
MAX_MERGED = 32  # logs whose backlogs are merged by time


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
        self._parser, self._offsets = Parser(options, position), FileOffsets.for_live(position)
        self._listing = listing = Listing(map(absolute, patterns))
        before = history(listing.patterns, options.encoding, (position or {}).get("history", {}))
        self._position = {**(position or {}), "history": before}
        self._tracker = Tracker(listing, self._offsets, self._parser, before)
        self._busy: list[Path] = []  # The logs that may have more to give.
        self._steps_until_look = 0

        logs = listing.look()
        for pattern in listing.patterns:
            if pattern.exists() and not (pattern.is_file() or pattern.is_dir()):
                raise InputError(f"{pattern} is not a file. Pipe it to standard input, and name that as -.")
            if not any(covers(pattern, file.path) for files in logs.values() for file in files):
                log.warning("Waiting for %s, which matches no file yet.", pattern)
        for path in sorted({Path(mark.log) for mark in self._offsets.marks}.difference(logs)):
            if any(covers(pattern, path) for pattern in listing.patterns):
                with suppress(MovedError):
                    self._tracker.report_gaps(path)

    @property
    def two_kinds(self) -> bool | None:
        return self._offsets.two_kinds

    def read(self) -> SourceBatch | None:
        while ready := self._ready():
            stops = shares(file.step[0] for file in ready if file.step)
            parts = [self._take(file, stop) for file, stop in zip(ready, stops, strict=True)]
            if len(rows := interleave(parts)):
                names = [spelled(f.path) for f, part in zip(ready, parts, strict=True) if len(part.events)]
                return self._parser.deliver(rows, self._position | self._offsets.saved, " or ".join(names))
        return None

    def close(self) -> None:
        self._listing.close()

    def _ready(self) -> list[Followed]:
        """The oldest file with something to deliver, of each log that has one."""
        for _ in range(4):
            # Listing a large folder at every step of a backlog would take quadratic time.
            if looked := self._steps_until_look <= 0:
                self._busy = list(self._listing.look())
                self._steps_until_look = len(self._busy) // 4
            self._steps_until_look -= 1
            with suppress(MovedError):
                if (ready := self._poll()) or looked:
                    self._steps_until_look *= bool(ready)
                    return ready
            self._steps_until_look = 0
        return []

    def _poll(self) -> list[Followed]:
        ready: dict[str, Followed] = {}
        for path in list(self._busy):
            if len(ready) == MAX_MERGED:
                break
            if (file := self._tracker.oldest_unread(self._listing.logs[path])) and file.step:
                # Copies of one log take turns, so that the second finds its rows already read.
                ready.setdefault(str(file.step[1].rungs[:1] or path), file)
            else:
                self._busy.remove(path)
                self._listing.trim()
        return list(ready.values())

    def _take(self, file: Followed, stop: int | None) -> Rows:
        """Take the rows of a file's step that come before a line, or all of them."""
        assert file.reader and file.content and file.step
        if stop == 0:
            return Rows()
        (rows, mark), file.step = file.step if stop is None else file.reader.before(stop), None
        if not self._offsets.marks:
            Tally().add(rows).check(least=20)
        if mark.rungs:
            if not file.mark:
                for note in file.reader.notes:
                    log.info("%s: %s.", file.path, note)
                if file.content.decoder.nuls:
                    log.warning("%s: passed over %d NUL bytes.", file.path, file.content.decoder.nuls)
            path = file.path if file.listed else file.family
            mark = file.mark = self._offsets.put(replace(mark, path=str(path), closed=False))
        file.reader.take(mark)
        return rows
