"""Read a whole file as a table of named columns, in any form that a log may have."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.errors import InputError
from streamtemp_connectors.files.content import Content
from streamtemp_connectors.files.reader import BLOCK, HEAD, about
from streamtemp_connectors.parsing.delimited import find_header
from streamtemp_connectors.parsing.fields import SAMPLE, cut
from streamtemp_connectors.parsing.layout import Layout
from streamtemp_connectors.parsing.records import decode
from streamtemp_connectors.parsing.tables import table_batches

_BOM = b"\xef\xbb\xbf"


def read_catalog(path: str | Path, encoding: str | None = None) -> pa.Table:
    """The rows of delimited text with a header, of JSON Lines, or of a Parquet or Arrow file. It may be compressed.

    Raises `InputError`, with the line, if any row cannot be read. A catalog is small enough to mend and give again.
    """
    with about(str(path)), Path(path).open("rb") as file:
        content = Content(file, encoding)
        if content.is_table:
            tables = [pa.table(dict(batch)) for batch in table_batches(file, set(), 1 << 20)]
        else:
            data = b"".join(iter(lambda: content.read(BLOCK), b"")).removeprefix(_BOM)
            if b"\0" in data[:512]:
                raise InputError("This is not UTF-8 text. If it is UTF-16, pass --encoding utf-16.")
            tables = _from_json(data) if data.lstrip().startswith((b"{", b"[")) else _from_delimited(data)
        if not sum(map(len, tables)):
            raise InputError("It has no rows below its header.")
        return pa.concat_tables(tables)


def _from_json(data: bytes) -> list[pa.Table]:
    records: list[dict[str, str]] = []
    for number, line in enumerate(data.splitlines(), 1):
        if line.strip():
            if isinstance(record := decode(line), str):
                raise InputError(f"Line {number} cannot be read: {record}. Write one object a line.")
            records.append(_cells(record))
    names = dict.fromkeys(name for record in records for name in record)
    texts = {
        name: [record.get(name, "").encode(errors="surrogatepass") for record in records] for name in names
    }
    return [pa.table({name: pa.array(cells, pa.binary()) for name, cells in texts.items()})]


def _cells(value: Any, name: str = "") -> dict[str, str]:
    """A JSON value as text by dotted name, with bars between the elements of a list."""
    if isinstance(value, dict):
        return {
            k: v
            for key, inner in value.items()
            for k, v in _cells(inner, f"{name}.{key}".lstrip(".")).items()
        }
    if isinstance(value, list):
        parts = [_cells(inner, name) for inner in value]
        return {key: "|".join(part.get(key, "") for part in parts) for part in parts for key in part}
    return {name: "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)}


def _from_delimited(data: bytes) -> list[pa.Table]:
    lines = data[:HEAD].splitlines(keepends=True)[:SAMPLE]
    separator, skip, names = find_header([line.decode(errors="replace").rstrip("\r\n") for line in lines])
    names = [name or f"column {place + 1}" for place, name in enumerate(names)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The header has {twice[0]!r} twice. The first line must name the columns.")
    layout = Layout(separator, {str(place): place for place in range(len(names))}, 1, len(names))
    tables, start, line = [], sum(map(len, lines[:skip])), skip + 1
    while start < len(data):
        piece = data[start : start + 2 * BLOCK]
        block = cut(piece, layout, line, start + len(piece) == len(data))
        for reason, rows in block.fields.faults.items():
            if np.any(rows):
                reason = reason.replace(", not 1", f", not {len(names)}")
                raise InputError(
                    f"Line {block.fields.lines[np.argmax(rows)]} cannot be read, because {reason}."
                )
        tables.append(pa.table(list(block.fields.columns.values()), names))
        start, line = start + block.size, line + block.lines
    return tables
