"""A whole log in memory, with its nodes numbered as the published loaders number them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.source import Source
from streamtemp.ingest.times import TimeUnit
from streamtemp.numeric.jit import Array


@dataclass(frozen=True)
class Log:
    """Events in time order. Self-loops are kept, since the published figures count them.

    The numbers in `src` and `dst` cover future nodes too, so they are for drawing negatives, and no model sees them.
    """

    events: EventBatch
    src: Array
    dst: Array
    nodes: int
    bipartite: bool = False
    undirected: bool = False
    time_unit: TimeUnit | None = "s"
    skipped: int = 0
    rejected: int = 0

    @classmethod
    def of(cls, events: EventBatch, bipartite: bool = False, undirected: bool = False) -> Self:
        events = events.take(np.argsort(events.time, kind="stable"))
        if bipartite:
            src = _numbered(events.src)
            dst = _numbered(events.dst) + src.max() + 1
        else:
            src, dst = np.split(_numbered(pa.concat_arrays([events.src, events.dst])), 2)
        return cls(events, src, dst, int(max(src.max(), dst.max())) + 1, bipartite, undirected)

    @classmethod
    def read(cls, source: Source, bipartite: bool | None = None, undirected: bool = False) -> Self:
        """Read a source to its end, and close it. Without `bipartite`, the columns' names decide."""
        with source:
            batches = list(iter(source.read, None))
        if not (sound := [batch for batch in batches if len(batch.events)]):
            raise InputError("The log holds no usable events. `streamtemp inspect` shows how it is read.")
        events = EventBatch.concat([batch.events for batch in sound])
        return replace(
            cls.of(events, bool(source.two_kinds) if bipartite is None else bipartite, undirected),
            time_unit=sound[0].time_unit,
            skipped=sum(batch.skipped for batch in batches),
            rejected=sum(len(batch.rejects) for batch in batches),
        )

    def __len__(self) -> int:
        return len(self.src)

    @property
    def time(self) -> Array:
        return self.events.time

    def __getitem__(self, part: slice | Array) -> Self:
        """A run of the events, or those at some places."""
        events = (
            self.events.slice(*part.indices(len(self))[:2])
            if isinstance(part, slice)
            else self.events.take(part)
        )
        return replace(self, events=events, src=self.src[part], dst=self.dst[part])

    def cut(self, first: int, second: int) -> tuple[Self, Self, Self]:
        """Training, validation and test events: up to the first time, up to the second, and after it."""
        a, b = np.searchsorted(self.time, [first, second], "right").tolist()
        for name, size in {"validation": b - a, "test": len(self) - b}.items():
            if not size:
                raise InputError(f"The log has too few distinct times to leave any {name} events.")
        return self[:a], self[a:b], self[b:]

    def cut_at_quantiles(self) -> tuple[Self, Self, Self]:
        """The split of TGB and DyGLib, at the 0.70 and 0.85 quantiles of the events' times."""
        return self.cut(*np.quantile(self.time, [0.70, 0.85], method="lower").tolist())


def _numbered(ids: pa.Array) -> Array:
    """Each id's place among the distinct ids. Shorter ones come first, so numerals keep their order."""
    names = pc.unique(ids)
    text = names.cast(pa.string())
    keys = pa.table({"length": pc.binary_length(text), "text": text})
    order = pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")])
    numbers: Array = pc.index_in(ids, names.take(order)).to_numpy().astype(np.int32)
    return numbers
