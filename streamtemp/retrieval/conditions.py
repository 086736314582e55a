"""`where`: conditions on the catalog's attributes, in the forms in which users give them."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import partial, reduce
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamtemp.errors import InputError
from streamtemp.graph.column_index import ColumnIndex
from streamtemp.ingest.columns import is_scalar
from streamtemp.ingest.dates import ISO, NO_TIME, instant
from streamtemp.ingest.numerals import PLAIN, number
from streamtemp.numeric.jit import Array

Where: TypeAlias = Mapping[str, Any] | str | Iterable[str]
"""`{"aisle": ["tea", "jam"], "price": {"<": 5}}`, or texts such as `aisle=tea|jam` and `price<5`."""

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SIGNS = {sign: sign for sign in (*_ORDERS, "=", "!=")} | {"==": "=", "min": ">=", "max": "<="}
_TEXT = re.compile(r"([^<>=!]+)(<=|>=|==|!=|<|>|=)(.*)", re.DOTALL)


class Condition(NamedTuple):
    """A column equals one of some texts, equals none of them, or lies within some bounds."""

    column: str
    signs: tuple[str, ...]  # A single = or !=, or else the order for each bound.
    texts: tuple[str, ...]  # In lower case. The empty text stands for a missing value.

    def entries(self, index: ColumnIndex, among: Array | None) -> Array:
        """The entries of the catalog that meet it, of all or `among` some."""
        if self.signs[0] in _ORDERS:
            return index.having(
                reduce(operator.and_, map(partial(self._within, index), self.signs, self.texts)), among
            )
        marked = index.equal_to(self.texts)
        for text in self.texts:
            if text in ("true", "false"):
                marked |= index.truths == (text == "true")
            elif re.match(PLAIN, text) and abs(float(text)) < 1e15 and not re.match(r"0\d", text):
                marked |= index.numbers == float(text)  # 1.0 is 1, but 007 is a code.
        return index.having(marked, among, wanted=self.signs == ("=",))

    def _within(self, index: ColumnIndex, sign: str, text: str) -> Array:
        if not np.isnan(bound := number(text)):
            values, kind = index.numbers, "numbers"
        elif (bound := instant(text.upper(), ISO)) != NO_TIME:
            values, kind = index.times, "ISO 8601 dates"
        else:
            raise InputError(
                f"{self.column} {sign} needs a number, or a date such as 2024-01-31, not {text!r}."
            )
        within: Array = _ORDERS[sign](values, bound)
        if not within.any() and np.isnan(values).all() and not index.equal_to([""]).all():
            raise InputError(f"The catalog's column {self.column!r} holds no {kind} to compare with {text}.")
        return within


def conditions_of(where: Where) -> tuple[Condition, ...]:
    """The conditions that must all hold. The bounds of one column make one condition."""
    found: dict[Any, Condition] = {}
    for own in (
        _given(where) if isinstance(where, Mapping) else map(_parsed, [where] if is_scalar(where) else where)
    ):
        key = own.column if own.signs[0] in _ORDERS else own
        if isinstance(key, str) and key in found:
            own = Condition(key, found[key].signs + own.signs, found[key].texts + own.texts)
        found[key] = own
    return tuple(found.values())


def _given(where: Mapping[str, Any]) -> Iterator[Condition]:
    for column, wanted in where.items():
        if (
            isinstance(wanted, tuple)
            and len(wanted) == 2
            and all(isinstance(own, Number | None) for own in wanted)
        ):
            raise InputError(
                f"{column}: {wanted} could be a range or two values. Write {{'>=': low, '<=': high}}, or a list."
            )
        for sign, values in wanted.items() if isinstance(wanted, Mapping) else [("=", wanted)]:
            if sign not in _SIGNS or (_SIGNS[sign] in _ORDERS and not is_scalar(values)):
                raise InputError(
                    f"{column}: compare with =, !=, or one value after <, <=, > or >=, not {sign!r}."
                )
            texts = map(_text, [values] if is_scalar(values) else values)
            yield Condition(str(column), (_SIGNS[sign],), tuple(texts))


def _parsed(text: Any) -> Condition:
    if not (isinstance(text, str) and (match := _TEXT.fullmatch(text))):
        raise InputError(f"{text!r} is not one condition such as 'price<5' or 'department=DAIRY|DELI'.")
    column, sign, values = match[1].strip(), _SIGNS[match[2]], match[3].strip()
    texts = [values] if sign in _ORDERS else values.split("|")
    return Condition(
        column, (sign,), tuple(_text(re.sub(r"""^(["'])(.*)\1$""", r"\2", own.strip())) for own in texts)
    )


def _text(value: Any) -> str:
    if not is_scalar(value):
        raise InputError(f"An attribute is compared with text, a number, a date or a truth, not {value!r}.")
    if value is None or value != value:
        return ""
    return (value.isoformat() if isinstance(value, date) else str(value)).strip().lower()
