"""What the engine says of each closed window, and the tables in which that and the rejects are kept."""

import json
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from typing import Any

import pyarrow as pa

from streamtemp.evaluation.metrics import UNSCORED, Metrics
from streamtemp.ingest.events import Reject
from streamtemp.ingest.times import TimeUnit, from_micros
from streamtemp.numeric.arrays import State

_SPILL = 2000  # Fewer rows than this stay in the checkpoint, so that the output files grow in large steps.
_WITHOUT_STATE = 200_000  # The rows of each table that an engine with no state directory keeps.


@dataclass(frozen=True)
class WindowReport:
    window: int  # Counts the windows that held events, from 1.
    start: int | float | datetime  # In the stream's own form.
    end: int | float | datetime
    events: int
    edges: int  # Distinct pairs.
    late: int  # Stragglers, which were learned but not scored.
    unknown: int  # Events with a node that was not yet known, which could not be scored.
    new_nodes: int
    dropped_nodes: int
    effective_rank: float | None
    moved: float | None
    drift: bool
    metrics: dict[str, Metrics]  # By model.


_FACTS = [field.name for field in fields(WindowReport)][3:-1]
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
}


class OutputRows:
    """The latest rows of the metrics and of the rejects: those not yet moved to the output files."""

    def __init__(self) -> None:
        self.stored: dict[str, dict[str, Any]] = {}  # Where the earlier rows are.
        self.rejects: list[Reject] = []
        self._rows: dict[str, list[Any]] = {"metrics": [], "rejects": self.rejects}

    def add(self, report: WindowReport, start: int, end: int) -> None:
        facts = _facts_of(report)
        # The last three are of the first model alone.
        shared = (*facts[:-3], None, None, False)
        for model, metrics in report.metrics.items():
            self._rows["metrics"].append((report.window, start, end, model, *facts, *metrics.values()))
            facts = shared

    def table(self, name: str) -> pa.Table:
        schema, rows = SCHEMAS[name], self._rows[name]
        return pa.table(list(zip(*rows, strict=True)), schema=schema) if rows else schema.empty_table()

    def overflow(self) -> dict[str, pa.Table]:
        """The tables that are long enough to be moved to their files."""
        return {name: self.table(name) for name, rows in self._rows.items() if len(rows) >= _SPILL}

    def clear(self, names: Iterable[str]) -> None:
        for name in names:
            self._rows[name].clear()

    def trim(self) -> None:
        for rows in self._rows.values():
            if len(rows) > _WITHOUT_STATE:
                del rows[: -_WITHOUT_STATE // 2]

    def state(self, without: Container[str] = ()) -> State:
        tables = {
            name: SCHEMAS[name].empty_table() if name in without else self.table(name) for name in SCHEMAS
        }
        return {name: table.to_struct_array().combine_chunks() for name, table in tables.items()}

    def restore(self, state: State) -> None:
        self._rows["metrics"][:] = [tuple(row.values()) for row in state["metrics"].to_pylist()]
        self.rejects[:] = [Reject(**row) for row in state["rejects"].to_pylist()]


def in_own_time(metrics: pa.Table, unit: TimeUnit | None) -> pa.Table:
    """Give the windows' bounds as the stream gives its times."""
    for place, name in ((1, "start"), (2, "end")):
        times = [from_micros(time, unit) for time in metrics[name].to_pylist()]
        metrics = metrics.set_column(place, name, pa.array(times) if times else metrics[name])
    return metrics


def redacted(reject: Reject, node: str | int) -> Reject:
    """A reject without its text and reason, if any of its fields is the node's id, in JSON's spelling too."""
    spellings = "|".join(
        map(re.escape, {str(node), json.dumps(str(node))[1:-1], str(node).replace('"', '""')})
    )
    if re.search(rf"(?<![\w.@-])(?:{spellings})(?:\.0)?(?![\w.@-])", reject.text):
        return reject._replace(reason="the row named a node that has been forgotten", text="")
    return reject
