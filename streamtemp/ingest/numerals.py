"""Numbers as logs and spreadsheets write them."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.columns import mask
from streamtemp.numeric.jit import Array

PLAIN = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?$"
# Each spelling with its thousands mark. None takes 1,234, which is a thousand in London and one in Paris.
_SPELLINGS = {
    r"-?\d{1,3}((,\d{3}){2,}|(,\d{3})+\.\d+)": ",",
    r"-?\d{1,3}((\.\d{3}){2,}|(\.\d{3})+,\d+)": ".",
    r"-?\d{1,3}( \d{3})+([.,]\d+)?": " ",
    r"-?(?![1-9]\d{0,2},\d{3}$)\d+,\d+": " ",
}


def number(text: str) -> float:
    """The number that a text stands for, or NaN if it is none or is ambiguous."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if re.match(PLAIN, text) or text.lower().lstrip("+-") in ("inf", "infinity"):
        return float(re.sub(r"^[+-]+(?=[+-])", "", text))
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
    values, odd = np.empty(len(column)), ~mask(plain)
    values[~odd] = column.filter(plain).cast(pa.float64()).to_numpy()
    if odd.any():
        texts = column.filter(pc.invert(plain)).dictionary_encode()
        values[odd] = np.array([number(text) for text in texts.dictionary.to_pylist()])[texts.indices]
    return values
