"""Parquet and Arrow files."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.rows import Fields, Rows
from streamtemp.numeric.jit import Array
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.fields import MAX_ROWS, SHOWN, as_text, shown, whole_ids
from streamtemp_connectors.parsing.layout import Layout, describe, floated
from streamtemp_connectors.parsing.parser import Parser
from streamtemp_connectors.parsing.roles import Column, choose


class Table:
    """The rows of a file with typed columns. A row's number stands for its line."""

    def __init__(self, file: IO[bytes], name: str, parser: Parser) -> None:
        self._file, self._name, self._parser = file, name, parser
        self._titles: dict[str, str] = {}
        self.layout, self.notes = Layout("", {}), []
        head = next(self._batches(None, 300), None)
        if head is not None:
            columns = [
                Column(place, title, _sample(head[place])) for place, title in enumerate(head.column_names)
            ]
            roles = choose(columns, parser.options)
            self._titles = {role: column.name for role, column in roles.items()}
            for title in self._titles.values():
                if (count := head.column_names.count(title)) > 1:
                    raise InputError(f"{count} columns are called {title!r}. Give each a name of its own.")
            two_kinds = names.are_two_kinds(roles["src"].name, roles["dst"].name)
            self.layout = Layout("", {}, two_kinds=two_kinds, floated=floated(roles))
            self.notes = describe(roles)

    def __iter__(self) -> Iterator[Rows]:
        line = 1
        for table in self._batches(sorted(set(self._titles.values())), MAX_ROWS):
            if not self._titles:
                raise InputError("It is damaged or incomplete (it counts rows that it does not hold).")
            faults: dict[str, Array] = {}
            columns = {role: _plain(table[title], role, faults) for role, title in self._titles.items()}
            columns = whole_ids(columns, self.layout)
            lines = np.arange(line, line := line + len(table))
            yield self._parser.parse(Fields(columns, lines, faults, partial(_row, columns)), self._name)

    def _batches(self, titles: list[str] | None, size: int) -> Iterator[pa.Table]:
        self._file.seek(0)
        magic = self._file.read(4)
        self._file.seek(0)
        try:
            if magic == b"PAR1":
                from pyarrow.parquet import ParquetFile

                parquet = ParquetFile(self._file, buffer_size=1 << 20, pre_buffer=False)
                batches = parquet.iter_batches(size, columns=titles, use_threads=False)
            elif magic == b"ARRO":
                file = pa.ipc.open_file(self._file)
                batches = map(file.get_batch, range(file.num_record_batches))
            else:
                batches = pa.ipc.open_stream(self._file)
            for batch in batches:
                batch.validate(full=magic != b"PAR1")
                for start in range(0, len(batch), size):
                    table = pa.Table.from_batches([batch.slice(start, size)])
                    while any(map(pa.types.is_struct, table.schema.types)):
                        table = table.flatten()
                    yield table
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"It is damaged or incomplete ({error}).") from None


def _sample(column: pa.ChunkedArray) -> list[str]:
    with suppress(pa.ArrowException):
        return list(map(shown, column.cast(pa.string()).cast(pa.binary()).drop_null().to_pylist()))
    return []


def _plain(chunks: pa.ChunkedArray, role: str, faults: dict[str, Array]) -> pa.Array:
    """Text with no nulls; but a time or a weight may stay a number, and a time a date."""
    column, kinds = chunks.chunk(0), pa.types
    if kinds.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if role == "time" and (kinds.is_timestamp(kind) or kinds.is_date(kind)):
        return column
    if role in ("time", "weight") and (kinds.is_integer(kind) or kinds.is_floating(kind)):
        return column
    if kinds.is_floating(kind):  # pandas makes floats of whole numbers when one is missing.
        values = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        whole = (np.abs(values) < 2**63) & (values == np.floor(values))
        digits = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, digits, pa.array(values, from_pandas=True).cast(pa.string())).fill_null("")
    if isinstance(kind, pa.UuidType):
        return pa.array([str(value or "") for value in column.to_pylist()], pa.string())
    if kinds.is_binary(kind) or kinds.is_large_binary(kind):
        return as_text(column.cast(pa.binary()), faults).fill_null("")
    try:
        texts = column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise InputError(f"The column for {role} holds {kind}, which cannot be read as text.") from None
    return texts if kinds.is_integer(kind) else as_text(texts.view(pa.binary()), faults)


def _row(columns: dict[str, pa.Array], row: int) -> str:
    return ",".join("".join(_sample(column[row : row + 1])) for column in columns.values())[:SHOWN]
