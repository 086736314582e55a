"""Records with named and perhaps nested fields: JSON, and the entries of a broker."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.ingest.rows import Fields
from streamtemp.numeric.jit import Array
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.column import Column
from streamtemp_connectors.parsing.edgelist import edge_record
from streamtemp_connectors.parsing.fields import shown
from streamtemp_connectors.parsing.layout import JSON, Finding, Layout, lay_out
from streamtemp_connectors.parsing.path_columns import path_columns

MAX_DEPTH = 100
# Numbers keep their spelling, so that the id 7 is the id "7", and no long one is rounded.
# A bare NaN is how Python writes a missing value.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
Record = Mapping[str, Any] | str  # A text is the reason why there is no record.


def decode(line: bytes) -> Record:
    """One JSON object, or one edge as networkx writes it."""
    text = line.decode(errors="surrogateescape").strip("\ufeff \t\r\n\0")
    if text.count("{") + text.count("[") > MAX_DEPTH and _depth(line) > MAX_DEPTH:
        return f"the JSON is nested more than {MAX_DEPTH} deep"
    if not text.startswith("{") and (edge := edge_record(text)):
        return edge
    try:
        record, end = _DECODER.raw_decode(text)
    except (ValueError, RecursionError):
        return "the line is not valid JSON"
    is_object = isinstance(record, dict) and text[end:] in ("", ",")
    return record if is_object else "the line is not one JSON object"


def _depth(line: bytes) -> int:
    outside = b"".join(line.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    codes = np.frombuffer(outside, np.uint8)
    steps = np.isin(codes, list(b"{[")).astype(int) - np.isin(codes, list(b"}]"))
    return int(np.cumsum(steps).max(initial=0))


def find_keys(records: Sequence[Record], options: ReadOptions, whole: bool, file: str = "") -> Finding | None:
    """Choose among the fields of the first records. Unless they are the `whole` sample, more may appear."""
    sound = [record for record in records if not isinstance(record, str)]
    paths = list(dict.fromkeys(path for record in sound for path in _paths(record)))[:1000]
    if not paths:
        return None
    if not whole:
        known = {names.squeezed(name) for name in (*map(".".join, paths), *path_columns(file))}
        unseen = [
            name for name in options.columns if not name.isdecimal() and names.squeezed(name) not in known
        ]
        paths += [tuple(name.split(".")) for name in dict.fromkeys(unseen)]
    columns = [
        Column(
            place,
            ".".join(path),
            [
                shown(value.encode(errors="surrogatepass")).strip()
                for value in _elements(_values(sound, path))
            ],
        )
        for place, path in enumerate(paths)
    ]
    finding = lay_out(JSON, columns, [list(path) for path in paths], options, file)
    finding.notes[0] = f"records with named fields; {finding.notes[0]}"
    return finding


def _paths(value: Any) -> Iterator[tuple[str, ...]]:
    """The keys that lead to each single value, through any lists on the way."""
    if isinstance(value, dict):
        yield from ((key, *path) for key, inner in value.items() for path in _paths(inner))
    elif isinstance(value, list):
        yield from (path for inner in value[:100] for path in _paths(inner))
    else:
        yield ()


def _values(records: Sequence[Any], path: Sequence[str]) -> list[Any]:
    """One field of each record as text, which is empty where it is absent. Through a list, it is a list."""
    for key in path:
        records = [record.get(key) if type(record) is dict else _within(record, key) for record in records]
    return [value if type(value) is str else _text(value) for value in records]


def _within(value: Any, key: str) -> Any:
    if type(value) is list:
        return [_within(inner, key) for inner in value]
    return value.get(key) if type(value) is dict else None


def _text(value: Any) -> Any:
    if type(value) is list:
        return _values(value, ())
    return str(value).lower() if type(value) is bool else ""


def _elements(values: list[Any]) -> Iterator[str]:
    for value in values:
        yield from _elements(value) if type(value) is list else [value]


def _column(values: list[Any]) -> pa.Array:
    """Texts as bytes. If any value is a list, all become lists."""
    if list not in set(map(type, values)):
        return pa.array([value.encode(errors="surrogatepass") for value in values], pa.binary())
    lists = [value if type(value) is list else [value] for value in values]
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, _column([inner for value in lists for inner in value]))


def record_fields(
    records: Sequence[Record], layout: Layout, lines: Array, text: Callable[[int], str]
) -> Fields:
    """The wanted fields of some records as columns."""
    reasons = [record if isinstance(record, str) else "" for record in records]
    faults = {reason: np.array(reasons) == reason for reason in sorted(set(reasons) - {""})}
    return Fields(
        {role: _column(_values(records, path)) for role, path in layout.keys.items()}, lines, faults, text
    )
