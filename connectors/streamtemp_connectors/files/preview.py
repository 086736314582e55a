"""The start of a log as it stands, for when it cannot be read as events."""

from collections.abc import Iterator

from streamtemp.errors import InputError
from streamtemp.ingest.columns import elements
from streamtemp_connectors.files.scan import Input
from streamtemp_connectors.parsing.fields import shown
from streamtemp_connectors.parsing.tables import table_batches

LINES = 8


def preview(file: Input, encoding: str | None) -> Iterator[str]:
    """A file's size, then its first lines, or each of a table's columns with its type and first values."""
    yield f"{file.name}, {file.size:,} bytes"
    try:
        with file.open(encoding) as content:
            if not content.is_table:
                yield from (shown(line)[:200] for line in content.head(1 << 16).splitlines()[:LINES])
                return
            for title, values in next(table_batches(content.file, set(), 3), []):
                yield f"{title} ({values.type}): {', '.join(elements(values))[:200]}"
    except InputError as error:
        yield str(error)
