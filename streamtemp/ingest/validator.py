"""An engine's way in: validates what a caller pushes, and holds every batch to one type of id and of time."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from string import digits
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError, SettingsError
from streamtemp.ingest.columns import as_text, column, elements, few_values, is_number, is_scalar
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.id_parser import are_clean, as_type, id_column, is_clean, refuse_odd_ids, respelled
from streamtemp.ingest.kinds import Weights, by_name, parse_weights, weighed
from streamtemp.ingest.rows import Fields, RowValidator
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.time_parser import TimeParser
from streamtemp.ingest.times import SECOND, TimeUnit
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array

PUSHED = "push"  # Stands for the file of an event that came through the API.
TABLE = "the table"  # Stands for the file of a table in memory that is replayed.
PlainId: TypeAlias = Callable[
    [Any], str | int | None
]  # Gives an id as it is stored, or None if it needs validation.
_INTEGERS = int, np.int64, np.int32, np.uint64
_NAMES = {"time": "times", "weight": "weights", "kind": "kinds"}


class Validator:
    """Knows whether an engine's ids are text or integers, and whether its times are dates or numbers."""

    def __init__(self, time_unit: TimeUnit | None) -> None:
        self.id_type: pa.DataType | None = None
        self._integer_end: int | None = None  # 0 or 1, if only that end comes as integers.
        self._times = TimeParser(time_unit)
        self._rows = RowValidator(self._times)
        self._dated: bool | None = None  # Whether the first events had dates. None before there are any.

    @property
    def own_unit(self) -> TimeUnit | None:
        """The unit in which this stream gives its times, or None if it gives dates."""
        return None if self._dated else self._times.own_unit

    @property
    def plain(self) -> tuple[PlainId, PlainId, int, int, int]:
        """What lets a single push skip validation: a reader for each end, and `TimeParser.plain_range`."""
        readers = [_PLAIN[self.id_type or pa.string()]] * 2
        if self._integer_end is not None:
            readers[self._integer_end] = _plain_digits
        return readers[0], readers[1], *(self._times.plain_range() if self.id_type else (0, 0, 0))

    def batch(self, given: Mapping[str, Any], first_line: int, weights: Weights | None = None) -> SourceBatch:
        """Validate pushed columns, given by role, numbering their rows from `first_line`. Scalars are repeated.

        `weights` are those of the kinds in the column "kind".
        """
        given = {
            role: cells
            for role, cells in given.items()
            if cells is not None or role not in ("weight", "kind")
        }
        if "weight" in given and weights is not None:
            raise InputError("Give each event a weight, or give weights to the kinds of event, but not both.")
        if "kind" not in given and weights is not None:
            raise InputError("weights are those of the kinds of event, so give each event's kind too.")
        columns = {role: column(values, _NAMES.get(role, "ids")) for role, values in given.items()}
        lengths = {len(columns[role]) for role, values in given.items() if not is_scalar(values)} or {1}
        if len(lengths) > 1:
            raise InputError(f"The columns of an event must be equally long, not {sorted(lengths)}.")
        size = lengths.pop()
        for role, values in columns.items():
            _refuse_mistake(values, role)
            columns[role] = values if len(values) == size else values.take(np.zeros(size, int))

        def text(row: int) -> str:
            """Four fields at most, in which an end's further columns and elements follow after blanks."""
            fields: dict[str, list[str]] = {}
            for role, values in columns.items():
                field = "weight" if role == "kind" else role.rstrip(digits)
                fields.setdefault(field, []).extend(elements(values[row : row + 1]))
            return unicodedata.normalize("NFC", ",".join(map(" ".join, fields.values())))

        fields = Fields(columns, first_line + np.arange(size), {}, text)
        if "kind" in columns:
            kinds = (fields := fields.flat()).columns["kind"]
            fields = (
                by_name(fields, kinds) if weights is None else weighed(fields, kinds, parse_weights(weights))
            )
        rows = self._rows.validate(fields, PUSHED)
        # Taking copies: open windows outlive this call, so they must not share the caller's buffers.
        events = self.typed(rows.events.take(np.arange(len(rows.events))))
        unit = None if self._times.stated and not is_number(columns["time"].type) else self._times.own_unit
        return replace(rows, events=events).delivered(None, unit, PUSHED)

    def adopt(self, batch: SourceBatch) -> None:
        """Take the type of ids and the unit of times from the first events, and refuse ids of another type."""
        ids = batch.retractions.src if batch.retractions else batch.events.src
        if len(ids) and self.id_type not in (None, ids.type):
            raise InputError(f"The ids here are of type {self.id_type}, and a source gives {ids.type}.")
        if not len(batch.events):
            return
        self._integer_end = self._integer_end if batch.file in (PUSHED, TABLE) else None
        if batch.file != PUSHED and (unit := batch.time_unit):
            if self._times.stated and self._times.unit != unit:
                raise SettingsError(f"time_unit is {self._times.unit} in the state, but {unit} here.")
            # A source's unit is provisional until two of its times agree.
            for _ in range(
                0 if self._times.unit else min(int((np.abs(batch.events.time) > SECOND).sum()), 2)
            ):
                self._times.vote(unit)
        self.id_type = batch.events.src.type
        self._dated = batch.time_unit is None if self._dated is None else self._dated

    def ids(self, values: Any, is_known: Callable[[pa.Array], Array]) -> pa.Array:
        """The ids in a query, spelled as the same ids in events would be, unless they are known as they stand."""
        if type(values) is list and len(values) == 1 and self.id_type in _PLAIN:
            plain = _PLAIN[self.id_type](values[0])
            if plain is not None:
                return few_values([plain], self.id_type)
        ids = id_column(values, self.id_type)
        if ids.type != pa.string():
            return (
                ids.fill_null(2**64 - 1 if ids.type == pa.uint64() else -(2**63)) if ids.null_count else ids
            )
        ids = ids.fill_null("") if ids.null_count else ids
        if are_clean(ids):
            return ids
        cleaned = respelled(as_text(ids, {}), True, {})
        return ids if cleaned == ids else pc.if_else(is_known(ids), ids, cleaned)

    def as_given(self, ids: pa.Array, sides: Array, bipartite: bool) -> list[Any]:
        """Stored ids as Python values, with integers again for the side of a bipartite network that came as those."""
        names: list[Any] = ids.to_pylist()
        if self._integer_end is None or not bipartite:
            return names
        for place in np.flatnonzero(sides == self._integer_end).tolist():
            with suppress(ValueError):  # A query may name any text.
                names[place] = int(names[place])
        return names

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Undo whatever was inferred inside the block, if it ends in an error."""
        before = self.state()
        try:
            yield
        except Exception:
            self.restore(before)
            raise

    def moment(self, time: Any) -> int:
        """One time, in microseconds. It has no say in the stream's unit."""
        micros, faults = deepcopy(self._times).read(column(time, "time"))
        if len(micros) != 1 or any(rows[0] for rows in faults.values()):
            raise InputError(f"{time!r} is not one time in the unit of this stream.")
        return int(micros[0])

    def state(self) -> State:
        ids = None if self.id_type is None else str(self.id_type)
        own = {
            "ids": ids,
            "integer_end": self._integer_end,
            "dated": self._dated,
            "stated": self._times.stated,
        }
        return self._rows.state() | own

    def restore(self, state: State) -> None:
        self.id_type = None if state["ids"] is None else pa.type_for_alias(state["ids"])
        self._rows.restore(state)
        self._times.stated |= state["stated"]
        self._dated, self._integer_end = state["dated"], state["integer_end"]

    def typed(self, events: EventBatch) -> EventBatch:
        """Both ends in the stream's type of id. If they differ in the first events, that is text."""
        kinds = {events.src.type, events.dst.type}
        if (
            kinds == {pa.int64(), pa.uint64()}
            and min(pc.min(ids).as_py() or 0 for ids in (events.src, events.dst)) >= 0
        ):
            kinds = {pa.uint64()}
        are_text = [ids.type == pa.string() for ids in (events.src, events.dst)]
        if len(events) and self.id_type is None:
            self._integer_end = are_text.index(False) if sum(are_text) == 1 else None
        elif len(events) and self._integer_end is not None and are_text[self._integer_end]:
            self._integer_end = None
        kind = self.id_type or (kinds.pop() if len(kinds) == 1 else pa.string())
        return replace(events, src=as_type(events.src, kind), dst=as_type(events.dst, kind))


def _plain_text(value: Any) -> str | None:
    if type(value) is str:
        return value if is_clean(value) else None
    return _plain_text(str(value)) if type(value) is np.str_ else _plain_digits(value)


def _plain_digits(value: Any) -> str | None:
    return str(value) if type(value) in _INTEGERS else None


def _plain_int64(value: Any) -> int | None:
    return int(value) if type(value) in _INTEGERS and -(2**63) <= value < 2**63 else None


def _plain_uint64(value: Any) -> int | None:
    return int(value) if type(value) in _INTEGERS and 0 <= value < 2**64 else None


_PLAIN: dict[pa.DataType, PlainId] = {
    pa.string(): _plain_text,
    pa.int64(): _plain_int64,
    pa.uint64(): _plain_uint64,
}


def _refuse_mistake(values: pa.Array, role: str) -> None:
    """Refuse a whole column that cannot be meant for its role, where rejecting each row would hide the mistake."""
    if role not in _NAMES:
        refuse_odd_ids(values)
    elif role != "kind" and values.type == pa.string() and len(values) and not _may_hold_a_number(values):
        demand = "Times must be numbers or dates" if role == "time" else "Weights must be numbers"
        advice = " For kinds of event, pass kind= and weights=." * (role == "weight")
        raise InputError(f"{demand}, unlike {values[0].as_py()!r}.{advice}")


def _may_hold_a_number(texts: pa.Array) -> bool:
    return any(pc.match_substring_regex(part, r"^\D+$").true_count < len(part) for part in (texts[:1], texts))
