"""Read ahead through some logs until their dates show whether the day or the month comes first."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from streamtemp.ingest.columns import as_text
from streamtemp.ingest.dates import AmbiguousDateError, format_of, some_of_each_day
from streamtemp.ingest.rows import Fields, Rows
from streamtemp_connectors.files.reader import Reader, about
from streamtemp_connectors.files.scan import Input
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.layout import Layout
from streamtemp_connectors.parsing.parser import Parser
from streamtemp_connectors.parsing.tables import Table


class _DateCollector(Parser):
    """Keeps a few dates of each day, and makes no events."""

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.dates: list[str] = []

    def parse(self, fields: Fields, layout: Layout, file: str) -> Rows:
        self.dates += some_of_each_day(as_text(self.prepared(fields, layout).columns["time"], {}))
        return Rows()


def proven_format(files: Iterable[Input], options: ReadOptions) -> str | None:
    """The format of the files' dates, or None if even all of them together leave it open."""
    collector = _DateCollector(options)
    for _ in _blocks(files, collector):
        with suppress(AmbiguousDateError):
            if collector.dates:
                return format_of(collector.dates)
    return None


def _blocks(files: Iterable[Input], parser: Parser) -> Iterator[object]:
    earlier = None
    for file in files:
        with about(file.name), file.open(parser.options.encoding) as content:
            if content.is_table:
                yield from Table(content.file, file.name, parser)
                continue
            reader = Reader(content.read, file.name, parser, earlier=earlier)
            while step := reader.peek(final=False):
                reader.take(step[1])
                earlier = step[1].layout
                yield step
