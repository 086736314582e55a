"""Parquet and Arrow files."""

from collections.abc import Iterator
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.columns import decoded, elements, is_list, unchecked
from streamtemp.ingest.rows import Fields, Rows
from streamtemp_connectors.parsing.column import Column
from streamtemp_connectors.parsing.fields import MAX_ROWS, SAMPLE, SHOWN
from streamtemp_connectors.parsing.layout import Finding, Layout, lay_out
from streamtemp_connectors.parsing.parser import Parser


class Table:
    """The rows of a file with typed columns. A row's number stands for its line."""

    def __init__(self, file: IO[bytes], name: str, parser: Parser) -> None:
        self._file, self._name, self._parser = file, name, parser
        self.finding = Finding(Layout("", {}))
        if head := next(table_batches(file, set(), SAMPLE), None):
            titles = [title for title, _ in head]
            columns = [Column(place, title, elements(values)) for place, (title, values) in enumerate(head)]
            self.finding = lay_out("", columns, titles, parser.options, name)
            for title in self.finding.layout.keys.values():
                if (count := titles.count(title)) > 1:
                    raise InputError(f"{count} columns are called {title!r}. Give each a name of its own.")

    def __iter__(self) -> Iterator[Rows]:
        keys, line = self.finding.layout.keys, 1
        for batch in table_batches(self._file, set(keys.values()), MAX_ROWS):
            if not keys:
                raise InputError("It is damaged or incomplete (it counts rows that it does not hold).")
            columns = {role: unchecked(decoded(dict(batch)[title])) for role, title in keys.items()}
            if line == 1:
                self.finding.weigh_kinds(columns)
            lines = np.arange(line, line := line + len(batch[0][1]))
            yield self._parser.parse(
                Fields(columns, lines, {}, partial(_row, columns)), self.finding.layout, self._name
            )


def table_batches(file: IO[bytes], titles: set[str], size: int) -> Iterator[list[tuple[str, pa.Array]]]:
    """Batches of at most `size` rows as named columns, in which each nested field is a column of its own.

    Given any `titles`, other columns may be left out.
    """
    try:
        if _magic(file) == b"PAR1":
            from pyarrow.parquet import ParquetFile

            parquet = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            tops = [
                top
                for top in parquet.schema_arrow.names
                if any(f"{t}.".startswith(f"{top}.") for t in titles)
            ]
            batches = parquet.iter_batches(size, columns=tops or None, use_threads=False)
        elif _magic(file) == b"ARRO":
            reader = pa.ipc.open_file(file)
            batches = (_validated(reader.get_batch(n)) for n in range(reader.num_record_batches))
        else:
            batches = map(_validated, pa.ipc.open_stream(file))
        for batch in batches:
            for start in range(0, len(batch), size):
                named = zip(batch.schema.names, batch.slice(start, size).columns, strict=True)
                yield [leaf for title, values in named for leaf in _leaves(title, values)]
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"It is damaged or incomplete ({error}).") from None


def _magic(file: IO[bytes]) -> bytes:
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    return magic


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)
    return batch


def _leaves(title: str, values: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A struct gives a column for each field, and a list of structs a column of lists for each."""
    if pa.types.is_struct(values.type):
        for part, inner in zip(values.type, values.flatten(), strict=True):
            yield from _leaves(f"{title}.{part.name}", inner)
    elif is_list(values.type):
        offsets = np.append(0, pc.list_value_length(values).fill_null(0).to_numpy().cumsum()).astype(np.int32)
        for name, inner in _leaves(title, values.flatten()):
            yield name, pa.ListArray.from_arrays(offsets, inner, mask=values.is_null())
    else:
        yield title, values


def _row(columns: dict[str, pa.Array], row: int) -> str:
    return ",".join(" ".join(elements(values[row : row + 1])) for values in columns.values())[:SHOWN]
