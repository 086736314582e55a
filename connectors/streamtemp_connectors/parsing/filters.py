"""The --where and --weights options: which rows are wanted, and what each type of event weighs."""

import operator
import re
from copy import copy
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import SettingsError
from streamtemp.ingest.columns import as_text, mask
from streamtemp.ingest.dates import ISO, NO_TIME, instant, instants
from streamtemp.ingest.events import MAX_WEIGHT, Faults
from streamtemp.ingest.numerals import NumberParser, floats, number
from streamtemp.numeric.jit import Array

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    """A comparison of one column with one value, such as `Quantity>0`."""

    column: str
    sign: str
    value: str

    @staticmethod
    def parse(text: str) -> "Condition":
        match = re.fullmatch(r"""([^<>=!]+)(<=|>=|==|!=|<|>|=)\s*("[^"]*"|'[^']*'|[^<>=]*)\s*""", text)
        if not match:
            raise SettingsError(
                f"--where {text!r} is not one comparison such as 'Quantity>0' or 'type=buy'. "
                "Repeat --where for several."
            )
        column, sign, value = (part.strip() for part in match.groups())
        if sign in _ORDERS and np.isnan(number(value)) and instant(value.strip("'\""), ISO) == NO_TIME:
            raise SettingsError(f"--where {text!r}: {sign} needs a number, or a date such as 2024-01-31.")
        return Condition(column, sign, value)

    def test(self, column: pa.Array, numbers: NumberParser) -> tuple[Array, Faults]:
        """Which rows meet it, and which cannot be compared, by reason."""
        texts, value = as_text(column, {}), number(self.value)
        quoted = re.fullmatch(r"""(["'])(.*)\1""", self.value)
        text = quoted[2] if quoted else self.value
        if self.sign not in _ORDERS:
            equal = mask(pc.equal(texts, text))
            if abs(value) < 1e15 and not re.match(r"0\d", text):  # 1.0 is 1, but 007 is an id.
                values = copy(numbers).read(texts)[
                    0
                ]  # These may be ids, which must not settle the decimal mark.
                equal = np.where(np.isnan(values), floats(texts), values) == value
            return equal != (self.sign == "!="), {}
        faults: Faults = {}
        if np.isnan(value):
            values, kind = instants(texts, ISO), "an ISO 8601 date"
            met, odd = _ORDERS[self.sign](values, instant(text, ISO)), values == NO_TIME
        else:
            (values, faults), kind = numbers.read(column), "a number"
            met, odd = _ORDERS[self.sign](values, value), np.isnan(values)
        filled = pc.binary_length(texts).to_numpy() > 0
        return met & ~odd, faults | {f"{self.column} is not {kind}, as --where needs": odd & filled}


def parse_weights(text: str | None) -> dict[str, float]:
    """The weight of each type of event in `view=1,buy=5`, with types in lower case."""
    weights = {}
    for item in text.split(",") if text else ():
        kind, _, weight = item.rpartition("=")
        if not kind.strip() or not 0 <= number(weight.strip()) <= MAX_WEIGHT:
            raise SettingsError(f"--weights {text!r} is not a list such as view=1,buy=5, with none negative.")
        weights[kind.strip().lower()] = number(weight.strip())
    return weights


def weigh(kinds: pa.Array, weights: dict[str, float]) -> Array:
    """Each row's weight by its type, which is 0 for a type that has none."""
    texts = as_text(kinds, {}).dictionary_encode()
    known = [weights.get(text.lower(), 0.0) for text in texts.dictionary.to_pylist()]
    return np.asarray(np.array(known, np.float64)[texts.indices.to_numpy()])
