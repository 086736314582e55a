"""What the engine says of each closed window, and the tables in which that and the rejects are kept."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from operator import attrgetter
from typing import Any

import pyarrow as pa

from streamtemp.evaluation.metrics import UNSCORED, Metrics
from streamtemp.ingest.events import Reject
from streamtemp.ingest.times import TimeUnit, from_micros
from streamtemp.numeric.arrays import State

WITHOUT_STATE = 200_000  # The rows of each table that an engine with no state directory keeps.


@dataclass(frozen=True, repr=False)
class WindowReport:
    """What happened in one closed window. `Engine.push`, `advance` and `flush` return a list of these.

    Attributes
    ----------
    window
        The window's number. Windows that held events are counted from 1.
    start, end
        Its bounds, in the form in which the stream gives its times: numbers in its unit, or datetimes.
    events, edges
        The number of its events, and of distinct pairs among them.
    late
        Events that came after their own window had closed. They were learned here, but not scored.
    unknown
        Events with a node that was not yet known, which could not be scored.
    new_nodes, dropped_nodes
        Nodes seen for the first time, and idle nodes that were dropped to keep to the limits.
    effective_rank
        How many dimensions the window's vectors really use. Near 1, they have collapsed. None without vectors.
    moved
        The mean cosine distance that the window's known nodes moved. None without vectors.
    drift
        Whether the model's hit rate has changed significantly.
    metrics
        For the model and each baseline, by name: the scores with which it predicted this window before learning it.
    surprises
        In an engine made with `surprises=True`: an Arrow table of `src`, `dst`, `time` and `surprise`, with a row for
        each event. Otherwise None.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "recency")
    >>> _ = engine.push(["ann", "ann", "bob"], ["bob", "bob", "cy"], [0, 10, 20])
    >>> (report,) = engine.flush()
    >>> report.window, report.end, report.events, report.edges, report.new_nodes
    (1, 3600, 3, 2, 3)
    >>> report
    <WindowReport 1, 0 to 3600: 3 events, 3 new nodes>
    """

    window: int
    start: int | float | datetime
    end: int | float | datetime
    events: int
    edges: int
    late: int
    unknown: int
    new_nodes: int
    dropped_nodes: int
    effective_rank: float | None
    moved: float | None
    drift: bool
    metrics: dict[str, Metrics]
    surprises: pa.Table | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        model, scores = next(iter(self.metrics.items()))
        counts = {
            "events": self.events,
            "late": self.late,
            "new nodes": self.new_nodes,
            "dropped": self.dropped_nodes,
        }
        facts = [f"{count:,} {name}" for name, count in counts.items() if count]
        facts += [] if scores["mrr"] is None else [f"{model}'s MRR {scores['mrr']:.3f}"]
        return f"<WindowReport {self.window}, {self.start} to {self.end}: {', '.join(facts + ['drift'] * self.drift)}>"


_FACTS = [fact.name for fact in fields(WindowReport)][3:-2]
_facts_of = attrgetter(*_FACTS)
_TYPES = {"effective_rank": pa.float64(), "moved": pa.float64(), "drift": pa.bool_()}
SCHEMAS = {
    "metrics": pa.schema(
        {"window": pa.int64(), "start": pa.int64(), "end": pa.int64(), "model": pa.string()}
        | {name: _TYPES.get(name, pa.int64()) for name in _FACTS}
        | {name: pa.int64() if name.endswith("links") else pa.float64() for name in UNSCORED}
    ),
    "rejects": pa.schema(
        {"file": pa.string(), "line": pa.int64(), "reason": pa.string(), "text": pa.string()}
    ),
    "receipts": pa.schema({"key": pa.binary(), "request": pa.int64(), "reply": pa.string()}),
}


class OutputRows:
    """The latest rows of the metrics and of the rejects: those not yet moved to the output files."""

    def __init__(self) -> None:
        self.stored: dict[str, dict[str, Any]] = {}  # Where the earlier rows are.
        self.rejects: list[Reject] = []
        self.receipts: list[tuple[bytes, int, str]] = []  # They go to their file before any commit.
        self._rows: dict[str, list[Any]] = {"metrics": [], "rejects": self.rejects, "receipts": self.receipts}

    def add(self, report: WindowReport, start: int, end: int) -> None:
        """Add a row of metrics for each model. `start` and `end` are in microseconds."""
        facts = _facts_of(report)
        # effective_rank, moved and drift describe the engine's own model, which comes first.
        shared = (*facts[:-3], None, None, False)
        for model, metrics in report.metrics.items():
            self._rows["metrics"].append((report.window, start, end, model, *facts, *metrics.values()))
            facts = shared

    def table(self, name: str) -> pa.Table:
        schema, rows = SCHEMAS[name], self._rows[name]
        return pa.table(list(zip(*rows, strict=True)), schema=schema) if rows else schema.empty_table()

    def waiting(self, least: int = 1) -> list[str]:
        """The tables that have at least `least` rows in memory."""
        return [name for name, rows in self._rows.items() if len(rows) >= least]

    def moved(self, name: str, entry: dict[str, Any]) -> None:
        """Note that a table's rows are now in its file."""
        self.stored = self.stored | {name: entry}
        self._rows[name].clear()

    def replace(self, name: str, rows: list[Any]) -> None:
        """Let a table hold only these rows, which will go to a new file."""
        self.stored = {other: entry for other, entry in self.stored.items() if other != name}
        self._rows[name][:] = rows

    def clear(self) -> None:
        for rows in self._rows.values():
            rows.clear()

    def trim(self) -> None:
        """Drop the oldest rows, in an engine that has no files to move them to."""
        for rows in self._rows.values():
            if len(rows) > WITHOUT_STATE:
                del rows[: -WITHOUT_STATE // 2]

    def state(self) -> State:
        return {name: self.table(name).to_struct_array().combine_chunks() for name in SCHEMAS}

    def restore(self, state: State) -> None:
        self._rows["metrics"][:] = [
            tuple(map(row.get, SCHEMAS["metrics"].names)) for row in state["metrics"].to_pylist()
        ]
        self.rejects[:] = [Reject(**row) for row in state["rejects"].to_pylist()]


def in_own_time(metrics: pa.Table, unit: TimeUnit | None) -> pa.Table:
    """Give the windows' bounds as the stream gives its times."""
    for place, name in ((1, "start"), (2, "end")):
        times = [from_micros(time, unit) for time in metrics[name].to_pylist()]
        metrics = metrics.set_column(place, name, pa.array(times) if times else metrics[name])
    return metrics
