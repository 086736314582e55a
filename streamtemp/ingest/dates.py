"""Dates in text: which format they have, and the instants that they name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.columns import text_buffers
from streamtemp.ingest.times import EPOCH, SECOND
from streamtemp.numeric.jit import Array

ISO = "ISO 8601"
NO_TIME = np.iinfo(np.int64).min
DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?(?![\d.])|\d{8}T\d|\d\d?([-/.])\d\d?\2(\d{4}|\d\d)(?![\d.])|\d{4}-\d\d$"
    r"|(\w{3},? )?(\d\d?[ /-])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /-]+\d",
    re.IGNORECASE,
)
HOUR = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AP]M|Z|[+-]\d\d:?\d\d)?$", re.IGNORECASE)

_REGULAR = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?"
_DAYS = ["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%m", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d/%b/%Y"]
_DAYS += ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%a, %d %b %Y"]
_DAYS += [f"{a}{mark}{b}{mark}%Y" for mark in "/.-" for a, b in (("%d", "%m"), ("%m", "%d"))]
_HOURS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "-%H:%M"]
_HOURS += [" %H:%M:%S %z", " %H:%M:%S%z", ":%H:%M:%S %z", "T%H:%M:%S", "T%H:%M:%S%z", ", %H:%M", ", %H:%M:%S"]
_HOURS += [", %I:%M %p", ", %I:%M:%S %p"]
_FORMS = [day + hour for day, hour in product(_DAYS, _HOURS)] + [
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %H:%M:%S %z %Y",
]
# In ":MM:SS.ffffff", each digit's place and the microseconds that it is worth.
_DIGITS = [(1, 600 * SECOND), (2, 60 * SECOND), (4, 10 * SECOND), (5, SECOND)]
_DIGITS += [(7 + place, 10 ** (5 - place)) for place in range(6)]
_ZERO = np.uint8(ord("0"))
_PROOF = 5  # This many rows past the 12th of a month prove which number is the day.


class AmbiguousDateError(InputError):
    """Dates that do not show whether the day or the month comes first."""


def instant(text: str, form: str) -> int:
    """Microseconds since 1970, or NO_TIME. A date without a zone is in UTC."""
    bare = text if form.endswith(("%Z", "UTC", "GMT")) else text.removesuffix(" UTC").removesuffix(" GMT")
    if form == ISO and not DATE.match(text):
        return NO_TIME
    try:
        moment = datetime.fromisoformat(bare.upper()) if form == ISO else datetime.strptime(bare, form)
    except ValueError:
        return NO_TIME
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def instants(column: pa.Array, form: str) -> Array:
    """`instant` of each text."""
    if form == ISO and (found := _iso_instants(column)) is not None:
        return found
    if ":%M:%S" not in form:
        return _distinct_instants(column, form)
    hours, past = _whole_hours(column, ":%M:%S.%f" in form)  # A busy log has far fewer hours than times.
    found = _distinct_instants(hours, form)
    failed = found == NO_TIME
    found += past
    found[failed] = _distinct_instants(column.filter(failed), form)
    return found


def _whole_hours(texts: pa.Array, has_fraction: bool) -> tuple[pa.Array, Array]:
    """The texts with zeros for their minutes and seconds, and the microseconds that this takes from each."""
    colons = pc.find_substring_regex(texts, r":[0-5]\d:[0-5]\d(?:[^:\d]|$)").to_numpy()
    offsets, data = (buffer.copy() for buffer in text_buffers(texts))
    rows, past = np.flatnonzero(colons >= 0), np.zeros(len(texts), np.int64)
    places = offsets[rows] + colons[rows]
    for step, worth in _DIGITS[: None if has_fraction else 4]:
        digits = data.take(places + step, mode="clip") - _ZERO
        if not (going := (digits < 10) & (places + step < offsets[rows + 1])).all():
            rows, places, digits = rows[going], places[going], digits[going]
        past[rows] += digits * np.int64(worth)
        data[places + step] = _ZERO
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(data)), past


def _distinct_instants(column: pa.Array, form: str) -> Array:
    """Arrow parses the regular texts, and Python each distinct one that is left."""
    texts = column.dictionary_encode()
    found = np.full(len(texts.dictionary), NO_TIME)
    if form == ISO:
        for zone in ("", r"(Z|[+-]\d\d:\d\d)", " UTC"):
            regular = pc.match_substring_regex(texts.dictionary, _REGULAR + zone + "$")
            if (some := _iso_instants(pc.ascii_rtrim(texts.dictionary.filter(regular), " UTC"))) is not None:
                found[regular.to_numpy(zero_copy_only=False)] = some
    elif re.fullmatch(r"(%[YmdHMS]|[^%])*", form):
        found = _sure_instants(texts.dictionary, form)
    rest = np.flatnonzero(found == NO_TIME)
    found[rest] = [instant(text, form) for text in texts.dictionary.take(rest).to_pylist()]
    return np.asarray(found[texts.indices.to_numpy()])


def _iso_instants(texts: pa.Array) -> Array | None:
    """Parse a column in one call. None unless every date is valid, and all have a zone or none has."""
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(pa.timestamp(unit, zone))  # Failing on a whole column is slow.
            ticks = texts.cast(pa.timestamp(unit, zone)).view(pa.int64()).to_numpy()
            return np.asarray(ticks // 1000 if unit == "ns" else ticks)
    return None


def _sure_instants(texts: pa.Array, form: str) -> Array:
    """Arrow is quick, but takes 30 February for 2 March and 24 for the year 24. Such results are left out."""
    stamps = pc.strptime(texts, form, "us", error_is_null=True)
    sure = pc.and_(pc.greater(pc.day(stamps), 3), pc.greater(pc.year(stamps), 1900))
    if "%S" in form:  # It also carries the seconds 60 and 61 into the next minute.
        carried = pc.and_(pc.less(pc.second(stamps), 2), pc.match_substring_regex(texts, "6[01]"))
        sure = pc.and_not(sure, carried)
    return np.array(pc.if_else(sure, stamps.view(pa.int64()), None).fill_null(NO_TIME))


def some_of_each_day(column: pa.Array) -> list[str]:
    """A few dates for each day that a column of text holds: all that `format_of` needs to tell day from month."""
    days = pc.extract_regex(column, r"^(?P<day>\d\d?[-/.]\d\d?[-/.]\d+)")
    codes = pc.struct_field(days, 0).dictionary_encode().indices.fill_null(-1).to_numpy()
    order = np.argsort(codes, kind="stable")
    among_first = np.arange(len(order)) - np.searchsorted(codes[order], codes[order]) < _PROOF
    return list(column.take(order[among_first & (codes[order] >= 0)]).to_pylist())


def format_of(texts: Sequence[str]) -> str:
    """The format that most of these dates have. Raises unless days past the 12th tell day from month."""
    rows, texts = texts, list(dict.fromkeys(texts))

    def fitting(form: str, among: Sequence[str]) -> set[int]:
        return {instant(text, form) for text in among} - {NO_TIME}

    if 2 * sum(instant(text, ISO) != NO_TIME for text in texts) >= len(texts):
        return ISO
    few = texts[:: len(texts) // 5 + 1]
    forms = [form for form in _FORMS if fitting(form, few)]
    if not forms:
        raise InputError(
            f"The time {texts[0]!r} is in no known format. Describe it with --time-format, "
            "as in --time-format '%d/%m/%y %H:%M'."
        )
    best = max(forms, key=lambda form: len(fitting(form, texts)))
    if re.match(r"%[dm].%[dm]", best):
        twin = best[3:5] + best[2] + best[:2] + best[5:]
        proof = {text: instant(text, best) for text in texts if instant(text, twin) == NO_TIME}
        days = [proof[text] // 86_400_000_000 for text in rows if proof.get(text, NO_TIME) != NO_TIME]
        # A few rows on a single day past the 12th could be typing errors, unless they are most of the rows.
        if len(set(days)) < 2 and len(days) < _PROOF and 2 * len(days) <= len(rows):
            raise AmbiguousDateError(
                f"The date {texts[0]!r} could have the day or the month first. "
                f"Pass --time-format '{best}' or --time-format '{twin}'."
            )
    return best
