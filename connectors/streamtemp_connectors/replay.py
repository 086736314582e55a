"""Replay finished logs in time order."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from streamtemp.errors import InputError
from streamtemp.ingest.columns import is_number
from streamtemp.ingest.dates import AmbiguousDateError
from streamtemp.ingest.id_parser import integers_or_text
from streamtemp.ingest.source import Source, SourceBatch
from streamtemp.ingest.times import TimeUnit
from streamtemp.ingest.validator import TABLE
from streamtemp.numeric.jit import Array
from streamtemp_connectors.files import spans
from streamtemp_connectors.files.content import Content
from streamtemp_connectors.files.date_order import proven_format
from streamtemp_connectors.files.delta import table_files
from streamtemp_connectors.files.marks import Mark, changed_since, compare, recognise
from streamtemp_connectors.files.offsets import FileOffsets
from streamtemp_connectors.files.paths import absolute, expand, history, rotated
from streamtemp_connectors.files.preview import preview
from streamtemp_connectors.files.reader import Reader, about
from streamtemp_connectors.files.scan import Input, Scan
from streamtemp_connectors.files.writers import HELD_BACK
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.parser import Parser

RULES = 2  # The version of the rules by which rows are rejected or skipped, on which a count of rows done depends.


class Replay(Source):
    """Reads finished logs in time order, each row exactly once across interruptions and later runs.

    The files are read and sorted when the source is made, on disk if they are large.

    Parameters
    ----------
    paths : iterable of str or path, or pyarrow.Table
        Files, folders or globs, "-" for standard input, or a table, which is read as an Arrow file would be.
    options : ReadOptions
        How to read them. `ReadOptions()` infers everything.
    position : dict, optional
        The position of the last batch that was committed, as `Engine.position` gives it. Rows up to there are
        not read again. Once a replay has ended, `Tail` can continue from its position too.
    progress : callable, optional
        Called with the bytes read so far and the total, while the files are being read.
    strict : bool
        If false, logs that would be refused are read as far as they can be, which is only good for describing them.

    Attributes
    ----------
    rows : int
        How many rows are still to come, whether as events, rejects or skipped rows.
    notes : list of str
        How the files were understood, and what is odd about them.
    refusal : str or None
        Unless `strict`, why the logs would have been refused.
    disordered : int
        How many events are earlier than the one above them in their file.

    Raises
    ------
    InputError
        If a file is missing, damaged, ambiguous or mostly unreadable, or has been edited since `position`.
    SettingsError
        If `options` differ from those under which `position` was reached.

    Examples
    --------
    >>> import tempfile
    >>> from streamtemp import Engine
    >>> engine = Engine(window="1d", model="recency")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "calls.csv").write_text("from,to,date\\nann,cy,2024-01-02\\nann,bob,2024-01-01\\n")
    ...     with Replay([folder], ReadOptions()) as source:
    ...         while batch := source.read():
    ...             _ = engine.feed(batch)
    >>> _ = engine.flush()
    >>> [node for node, score in engine.recommend("ann")]
    ['cy', 'bob']
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]] | pa.Table,
        options: ReadOptions,
        position: Mapping[str, Any] | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        strict: bool = True,
    ) -> None:
        self.notes: list[str] = []
        self.scans: list[Scan] = []  # What an interrupted replay had sorted, if any; then the rest.
        self.refusal: str | None = None
        self._position, self._options, self._progress = dict(position or {}), options, progress
        self._parser = Parser(options, position)
        self._inputs: list[Input] = []
        self._unfinished = self._position.pop("replay", None)
        self._done: int = self._unfinished["rows"] if self._unfinished else 0
        self._table = paths if isinstance(paths, pa.Table) else None
        try:
            self._inputs += [] if self._table is None else [Input(Path(TABLE), self._table)]
            self._open(list(paths) if self._table is None else [])
            if strict:
                self._scan_all(strict)
            else:
                self._scan_despite_refusal()
        except BaseException:
            self.close()
            raise
        self.rows = sum(map(len, self.scans)) - self._done
        self.disordered = sum(scan.disordered for scan in self.scans)
        if any(scan.events.count for scan in self.scans):
            self.notes.append(f"The times are {self._parser.times}.")
        self._batches = self._read_batches()

    @property
    def time_unit(self) -> TimeUnit | None:
        """The unit of the log's bare numbers, or None if its times are dates."""
        return self._parser.times.own_unit

    @property
    def two_kinds(self) -> bool:
        return bool(self._offsets.two_kinds)

    @property
    def finished(self) -> bool:
        return not self.rows

    @property
    def extends(self) -> bool:
        """Whether the files hold rows that no earlier replay, finished or interrupted, had seen."""
        return len(self.scans[-1]) > 0

    @property
    def integer_ends(self) -> dict[str, pa.DataType]:
        """For a table in memory: which of "src" and "dst" are integers there, with their 64-bit type."""
        marks = self.scans[-1].marks or self.scans[0].marks
        if self._table is None or not marks:
            return {}
        keys, columns = (
            marks[0].layout.keys,
            dict(zip(self._table.column_names, self._table.columns, strict=True)),
        )
        ends = {}
        for end in ("src", "dst"):
            own = [columns.get(keys[role]) for role in keys if role.rstrip("0123456789") == end]
            numbers = [ids.combine_chunks() for ids in own if ids is not None and is_number(ids.type)]
            kinds = {integers_or_text(ids, {}).type for ids in numbers}
            if len(numbers) == len(own) and len(kinds) == 1 and pa.string() not in kinds:
                ends[end] = kinds.pop()
        return ends

    def read(self) -> SourceBatch | None:
        return next(self._batches, None)

    def close(self) -> None:
        for scan in self.scans:
            scan.close()
        for file in self._inputs:
            file.close()

    def times(self) -> Iterator[Array]:
        """The times of this replay's events in order, including those that were read already."""
        for events, _ in (part for scan in self.scans for part in scan.events):
            if len(times := events.time if events.retracts is None else events.time[~events.retracts]):
                yield times

    def preview(self) -> Iterator[str]:
        """The first lines of the first files, as they stand."""
        for file in self._inputs[:3]:
            yield from preview(file, self._options.encoding)

    def suggested_window(self) -> str:
        """A round window length, such as "1d", that cuts these events into about a hundred windows."""
        count = sum(scan.events.count - scan.events.retractions for scan in self.scans)
        return spans.fitting_window(self.times(), count, self.time_unit)

    def snapshot_cuts(self, count: int) -> Array:
        """The times at which snapshots 2 to `count` start, each with an equal share of the distinct times."""
        return spans.snapshot_cuts(self.times, count)

    def _open(self, patterns: Sequence[str | os.PathLike[str]]) -> None:
        paths = []
        for pattern in patterns:
            if "://" in str(pattern):  # An address may hold a password, so it is not repeated.
                raise InputError("Only files can be read here. Download a log first, or `follow` a broker.")
            with about(str(pattern)):
                if not (found := [Path("-")] if str(pattern) == "-" else expand(pattern)):
                    raise InputError(
                        "The folder holds no logs." if Path(pattern).is_dir() else "No such file."
                    )
            paths += found
        self._tables = dict(self._position.get("delta", {}))
        read = [Path(mark["path"]) for mark in self._position.get("files", ())]
        for path in table_files(paths, self._tables, read):
            with about(str(path)):
                self._inputs.append(Input(path))
        self._size = sum(file.size for file in self._inputs)
        saved = self._position.get("history", {})
        self._position["history"] = history(map(absolute, patterns), self._options.encoding, saved)

    def _scan_all(self, strict: bool) -> None:
        """Read and sort the files, once more if their first dates left the order of day and month open."""
        self._forget_scans()
        try:
            if self._unfinished:
                self._scan_again(self._unfinished, strict)
            self._scan_the_rest(strict)
        except AmbiguousDateError:
            if not (form := proven_format(self._inputs, self._options)):
                raise
            self._parser.times.form = form
            self._scan_all(strict)

    def _scan_despite_refusal(self) -> None:
        try:
            self._scan_all(strict=True)
        except InputError as error:
            self.refusal = str(error)
            try:
                self._scan_all(strict=False)
            except InputError:
                self._forget_scans()

    def _forget_scans(self) -> None:
        for scan in self.scans:
            scan.close()
        self.scans, self.notes, self._offsets = [], [], FileOffsets(self._position)
        self._said: set[str] = set()
        self._ends: list[dict[str, Any]] = []  # What the position gains at the end of each scan.

    def _new_scan(self, parser: Parser, strict: bool) -> Scan:
        def report(done: int) -> None:
            if self._progress:
                self._progress(min(self._bytes + done, self._size), self._size)

        self._bytes = 0
        self.scans.append(Scan(parser, report, strict))
        return self.scans[-1]

    def _scan_again(self, unfinished: Mapping[str, Any], strict: bool) -> None:
        """Read the very bytes that an interrupted replay had sorted, whatever has been added since."""
        scan = self._new_scan(
            self._parser if unfinished.get("rules") else self._parser.with_first_rules(), strict
        )
        for end in map(Mark.from_plain, unfinished["files"]):
            file = self._file_with(end, sorted(self._inputs, key=lambda file: file.address != end.path))
            if not file and any(file.address == end.path for file in self._inputs):
                raise InputError(f"{end.path}: {changed_since(end)}")
            if not file:
                raise InputError(
                    f"A replay of {end.path or 'a pipe'} was interrupted. Give that log again too."
                )
            self._scan(scan, file, end)
        self._ends.append(self._offsets.saved)

    def _scan_the_rest(self, strict: bool) -> None:
        scan, saved = self._new_scan(self._parser, strict), {mark.path: mark for mark in self._offsets.marks}
        for file in self._inputs:
            self._scan(scan, file, None, saved.get(file.address) if file.address else None)
        self._ends.append(self._offsets.saved | ({"delta": self._tables} if self._tables else {}))
        if strict and not self._position.get("files"):
            scan.tally.check_ids(least=1)
            self._refuse_a_single_date()
        if not self._offsets.marks and not len(scan):
            raise InputError(
                f"{', '.join(file.name for file in self._inputs[:3]) or 'The table'}: There are no rows to read."
            )

    def _refuse_a_single_date(self) -> None:
        """The date in one file's name may as well be the day on which it was exported."""
        dates = {mark.layout.from_path.get("time", ["", ""])[1] for mark in self._offsets.marks}
        if len(dates) == 1 and (date := dates.pop()) and not self._options.time:
            raise InputError(
                f"{self._inputs[0].name}: It is not clear which column holds the time. Pass --time with its name or "
                f"number, or --time path if every event happened on {date}."
            )

    def _file_with(self, mark: Mark, files: Iterable[Input]) -> Input | None:
        """The first of the files whose content agrees with a mark."""
        for file in files:
            with about(file.name), file.open(self._options.encoding) as content:
                if compare(mark, content.read).verdict == "same":
                    return file
        return None

    def _scan(self, scan: Scan, file: Input, end: Mark | None, same_name: Mark | None = None) -> None:
        """Add a file's unread rows, up to `end` if given. `same_name` is what was last read under its path."""
        with about(file.name), file.open(self._options.encoding) as content:
            marks = (mark for mark in self._offsets.marks if not end or mark.offset <= end.offset)
            start, match = recognise(content, file.name, marks)
            if start and match.verdict != "same" and not end:
                raise changed_since(start)
            start = start if match.verdict == "same" else None
            if same_name and not start and not self._was_rotated(same_name, file):
                raise changed_since(same_name)
            before = len(scan)
            mark: Mark | None
            if content.is_table:
                mark, notes = (start, []) if start else scan.table(file.name, content)
            else:
                mark, notes = self._scan_text(scan, file, content, start, match.rest, end)
            if mark and mark.rungs:
                mark = self._offsets.put(replace(mark, path=file.address))
                scan.marks += [mark] if len(scan) > before else []
        if len(scan) == before and not (self.scans[0] is not scan and self._done):
            notes = ["nothing new, as its rows were read before" if start else "no rows", *notes[1:]]
        self.notes += [f"{file.name}: {note}." for note in notes if note not in self._said]
        self._said.update(notes)
        self._bytes += file.size

    def _scan_text(
        self, scan: Scan, file: Input, content: Content, start: Mark | None, rest: bytes, end: Mark | None
    ) -> tuple[Mark | None, list[str]]:
        read: Callable[[int], bytes] = content.read
        if end:
            size = end.offset + end.reported - (start.offset if start else 0)
            read, rest = _limited(content.read, size - len(rest)), rest[:size]
        earlier = end.layout if end else self._offsets.layout_before()
        reader = Reader(read, file.name, scan.parser, start, rest, earlier)
        scan.text(reader, content, final=bool(end) or content.is_packed or not file.address)
        if reader.mark and reader.waiting:
            reader.notes.append(HELD_BACK)
        if content.decoder.nuls:
            reader.notes.append(f"{content.decoder.nuls:,} NUL bytes at its start were passed over")
        return reader.mark, reader.notes

    def _was_rotated(self, mark: Mark, file: Input) -> bool:
        """Whether what a file held before is among the inputs under another name."""
        if self._file_with(mark, [other for other in self._inputs if other is not file]):
            return True
        if old := self._file_with(mark, map(Input, rotated(file.path))):
            raise InputError(f"It was rotated to {old.name}, which may hold unread rows. Give both files.")
        return False

    def _read_batches(self) -> Iterator[SourceBatch]:
        """Part way through, a position holds where each file ended and how many sorted rows are done."""
        position, done = self._position, self._done
        for scan, files in zip(self.scans, self._ends, strict=True):
            rules = RULES if scan.parser is self._parser else None
            replay, after = {"files": [mark.plain for mark in scan.marks], "rules": rules}, position | files
            for rows, name in scan.rows(done):
                done, self.rows = done + len(rows), self.rows - len(rows)
                now = position | {"replay": replay | {"rows": done}} if done < len(scan) else after
                yield self._parser.deliver(rows, now, name)
            position, done = after, 0


def _limited(read: Callable[[int], bytes], limit: int) -> Callable[[int], bytes]:
    def read_some(size: int) -> bytes:
        nonlocal limit
        data = read(size)[:limit] if limit > 0 else b""
        limit -= len(data)
        return data

    return read_some
