"""Turns what a caller pushes into sound events, and knows the form of this stream's ids and times."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError, SettingsError
from streamtemp.ingest.columns import id_column, is_scalar, time_column, weight_column
from streamtemp.ingest.events import EventBatch, Reject, weight_faults
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.times import MICROS, TimeUnit, of_another_size, to_micros, unit_shown_by
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array

PUSHED = "push"  # Stands for the file of an event that came through the API.


class Validator:
    def __init__(self, time_unit: TimeUnit | None) -> None:
        self.id_type: pa.DataType | None = None
        self.unit = time_unit  # Of bare numbers, once it is settled.
        self._stated = time_unit is not None
        self._shown: list[TimeUnit] = []  # Until then, what the sizes of the first numbers have shown.
        self._dated: bool | None = None

    @property
    def own_unit(self) -> TimeUnit | None:
        """The unit in which this stream gives its times, or None if it gives dates."""
        return None if self._dated else self.unit or (self._shown or ["s"])[-1]

    @property
    def plain(self) -> tuple[type, int, int, int]:
        """For the fast path: the type of an id; a range of sound numbers, and the microseconds in one."""
        if self.id_type is None or self.unit in (None, "ns"):
            return type(None), 0, 0, 0
        scale = int(MICROS[self.unit or "s"])
        low, high = (0 if self._stated or self.unit == "s" else 10**17 // scale // 1000), 10**17 // scale
        return int if self.id_type == pa.int64() else str, low, high, scale

    def batch(self, src: Any, dst: Any, time: Any, weight: Any, first_line: int) -> SourceBatch:
        """Sort pushed rows into events, rejects and skips. Scalars are repeated to fit the columns."""
        sources = id_column(src, self.id_type)
        targets = id_column(dst, sources.type if sources.null_count < len(sources) else self.id_type)
        times, dated = time_column(time)
        given = [(src, sources), (dst, targets), (time, times)]
        given += [] if weight is None else [(weight, weight_column(weight))]
        lengths = {len(values) for original, values in given if not is_scalar(original)} or {1}
        if len(lengths) > 1:
            raise InputError(f"The columns of an event must be equally long, not {sorted(lengths)}.")
        size = lengths.pop()
        sources, targets, times, *weights = (
            values if len(values) == size else values.take(np.zeros(size, int)) for _, values in given
        )

        faults = {"the source is missing": _missing(sources), "the destination is missing": _missing(targets)}
        micros, usable, time_faults = (
            (*to_micros(times, "us"), {})
            if dated
            else self._from_numbers(times, ~np.any([*faults.values()], axis=0))
        )
        faults |= time_faults | {"the time is missing, or outside the years 1 to 9999": ~usable}
        faults |= weight_faults(weights[0]) if weights else {}
        bad = np.logical_or.reduce(list(faults.values()))
        rejects = [
            Reject(
                PUSHED,
                first_line + i,
                next(reason for reason, rows in faults.items() if rows[i]),
                ",".join(str(values[i]) for values in (sources, targets, times, *weights)),
            )
            for i in np.flatnonzero(bad).tolist()
        ]
        kept = np.flatnonzero(~bad & (weights[0] >= 1e-30 if weights else True))
        # Open windows outlive this call, so they must not share the caller's buffers.
        events = EventBatch(sources, targets, micros).take(kept)
        if weights:
            events = EventBatch(events.src, events.dst, events.time, weights[0][kept].astype(np.float32))
        unit = None if dated else self.own_unit or self.unit or "s"
        return SourceBatch(
            events, None, unit, rejects, size - len(kept) - len(rejects), PUSHED, first_line + kept
        )

    def adopt(self, batch: SourceBatch) -> None:
        """Settle the form of ids and times by the first events, and hold later ones to it."""
        if not len(batch.events):
            return
        id_column(batch.events.src, self.id_type)
        if batch.file != PUSHED and batch.time_unit:
            if self.unit not in (None, batch.time_unit):
                raise SettingsError(f"time_unit is {self.unit} in the state, but {batch.time_unit} here.")
            self.unit = batch.time_unit
        self.id_type = batch.events.src.type
        self._dated = batch.time_unit is None if self._dated is None else self._dated

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Take back whatever was settled inside, if that ends in an error."""
        before = self.state()
        try:
            yield
        except Exception:
            self.restore(before)
            raise

    def moment(self, time: Any) -> int:
        """One time, in microseconds."""
        times, dated = time_column(time)
        if len(times) == 1:
            unit = "us" if dated else self.unit or unit_shown_by(times[0])
            micros, usable = to_micros(times, unit)
            if usable[0] and (dated or self._stated or not of_another_size(times, unit)[0]):
                return int(micros[0])
        raise InputError(f"{time!r} is not one time in the unit of this stream.")

    def _from_numbers(self, numbers: Array, sound: Array) -> tuple[Array, Array, dict[str, Array]]:
        """Each number counts in the unit that its size shows, until two agree: that settles the unit."""
        alone = {}
        if self.unit is None:
            for i in np.flatnonzero(sound & np.isfinite(numbers) & (numbers != 0))[
                : len(MICROS) + 1
            ].tolist():
                unit = unit_shown_by(numbers[i])
                alone[i] = to_micros(numbers[i : i + 1], unit)
                if unit in self._shown:
                    self.unit = unit
                    break
                self._shown.append(unit)
        unit = self.unit or "s"
        micros, usable = to_micros(numbers, unit)
        odd = of_another_size(numbers, unit) & np.isfinite(numbers) & (not self._stated)
        for i, (own_micros, own_usable) in alone.items():
            micros[i], usable[i], odd[i] = own_micros[0], own_usable[0], False
        return (
            micros,
            usable,
            {f"the time's size does not fit a stream that counts {unit}; see time_unit": odd},
        )

    def state(self) -> State:
        ids = None if self.id_type is None else str(self.id_type)
        return {
            "ids": ids,
            "unit": self.unit,
            "shown": list(self._shown),
            "dated": self._dated,
            "stated": self._stated,
        }

    def restore(self, state: State) -> None:
        self.id_type = None if state["ids"] is None else pa.type_for_alias(state["ids"])
        self.unit = state["unit"] or (self.unit if self._stated else None)
        self._shown, self._dated, self._stated = (
            state["shown"],
            state["dated"],
            self._stated or state["stated"],
        )


def _missing(ids: pa.Array) -> Array:
    absent = pc.equal(ids, "").fill_null(True) if ids.type == pa.string() else ids.is_null()
    missing: Array = absent.to_numpy(zero_copy_only=False)
    return missing
