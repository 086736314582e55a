"""The one reader of text logs, whether they are replayed, followed or piped in."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from streamtemp.errors import InputError
from streamtemp.ingest.columns import NOT_TEXT
from streamtemp.ingest.events import Reject
from streamtemp.ingest.rows import Rows
from streamtemp_connectors.files.content import TABLES
from streamtemp_connectors.files.marks import Mark
from streamtemp_connectors.parsing.delimited import COMMENT, PREAMBLE, find_layout
from streamtemp_connectors.parsing.edgelist import EDGE
from streamtemp_connectors.parsing.fields import ALL, SAMPLE, Block, cut, shown
from streamtemp_connectors.parsing.jsonlines import json_fields
from streamtemp_connectors.parsing.layout import JSON, Finding, Layout
from streamtemp_connectors.parsing.parser import Parser
from streamtemp_connectors.parsing.records import decode, find_keys
from streamtemp_connectors.parsing.splitter import MAX_RECORD

BLOCK = 1 << 21
HEAD = 1 << 18  # The layout is inferred from at most this many bytes.
_LINE_END = re.compile(rb"\r\n?|\n")
_NO_ROW = re.compile(rb"\s*($|[#%][\s#%])")
_LINE = re.compile(rb"[^\r\n]*(\r\n|\n|\r(?!\Z))|[^\r\n]+\r?\Z")
_NO_TEXT = (
    "This is not UTF-8 text. If it is UTF-16, pass --encoding utf-16. Save a workbook as CSV, and unpack a tar "
    "archive or whatever is compressed twice or in a pipe."
)


@contextmanager
def about(name: str) -> Iterator[None]:
    """Put a file's name before whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise error if str(error).startswith(f"{name}: ") else type(error)(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}.") from None


class Reader:
    """Parses a text log a block at a time: `peek` returns the next rows, and `take` moves past them.

    `read(size)` gives the content after `mark` and `rest`. `earlier` is the layout of the file before.
    """

    def __init__(
        self,
        read: Callable[[int], bytes],
        name: str,
        parser: Parser,
        mark: Mark | None = None,
        rest: bytes = b"",
        earlier: Layout | None = None,
    ) -> None:
        self.name, self.mark, self.earlier = name, mark, earlier
        self.notes: list[str] = []
        self.at_end = False  # Whether the content, as it is now, is all in the buffer.
        self._read, self._parser, self._buffer = read, parser, rest

    @property
    def waiting(self) -> int:
        """How many buffered bytes are not yet part of an event, a reject or a skipped row."""
        return len(self._buffer) - (self.mark.reported if self.mark else 0)

    @property
    def has_only_titles(self) -> bool:
        return not self.mark and self._buffer.endswith(b"\n")

    def peek(self, final: bool) -> tuple[Rows, Mark] | None:
        """The next rows and the mark after them. A line needs its end, unless the content is `final`."""
        size = BLOCK if self.mark and self.mark.line > 2 else max(BLOCK, HEAD)
        while True:
            self._fill(size)
            if not self._buffer:
                return None
            if self.mark or self._begin(final and self.at_end):
                assert self.mark
                rows, mark = self._next(self.mark, final and self.at_end, ALL)
                if len(rows) or (mark.offset, mark.reported) > (self.mark.offset, self.mark.reported):
                    return rows, mark
            if self.at_end:
                return None
            size = 2 * len(self._buffer) + 1

    def whole_blocks(self) -> Iterator[Callable[[], Rows]]:
        """Move past the blocks that more content follows, and give for each the call that parses it.

        Another thread may make those calls, in their order and before the next `peek`.
        """
        while (mark := self.mark) and not (mark.within or mark.reported):
            self._fill(BLOCK)
            if self.at_end:
                return
            data = self._buffer
            if not (block := cut(data, mark.layout, mark.line, False)).size or _is_unended(data, block):
                return
            self.take(mark.after(memoryview(data)[: block.size], block.lines))
            yield partial(self._parse, data, block, mark.layout, False)

    def before(self, line: int) -> tuple[Rows, Mark]:
        """Like the last `peek`, but only the rows before a line."""
        assert self.mark
        return self._next(self.mark, False, line - self.mark.line)

    def take(self, mark: Mark) -> None:
        self._buffer = self._buffer[mark.offset - (self.mark.offset if self.mark else 0) :]
        self.mark = mark

    def _fill(self, size: int) -> None:
        pieces, held, self.at_end = [self._buffer], len(self._buffer), False
        while held < size and not self.at_end:
            pieces.append(self._read(size - held))
            held, self.at_end = held + len(pieces[-1]), not pieces[-1]
        self._buffer = b"".join(pieces)

    def _begin(self, final: bool) -> bool:
        """Infer the layout and skip to the first row. False if there is no row yet."""
        if not self.at_end and len(self._buffer) < HEAD:
            return False
        if self._buffer.startswith(TABLES):
            raise InputError(
                "This is a Parquet or Arrow file, which only replay reads, and not from an archive."
            )
        if b"\0" in _LINE_END.split(self._buffer[:512])[0]:
            raise InputError(_NO_TEXT)
        lines: list[bytes] = []
        rows = size = 0
        for match in _LINE.finditer(self._buffer[: 2 * MAX_RECORD]):
            if len(match[0]) > MAX_RECORD + 2 and not (rows or self.earlier):
                _refuse_document(match[0][:HEAD].decode(errors="replace").strip("\ufeff \t"))
                raise InputError(f"Line {len(lines) + 1} is longer than the limit of {MAX_RECORD:,} bytes.")
            if rows >= SAMPLE or (size > HEAD and rows > 2) or not (match[1] or final):
                break
            lines.append(match[0])
            rows, size = rows + (not _NO_ROW.match(match[0])), match.end()
        finding = self._find(lines, final or rows >= SAMPLE)
        if not finding and (rows > PREAMBLE or len(self._buffer) > 2 * MAX_RECORD or (final and rows > 1)):
            if not self.earlier:
                example = shown(next((line for line in reversed(lines) if line.strip()), b"")).strip()[:200]
                raise InputError(f"No line has a source, a destination and a time. One reads: {example}")
            finding = Finding(self.earlier)
        if not finding or not lines:
            return False
        start = sum(map(len, lines[: finding.skip])) or (3 if lines[0].startswith(b"\xef\xbb\xbf") else 0)
        block = cut(self._buffer[start:size], finding.layout, finding.skip, final)
        if not len(block.records):
            return False
        header, first = (start + block.records[0]).tolist()
        if finding.has_ratings is not None:
            finding.weigh_kinds(cut(self._buffer[header:], finding.layout, 0, final).fields.columns)
        mark = Mark(self.name, finding.layout.at(self.name), first, header)
        self.take(mark.after(self._buffer[:header], int(block.fields.lines[0])))
        self.notes = finding.notes
        return True

    def _find(self, lines: list[bytes], whole: bool) -> Finding | None:
        texts = [line.decode(errors="replace").strip("\ufeff\r\n\0") for line in lines]
        rows = [text.strip() for text in texts if text.strip() and not COMMENT.match(text)]
        _refuse_document(rows[0] if rows else "")
        if not any(re.match(r'\{\s*"[^"]', row) or EDGE.fullmatch(row) for row in rows[:PREAMBLE]):
            try:
                return find_layout(texts, self._parser.options, self.earlier, self.name)
            except InputError as error:
                hint = f"\nAlso, {NOT_TEXT}." * any("\ufffd" in text for text in texts)
                raise InputError(f"{error}{hint}") from None
        records = [decode(line) for line in lines]
        try:
            return find_keys(records, self._parser.options, whole, self.name)
        except InputError:
            if whole or not self.earlier or self.earlier.separator != JSON:
                raise
            return Finding(self.earlier)  # A rotated log may begin with records of another kind.

    def _next(self, mark: Mark, final: bool, max_lines: int) -> tuple[Rows, Mark]:
        data = self._buffer
        if mark.within:
            return self._rest_of_line(mark, final)
        block = cut(data, mark.layout, mark.line, final, max_lines)
        if unended := _is_unended(data, block):  # Such a line goes alone, as it may be half written.
            is_row = len(block.records) and block.records[-1, 1] == block.size
            if whole_lines := int(block.fields.lines[-1]) - mark.line if is_row else block.lines:
                block, unended = cut(data, mark.layout, mark.line, final, whole_lines), False
        rows = self._parse(data, block, mark.layout, unended)
        if mark.reported and len(block.records) and block.records[0, 1] == mark.reported:
            rows.rejects = [reject for reject in rows.rejects if reject.line != mark.line]
        if unended and block.size <= MAX_RECORD and not (len(rows.events) or rows.skipped):
            return rows, replace(mark, reported=block.size)  # It gets another chance if it grows.
        if not block.size:
            return rows, mark
        after = replace(mark.after(memoryview(data)[: block.size], block.lines), reported=0)
        if unended:
            after = replace(after, within="overlong" if block.size > MAX_RECORD else "taken")
        return rows, after

    def _parse(self, data: bytes, block: Block, layout: Layout, unended: bool) -> Rows:
        fields = block.fields
        if layout.separator == JSON:
            fields = json_fields(data, block, layout)
        elif unended and layout.time_size > 8 and len(fields.lines) == 1 and not fields.faults:
            short = layout.is_cut_short(fields.columns["time"][0].as_py())
            fields.faults["the last line has no end, and its time seems cut short"] = np.array([short])
        return self._parser.parse(fields, layout, self.name)

    def _rest_of_line(self, mark: Mark, final: bool) -> tuple[Rows, Mark]:
        data = self._buffer if final else self._buffer.removesuffix(b"\r")
        end = _LINE_END.search(data)
        rest, rows = data[: end.start()] if end else data, Rows()
        if mark.within == "taken" and rest.strip():
            reason = "the start of this line was read as a whole row before the rest was written"
            rows.rejects = [Reject(self.name, mark.line, reason, shown(rest))]
        after = mark.after(data[: end.end()] if end else data, bool(end))
        return rows, replace(after, within="" if end else "overlong" if rest.strip() else mark.within)


def _refuse_document(first_row: str) -> None:
    if first_row in ("[", "{") or re.match(r"\[\s*\{", first_row):
        raise InputError("This is one JSON document. Write one object a line, as `jq -c '.[]'` does.")


def _is_unended(data: bytes, block: Block) -> bool:
    return block.size > 0 and data[block.size - 1] not in b"\r\n"
