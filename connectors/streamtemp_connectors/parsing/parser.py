"""Give each row its fate: an event, skipped as unwanted, or rejected with a reason."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, cast

import numpy as np
import pyarrow.compute as pc

from streamtemp.errors import InputError, SettingsError
from streamtemp.ingest.events import EventBatch, Reject, weight_faults
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.times import TimeUnit
from streamtemp.numeric.jit import Array
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.clock import EXCEL, Clock
from streamtemp_connectors.parsing.fields import Fields
from streamtemp_connectors.parsing.filters import Condition, parse_weights, weigh
from streamtemp_connectors.parsing.numerals import floats


@dataclass
class Rows:
    events: EventBatch = field(default_factory=EventBatch.empty)
    lines: Array = field(default_factory=lambda: np.empty(0, np.int64))  # of the events
    rejects: Sequence[Reject] = ()
    skipped: int = 0

    def __len__(self) -> int:
        return len(self.events) + len(self.rejects) + self.skipped


class Parser:
    """What all the inputs of one stream share: the options, and the way of telling the time."""

    def __init__(self, options: ReadOptions, position: Mapping[str, Any] | None = None) -> None:
        self.options = options
        self._conditions = {text: Condition.parse(text) for text in options.where}
        self._weights = parse_weights(options.weights)
        if options.time_format not in (None, EXCEL) and "%" not in str(options.time_format):
            raise SettingsError(f"--time-format {options.time_format!r} is not like '%d/%m/%Y %H:%M'.")
        self.clock = Clock(cast(TimeUnit | None, options.time_unit), options.time_format)
        if position and "reading" in position:
            options.check_same(position["reading"]["options"])
            self.clock = Clock(**position["reading"]["clock"])

    @property
    def saved(self) -> dict[str, Any]:
        """This parser's share of a position."""
        return {"reading": {"options": self.options.plain, "clock": asdict(self.clock)}}

    @property
    def time_unit(self) -> TimeUnit | None:
        return None if self.clock.form else self.clock.unit or "s"

    def deliver(self, rows: Rows, position: Mapping[str, Any], file: str) -> SourceBatch:
        position = {**position, **self.saved}
        return SourceBatch(
            rows.events, position, self.time_unit, rows.rejects, rows.skipped, file, rows.lines
        )

    def parse(self, fields: Fields, file: str) -> Rows:
        """A row's first fault is its reason, and a row that is not wanted need not be sound."""
        columns, live = fields.columns, np.ones(len(fields.lines), bool)
        rejects: list[tuple[int, str]] = []
        if not len(live):
            return Rows()

        def reject(faults: Mapping[str, Array], rows: Array | None = None) -> None:
            for reason, faulty in faults.items():
                found = np.flatnonzero(faulty) if rows is None else rows[faulty]
                found = found[live[found]]
                rejects.extend((row, reason) for row in found.tolist())
                live[found] = False

        reject(fields.faults)
        tests = [condition.test(columns[text]) for text, condition in self._conditions.items()]
        for met, faults in tests:
            live &= np.logical_or.reduce([met, *faults.values()])
        for _, faults in tests:
            reject(faults)
        weights = None
        if "weight" in columns:
            weights = weigh(columns["weight"], self._weights) if self._weights else floats(columns["weight"])
            live &= ~((weights >= 0) & (weights < np.finfo(np.float32).tiny))
        for role, what in (("src", "source"), ("dst", "destination")):
            reject({f"the {what} is missing": pc.binary_length(columns[role]).to_numpy() == 0})

        times, rows = columns["time"], np.flatnonzero(live)
        if "hour" in columns:
            times = pc.binary_join_element_wise(times.cast("string"), columns["hour"].cast("string"), " ")
        micros, faults = self.clock.read(times if live.all() else times.take(rows))
        reject(faults, rows)
        if weights is not None:
            reject(weight_faults(weights))

        src, dst, lines = columns["src"], columns["dst"], fields.lines
        if not live.all():
            src, dst, lines, micros = src.filter(live), dst.filter(live), lines[live], micros[live[rows]]
        return Rows(
            EventBatch(src, dst, micros, None if weights is None else weights[live].astype(np.float32)),
            lines,
            [
                Reject(file, int(fields.lines[row]), reason, fields.text(row))
                for row, reason in sorted(rejects)
            ],
            len(live) - len(lines) - len(rejects),
        )


class Tally:
    """Counts the rows of one input, to stop one that is being read wrongly."""

    def __init__(self) -> None:
        self.rows = 0
        self.reasons: Counter[str] = Counter()
        self._examples: dict[str, Reject] = {}

    def add(self, rows: Rows) -> "Tally":
        self.rows += len(rows)
        for reject in rows.rejects:
            self.reasons[reject.reason] += 1
            self._examples.setdefault(reject.reason, reject)
        return self

    def check(self, least: int = 1, share: float = 0.5) -> None:
        """Stop if there are at least `least` rows, and more than that share of them is bad."""
        if self.rows >= least and self.reasons.total() > share * self.rows:
            file, line, reason, text = self._examples[self.reasons.most_common(1)[0][0]]
            raise InputError(
                f"{file}: {self.reasons.total():,} of {self.rows:,} rows cannot be read, most often because "
                f"{reason}. Line {line} is one: {text[:200]}"
            )
