"""Sort rows into events, rejects and skipped rows. Files, brokers and `push` all come through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.columns import as_text, is_list, is_number
from streamtemp.ingest.events import MAX_WEIGHT, MIN_WEIGHT, EventBatch, Faults, Reject, Retractions
from streamtemp.ingest.id_parser import IdParser, is_missing
from streamtemp.ingest.lists import flatten
from streamtemp.ingest.numerals import NumberParser
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.time_parser import TimeParser
from streamtemp.ingest.times import TimeUnit
from streamtemp.numeric.jit import Array

NO_SOURCE, NO_DESTINATION = "the source is missing", "the destination is missing"


def end_roles(end: str, count: int) -> list[str]:
    """The roles of an end's columns, of which the first that is not empty gives the id: src, src2, src3."""
    return [f"{end}{number if number > 1 else ''}" for number in range(1, count + 1)]


@dataclass
class Fields:
    """Rows as they were read, with a column for each role: src, dst, time and perhaps weight."""

    columns: dict[str, pa.Array]
    lines: Array
    faults: Faults  # Rows that are known to be unusable already, such as those with too few fields.
    text: Callable[[int], str]  # Gives one row's text, to keep with its reject.
    wanted: Array | bool = True  # The other rows are skipped.
    retracts: Array | None = None  # The rows that retract their pair. Set it after `flat`.

    def roles_of(self, end: str) -> list[str]:
        return [role for role in end_roles(end, len(self.columns)) if role in self.columns]

    def flat(self) -> "Fields":
        """With a row for each element of any lists. A row whose list is empty is not wanted."""
        if not any(is_list(values.type) for values in self.columns.values()):
            return self
        columns, rows, empty, uneven = flatten(self.columns)
        faults = {reason: faulty[rows] for reason, faulty in self.faults.items()}
        uneven_reason = "the row's lists differ in length"
        faults[uneven_reason] = faults.get(uneven_reason, False) | uneven
        wanted = np.broadcast_to(self.wanted, len(self.lines))[rows] & ~empty
        return Fields(columns, self.lines[rows], faults, lambda row: self.text(rows[row]), wanted).flat()


@dataclass
class Rows:
    """What became of some rows. Its length counts all of them."""

    events: EventBatch = field(default_factory=EventBatch.empty)
    lines: Array = field(default_factory=lambda: np.empty(0, np.int64))  # of the events
    rejects: Sequence[Reject] = ()
    skipped: int = 0

    def __len__(self) -> int:
        return len(self.events) + len(self.rejects) + self.skipped

    def delivered(self, position: Any, time_unit: TimeUnit | None, file: str) -> SourceBatch:
        """The rows as an engine takes them, with any retractions apart from the events."""
        events, lines, skipped, retractions = self.events, self.lines, self.skipped, None
        if events.retracts is not None:
            kept, others = np.flatnonzero(~events.retracts), np.flatnonzero(events.retracts)
            events = replace(events, retracts=None)
            if len(others):
                after = others - np.arange(len(others))
                retractions = Retractions(events.src.take(others), events.dst.take(others), after)
                events, lines, skipped = events.take(kept), lines[kept], skipped + len(others)
        return SourceBatch(events, position, time_unit, self.rejects, skipped, file, lines, retractions)


@dataclass
class RowValidator:
    """Validates the rows of one stream, and keeps what it has inferred about their times, ids and numbers."""

    times: TimeParser
    ids: IdParser = field(default_factory=IdParser)
    numbers: NumberParser = field(default_factory=NumberParser)

    def validate(self, fields: Fields, file: str) -> Rows:
        """Reject each unusable row for its first fault. A row that is not wanted, or weighs zero, is skipped."""
        if not len(fields.lines):
            return Rows()
        fields = fields.flat()
        live, rejects = np.ones(len(fields.lines), bool), list[tuple[int, str]]()

        def reject(faults: Faults, rows: Array | None = None) -> None:
            for reason, faulty in faults.items():
                if faulty.any():
                    found = np.flatnonzero(faulty) if rows is None else rows[faulty]
                    rejects.extend((row, reason) for row in found[live[found]].tolist())
                    live[found] = False

        reject(fields.faults)
        live &= fields.wanted
        weights, weight_faults = self._weights(fields.columns.get("weight"))
        if weights is not None and fields.retracts is not None:  # A return's quantity is often negative.
            weights = np.where(fields.retracts, 1, weights)
            weight_faults = {reason: rows & ~fields.retracts for reason, rows in weight_faults.items()}
        if weights is not None:
            live &= ~((weights >= 0) & (weights < MIN_WEIGHT))
        faults: Faults = {}
        src, dst = self._end(fields, "src", faults), self._end(fields, "dst", faults)
        times = fields.columns["time"]
        if not (is_number(times.type) or pa.types.is_timestamp(times.type) or pa.types.is_date(times.type)):
            times = as_text(times, faults)
        reject(faults | {NO_SOURCE: is_missing(src), NO_DESTINATION: is_missing(dst)})

        rows = np.flatnonzero(live)
        micros, faults = self.times.read(times if live.all() else times.take(rows))
        reject(faults, rows)
        reject(weight_faults)

        events, lines = EventBatch(src, dst, micros), fields.lines
        if not live.all():
            events, lines = EventBatch(src.filter(live), dst.filter(live), micros[live[rows]]), lines[live]
        if weights is not None:
            events = replace(events, weight=weights[live].astype(np.float32))
        if fields.retracts is not None:
            events = replace(events, retracts=fields.retracts[live])
        kept = [Reject(file, int(fields.lines[row]), why, fields.text(row)) for row, why in sorted(rejects)]
        return Rows(events, lines, kept, len(live) - len(lines) - len(kept))

    def state(self) -> dict[str, Any]:
        """What has been inferred, as JSON values."""
        return self.times.state() | {
            "styles": sorted(map(list, self.ids.styles.items())),
            "mark": self.numbers.mark,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.times.restore(state)
        self.ids.styles, self.numbers.mark = dict(state.get("styles", ())), state.get("mark")

    def _end(self, fields: Fields, end: str, faults: Faults) -> pa.Array:
        ids, *others = (self.ids.read(fields.columns[role], role, faults) for role in fields.roles_of(end))
        for other in others:
            if other.type != ids.type:
                ids, other = as_text(ids, faults), as_text(other, faults)
            ids = pc.if_else(is_missing(ids), other, ids)
        return ids

    def _weights(self, column: pa.Array | None) -> tuple[Array | None, Faults]:
        if column is None:
            return None, {}
        weights, faults = self.numbers.read(column)
        return weights, faults | {
            "the weight is not a number": np.isnan(weights),
            "the weight is negative": weights < 0,
            f"the weight is infinite or above {MAX_WEIGHT:g}": weights > MAX_WEIGHT,
        }
