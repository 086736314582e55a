"""The columns of a table that is pushed whole, and the checks that only a whole table allows."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.errors import InputError
from streamtemp.ingest.columns import column
from streamtemp.ingest.lists import list_separator
from streamtemp.ingest.rows import end_roles
from streamtemp.numeric.jit import Array


def frame_columns(
    frame: Any, src: str, dst: str, time: str, weight: str | None, kind: str | None = None
) -> dict[str, pa.Array]:
    """The column for each role, from an Arrow, pandas or polars table, a mapping, or any Arrow stream."""
    if isinstance(frame, str | os.PathLike):
        raise InputError(
            f"push_table takes a table, not a file's name. To learn a file, call Engine.replay({os.fspath(frame)!r})."
        )
    frame, present = _with_names(frame)
    names = {"src": src, "dst": dst, "time": time}
    names |= {role: name for role, name in (("weight", weight), ("kind", kind)) if name is not None}
    for end, name in (("src", src), ("dst", dst)):
        choices = [name] if name in present else [part.strip() for part in str(name).split(",")]
        names |= dict(zip(end_roles(end, len(choices)), choices, strict=True))
    if absent := [name for name in names.values() if name not in present]:
        raise InputError(f"The table has no column {absent[0]!r}. It has: {', '.join(map(str, present))}.")
    if hasattr(frame, "collect"):
        frame = frame.select(list(dict.fromkeys(names.values()))).collect()

    columns = {role: column(frame[name], f"values of {name!r}") for role, name in names.items()}
    for end in ("src", "dst"):
        cells = columns[end][:300].to_pylist() if columns[end].type == pa.string() else []
        if separator := list_separator(str(names[end]), cells):
            raise InputError(
                f"The column {names[end]!r} holds several ids in a cell. Split them at {separator!r} into a column of "
                "lists. If each cell is one id, pass the columns to push."
            )
    return columns


def frame_table(frame: Any) -> pa.Table:
    """Any such table as an Arrow table. A pandas index that has a name counts as a column."""
    frame = frame.collect() if hasattr(frame, "collect") else frame
    if hasattr(frame, "loc") and any(frame.index.names) and not set(frame.index.names) & set(frame):
        frame = frame.reset_index()
    frame, names = _with_names(frame)
    if len(set(map(str, names))) < len(names):
        raise InputError("Two of the table's columns have the same name.")
    columns = {str(name): column(frame[name], f"values of {name!r}") for name in names}
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("The table's columns differ in length.")
    return pa.table(columns)


def _with_names(frame: Any) -> tuple[Any, list[Any]]:
    """A table whose columns can be had by name, and those names."""
    if hasattr(frame, "collect_schema"):  # polars, whose frames may be lazy
        return frame, frame.collect_schema().names()
    if isinstance(frame, Mapping) or hasattr(frame, "loc"):
        return frame, list(frame)
    if hasattr(frame, "__arrow_c_stream__"):
        return (frame := pa.table(frame)), frame.column_names
    raise InputError(f"This takes an Arrow, pandas or polars table, not a {type(frame).__name__}.")


def refuse_unsorted(times: Array, width: int, lateness: int, size: int) -> None:
    """Stop if the order of a table's rows would make many of them late, for windows of this width or size.

    How far the stream has come is judged from blocks of rows, so that a few wrong times do not count.
    """
    if len(times) < 12 or (times[1:] >= times[:-1]).all():
        return
    low, high = np.quantile(times, [0.1, 0.9], method="nearest").tolist()
    width = max((high - low) * size // len(times), 1) if size else width
    times = times[times <= 2 * high - low + width]
    blocks = times[: len(times) - len(times) % (block := max(4, len(times) // 50))].reshape(-1, block)
    reached = np.maximum.accumulate(np.quantile(blocks, 0.8, axis=1, method="nearest"))
    late = int((blocks[1:] // width < (reached[:-1, None] - lateness) // width).sum())
    if late >= max(8, 0.3 * len(times)):
        raise InputError(
            f"The table is far from sorted by time: about {late / len(times):.0%} of its rows would come late for "
            "their windows. Sort it first, with sort_values in pandas, sort in polars or sort_by in Arrow. "
            "To take the rows in their present order, pass the columns to push."
        )
