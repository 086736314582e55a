"""Apply a user's reading options to the columns of a log, and hand those to `streamtemp.ingest`."""

from collections import Counter
from collections.abc import Mapping, Set
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.columns import as_text, is_list
from streamtemp.ingest.events import Reject
from streamtemp.ingest.id_parser import IdParser
from streamtemp.ingest.kinds import by_name, parse_weights, retracting, weighed
from streamtemp.ingest.lists import split
from streamtemp.ingest.numerals import AMBIGUOUS, NumberParser
from streamtemp.ingest.rows import NO_DESTINATION, NO_SOURCE, Fields, Rows, RowValidator
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.time_parser import TimeParser, refuse_spreadsheet_times
from streamtemp.ingest.times import TimeUnit
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.filters import conditions_of
from streamtemp_connectors.parsing.layout import Layout
from streamtemp_connectors.parsing.removals import RETRACTING


class Parser:
    """What all the inputs of one stream share: the reading options, and what has been inferred about its values."""

    def __init__(self, options: ReadOptions, position: Mapping[str, Any] | None = None) -> None:
        self.options = options
        self._conditions = conditions_of(options)
        self._weights = parse_weights(options.weights)
        self._removals = RETRACTING
        self.times = TimeParser(cast(TimeUnit | None, options.time_unit), options.time_format)
        self._validator = RowValidator(
            self.times, IdParser(options.placeholders), NumberParser(options.decimal)
        )
        if position and "reading" in position:
            options.check_same(position["reading"]["options"])
            self._validator.restore(position["reading"]["clock"])

    def with_first_rules(self) -> "Parser":
        """A copy that rejects and skips the rows that 0.2.0 did, to find the place where its replay was interrupted."""
        parser, times = copy(self), deepcopy(self.times)
        times.follows_units, parser._removals = False, {}
        parser._validator = RowValidator(times, IdParser(missing=[]), NumberParser("."))
        return parser

    def parse(self, fields: Fields, layout: Layout, file: str) -> Rows:
        """Filter and weigh the rows, and validate those that are left. The events' ids are text."""
        if not len(fields.lines):
            return Rows()
        self._validator.numbers.comma_is_likely = layout.separator == ";"
        fields = self._filtered(self.prepared(fields, layout))
        if self.times.is_new:
            refuse_spreadsheet_times(fields.columns["time"])
        rows = self._validator.validate(fields, file)
        src, dst = rows.events.src.cast(pa.string()), rows.events.dst.cast(pa.string())
        return replace(rows, events=replace(rows.events, src=src, dst=dst))

    def prepared(self, fields: Fields, layout: Layout) -> Fields:
        """With the columns from the file's path, a row for each element of a list, and the time in one column."""
        in_path = {role: pa.repeat(value, len(fields.lines)) for role, (_, value) in layout.from_path.items()}
        fields = replace(fields, columns=fields.columns | in_path, faults=dict(fields.faults))
        for end, mark in self.options.splits.items():
            if not is_list(fields.columns[end].type):
                fields.columns[end] = split(as_text(fields.columns[end], fields.faults), mark)
        fields = fields.flat()
        columns, faults = fields.columns, fields.faults
        if "hour" in columns:
            day, hour = as_text(columns["time"], faults), as_text(columns["hour"], faults)
            columns["time"] = pc.binary_join_element_wise(day, hour, " ")
        elif columns["time"].type == pa.binary():
            columns["time"] = as_text(columns["time"], faults)
        return fields

    def deliver(self, rows: Rows, position: Mapping[str, Any], file: str) -> SourceBatch:
        """Make a source's batch, adding this parser's state to the source's own position."""
        position = {**position, "reading": {"options": self.options.plain, "clock": self._validator.state()}}
        return rows.delivered(position, self.times.own_unit, file)

    def _filtered(self, fields: Fields) -> Fields:
        columns, conditions = fields.columns, self._conditions
        for role in columns.keys() & self._removals:
            fields = by_name(fields, columns[role], self._removals[role])
        if self._weights:
            fields = weighed(fields, columns["weight"], self._weights)
        tests = {text: test.test(columns[text], self._validator.numbers) for text, test in conditions.items()}
        wanted = fields.wanted
        for text in self.options.retract:
            fields = retracting(fields, tests[text][0])
        for text in self.options.where:
            # A row that cannot be compared is rejected, unless it is left out anyway. And 'Quantity>0' keeps the
            # rows that 'Quantity<0' retracts.
            (met, faults), column = tests[text], conditions[text].column
            spared = [tests[other][0] for other in self.options.retract if conditions[other].column == column]
            wanted = wanted & np.any([met, *faults.values(), *spared], axis=0)
        for reason, rows in (fault for _, faults in tests.values() for fault in faults.items()):
            fields.faults[reason] = fields.faults.get(reason, False) | (rows & wanted)
        return replace(fields, wanted=wanted)


class Tally:
    """Counts rows and rejects, to stop a run that is reading its logs wrongly."""

    def __init__(self) -> None:
        self.rows = 0
        self.reasons: Counter[str] = Counter()
        self.examples: dict[str, Reject] = {}

    def add(self, rows: Rows) -> "Tally":
        self.rows += len(rows)
        for reject in rows.rejects:
            self.reasons[reject.reason] += 1
            self.examples.setdefault(reject.reason, reject)
        return self

    def check(self, least: int = 1) -> None:
        """Stop if there are at least `least` rows, and they are mostly unreadable or mostly without ids."""
        self.check_readable(least)
        self.check_ids(least)

    def check_readable(self, least: int, share: float = 0.5) -> None:
        """Stop if more than a share of the rows has a fault other than a missing id, or many numbers are ambiguous."""
        self._refuse({AMBIGUOUS}, least, 0.1)
        self._refuse(self.reasons.keys() - {NO_SOURCE, NO_DESTINATION}, least, share)

    def check_ids(self, least: int) -> None:
        """Stop if a column seems to be the wrong one. Many a shop has more guests than customers, though."""
        self._refuse(
            {NO_DESTINATION},
            least,
            0.5,
            "Name another column with --dst, or skip them with --where 'NAME!='.",
        )
        self._refuse(
            {NO_SOURCE}, least, 0.9, "Name another column with --src, or skip them with --where 'NAME!='."
        )

    def _refuse(self, reasons: Set[str], least: int, share: float, advice: str = "") -> None:
        count = sum(self.reasons[reason] for reason in reasons)
        if self.rows >= least and count > share * self.rows:
            file, line, reason, text = self.examples[max(sorted(reasons), key=self.reasons.__getitem__)]
            raise InputError(
                f"{file}: {count:,} of {self.rows:,} rows cannot be read, most often because {reason}. "
                f"Line {line} is one: {text[:200]}\n{advice}".rstrip()
            )
