"""Follow live log files through growth, rotation and compression."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamtemp.errors import InputError
from streamtemp.ingest.dates import AmbiguousDateError
from streamtemp.ingest.rows import Rows
from streamtemp.ingest.source import Source, SourceBatch
from streamtemp_connectors.files.content import MovedError
from streamtemp_connectors.files.date_order import proven_format
from streamtemp_connectors.files.followed import FollowedFile
from streamtemp_connectors.files.offsets import FileOffsets
from streamtemp_connectors.files.paths import absolute, covers, history, spelled
from streamtemp_connectors.files.rotation import FileListing
from streamtemp_connectors.files.scan import Input
from streamtemp_connectors.files.tracker import RotationTracker
from streamtemp_connectors.merge import Waiting, interleave, releasable
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.parser import Parser, Tally

log = logging.getLogger(__name__)
MAX_MERGED = 32  # The most logs whose backlogs are merged by time at once.


class Tail(Source):
    """A source that follows files, folders and globs as they grow, including files that appear later.

    Each line is delivered exactly once and in its log's order, across restarts and rotation, provided that
    the file holding it can still be found beside the log. If not, the gap is logged. Lines written between
    the copy and the truncation of a copytruncate are in no file, so no reader can get them. The backlogs of
    several logs are merged by time.

    Parameters
    ----------
    patterns : iterable of path
        Files, folders or globs.
    options : ReadOptions
        The columns, and how to read them. What is left out is found from the first rows.
    position : mapping, optional
        The position of the last batch that was checkpointed, as `engine.position` gives it.

    Raises
    ------
    InputError
        If a pattern names a pipe or a device, or the position is that of an interrupted replay.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "app.log").write_text("src,dst,time\\nann,bob,1\\nann,cy,2\\nann,d")
    ...     with Tail([folder], ReadOptions()) as source:
    ...         print(source.read().events.dst.to_pylist(), source.read())
    ['bob', 'cy'] None
    """

    def __init__(
        self,
        patterns: Iterable[str | os.PathLike[str]],
        options: ReadOptions,
        position: Mapping[str, Any] | None = None,
    ) -> None:
        self._parser, self._offsets = Parser(options, position), FileOffsets.for_live(position)
        self._listing = listing = FileListing(map(absolute, patterns))
        before = history(listing.patterns, options.encoding, (position or {}).get("history", {}))
        self._position = {**(position or {}), "history": before}
        self._tracker = RotationTracker(listing, self._offsets, self._parser, before)
        self._busy: list[Path] = []  # The logs that may have more to give.
        self._reads_until_refresh = 0

        logs = listing.refresh()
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
        while ready := self._ready_with_dates():
            if len(ready) == 1:
                parts = [rows := self._take(ready[0])]
            else:
                due = releasable([Waiting(file.peeked[0].events.time) for file in ready if file.peeked])
                parts = [self._take(file, len(times)) for file, times in zip(ready, due, strict=True)]
                rows = interleave(parts, due)
            if len(rows):
                names = [spelled(f.path) for f, part in zip(ready, parts, strict=True) if len(part.events)]
                return self._parser.deliver(rows, self._position | self._offsets.saved, " or ".join(names))
        return None

    def close(self) -> None:
        self._listing.close()

    def _ready_with_dates(self) -> list[FollowedFile]:
        """`_ready`, after reading ahead in the backlog if its first dates leave the order of day and month open."""
        try:
            return self._ready()
        except AmbiguousDateError:
            files = [Input(file.path) for log in self._listing.logs.values() for file in log if file.listed]
            if not (form := proven_format(files, self._parser.options)):
                raise
            self._parser.times.form = form
            return self._ready()

    def _ready(self) -> list[FollowedFile]:
        """For each log with unread rows, its oldest such file, with a block peeked."""
        for _ in range(4):
            # Listing a large folder for every block of a backlog would take quadratic time.
            if refreshed := self._reads_until_refresh <= 0:
                self._busy = list(self._listing.refresh())
                self._reads_until_refresh = len(self._busy) // 4
            self._reads_until_refresh -= 1
            with suppress(MovedError):
                if (ready := self._poll()) or refreshed:
                    self._reads_until_refresh *= bool(ready)
                    return ready
            self._reads_until_refresh = 0
        return []

    def _poll(self) -> list[FollowedFile]:
        ready: dict[str, FollowedFile] = {}
        for path in list(self._busy):
            if len(ready) == MAX_MERGED:
                break
            if (file := self._tracker.oldest_unread(self._listing.logs[path])) and file.peeked:
                # Copies of one log take turns, so that the second finds its rows already read.
                ready.setdefault(str(file.peeked[1].rungs[:1] or path), file)
            else:
                self._busy.remove(path)
                self._listing.trim()
        return list(ready.values())

    def _take(self, file: FollowedFile, count: int | None = None) -> Rows:
        """Take a file's peeked block, or only its rows before the event with the index `count`."""
        assert file.reader and file.content and file.peeked
        rows, mark = file.peeked
        if count is not None and count < len(rows.events):
            if not count:
                return Rows()
            rows, mark = file.reader.before(int(rows.lines[count]))
        file.peeked = None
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
