"""An engine's way in: validates what a caller pushes, and holds every batch to one type of id and of time."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.errors import InputError, SettingsError
from streamtemp.ingest.columns import id_column, is_scalar, time_column, weight_column
from streamtemp.ingest.rows import Fields, validate
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.time_parser import TimeParser
from streamtemp.ingest.times import MICROS, TimeUnit
from streamtemp.numeric.arrays import State

PUSHED = "push"  # Stands for the file of an event that came through the API.


class Validator:
    """Knows whether an engine's ids are text or integers, and whether its times are dates or numbers."""

    def __init__(self, time_unit: TimeUnit | None) -> None:
        self.id_type: pa.DataType | None = None
        self._times = TimeParser(time_unit)
        self._dated: bool | None = None  # Whether the first events had dates. None before there are any.

    @property
    def own_unit(self) -> TimeUnit | None:
        """The unit in which this stream gives its times, or None if it gives dates."""
        return None if self._dated else self._times.own_unit

    @property
    def plain(self) -> tuple[type, int, int, int]:
        """What a single push needs to skip validation: an id's type, a range of times, and microseconds per step."""
        unit = self._times.unit
        if self.id_type is None or unit is None or unit == "ns":
            return type(None), 0, 0, 0
        scale = int(MICROS[unit])
        low = 0 if self._times.stated or unit == "s" else 10**14 // scale
        return int if self.id_type == pa.int64() else str, low, 10**17 // scale, scale

    def batch(self, src: Any, dst: Any, time: Any, weight: Any, first_line: int) -> SourceBatch:
        """Validate pushed rows, numbered from `first_line`. Scalars are repeated to fit the columns."""
        sources = id_column(src, self.id_type)
        targets = id_column(dst, sources.type if sources.null_count < len(sources) else self.id_type)
        given = {"src": (src, sources), "dst": (dst, targets), "time": (time, time_column(time))}
        if weight is not None:
            given["weight"] = weight, weight_column(weight)
        lengths = {len(values) for original, values in given.values() if not is_scalar(original)} or {1}
        if len(lengths) > 1:
            raise InputError(f"The columns of an event must be equally long, not {sorted(lengths)}.")
        rows = np.arange(lengths.pop())
        # Taking also copies: open windows outlive this call, so they must not share the caller's buffers.
        columns = {
            role: values.take(rows if len(values) == len(rows) else 0 * rows)
            for role, (_, values) in given.items()
        }

        def text(row: int) -> str:
            return ",".join(str(values[row : row + 1].cast(pa.string())[0]) for values in columns.values())

        found = validate(Fields(columns, first_line + rows, {}, text), PUSHED, self._times)
        kind = columns["time"].type
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        unit = None if self._times.stated and not is_number else self._times.own_unit
        return SourceBatch(found.events, None, unit, found.rejects, found.skipped, PUSHED, found.lines)

    def adopt(self, batch: SourceBatch) -> None:
        """Take the type of ids and the unit of times from the first events, and refuse later ones that differ."""
        if not len(batch.events):
            return
        id_column(batch.events.src, self.id_type)
        if batch.file != PUSHED and batch.time_unit:
            if self._times.unit not in (None, batch.time_unit):
                raise SettingsError(
                    f"time_unit is {self._times.unit} in the state, but {batch.time_unit} here."
                )
            self._times.unit = batch.time_unit
        self.id_type = batch.events.src.type
        self._dated = batch.time_unit is None if self._dated is None else self._dated

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Undo whatever was inferred inside the block, if it ends in an error."""
        before = self.state()
        try:
            yield
        except Exception:
            self.restore(before)
            raise

    def moment(self, time: Any) -> int:
        """One time, in microseconds. It has no say in the stream's unit."""
        micros, faults = deepcopy(self._times).read(time_column(time))
        if len(micros) != 1 or any(rows[0] for rows in faults.values()):
            raise InputError(f"{time!r} is not one time in the unit of this stream.")
        return int(micros[0])

    def state(self) -> State:
        ids = None if self.id_type is None else str(self.id_type)
        return self._times.state() | {"ids": ids, "dated": self._dated, "stated": self._times.stated}

    def restore(self, state: State) -> None:
        self.id_type = None if state["ids"] is None else pa.type_for_alias(state["ids"])
        self._times.restore(state)
        self._times.stated |= state["stated"]
        self._dated = state["dated"]
