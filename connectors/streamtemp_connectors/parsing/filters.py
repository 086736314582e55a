"""The comparisons of --where and --retract."""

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
from streamtemp.ingest.events import Faults
from streamtemp.ingest.numerals import NumberParser, floats, number
from streamtemp.numeric.jit import Array
from streamtemp_connectors.options import ReadOptions

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    """A comparison of one column with one value, such as `Quantity>0`."""

    column: str
    sign: str
    value: str
    flag: str = "--where"

    @staticmethod
    def parse(text: str, flag: str = "--where") -> "Condition":
        match = re.fullmatch(r"""([^<>=!]+)(<=|>=|==|!=|<|>|=)\s*("[^"]*"|'[^']*'|[^<>=]*)\s*""", text)
        if not match:
            raise SettingsError(
                f"{flag} {text!r} is not one comparison such as 'Quantity>0' or 'type=buy'. "
                f"Repeat {flag} for several."
            )
        column, sign, value = (part.strip() for part in match.groups())
        if sign in _ORDERS and np.isnan(number(value)) and instant(value.strip("'\""), ISO) == NO_TIME:
            raise SettingsError(f"{flag} {text!r}: {sign} needs a number, or a date such as 2024-01-31.")
        return Condition(column, sign, value, flag)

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
        return met & ~odd, faults | {f"{self.column} is not {kind}, as {self.flag} needs": odd & filled}


def conditions_of(options: ReadOptions) -> dict[str, Condition]:
    """Every comparison, under its text, which is also the role of its column."""
    flags = dict.fromkeys(options.retract, "--retract") | dict.fromkeys(options.where, "--where")
    return {text: Condition.parse(text, flag) for text, flag in flags.items()}
