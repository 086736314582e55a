"""A broker's messages as events: each is one JSON object, one delimited line, or a set of fields."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from streamtemp.ingest.events import Reject
from streamtemp.ingest.rows import Rows
from streamtemp.ingest.source import SourceBatch
from streamtemp.numeric.jit import Array
from streamtemp_connectors.files.content import Decoder
from streamtemp_connectors.files.reader import about
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.delimited import find_layout
from streamtemp_connectors.parsing.fields import OVERLONG, SAMPLE, cut, shown
from streamtemp_connectors.parsing.layout import JSON, Layout
from streamtemp_connectors.parsing.parser import Parser, Tally
from streamtemp_connectors.parsing.records import Record, decode, find_keys, record_fields
from streamtemp_connectors.parsing.splitter import MAX_RECORD

Message = bytes | Mapping[Any, Any] | None
_Body = bytes | dict[str, Any]


class Messages:
    """Parses the messages of one topic or stream. Their layout is inferred from the first, and kept in the position."""

    def __init__(self, options: ReadOptions, position: Mapping[str, Any] | None = None) -> None:
        self._position, self._parser = dict(position or {}), Parser(options, position)
        saved = self._position.get("messages", {})
        self._layout = Layout.from_plain(saved["layout"]) if saved.get("layout") else None
        self._header: str = saved.get("header", "")  # One that came before any row.
        self._tally = Tally()  # Until the layout is known, however slowly the messages come.

    @property
    def two_kinds(self) -> bool | None:
        return self._layout.two_kinds if self._layout else None

    def deliver(
        self, messages: Sequence[Message], numbers: Sequence[int], name: str, position: Mapping[str, Any]
    ) -> SourceBatch:
        """Make a batch of messages. `numbers` stand for line numbers, and `position` is the broker's own after them."""
        bodies = [self._body(message) for message in messages]
        kept = [place for place, body in enumerate(bodies) if body]
        bodies, lines = [bodies[place] for place in kept], np.array(numbers, np.int64)[kept]
        is_first = not self._layout
        with about(name):
            skip = self._find_layout(bodies) if is_first and bodies else 0
            rows = self._parse(bodies[skip:], lines[skip:], name)
        if is_first:
            self._tally.add(rows).check(least=20)
        rows.skipped += len(messages) - len(bodies) + skip  # tombstones and headers
        saved = {"layout": asdict(self._layout)} if self._layout else {"header": self._header}
        return self._parser.deliver(rows, {**self._position, **position, "messages": saved}, name)

    def _body(self, message: Message) -> _Body:
        if isinstance(message, Mapping):
            fields = {self._text(key): self._text(value) for key, value in message.items()}
            if len(fields) > 1 and sum(map(len, fields.values())) <= MAX_RECORD:
                return {key.decode(errors="replace"): _nested(value) for key, value in fields.items()}
            return b"\n".join(fields.values())  # A lone field is the whole record; others are too long.
        return self._text(message or b"")

    def _text(self, value: object) -> bytes:
        text = value if isinstance(value, bytes) else str(value).encode()
        if isinstance(value, bytes) and (encoding := self._parser.options.encoding):
            text = Decoder(encoding)(value)
        return text.removeprefix(b"\xef\xbb\xbf").strip(b"\r\n ")

    def _find_layout(self, bodies: Sequence[_Body]) -> int:
        """Infer the layout if these messages show it. Returns how many of them are a header or titles."""
        sample = bodies[:SAMPLE]
        finding = find_keys([_record(body) for body in sample], self._parser.options, len(sample) == SAMPLE)
        if not finding:
            texts = [body.decode(errors="replace") if _is_line(body) else "" for body in sample]  # type: ignore[union-attr]
            finding = find_layout([self._header, *texts], self._parser.options, None)
            if not finding and len(texts) == 1 and sum(map(names.is_known, names.words(texts[0]))) > 1:
                self._header = texts[0]
                return 1
        if not finding:
            return 0
        finding.weigh_kinds()
        self._layout = finding.layout
        return max(finding.skip - 1, 0)

    def _parse(self, bodies: Sequence[_Body], lines: Array, name: str) -> Rows:
        layout = self._layout
        if layout and layout.separator == JSON:
            fields = record_fields([*map(_record, bodies)], layout, lines, lambda row: _shown(bodies[row]))
            return self._parser.parse(fields, layout, name)
        sound = [place for place, body in enumerate(bodies) if layout and _is_line(body)]
        reason = "the message is not one line with a source, a destination and a time"
        odd = sorted(set(range(len(bodies))).difference(sound))
        rejects = [Reject(name, int(lines[place]), reason, _shown(bodies[place])) for place in odd]
        if not layout:
            return Rows(rejects=rejects)
        data = b"".join(bodies[place] + b"\n" for place in sound)  # type: ignore[operator]
        fields = cut(data, layout, 0, final=True, one_line=True).fields
        rows = self._parser.parse(replace(fields, lines=lines[sound][fields.lines]), layout, name)
        comments = len(sound) - len(fields.lines)
        return replace(rows, rejects=sorted([*rejects, *rows.rejects]), skipped=rows.skipped + comments)


def _is_line(body: _Body) -> bool:
    return isinstance(body, bytes) and b"\n" not in body and b"\r" not in body


def _record(body: _Body) -> Record:
    return body if isinstance(body, dict) else OVERLONG if len(body) > MAX_RECORD else decode(body)


def _nested(value: bytes) -> Any:
    """A field's value as JSON if it is an object or a list, and else as text."""
    record = _record(b'{"value":%b}' % value) if value.startswith((b"{", b"[")) else None
    return record["value"] if isinstance(record, dict) else value.decode(errors="surrogateescape")


def _shown(body: _Body) -> str:
    text = body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode(errors="replace")
    return shown(text)
