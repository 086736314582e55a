"""Tables written for users, as Parquet, Arrow or CSV."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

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
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"{path} must end in one of {', '.join(_WRITERS)}, which says what to write.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")
    tables = map(_for_spreadsheets, tables) if suffix == ".csv" else tables
    first, rows, part = next(tables), 0, path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with _WRITERS[suffix](str(part), first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
                rows += len(table)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
    return rows


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    """Vectors become JSON lists, and text that a spreadsheet would run as a formula gets an apostrophe."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_fixed_size_list(column.type):
            left, comma, right, nothing = pa.array(["[", ",", "]", ""], pa.large_string())
            numbers = pc.binary_join(column.cast(pa.large_list(pa.large_string())), comma)
            columns[name] = pc.binary_join_element_wise(left, numbers, right, nothing)
        elif pa.types.is_string(column.type):
            risky = pc.match_substring_regex(column, r"^[\s]*[=+\-@]|^[\t\r]")
            formula = pc.and_not(risky, pc.match_substring_regex(column, r"^-\d+$"))
            columns[name] = pc.if_else(formula, pc.binary_join_element_wise("'", column, ""), column)
        else:
            columns[name] = column
    return pa.table(columns)
