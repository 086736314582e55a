"""One pass over finished files, which leaves their unread rows sorted."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeAlias

import pyarrow as pa

from streamtemp.errors import InputError
from streamtemp.ingest.events import Reject
from streamtemp.ingest.rows import Rows
from streamtemp_connectors.files.content import Content, MovedError
from streamtemp_connectors.files.marks import Mark
from streamtemp_connectors.files.paths import absolute, spelled
from streamtemp_connectors.files.reader import Reader
from streamtemp_connectors.files.sorter import Sorter, Spool
from streamtemp_connectors.files.writers import is_finished
from streamtemp_connectors.parsing.parser import Parser, Tally
from streamtemp_connectors.parsing.tables import Table

LINE_BITS = 40  # An event's place is its file's number above its line.
_Block: TypeAlias = Rows | Callable[[], Rows]


class Input:
    """A file to replay. A pipe is copied first, since it is read more than once, and so is a `table` in memory."""

    def __init__(self, path: Path, table: pa.Table | None = None) -> None:
        self.path, self.name = path, "standard input" if str(path) == "-" else spelled(path)
        self._copy: IO[bytes] | None = None
        if table is not None:
            self._copy = tempfile.TemporaryFile()  # noqa: SIM115
            with pa.ipc.new_file(self._copy, table.schema) as writer:
                writer.write_table(table)
            self._copy.flush()
        elif str(path) == "-" or not path.is_file():
            self._copy = tempfile.TemporaryFile()  # noqa: SIM115
            with os.fdopen(os.dup(sys.stdin.fileno()), "rb") if str(path) == "-" else path.open("rb") as pipe:
                shutil.copyfileobj(pipe, self._copy)
            self._copy.flush()
        self.size = self._copy.tell() if self._copy else path.stat().st_size
        self.address = "" if self._copy else str(absolute(path))

    @contextmanager
    def open(self, encoding: str | None) -> Iterator[Content]:
        with os.fdopen(os.dup(self._copy.fileno()), "rb") if self._copy else self.path.open("rb") as file:
            try:
                yield Content(file, encoding)
            except MovedError:
                raise InputError("It was truncated or rewritten while it was being read.") from None

    def close(self) -> None:
        if self._copy:
            self._copy.close()


class Scan:
    """The rows of some files in a fixed order: the skipped, the rejected, then the events by time.

    If `strict`, a file that is mostly unreadable raises an error.
    """

    def __init__(self, parser: Parser, progress: Callable[[int], None], strict: bool) -> None:
        self.events, self._rejects = Sorter(), Spool()
        self.skipped = self.rejected = 0
        self.disordered = 0  # events that are earlier than the one above them
        self.names: list[str] = []
        self.marks: list[Mark] = []  # where each file ended
        self.tally = Tally()
        self.parser, self._progress, self._strict = parser, progress, strict
        self._previous: int | None = None

    def __len__(self) -> int:
        return self.skipped + self.rejected + self.events.count

    def text(self, reader: Reader, content: Content, final: bool) -> None:
        def is_over() -> bool:
            return final or is_finished(content.file, reader.mark, watch=True)

        def blocks() -> Iterator[_Block]:
            # A writer may stop anywhere in a line, and then that line is left for the next run.
            while step := reader.peek(final=False) or (
                reader.waiting and is_over() and reader.peek(final=True)
            ):
                reader.take(step[1])
                yield step[0]
                yield from reader.whole_blocks()
                yield Rows()  # Once this is taken, those have been parsed.

        self._add(blocks(), reader.name, content, is_new=reader.mark is None or reader.mark.line <= 2)

    def table(self, name: str, content: Content) -> tuple[Mark, list[str]]:
        table = Table(content.file, name, self.parser)
        self._add(iter(table), name, content, is_new=True)
        # A table is rewritten when it grows, so only the whole file tells which one it is.
        mark = Mark(name, table.finding.layout, first=min(content.file.seek(0, 2), 1 << 16))
        content.rewind()
        while data := content.read(1 << 20):
            mark = mark.after(data)
        return replace(mark, closed=True), table.finding.notes

    def _add(self, blocks: Iterator[_Block], name: str, content: Content, is_new: bool) -> None:
        tally, self._previous = Tally(), None
        self.names.append(name)

        def keep(block: _Block) -> None:
            rows = block() if callable(block) else block
            self.tally.add(rows)
            if self._strict:
                tally.add(rows).check_readable(least=100_000, share=0.999)
            self._keep(rows)

        # One block is parsed and stored while the next is read and split.
        with ThreadPoolExecutor(1) as keeper:
            kept = keeper.submit(self._keep, Rows())
            for block in blocks:
                kept.result()
                kept = keeper.submit(keep, block)
                self._progress(content.file.tell())
            kept.result()
        tally.check_readable(least=1 if is_new else 100)

    def _keep(self, rows: Rows) -> None:
        file = len(self.names) - 1
        self.skipped, self.rejected = self.skipped + rows.skipped, self.rejected + len(rows.rejects)
        if rows.rejects:
            _, *columns = zip(*rows.rejects, strict=True)
            self._rejects.append(pa.record_batch([[file] * len(rows.rejects), *columns], Reject._fields))
        if len(times := rows.events.time):
            self.disordered += int((times[1:] < times[:-1]).sum())
            self.disordered += int(self._previous is not None and times[0] < self._previous)
            self._previous = int(times[-1])
        self.events.add(rows.events, rows.lines + (file << LINE_BITS))

    def rejects(self) -> Iterator[list[Reject]]:
        for number in range(len(self._rejects)):
            columns = self._rejects[number].to_pydict().values()
            yield [Reject(self.names[file], *rest) for file, *rest in zip(*columns, strict=True)]

    def rows(self, done: int) -> Iterator[tuple[Rows, str]]:
        """What follows the first `done` rows, each batch with the name of its file."""
        if done < self.skipped:
            yield Rows(skipped=self.skipped - done), ""
        done = max(done - self.skipped, 0)
        for rejects in self.rejects():
            if done < len(rejects):
                yield Rows(rejects=rejects[done:]), rejects[0].file
            done = max(done - len(rejects), 0)
        for events, places in self.events:
            if done < len(events):
                files = range(places[done:].min() >> LINE_BITS, (places[done:].max() >> LINE_BITS) + 1)
                name = self.names[files[0]] + (f" to {self.names[files[-1]]}" if len(files) > 1 else "")
                yield Rows(events.slice(done, len(events)), places[done:] & ((1 << LINE_BITS) - 1)), name
            done = max(done - len(events), 0)

    def close(self) -> None:
        self.events.close()
        self._rejects.close()
