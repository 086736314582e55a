"""How a log tells the time: bare numbers in some unit, or dates in some format. It is decided once."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError, SettingsError
from streamtemp.ingest.times import EARLIEST, LATEST, TimeUnit, of_another_size, to_micros, unit_shown_by
from streamtemp.numeric.jit import Array
from streamtemp_connectors.parsing.dates import DATE, NO_TIME, format_of, instant, instants
from streamtemp_connectors.parsing.numerals import floats, mask

SAMPLE = 5000
EXCEL = "excel"  # Days since the end of 1899.
UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_EXCEL_EPOCH = 25_569
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


@dataclass
class Clock:
    unit: TimeUnit | None = None
    form: str | None = None
    by_size: bool = False  # The unit was inferred, so a number of another size is not to be trusted.

    def __post_init__(self) -> None:
        if self.form and "%" in self.form:
            try:
                datetime.strptime(datetime.now().astimezone().strftime(self.form), self.form)
            except (ValueError, re.error) as error:
                raise SettingsError(f"--time-format {self.form!r} cannot be used: {error}.") from None

    def __str__(self) -> str:
        return f"dates ({self.form})" if self.form else f"numbers, read as {UNITS[self.unit or 's']}"

    def read(self, column: pa.Array) -> tuple[Array, dict[str, Array]]:
        """Microseconds, and which rows have none, by reason."""
        if pa.types.is_temporal(column.type):
            return self._stamps(column)
        if not (self.unit or self.form):
            self._decide(column)
        if self.form and self.form != EXCEL:
            micros = instants(column.cast(pa.string()).fill_null(""), self.form)
            return micros, {f"the time is not a date in the format {self.form}": _outside(micros)}
        unit, numbers = self.unit or "s", _numbers(column)
        if self.form == EXCEL:
            numbers = np.round((numbers - _EXCEL_EPOCH) * 86400.0, 3)
        micros, usable = to_micros(numbers, unit)
        if numbers.dtype.kind == "f" and unit in ("us", "ns"):  # Floats would round these.
            texts = column.cast(pa.string()).fill_null("")
            whole = usable & mask(pc.ascii_is_decimal(texts)) & (numbers < 9e18)
            micros[whole] = to_micros(texts.filter(whole).cast(pa.int64()).to_numpy(), unit)[0]
        faults = {"the time is not a number": np.isnan(numbers)}
        if self.by_size:
            reason = f"the time is not in {UNITS[unit]} like the first ones (see --time-unit)"
            faults[reason] = of_another_size(numbers, unit)
        return micros, faults | {"the time is outside the years 1 to 9999": ~usable}

    def _stamps(self, column: pa.Array) -> tuple[Array, dict[str, Array]]:
        if not (self.unit or self.form):
            self.form = format_of([])
        stamps = column.to_numpy(zero_copy_only=False)
        fits = np.abs(stamps.astype("datetime64[s]").view(np.int64)) < 10**12  # Others would wrap around.
        micros = np.where(fits, stamps.astype("datetime64[us]").view(np.int64), NO_TIME)
        return micros, {"the time is missing or outside the years 1 to 9999": _outside(micros)}

    def _decide(self, column: pa.Array) -> None:
        """Let most of the first times decide. Zero fits any unit, so it has no say."""
        texts = column[:SAMPLE].cast(pa.string()).drop_null().to_pylist()
        dates = [text for text in texts if DATE.match(text)]
        if len(dates) > np.isfinite(floats(column[:SAMPLE])).sum():
            self.form = format_of(dates)
            return
        numbers = floats(column)
        _refuse_counts_of_days(numbers := numbers[np.isfinite(numbers)])
        numbers = numbers[numbers != 0][:SAMPLE]
        if not len(numbers):
            if len(texts) >= 20 and not np.isfinite(floats(column)).any() and any(texts):
                format_of([text for text in texts if text])
            return
        digits = [f"{number:.0f}" for number in np.unique(numbers)]
        for size, form in _COMPACT.items():
            alike = [text for text in digits if len(text) == size and text[:2] in ("19", "20")]
            if sum(instant(text, form) != NO_TIME for text in alike) > 0.9 * len(digits):
                self.form = form
                return
        unit = Counter(map(unit_shown_by, numbers.tolist())).most_common(1)[0][0]
        _refuse_rounded(texts, unit)
        self.unit, self.by_size = unit, True


def _refuse_counts_of_days(numbers: Array) -> None:
    """A spreadsheet that loses a column's format shows its dates as counts of days, with hours as fractions."""
    days = numbers[(numbers > 20_000) & (numbers < 60_000)]  # 1954 to 2064
    if len(days) > 0.9 * len(numbers):
        day = np.datetime64(int(days[0]) - _EXCEL_EPOCH, "D")
        raise InputError(
            f"The time {days[0]:g} may be a spreadsheet's count of days, and stand for {day}. "
            f"If so, pass --time-format {EXCEL}; if it counts seconds or steps, --time-unit s."
        )


def _refuse_rounded(texts: list[str], unit: TimeUnit) -> None:
    """A spreadsheet saves a long number as it shows it, which leaves a Unix time hours or days out."""
    rounded = [text for text in texts if re.fullmatch(r"\d(\.\d{1,5})?E\+(09|1\d)", text)]
    if 2 * len(rounded) > len(texts):
        raise InputError(
            f"The time {rounded[0]} has lost digits in a spreadsheet. Save the column with all its digits, "
            f"or pass --time-unit {unit} to read it as it is."
        )


def _numbers(column: pa.Array) -> Array:
    if not column.null_count and (
        pa.types.is_integer(column.type)
        or (column.type == pa.string() and not pc.ascii_is_decimal(column).false_count)
    ):
        try:
            return np.asarray(column.cast(pa.int64()).to_numpy())
        except pa.ArrowInvalid:
            return floats(column)
    return floats(column)


def _outside(micros: Array) -> Array:
    return (micros < EARLIEST) | (micros >= LATEST)
