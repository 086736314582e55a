"""Read a column of ids: find the missing ones, and give each id one spelling."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.columns import as_text, column, mask, text_buffers, text_bytes
from streamtemp.ingest.events import Faults
from streamtemp.numeric.jit import Array, kernel

LOST_DIGITS = "an id has lost digits as a floating-point number"

# What databases, data frames, spreadsheets and analytics tools write for a missing value.
_NULLS = {"\\N", "NULL", "null", "NaN", "nan", "None", "N/A", "n/a", "<NA>", "<nil>", "undefined", "-", "?"}
_NULLS |= {
    f"{a}{word}{b}" for word in ("null", "NULL", "none", "empty", "blank") for a, b in ("()", "<>", "[]")
}
_NULLS |= {"(not set)", "(not provided)", "(other)", "(unknown)", "[deleted]", "[object Object]", "--"}
_NULLS |= {"#N/A", "#NULL!", "#REF!", "#VALUE!", "00000000-0000-0000-0000-000000000000"}
_NOBODY = ("null", "none", "nan", "nil", "unknown", "missing", "not set", "anonymous", "guest")
_WORDS = {spell(word) for word in _NOBODY for spell in (str.lower, str.upper, str.title)}

# A column's style follows from its first id. A word such as "guest" is a placeholder only among ids that have
# digits, and "NA" is Namibia among country codes. Only in the style "digits" is 14.0 the id 14.
_PLACEHOLDERS = {
    "digits": _NULLS | _WORDS | {"NA"},
    "verbatim": _NULLS | {"NA"},
    "words": _NULLS | {"NA"},
    "capitals": _NULLS,
}
_SUSPECTS = frozenset({"", *_PLACEHOLDERS["digits"]})
_SHAPES = np.zeros((128, 128), np.int64)
for _text in _PLACEHOLDERS["digits"]:
    _SHAPES[ord(_text[0]), ord(_text[-1])] |= 1 << len(_text)
_FLOAT = re.compile(r"-?\d+\.0+|-?\d([.,]\d+)?[eE]\+\d\d", re.ASCII)


class IdParser:
    """Cleans the id columns of one stream. `missing` replaces the usual placeholders for a missing id."""

    def __init__(self, missing: Sequence[str] | None = None) -> None:
        self.styles: dict[str, str] = {}  # for each column, by its role
        given = _PLACEHOLDERS if missing is None else dict.fromkeys(_PLACEHOLDERS, missing)
        self._placeholders = {style: pa.array(sorted(texts), pa.string()) for style, texts in given.items()}
        self._only_usual = missing is None

    def read(self, values: pa.Array, role: str, faults: Faults) -> pa.Array:
        """Integers with null for a missing id, or else text with "" for one. Adds unusable rows to `faults`."""
        if role in self.styles and self._only_usual and are_clean(values):
            return values
        ids = integers_or_text(values, faults)
        if ids.type != pa.string():
            if self._only_usual:
                return ids
            ids = as_text(ids, faults)
        if style := self.styles.get(role) or _style_of(ids):
            self.styles[role] = style
        ids = respelled(ids, style == "digits", faults)
        absent = pc.is_in(ids, self._placeholders[style or "words"])
        return pc.if_else(absent, "", ids) if absent.true_count else ids


def is_clean(text: str) -> bool:
    """A quick test that an id is neither missing nor in need of another spelling. It may say no to one that is."""
    if text in _SUSPECTS or not (text.isascii() or unicodedata.is_normalized("NFKC", text)):
        return False
    if text.isalnum():
        return True
    return text.isprintable() and text[0] != " " != text[-1] and (text[0] > "9" or not _FLOAT.fullmatch(text))


def are_clean(ids: pa.Array) -> bool:
    """`is_clean` for a whole column of text."""
    return isinstance(ids, pa.StringArray) and not ids.null_count and _are_clean(*text_buffers(ids), _SHAPES)


@kernel
def _are_clean(offsets: Array, data: Array, shapes: Array) -> bool:
    """Whether all ids are ASCII, with no blank at either end, and shaped like no placeholder and no float.

    Bit n of `shapes[a, b]` says that a placeholder has n bytes, of which the first is a and the last b.
    """
    bits = 0
    for byte in data[offsets[0] : offsets[-1]]:
        bits |= byte
    if bits > 127:
        return False
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        if start == end or min(data[start], data[end - 1]) <= 32:
            return False
        if (shapes[data[start], data[end - 1]] >> min(end - start, 63)) & 1:
            return False
        point = end - 1
        while point > start and data[point] == 48:  # "0"
            point -= 1
        if (point < end - 1 and data[point] == 46) or (
            end - start > 3 and data[end - 3] == 43
        ):  # "." and "+"
            return False
    return True


def is_placeholder(text: str) -> bool:
    """Whether a text stands for a missing id in any column."""
    return not text or text in _NULLS


def is_missing(ids: pa.Array) -> Array:
    """Which of the ids that `IdParser.read` gave are missing."""
    if isinstance(ids, pa.StringArray):
        offsets = text_buffers(ids)[0]
        return np.asarray(offsets[1:] == offsets[:-1])
    return mask(ids.is_null()) if ids.null_count else np.zeros(len(ids), bool)


def integers_or_text(values: pa.Array, faults: Faults) -> pa.Array:
    """Whole numbers of any type as int64 or uint64, and everything else as text."""
    kind = values.type
    if pa.types.is_integer(kind):
        return values if kind in (pa.int64(), pa.uint64()) else values.cast(pa.int64())
    if pa.types.is_floating(kind):  # pandas turns a column of integers into floats as soon as one is missing.
        numbers = values.to_numpy(zero_copy_only=False)
        lost = np.abs(numbers) >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
        faults[LOST_DIGITS] = faults.get(LOST_DIGITS, False) | lost
        values = pa.array(numbers, mask=lost | np.isnan(numbers))
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        try:
            return values.cast(pa.int64())
        except pa.ArrowInvalid:  # Some have a fraction, or are too large.
            pass
    return as_text(values, faults)


def respelled(ids: pa.Array, as_numbers: bool, faults: Faults) -> pa.Array:
    """Compose accents as NFC does and, if `as_numbers`, write whole numbers in plain digits."""
    codes = text_bytes(ids)
    if codes.max(initial=0) > 127:
        marked = pc.match_substring_regex(ids, r"[\p{M}\x{1100}-\x{11FF}]")
        ids = _mapped(ids, marked, lambda text: unicodedata.normalize("NFC", text))
        if as_numbers:
            ids = _mapped(
                ids,
                pc.match_substring_regex(ids, "^[０-９]+$"),
                lambda text: unicodedata.normalize("NFKC", text),
            )
    if as_numbers and ((codes == ord(".")).any() or (codes == ord("+")).any()):
        ids = _mapped(
            ids, pc.match_substring_regex(ids, r"^-?\d([.,]\d+)?[eE]\+\d\d$|^-?\d{16,}\.0+$"), _whole
        )
        if ids.null_count:
            faults[LOST_DIGITS] = faults.get(LOST_DIGITS, False) | mask(ids.is_null())
        if (floated := pc.ends_with(ids, "0")).true_count and pc.match_substring(
            ids.filter(floated), ".0"
        ).true_count:
            ids = pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1")
    return ids.fill_null("") if ids.null_count else ids


def id_column(values: Any, expected: pa.DataType | None) -> pa.Array:
    """The ids that a caller names, in the stream's own type. Missing ones are null."""
    ids = column(values, "ids")
    if ids.type == expected:
        return ids
    refuse_odd_ids(ids)
    if ids.null_count == len(ids):
        return pa.nulls(len(ids), expected or pa.string())
    ids = integers_or_text(ids, {})
    return ids if expected is None else as_type(ids, expected)


def refuse_odd_ids(values: pa.Array) -> None:
    """Fractions, dates and booleans are pushed as ids only by mistake, as when two arguments are swapped."""
    kind = values.type
    has_fractions = pa.types.is_floating(kind) and integers_or_text(values, {}).type == pa.string()
    if has_fractions or pa.types.is_temporal(kind) or pa.types.is_boolean(kind):
        raise InputError(f"Ids must be text or whole numbers, not {kind}.")


def as_type(ids: pa.Array, kind: pa.DataType) -> pa.Array:
    """Integers can join a stream of text, but not the reverse."""
    if ids.type == pa.string() != kind and len(ids):
        raise InputError("The ids here are integers, so they cannot be given as text.")
    try:
        return ids if ids.type == kind else ids.cast(kind)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"The ids here are of type {kind}, as the first ones were ({error}). Give all ids as text, or as uint64."
        ) from None


def _style_of(ids: pa.Array) -> str | None:
    real = ids.filter(pc.invert(pc.is_in(ids, pa.array(_SUSPECTS))))[:5000]
    if not len(real):
        return None
    if pc.match_substring_regex(real, r"^\d+\.\d*[1-9]\d*$").true_count:  # Such as versions: 1.0, 1.1.
        return "verbatim"
    first = real[0].as_py()
    if re.search(r"\d", first):
        return "digits"
    return "capitals" if re.fullmatch("[A-Z]{2,4}", first) else "words"


def _whole(text: str) -> str | None:
    """The digits of a whole number that was written as a float, or None if some of them may be lost."""
    number = Decimal(text.replace(",", "."))
    # Spreadsheets show numbers from 10¹¹ on with fewer digits.
    is_rounded = int(number.as_tuple().exponent) > 0 and abs(number) >= 10**11
    return None if is_rounded or abs(number) >= 2**53 else f"{number.normalize():f}"


def _mapped(ids: pa.Array, chosen: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    """Apply a Python function to the chosen ids, once for each distinct one."""
    if not chosen.true_count:
        return ids
    distinct = ids.filter(chosen).dictionary_encode()
    changed = pa.array([change(text) for text in distinct.dictionary.to_pylist()], pa.string())
    return pc.replace_with_mask(ids, chosen, changed.take(distinct.indices))
