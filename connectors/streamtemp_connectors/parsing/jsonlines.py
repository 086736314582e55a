"""A block of JSON Lines as columns: by Arrow where its lines are regular, and else one by one."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from streamtemp.ingest.rows import Fields
from streamtemp_connectors.parsing.fields import OVERLONG, Block
from streamtemp_connectors.parsing.layout import Layout
from streamtemp_connectors.parsing.records import MAX_DEPTH, decode, record_fields

FEW = 100  # So few lines are not worth Arrow's set-up.


def json_fields(data: bytes, block: Block, layout: Layout) -> Fields:
    fields = block.fields
    if len(block.records) > FEW and not fields.faults and _is_regular(data, block):
        with suppress(ValueError, LookupError, TypeError, pa.ArrowException):
            return replace(fields, columns=_columns(data, block, layout))
    records = [decode(data[start:end]) for start, end in block.records.tolist()]
    for row in np.flatnonzero(fields.faults.get(OVERLONG, ())):
        records[row] = OVERLONG
    return record_fields(records, layout, fields.lines, fields.text)


def _is_regular(data: bytes, block: Block) -> bool:
    """Whether each line looks like one object, with too few brackets to be nested past the limit."""
    codes, (starts, ends) = np.frombuffer(data, np.uint8, block.size), block.records.T
    brackets = np.flatnonzero((codes | 32) == ord("{"))  # and "["
    most = np.diff(np.searchsorted(brackets, ends), prepend=0).max()
    are_objects = (codes[starts] == ord("{")).all() and (codes[ends - 1] == ord("}")).all()
    return bool(are_objects and most <= MAX_DEPTH)


def _columns(data: bytes, block: Block, layout: Layout) -> dict[str, pa.Array]:
    """Raises unless every wanted field has the type that it has in the first line, or is null."""
    first = json.loads(data[slice(*block.records[0])])
    example: dict[str, Any] = {}
    for role, path in layout.keys.items():
        source, target = first, example
        for key in path[:-1]:
            source, target = source[key], target.setdefault(key, {})
        value = target[path[-1]] = source[path[-1]]
        # A float would come back in another spelling, which matters to all but a time or a weight.
        if type(value) not in ((str, int, float) if role in ("time", "weight") else (str, int)):
            raise TypeError(role)
    table = pyarrow.json.read_json(
        pa.BufferReader(data[: block.size]),
        pyarrow.json.ReadOptions(use_threads=False, block_size=block.size + 1),
        pyarrow.json.ParseOptions(pa.schema(pa.scalar(example).type), unexpected_field_behavior="ignore"),
    )
    if len(table) != len(block.records):
        raise ValueError("some line is not one object")
    columns = {}
    for role, path in layout.keys.items():
        column = table[path[0]].combine_chunks()
        for key in path[1:]:
            column = column.flatten()[column.type.get_field_index(key)]
        if column.type == pa.float64() and (np.abs(column.to_numpy(zero_copy_only=False)) > 2**53).any():
            raise ValueError("a whole number may have been rounded")
        columns[role] = column.cast(pa.string()).view(pa.binary())
    return columns
