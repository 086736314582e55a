"""A stable sort by time, in bounded memory.

Events are sorted a run at a time and kept as pages, on disk once they are many. Reading takes the pages in
order of their first events, and gives out whatever comes before the first event of the next page.
"""

import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamtemp.errors import StateError
from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.jit import Array

RUN = 1 << 20  # events sorted at once
PAGE = 1 << 13  # events of each run that a merge holds
BATCH = 1 << 17
IN_MEMORY = 1 << 25  # bytes


class Spool:
    """Record batches in a temporary file that has no name, so that not even a kill leaves it behind."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._places: list[tuple[int, int, pa.Schema]] = []

    def __len__(self) -> int:
        return len(self._places)

    def append(self, batch: pa.RecordBatch) -> None:
        data = batch.serialize()
        try:
            self._places.append((self._file.seek(0, 2), data.size, batch.schema))
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise StateError(
                f"Sorting needs room in {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder with more."
            ) from None

    def __getitem__(self, number: int) -> pa.RecordBatch:
        start, size, schema = self._places[number]
        self._file.seek(start)
        return pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), schema)

    def close(self) -> None:
        self._file.close()


class _Page(NamedTuple):
    time: int  # of its first event
    place: int
    number: int


class Sorter:
    """An external merge sort. Each event comes with its place in the input, which breaks ties.

    A stored place is twice that, plus 1 for a row that retracts.
    """

    def __init__(self) -> None:
        self.count = self.retractions = 0  # The second are among the first.
        self._spool = Spool()
        self._pages: list[_Page] = []
        self._run: list[pa.RecordBatch] = []
        self._latest = np.iinfo(np.int64).min

    def add(self, events: EventBatch, places: Array) -> None:
        if not len(events):
            return
        self.count += len(events)
        self.retractions += 0 if events.retracts is None else int(events.retracts.sum())
        places = 2 * places if events.retracts is None else 2 * places + events.retracts
        columns = {"src": events.src, "dst": events.dst, "time": events.time, "place": places}
        batch = pa.record_batch(columns | ({} if events.weight is None else {"weight": events.weight}))
        if not self._run and events.time[0] >= self._latest and _rises(events.time):
            self._write(batch)  # Pages that are in order never overlap, so they can be large.
            self._latest = events.time[-1]
        else:
            self._run.append(batch)
            if sum(map(len, self._run)) >= RUN:
                self._end_run()

    def _write(self, page: pa.RecordBatch) -> None:
        self._pages.append(_Page(page["time"][0].as_py(), page["place"][0].as_py(), len(self._pages)))
        self._spool.append(page)

    def _end_run(self) -> None:
        if self._run:
            run, self._run = pa.concat_batches(self._run), []
            order = np.argsort(run["time"].to_numpy(), kind="stable")
            for start in range(0, len(run), PAGE):
                self._write(run.take(order[start : start + PAGE]))

    def __iter__(self) -> Iterator[tuple[EventBatch, Array]]:
        """The events in order, with their places. It can be gone through again."""
        self._end_run()
        pages, held, fresh = sorted(self._pages), [], 0
        for page, following in zip(pages, [*pages[1:], None], strict=False):
            held.append(self._spool[page.number])
            fresh += len(held[-1])
            if following and fresh < max(BATCH // 4, sum(map(len, held)) // 2):
                continue
            merged = _merged(held)
            times, places = merged["time"].to_numpy(), merged["place"].to_numpy()
            ready = len(merged)
            if following:
                low, high = np.searchsorted(times, [following.time, following.time + 1])
                ready = low + np.searchsorted(places[low:high], following.place)
            weights = merged["weight"].to_numpy() if "weight" in merged.schema.names else None
            retracts, places = places.astype(np.int8) & 1 == 1, places >> 1
            events = EventBatch(
                merged["src"], merged["dst"], times, weights, retracts if retracts.any() else None
            )
            for start in range(0, ready, BATCH):
                stop = min(start + BATCH, ready)
                yield events.slice(start, stop), places[start:stop]
            held, fresh = [merged.slice(ready)] if ready < len(merged) else [], 0

    def close(self) -> None:
        self._spool.close()


def _rises(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def _merged(pages: list[pa.RecordBatch]) -> pa.RecordBatch:
    if len(pages) == 1:
        return pages[0]
    batch = pa.concat_batches(pages)
    times, places = batch["time"].to_numpy(), batch["place"].to_numpy()
    if _rises(times) and _rises(places):
        return batch
    order = np.argsort(times, kind="stable")
    if ((np.diff(times[order]) == 0) & (np.diff(places[order]) < 0)).any():
        order = np.lexsort((places, times))
    return batch.take(order)
