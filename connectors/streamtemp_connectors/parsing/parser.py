"""Apply a user's reading options to the columns of a log, and hand those to `streamtemp.ingest`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.events import Reject
from streamtemp.ingest.rows import Fields, Rows, validate
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.time_parser import TimeParser, refuse_spreadsheet_times
from streamtemp.ingest.times import TimeUnit
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.filters import Condition, parse_weights, weigh


class Parser:
    """What all the inputs of one stream share: the reading options, and the unit or format of the times."""

    def __init__(self, options: ReadOptions, position: Mapping[str, Any] | None = None) -> None:
        self.options = options
        self._conditions = {text: Condition.parse(text) for text in options.where}
        self._weights = parse_weights(options.weights)
        self.times = TimeParser(cast(TimeUnit | None, options.time_unit), options.time_format)
        if position and "reading" in position:
            options.check_same(position["reading"]["options"])
            self.times.restore(position["reading"]["clock"])

    def parse(self, fields: Fields, file: str) -> Rows:
        """Filter and weigh the rows, and validate those that are left."""
        columns, faults, wanted = dict(fields.columns), dict(fields.faults), None
        if tests := [condition.test(columns[text]) for text, condition in self._conditions.items()]:
            # A row that cannot be compared is rejected, unless another condition leaves it out anyway.
            wanted = np.all([np.any([met, *odd.values()], axis=0) for met, odd in tests], axis=0)
            faults |= {reason: rows & wanted for _, odd in tests for reason, rows in odd.items()}
        if self._weights:
            columns["weight"] = pa.array(weigh(columns["weight"], self._weights))
        if "hour" in columns:
            day, hour = columns["time"].cast(pa.string()), columns["hour"].cast(pa.string())
            columns["time"] = pc.binary_join_element_wise(day, hour, " ")
        if self.times.is_new:
            refuse_spreadsheet_times(columns["time"])
        return validate(replace(fields, columns=columns, faults=faults), file, self.times, wanted)

    def deliver(self, rows: Rows, position: Mapping[str, Any], file: str) -> SourceBatch:
        """Make a source's batch, adding this parser's state to the source's own position."""
        position = {**position, "reading": {"options": self.options.plain, "clock": self.times.state()}}
        return SourceBatch(
            rows.events, position, self.times.own_unit, rows.rejects, rows.skipped, file, rows.lines
        )


class Tally:
    """Counts rows and rejects, to stop a run in which most rows are rejected."""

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
