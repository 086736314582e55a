"""Columns that a file keeps in its path: Hive partitions such as `date=2024-03-01/`, and a date in its name."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import PurePath

import pyarrow as pa

from streamtemp_connectors.parsing import names

PATH = "path"  # The name of the column that holds the date.
_YEAR = r"(?<!\d)((?:19|20)\d\d)"
_HOUR = r"(?:[-_T /]?([01]\d|2[0-3]|(?<=[-/])\d)(?:[-:]?([0-5]\d)(?:[-:]?([0-5]\d))?)?)?"
_DATES = [
    rf"{_YEAR}[-_./](\d\d?)[-_./](\d\d?){_HOUR}(?!\d)",
    rf"{_YEAR}(\d\d)(\d\d){_HOUR}(?!\d)",
    rf"{_YEAR}[-_/](\d\d?)(?!\d)",
    rf"(?<![^-_/])(?<!part[-_])(?<!\d[-_]){_YEAR}(?=[./]|$)",
]


@lru_cache(1 << 12)
def path_columns(path: str) -> dict[str, str]:
    """The value of each column that a path holds, by name."""
    *folders, name = PurePath(path).parts or [""]
    columns = _partitions([folder for folder in folders if re.match(r"\w+=", folder)])
    dated = []
    for folder in folders:
        key = folder.rpartition("=")[0]
        value = columns.get(key, "") if key else folder
        if re.fullmatch(r"\d[-\d_T :]*", value) and (not key or names.is_part_of_a_date(key)):
            dated.append(value)
    for pattern in _DATES:
        for match in (*re.finditer(pattern, name), *re.finditer(pattern, "/".join([*dated, name]))):
            with suppress(ValueError):
                parts = [int(part) for part in match.groups() if part]
                moment = datetime(*parts, *[1] * (3 - len(parts)))  # type: ignore[arg-type]
                return columns | {PATH: moment.isoformat().removesuffix("T00:00:00")}
    return columns


def _partitions(folders: list[str]) -> dict[str, str]:
    if not folders:
        return {}
    from pyarrow import dataset

    keys = {folder.partition("=")[0]: pa.string() for folder in folders}
    expression = dataset.HivePartitioning(pa.schema(keys)).parse("/".join([*folders, ""]))
    return {key: value or "" for key, value in dataset.get_partition_keys(expression).items()}
