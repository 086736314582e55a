"""The log, parsed and sorted once, in a file that every run reads."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from streamtemp.errors import InputError
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.rows import Rows
from streamtemp.ingest.source import Source, SourceBatch
from streamtemp.ingest.times import TimeUnit

_STEP = 4096  # Events between two chances to make a checkpoint, or to stop.
_RETRACTS = np.iinfo(np.int64).min  # The time of a row that retracts its pair.


@dataclass(frozen=True)
class EventFile:
    """An Arrow file of events. All runs see the same ones, even if the log grows or came through a pipe."""

    path: Path
    digest: str
    time_unit: TimeUnit | None
    skipped: int
    rejected: int

    @classmethod
    def write(cls, source: Source, path: Path) -> Self:
        """Read a source to its end, and write its events to `path`."""
        writer, unit, skipped, rejected = None, None, 0, 0
        with pa.OSFile(str(path), "wb") as sink:
            for batch in iter(source.read, None):
                skipped, rejected = skipped + batch.skipped, rejected + len(batch.rejects)
                if len(events := _with_retractions(batch)):
                    columns = events.state().items()
                    rows = pa.record_batch({name: column for name, column in columns if column is not None})
                    writer, unit = writer or pa.ipc.new_stream(sink, rows.schema), batch.time_unit
                    writer.write(rows)
            if writer is None:
                raise InputError("The log holds no usable events. `streamtemp inspect` shows how it is read.")
            writer.close()
        with path.open("rb") as file:
            return cls(path, hashlib.file_digest(file, "sha256").hexdigest(), unit, skipped, rejected)

    def batches(self, done: int = 0) -> Iterator[SourceBatch]:
        """The events after the first `done`. Each position is the number of events so far."""
        passed = 0
        with pa.OSFile(str(self.path)) as file:
            for batch in pa.ipc.open_stream(file):
                weight = batch["weight"].to_numpy().copy() if "weight" in batch.column_names else None
                time = batch["time"].to_numpy().copy()
                events = EventBatch(batch["src"], batch["dst"], time, weight, time == _RETRACTS)
                for first in range(max(done - passed, 0), len(events), _STEP):
                    some = events.slice(first, first + _STEP)
                    stop = passed + first + len(some)
                    yield Rows(some, np.arange(stop - len(some), stop) + 1).delivered(
                        stop, self.time_unit, "log"
                    )
                passed += len(events)


def _with_retractions(batch: SourceBatch) -> EventBatch:
    """A batch's events and retractions, in their order."""
    if not batch.retractions:
        return batch.events
    (src, dst, after), events = batch.retractions, batch.events
    weight = None if events.weight is None else np.ones(len(after), np.float32)
    order = np.insert(np.arange(len(events)), after, len(events) + np.arange(len(after)))
    return EventBatch.concat([events, EventBatch(src, dst, np.full(len(after), _RETRACTS), weight)]).take(
        order
    )
