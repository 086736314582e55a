"""Time inside the engine: whole microseconds since 1970, whatever form it came in."""

import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import pairwise
from typing import Literal, TypeAlias, get_args

import numpy as np
import pyarrow as pa

from streamtemp.errors import SettingsError
from streamtemp.numeric.jit import Array

SECOND = 10**6
DAY = 86_400 * SECOND
REAL_TIME = 10**8 * SECOND  # Bare numbers below this, which would be before 1973, are taken to count steps.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST, LATEST = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND  # The years 1 to 9999.
_LENGTHS = {"us": 1, "ms": 1000, "s": SECOND, "m": 60 * SECOND, "min": 60 * SECOND}
_LENGTHS |= {"h": 3600 * SECOND, "d": 86_400 * SECOND, "w": 604_800 * SECOND}

TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns"]
MICROS: dict[TimeUnit, Fraction] = {
    unit: Fraction(SECOND, 1000**k) for k, unit in enumerate(get_args(TimeUnit))
}
# 10¹¹ is the year 5138 in seconds and 1973 in milliseconds, and so on for the finer units.
_SIZES = dict(zip(MICROS, pairwise([0, 1e11, 1e14, 1e17, np.inf]), strict=True))


def unit_shown_by(number: float) -> TimeUnit:
    """The unit that the size of a bare number suggests."""
    return next((unit for unit, (_, limit) in _SIZES.items() if abs(number) < limit), "ns")


def of_another_size(numbers: Array, unit: TimeUnit) -> Array:
    """Which numbers suggest some other unit. Zero fits them all."""
    size, (low, high) = np.abs(numbers.astype(np.float64)), _SIZES[unit]
    return (size >= high) | ((size < low) & (size > 0))


def out_of_range(micros: Array) -> Array:
    return (micros < EARLIEST) | (micros >= LATEST)


def to_micros(numbers: Array, unit: TimeUnit) -> tuple[Array, Array]:
    """Convert bare numbers. Also returns which are usable: finite, and within the years 1 to 9999."""
    scale = MICROS[unit]
    with np.errstate(over="ignore"):
        rough = numbers.astype(np.float64) * float(scale)
    usable = (rough >= EARLIEST) & (rough < LATEST)
    if numbers.dtype.kind == "f":
        return np.rint(np.where(usable, rough, 0)).astype(np.int64), usable
    return np.where(usable, numbers, 0).astype(np.int64) * scale.numerator // scale.denominator, usable


def from_micros(micros: int, unit: TimeUnit | None) -> int | float | datetime:
    """A time as its log would give it: a number in the log's unit, or a date where it has no unit."""
    if unit is None:
        return EPOCH + timedelta(microseconds=min(max(micros, EARLIEST), LATEST - 1))
    scaled, scale = int(micros) * MICROS[unit].denominator, MICROS[unit].numerator
    return scaled / scale if scaled % scale else scaled // scale


def times_as_given(micros: Array, unit: TimeUnit | None) -> pa.Array:
    """The same for a column, whose type follows the unit alone: dates, seconds with fractions, or whole numbers."""
    if unit is None:
        return pa.array(micros, pa.timestamp("us", "UTC"))
    scale = MICROS[unit]
    return pa.array(micros / SECOND if unit == "s" else micros * scale.denominator // scale.numerator)


def parse_length(text: str, unit: TimeUnit | None, what: str) -> int:
    """Microseconds in `90s`, `1.5h` or `7d`. A bare number counts steps of the log's own unit."""
    match = re.fullmatch(r"(\d{1,19}(?:\.\d{1,9})?)\s*([a-z]*)", text.strip())
    if not match or (match[2] and match[2] not in _LENGTHS):
        raise SettingsError(f"The {what} {text!r} is not a length such as 30s, 15min, 6h, 1d or 2w.")
    number = Fraction(match[1])
    if number and not match[2] and unit is None:
        raise SettingsError(f"The times are dates, so the {what} {text!r} needs a unit, as in {match[1]}d.")
    length = number * (_LENGTHS[match[2]] if match[2] else MICROS[unit or "s"])
    if length.denominator != 1:
        raise SettingsError(f"The {what} {text!r} is finer than a microsecond.")
    return min(int(length), LATEST - EARLIEST)
