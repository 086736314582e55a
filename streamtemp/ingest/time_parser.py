"""Read a column of times, inferring from a stream's first values their unit or their date format."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError, SettingsError
from streamtemp.ingest.columns import is_number, mask
from streamtemp.ingest.dates import (
    DATE,
    ISO,
    NO_TIME,
    AmbiguousDateError,
    format_of,
    instants,
    some_of_each_day,
)
from streamtemp.ingest.events import Faults
from streamtemp.ingest.numerals import floats
from streamtemp.ingest.times import (
    MICROS,
    SECOND,
    TimeUnit,
    of_another_size,
    out_of_range,
    to_micros,
    unit_shown_by,
)
from streamtemp.numeric.jit import Array

SAMPLE = 5000  # How many of the first times tell dates from numbers.
EXCEL = "excel"  # The format of days counted from the end of 1899.
_EXCEL_EPOCH = 25_569
_UNIX = 1e9, 4.1e9  # Seconds from 2001 to 2100. A number of this size, in any unit, is plainly a Unix time.
_COUNTER = 20  # This many numbers from _LARGE on show a counter that is outgrowing its unit's size.
_LARGE = 10**16  # in microseconds: a tenth of the size at which the next unit begins
_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
# Dates that are written as numbers, each with the place value of its year.
_COMPACT = {"%Y%m%d": 1e4, "%Y%m%d%H": 1e6, "%Y%m%d%H%M": 1e8, "%Y%m%d%H%M%S": 1e10}


class TimeParser:
    """Turns the times of one stream into microseconds.

    Unless it is given, the unit of bare numbers is settled by the first two whose sizes agree. Until then each is
    read in the unit that its own size suggests, so the result does not depend on where batches end. Later,
    an ISO 8601 date or a Unix time in another unit is read as what it plainly is, and other misfits are faults.
    """

    def __init__(self, unit: TimeUnit | None = None, form: str | None = None) -> None:
        self.unit, self.form = unit, form
        self.stated = bool(unit or form)
        self.follows_units = True  # Whether a time in another unit or format is read where it is plain.
        self._shown: list[TimeUnit] = []  # The units of the first numbers, until two agree.
        self._large = 0  # How many numbers have come near the largest that the unit's size allows.
        self._latest: TimeUnit | None = None  # The unit of the last number, if that was not the stream's own.
        if form not in (None, EXCEL):
            _check_format(str(form))

    def __str__(self) -> str:
        return f"numbers, read as {_UNITS[self.own_unit]}" if self.own_unit else f"dates ({self.form})"

    @property
    def is_settled(self) -> bool:
        return bool(self.unit or self.form)

    @property
    def is_new(self) -> bool:
        """Whether no time has shown anything yet."""
        return not (self.is_settled or self._shown)

    @property
    def own_unit(self) -> TimeUnit | None:
        """The unit in which the stream gives its times, as far as is known, or None if it gives dates."""
        return None if self.form else self.unit or (self._shown or ["s"])[-1]

    def read(self, column: pa.Array) -> tuple[Array, Faults]:
        """Microseconds for a column of text, numbers or timestamps, and the rows that have none."""
        if pa.types.is_temporal(column.type):
            self.form = self.form if self.is_settled else ISO
            micros = _timestamps(column)
            return micros, {"the time is missing or outside the years 1 to 9999": out_of_range(micros)}
        unsettled = 0 if self.is_settled else self._infer(column)
        if self.form == EXCEL:
            seconds = np.round((floats(column) - _EXCEL_EPOCH) * 86400.0, 3)
            micros, faults = self._numbers(pa.array(seconds), "s", 0)
        elif self.form:
            micros = instants(_digits(column) if self.form in _COMPACT else _texts(column), self.form)
            faults = {f"the time is not a date in the format {self.form}": out_of_range(micros)}
        else:
            micros, faults = self._numbers(column, self.unit or "s", unsettled)
        failed = np.flatnonzero(np.logical_or.reduce(list(faults.values())))
        if len(failed) and self.follows_units and not (self.stated and self.form):
            micros = micros.copy()
            micros[failed] = self._plain_times(column.take(failed))
            faults = {reason: rows & out_of_range(micros) for reason, rows in faults.items()}
        return micros, faults

    def vote(self, unit: TimeUnit) -> bool:
        """Note the unit that one time shows. Says whether the stream's unit is settled."""
        if not self.unit and unit in self._shown:
            self.unit = unit
        elif not self.unit:
            self._shown.append(unit)
        return bool(self.unit)

    def plain_range(self) -> tuple[int, int, int]:
        """From and to which number times need no check just now, and the microseconds in a step of theirs."""
        unit = self._latest or self.unit
        if unit is None or unit == "ns":
            return 0, 0, 0
        scale = int(MICROS[unit])
        if self._latest:
            return int(_UNIX[0] * SECOND) // scale, int(_UNIX[1] * SECOND) // scale, scale
        low = 0 if self.stated or unit == "s" else 10**14
        return low // scale, (10**17 if self.stated else _LARGE) // scale, scale

    def state(self) -> dict[str, Any]:
        return {"unit": self.unit, "form": self.form, "shown": list(self._shown), "large": self._large}

    def restore(self, state: dict[str, Any]) -> None:
        self.unit = state["unit"] or (self.unit if self.stated else None)
        self.form, self._shown = state.get("form"), list(state.get("shown", ()))
        self._large = state.get("large", 0)

    def _infer(self, column: pa.Array) -> int:
        """Settle the unit or the format, if this column shows it. Returns how many rows come before that."""
        texts = _texts(column[:SAMPLE]).to_pylist() if column.type == pa.string() else []
        dates = [text for text in texts if DATE.match(text)]
        if dates and (dates[0] == texts[0] or len(dates) > np.isfinite(floats(column[:SAMPLE])).sum()):
            try:
                self.form = format_of(dates)
            except AmbiguousDateError:
                self.form = format_of(some_of_each_day(_texts(column)))
            return 0
        numbers = floats(column)
        if np.isnan(numbers).all() and len(odd := [text for text in texts if re.search(r"\d", text)]) >= 20:
            self.form = format_of(odd)
            return 0
        # 0, 1 and -1 often stand for an unknown time, so they say nothing about the unit.
        rows = np.flatnonzero(np.isfinite(numbers) & (np.abs(numbers) > 1))[:SAMPLE]
        self.form = _compact_format(numbers[rows])
        for row in [] if self.form else rows.tolist():
            if self.vote(unit_shown_by(numbers[row])):
                return int(row)
        return len(column)

    def _numbers(self, column: pa.Array, unit: TimeUnit, unsettled: int) -> tuple[Array, Faults]:
        numbers = _exact_numbers(column)
        micros, usable = _converted(column, numbers, unit)
        faults = {"the time is not a number": np.isnan(numbers)}
        if not self.stated:
            odd = of_another_size(numbers, unit)
            # A counter from zero grows out of its size slowly, whereas a change of unit is a jump.
            large: Array | int = self._large
            if (near := usable & ~odd & (micros >= _LARGE)).any():
                large = self._large + near.cumsum()
                self._large = min(int(near.sum()) + self._large, _COUNTER)
            self._latest = None
            if odd.any():
                is_plain = _is_unix_time(numbers) & (large < _COUNTER) & self.follows_units
                own = odd & (is_plain | (np.arange(len(odd)) < unsettled))
                micros[own] = _by_size(column.filter(own))
                usable[own], odd[own] = ~out_of_range(micros[own]), False
                self._latest = unit_shown_by(numbers[-1]) if own[-1] and self.unit else None
            faults[f"the time is not in {_UNITS[unit]} like the first ones (see --time-unit)"] = odd
        return micros, faults | {"the time is outside the years 1 to 9999": ~usable}

    def _plain_times(self, column: pa.Array) -> Array:
        """Microseconds for the values that need no unit or format to be understood, and NO_TIME for the rest."""
        numbers = floats(column)
        micros, texts = np.full(len(column), NO_TIME), np.isnan(numbers)
        micros[texts] = instants(_texts(column.filter(texts)), ISO)
        if self.form and not self.stated:
            unix = _is_unix_time(numbers)
            micros[unix] = _by_size(column.filter(unix))
        return micros


def refuse_spreadsheet_times(column: pa.Array) -> None:
    """Stop at a file's first times if a spreadsheet has turned them into counts of days, or rounded them."""
    if column.type != pa.string() and not is_number(column.type):
        return
    numbers = floats(column)
    numbers = numbers[np.isfinite(numbers)]
    days = numbers[(numbers > 20_000) & (numbers < 60_000)]  # 1954 to 2064
    if len(days) > 0.9 * len(numbers) and 2 * len(days) >= len(column):
        day = np.datetime64(int(days[0]) - _EXCEL_EPOCH, "D")
        raise InputError(
            f"The time {days[0]:g} may be a spreadsheet's count of days, and stand for {day}. "
            f"If so, pass --time-format {EXCEL}; if it counts seconds or steps, --time-unit s."
        )
    texts = _texts(column[:SAMPLE]).to_pylist()
    rounded = [text for text in texts if re.fullmatch(r"\d(\.\d{1,5})?E\+(09|1\d)", text)]
    if 2 * len(rounded) > len(texts):
        raise InputError(
            f"The time {rounded[0]} has lost digits in a spreadsheet. Save the column with all its digits, "
            f"or pass --time-unit {unit_shown_by(float(rounded[0]))} to read it as it is."
        )


def _check_format(form: str) -> None:
    if "%" not in form:
        raise SettingsError(f"--time-format {form!r} is not like '%d/%m/%Y %H:%M'.")
    try:
        datetime.strptime(datetime.now().astimezone().strftime(form), form)
    except (ValueError, re.error) as error:
        raise SettingsError(f"--time-format {form!r} cannot be used: {error}.") from None


def _compact_format(numbers: Array) -> str | None:
    """The format in which at least half of these numbers are dates such as 20240131, if there is one."""
    for form, year in _COMPACT.items():
        alike = pa.array(numbers[(numbers >= 1900 * year) & (numbers < 2100 * year)])
        enough = 3 if form == "%Y%m%d%H" else 1  # Unix seconds of the 2030s have that size too.
        if len(alike.unique()) >= enough and 2 * (instants(_digits(alike), form) != NO_TIME).sum() >= len(
            numbers
        ):
            return form
    return None


def _is_unix_time(numbers: Array) -> Array:
    sizes = [(numbers >= _UNIX[0] * 1000**k) & (numbers < _UNIX[1] * 1000**k) for k in range(len(MICROS))]
    return np.asarray(np.any(sizes, axis=0))


def _texts(column: pa.Array) -> pa.Array:
    return column.cast(pa.string()).fill_null("")


def _digits(column: pa.Array) -> pa.Array:
    """Whole numbers as text, and an empty text for anything else."""
    numbers = floats(column)
    whole = (np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))
    return _texts(pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole))


def _timestamps(column: pa.Array) -> Array:
    stamps = column.to_numpy(zero_copy_only=False)
    fits = np.abs(stamps.astype("datetime64[s]").view(np.int64)) < 10**12  # Others would wrap around.
    return np.where(fits, stamps.astype("datetime64[us]").view(np.int64), NO_TIME)


def _exact_numbers(column: pa.Array) -> Array:
    """int64 if every value is whole, and else float64 with NaN for what is no number."""
    is_digits = column.type == pa.string() and not pc.ascii_is_decimal(column).false_count
    if not column.null_count and (is_digits or pa.types.is_integer(column.type)):
        with suppress(pa.ArrowInvalid):
            return np.asarray(column.cast(pa.int64()).to_numpy())
    return floats(column)


def _converted(column: pa.Array, numbers: Array, unit: TimeUnit) -> tuple[Array, Array]:
    """`to_micros`, with whole numbers kept exact even where their neighbours made floats of them."""
    micros, usable = to_micros(numbers, unit)
    if numbers.dtype.kind == "f" and unit != "s" and not pa.types.is_floating(column.type):
        texts = _texts(column)
        whole = usable & mask(pc.ascii_is_decimal(texts)) & (numbers < 9e18)
        micros[whole] = to_micros(texts.filter(whole).cast(pa.int64()).to_numpy(), unit)[0]
    return micros, usable


def _by_size(column: pa.Array) -> Array:
    """Each number in the unit that its own size suggests, or NO_TIME."""
    numbers, micros = _exact_numbers(column), np.full(len(column), NO_TIME)
    for unit in MICROS:
        if (rows := ~of_another_size(numbers, unit)).any():
            found, usable = _converted(column, numbers, unit)
            micros[rows & usable] = found[rows & usable]
    return micros
