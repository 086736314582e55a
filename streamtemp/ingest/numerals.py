"""Numbers as logs and spreadsheets write them."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.columns import as_text, is_number, mask
from streamtemp.ingest.events import Faults
from streamtemp.numeric.jit import Array

PLAIN = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?$"
# Each spelling with its thousands mark. None takes 1,234, which is a thousand in London and one in Paris.
_SPELLINGS = {
    r"-?\d{1,3}((,\d{3}){2,}|(,\d{3})+\.\d+)": ",",
    r"-?\d{1,3}((\.\d{3}){2,}|(\.\d{3})+,\d+)": ".",
    r"-?\d{1,3}( \d{3})+([.,]\d+)?": " ",
    r"-?(?![1-9]\d{0,2},\d{3}$)\d+,\d+": " ",
}
AMBIGUOUS = "a number such as 1.500 or 1,500 could have a decimal or a thousands mark (see --decimal)"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_DECIMAL = {
    ".": r"^[+-]?[\d, ]*\.\d+$|^[+-]?\d+(,\d{3}){2,}$",
    ",": r"^[+-]?[\d. ]*,\d+$|^[+-]?\d+(\.\d{3}){2,}$",
}


class NumberParser:
    """Reads the quantities of one stream, and learns from them whether 1.500 is one and a half or fifteen hundred.

    A number such as 12,5 or 1,250.50 settles the decimal mark, unless it is `stated`. Until then a point is taken
    for it, except where that is in doubt: beside bare whole numbers, or if `comma_is_likely`.
    """

    def __init__(self, stated: str | None = None) -> None:
        self.stated = stated
        self.mark: str | None = None
        self.comma_is_likely = False

    def read(self, column: pa.Array) -> tuple[Array, Faults]:
        """float64, with NaN for whatever is no number, and the rows that are ambiguous."""
        if is_number(column.type) or pa.types.is_decimal(column.type) or pa.types.is_boolean(column.type):
            return floats(column), {}
        values = floats(texts := as_text(column, {}))
        is_whole = pc.ascii_is_decimal(texts)
        if not is_whole.false_count or ((self.stated or self.mark) == "." and not np.isnan(values).any()):
            return values, {}
        either = mask(pc.match_substring_regex(texts, _EITHER))
        if not (self.stated or self.mark):
            plain = pc.replace_substring_regex(texts.filter(~either), r"[\x{a0}\x{202f}]", " ")
            shown = [
                mark
                for mark, pattern in _DECIMAL.items()
                if pc.match_substring_regex(plain, pattern).true_count
            ]
            self.mark = shown[0] if len(shown) == 1 else None
        chosen = texts.filter(either)
        if mark := self.stated or self.mark:
            digits = pc.replace_substring(chosen, "," if mark == "." else ".", "")
            values[either] = floats(pc.replace_substring(digits, ",", "."))
            return values, {}
        # No writer of decimals would put 1.500 beside 750: it would write 1.5, or else 750.000.
        is_padded = pc.ends_with(chosen, "0").true_count and values[mask(is_whole)].any()
        doubtful = either if self.comma_is_likely or is_padded else either & np.isnan(values)
        return np.where(doubtful, np.nan, values), {AMBIGUOUS: doubtful}


def number(text: str) -> float:
    """The number that a text stands for, or NaN if it is none or is ambiguous."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if re.match(PLAIN, text) or text.lower().lstrip("+-") in ("inf", "infinity"):
        return float(re.sub(r"^[+-]+(?=[+-])", "", text))
    if owed := re.fullmatch(r"\((\d[\d., ]*)\)|(\d[\d., ]*)-", text):  # As accounts write a negative number.
        return -number(owed[1] or owed[2])
    for pattern, mark in _SPELLINGS.items():
        if re.fullmatch(pattern, text):
            return float(text.replace(mark, "").replace(",", "."))
    return np.nan


def floats(column: pa.Array) -> Array:
    """A column as float64, with NaN for whatever is no number."""
    if column.type != pa.string():
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    plain = pc.ascii_is_decimal(column)
    if plain.false_count:
        plain = pc.match_substring_regex(column, PLAIN)
    plain = mask(plain.fill_null(False))
    values = np.full(len(column), np.nan)
    values[plain] = column.filter(plain).cast(pa.float64()).to_numpy()
    if not plain.all():  # Python reads each distinct other text, unless it is a date.
        odd = ~(plain | mask(pc.match_substring_regex(column, r"[:/]|\d-.").fill_null(True)))
        texts = column.filter(odd).dictionary_encode()
        values[odd] = np.array([number(text) for text in texts.dictionary.to_pylist()])[texts.indices]
    return values
