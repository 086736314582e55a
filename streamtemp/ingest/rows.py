"""Sort rows into events, rejects and skipped rows. Files, brokers and `push` all come through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.columns import mask
from streamtemp.ingest.events import MAX_WEIGHT, MIN_WEIGHT, EventBatch, Faults, Reject
from streamtemp.ingest.numerals import floats
from streamtemp.ingest.time_parser import TimeParser
from streamtemp.numeric.jit import Array


@dataclass
class Fields:
    """Rows as they were read, with a column for each role: src, dst, time and perhaps weight."""

    columns: dict[str, pa.Array]
    lines: Array
    faults: Faults  # Rows that are known to be unusable already, such as those with too few fields.
    text: Callable[[int], str]  # Gives one row's text, to keep with its reject.


@dataclass
class Rows:
    """What became of some rows. Its length counts all of them."""

    events: EventBatch = field(default_factory=EventBatch.empty)
    lines: Array = field(default_factory=lambda: np.empty(0, np.int64))  # of the events
    rejects: Sequence[Reject] = ()
    skipped: int = 0

    def __len__(self) -> int:
        return len(self.events) + len(self.rejects) + self.skipped


def validate(fields: Fields, file: str, times: TimeParser, wanted: Array | None = None) -> Rows:
    """Reject each unusable row for its first fault. A row that is not `wanted`, or weighs zero, is skipped."""
    columns, live = fields.columns, np.ones(len(fields.lines), bool)
    rejects: list[tuple[int, str]] = []
    if not len(live):
        return Rows()

    def reject(faults: Faults, rows: Array | None = None) -> None:
        for reason, faulty in faults.items():
            if faulty.any():
                found = np.flatnonzero(faulty) if rows is None else rows[faulty]
                rejects.extend((row, reason) for row in found[live[found]].tolist())
                live[found] = False

    reject(fields.faults)
    if wanted is not None:
        live &= wanted
    weights = floats(columns["weight"]) if "weight" in columns else None
    if weights is not None:
        live &= ~((weights >= 0) & (weights < MIN_WEIGHT))
    src, dst = columns["src"], columns["dst"]
    reject({"the source is missing": _missing(src), "the destination is missing": _missing(dst)})

    rows = np.flatnonzero(live)
    micros, faults = times.read(columns["time"] if live.all() else columns["time"].take(rows))
    reject(faults, rows)
    if weights is not None:
        reject(_weight_faults(weights))
        weights = weights[live].astype(np.float32)

    lines = fields.lines
    if not live.all():
        src, dst, lines, micros = src.filter(live), dst.filter(live), lines[live], micros[live[rows]]
    kept = [Reject(file, int(fields.lines[row]), reason, fields.text(row)) for row, reason in sorted(rejects)]
    return Rows(EventBatch(src, dst, micros, weights), lines, kept, len(live) - len(lines) - len(kept))


def _missing(ids: pa.Array) -> Array:
    if ids.type != pa.string():
        return mask(ids.is_null())
    return np.asarray(pc.binary_length(ids.fill_null("") if ids.null_count else ids).to_numpy() == 0)


def _weight_faults(weights: Array) -> Faults:
    return {
        "the weight is not a number": np.isnan(weights),
        "the weight is negative": weights < 0,
        f"the weight is infinite or above {MAX_WEIGHT:g}": weights > MAX_WEIGHT,
    }
