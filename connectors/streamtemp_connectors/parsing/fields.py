"""A block of bytes cut into records, and the wanted fields of each as Arrow columns."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamtemp.ingest.columns import as_text
from streamtemp.ingest.rows import Fields
from streamtemp.numeric.jit import Array
from streamtemp_connectors.parsing.layout import JSON, Layout
from streamtemp_connectors.parsing.splitter import MAX_RECORD, STRAY_QUOTE, TOO_LONG, gather, split

ALL = 1 << 62
MAX_ROWS = 1 << 17
SAMPLE = 300  # A layout is inferred from at most this many rows.
MAX_BREAKS = 1000  # line ends within one quoted field
SHOWN = 2000  # The bytes of a rejected row that are kept.
OVERLONG = f"the line is longer than {MAX_RECORD:,} bytes"


class Block(NamedTuple):
    """The records that `cut` found in some bytes."""

    fields: Fields
    records: Array  # The start and end of each, in bytes.
    size: int  # The bytes and lines taken, comments included.
    lines: int


def shown(row: bytes) -> str:
    """A row's text as it is kept with a reject."""
    return row[:SHOWN].decode(errors="backslashreplace")


def cut(
    data: bytes, layout: Layout, line: int, final: bool, max_lines: int = ALL, one_line: bool = False
) -> Block:
    """Split the whole records at the start of `data`, which begins on `line`. JSON lines are located, not parsed.

    With `one_line`, as for a broker's messages, no record spans lines and all of them are taken at once.
    """
    places = [] if layout.separator == JSON else sorted(set(layout.keys.values()))
    slots = np.full(layout.width, -1, np.int64)
    slots[places or [0]] = np.arange(len(places) or 1)
    room, max_breaks = (data.count(b"\n"), 0) if one_line else (min(MAX_ROWS, len(data) // 2 + 1), MAX_BREAKS)
    # The fields that a short row lacks stay empty.
    spans, records = np.zeros((len(places) or 1, room, 2), np.int32), np.empty((room, 4), np.int32)
    codes = np.frombuffer(data, np.uint8)
    separator = ord(layout.separator[0]) if places else 256
    doubled = layout.separator == "::"
    shape = separator, doubled, layout.least, layout.keys.get("time", -1) if places else -1
    count, size, lines = split(codes, final, *shape, slots, max_lines, max_breaks, spans, records)

    records, faults, columns = records[:count], {}, {}
    for verdict in np.unique(records[records[:, 3] != 0, 3]).tolist():
        reason = {STRAY_QUOTE: "a quote is not closed where its field ends", TOO_LONG: OVERLONG}.get(verdict)
        reason = reason or f"the row has {verdict} field{'s' * (verdict > 1)}, not {layout.least}"
        faults[reason] = records[:, 3] == verdict
    for slot, place in enumerate(places):
        offsets, text, is_ascii = gather(codes, spans[slot, :count])
        column = pa.Array.from_buffers(pa.binary(), count, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
        columns[place] = column.view(pa.string()) if is_ascii else as_text(column, faults)
    fields = Fields(
        {role: columns[place] for role, place in layout.keys.items()} if places else {},
        records[:, 2].astype(np.int64) + line,
        faults,
        lambda row: shown(data[records[row, 0] : records[row, 1]]),
    )
    return Block(fields, records[:, :2], size, lines)
