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
from streamtemp_connectors.parsing.fields import as_text, whole_ids
from streamtemp_connectors.parsing.filters import Condition
from streamtemp_connectors.parsing.layout import JSON, Finding, Layout, describe, floated
from streamtemp_connectors.parsing.roles import Column, choose

MAX_DEPTH = 100
# Numbers keep their spelling, so that the id 7 is the id "7", and no long one is rounded.
# A bare NaN is how Python writes a missing value.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
Record = Mapping[str, Any] | str  # A text is the reason why there is no record.


def decode(line: bytes) -> Record:
    text = line.decode(errors="surrogateescape").strip("\ufeff \t\r\n\0")
    if text.count("{") + text.count("[") > MAX_DEPTH and _depth(line) > MAX_DEPTH:
        return f"the JSON is nested more than {MAX_DEPTH} deep"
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


def find_keys(records: Sequence[Record], options: ReadOptions, whole: bool) -> Finding | None:
    """Choose among the fields of the first records. Unless they are the `whole` sample, more may appear."""
    sound = [record for record in records if not isinstance(record, str)]
    paths = list(dict.fromkeys(path for record in sound for path in _paths(record)))[:1000]
    if not paths:
        return None
    if not whole:
        known = {names.squeezed(".".join(path)) for path in paths}
        asked = [options.src, options.dst, options.time, options.weight]
        asked += [Condition.parse(text).column for text in options.where]
        unseen = [
            name for name in asked if name and not name.isdecimal() and names.squeezed(name) not in known
        ]
        paths += [tuple(name.split(".")) for name in dict.fromkeys(unseen)]
    columns = [
        Column(place, ".".join(path), [value.strip() for value in _values(sound, path) if value])
        for place, path in enumerate(paths)
    ]
    roles = choose(columns, options)
    keys = {role: list(paths[column.place]) for role, column in roles.items()}
    two_kinds = names.are_two_kinds(roles["src"].name, roles["dst"].name)
    layout = Layout(JSON, keys, two_kinds=two_kinds, floated=floated(roles))
    first, *others = describe(roles)
    return Finding(layout, 0, [f"JSON Lines; {first}", *others])


def _paths(record: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from ((key, *path) for path in _paths(value))
        else:
            yield (key,)


def _values(records: Sequence[Any], path: Sequence[str]) -> list[str]:
    """One field of each record as text, which is empty where it has no single value."""
    for key in path:
        records = [record.get(key) if type(record) is dict else None for record in records]
    return [v if type(v) is str else str(v).lower() if type(v) is bool else "" for v in records]


def record_fields(
    records: Sequence[Record], layout: Layout, lines: Array, text: Callable[[int], str]
) -> Fields:
    reasons = [record if isinstance(record, str) else "" for record in records]
    faults = {reason: np.array(reasons) == reason for reason in sorted(set(reasons) - {""})}
    columns = {}
    for role, path in layout.keys.items():
        values = [value.encode(errors="surrogatepass") for value in _values(records, path)]
        columns[role] = as_text(pa.array(values, pa.binary()), faults)
    return Fields(whole_ids(columns, layout), lines, faults, text)
