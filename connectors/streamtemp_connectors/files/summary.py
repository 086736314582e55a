"""What a log holds, before any model sees it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.events import EventBatch, Reject
from streamtemp.ingest.source import SourceBatch
from streamtemp.numeric.jit import Array

GAPS = 3


@dataclass
class LogSummary:
    """The counts that `inspect` prints. Memory grows with the distinct pairs. Self-loops count only in `loops`."""

    bipartite: bool
    undirected: bool = False
    events: int = 0
    loops: int = 0
    skipped: int = 0
    retractions: int = 0  # Among the skipped.
    reasons: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Reject] = field(default_factory=dict)
    at_zero: int = 0
    distinct_times: int = 0
    span: tuple[int, int] | None = None
    gaps: list[tuple[int, int]] = field(default_factory=list)  # The longest, as (length, start).
    pairs: int = 0
    sources: int = 0
    destinations: int = 0
    nodes: int = 0

    def take(self, batches: Iterable[SourceBatch]) -> "LogSummary":
        """Go through the batches of a replay, which come in time order."""
        pairs = [_pairs(EventBatch.empty())]
        for batch in batches:
            self.skipped += batch.skipped
            self.retractions += len(batch.retractions.after) if batch.retractions else 0
            for reject in batch.rejects:
                self.reasons[reject.reason] += 1
                self.examples.setdefault(reject.reason, reject)
            events = batch.events
            if not self.bipartite:
                events = events.take(pc.indices_nonzero(pc.not_equal(events.src, events.dst)).to_numpy())
            self.events += len(events)
            self.loops += len(batch.events) - len(events)
            if len(events):
                self._add_times(events.time)
                pairs.append(_pairs(events))
                if sum(map(len, pairs)) > 4 * len(pairs[0]):
                    pairs = [_distinct(pairs)]
        table = _distinct(pairs)
        src, dst = pc.unique(table["src"]), pc.unique(table["dst"])
        if self.undirected and not self.bipartite:
            ends = pc.min_element_wise(*table.columns), pc.max_element_wise(*table.columns)
            table = _distinct([pa.table(ends, table.column_names)])
        self.pairs, self.sources, self.destinations = len(table), len(src), len(dst)
        self.nodes = len(src) + len(dst) if self.bipartite else len(pc.unique(pa.concat_arrays([src, dst])))
        return self

    def _add_times(self, times: Array) -> None:
        steps = np.diff(times, prepend=self.span[1] if self.span else times[0])
        self.distinct_times += int(np.count_nonzero(steps)) + (self.span is None)
        self.at_zero += int((times == 0).sum())
        self.span = self.span[0] if self.span else int(times[0]), int(times[-1])
        longest = np.argsort(-steps, kind="stable")[:GAPS]
        self.gaps += [(int(steps[i]), int(times[i] - steps[i])) for i in longest if steps[i]]
        self.gaps = sorted(self.gaps, key=lambda gap: -gap[0])[:GAPS]


def _pairs(events: EventBatch) -> pa.Table:
    return pa.table({"src": events.src, "dst": events.dst})


def _distinct(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables).group_by(["src", "dst"], use_threads=False).aggregate([])
