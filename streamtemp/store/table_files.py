"""Tables written for users, as Parquet, Arrow or CSV."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from streamtemp.errors import InputError

_WRITERS = {
    ".parquet": pyarrow.parquet.ParquetWriter,
    ".arrow": pa.ipc.new_file,
    ".csv": pyarrow.csv.CSVWriter,
}


def write_tables(path: Path, tables: Iterator[pa.Table]) -> int:
    """Write tables of one schema to a file, which appears whole or not at all. Returns the number of rows."""
    with closing(TableFile(path)) as file:
        for table in tables:
            file.write(table)
        return file.finish()


class TableFile:
    """The same for tables that come one by one. Closing it without `finish` leaves the path as it was."""

    def __init__(self, path: Path) -> None:
        self._path, self._suffix = path, path.suffix.lower()
        if self._suffix not in _WRITERS:
            raise InputError(f"{path} must end in one of {', '.join(_WRITERS)}, which says what to write.")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} to write {path.name} in.")
        self._part, self._stack = path.with_name(f".{path.name}.{os.getpid()}.part"), ExitStack()
        self._writer: Any = None
        self.rows = 0

    def write(self, table: pa.Table) -> None:
        table = _for_spreadsheets(table) if self._suffix == ".csv" else table
        if self._writer is None:
            self._writer = self._stack.enter_context(_WRITERS[self._suffix](str(self._part), table.schema))
        self._writer.write_table(table)
        self.rows += len(table)

    def finish(self) -> int:
        """Put the file in place, and return its number of rows. A table must have been written, if only empty."""
        self._stack.close()
        self._part.replace(self._path)
        return self.rows

    def close(self) -> None:
        try:
            self._stack.close()
        finally:
            self._part.unlink(missing_ok=True)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    """Vectors and lists become JSON, and text that a spreadsheet would run as a formula gets an apostrophe."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_fixed_size_list(column.type):
            left, comma, right, nothing = pa.array(["[", ",", "]", ""], pa.large_string())
            numbers = pc.binary_join(column.cast(pa.large_list(pa.large_string())), comma)
            columns[name] = pc.binary_join_element_wise(left, numbers, right, nothing)
        elif pa.types.is_list(column.type):
            columns[name] = pa.array(
                [json.dumps(own, ensure_ascii=False) for own in column.to_pylist()], pa.string()
            )
        elif pa.types.is_string(column.type):
            risky = pc.match_substring_regex(column, r"^[\s]*[=+\-@]|^[\t\r]")
            formula = pc.and_not(risky, pc.match_substring_regex(column, r"^-\d+$"))
            columns[name] = pc.if_else(formula, pc.binary_join_element_wise("'", column, ""), column)
        else:
            columns[name] = column
    return pa.table(columns)
