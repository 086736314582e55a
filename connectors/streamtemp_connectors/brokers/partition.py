"""One Kafka partition: how far it has been delivered, and what has been fetched beyond that."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamtemp.ingest.events import EventBatch, Reject
from streamtemp.ingest.rows import Rows
from streamtemp.ingest.source import SourceBatch
from streamtemp.numeric.jit import Array
from streamtemp_connectors.merge import LOOK_AHEAD, Waiting

GRACE = 0.5  # seconds for which an event waits in case a quiet partition gets an earlier one
STEP = 20_000  # the most events of one partition in one batch


class Bookmark(NamedTuple):
    """How far a partition has been delivered. The last message's offset and timestamp identify its log."""

    offset: int  # of the first message that has not been delivered
    last: int | None = None  # None beside a stamp: the log is another, and is searched for later messages.
    stamp: int | None = None

    def covers(self, stamp: int) -> bool:
        """Whether a message of another log seems to have been read. A future stamp proves nothing."""
        return self.stamp is not None and 0 < stamp <= self.stamp <= time.time() * 1000


class Partition:
    """A buffer of fetched messages. `bookmark` covers those that have been taken from it."""

    def __init__(self, name: str, bookmark: Bookmark) -> None:
        self.name, self.bookmark = name, bookmark
        self.next = bookmark.offset  # The first offset that has not been fetched.
        self.assigned = self.paused = self.at_end = False
        self.passed = 0  # Messages of a replaced log that seem to have been read before.
        self._offsets = self._stamps = np.empty(0, np.int64)  # of every waiting message
        self._events = EventBatch.empty()
        self._lines, self._arrivals = np.empty(0, np.int64), np.empty(0)  # of the events among them
        self._rejects: list[Reject] = []

    def __len__(self) -> int:
        return len(self._offsets)

    def move_to(self, bookmark: Bookmark) -> None:
        """Go on from another offset. Nothing may be waiting."""
        self.bookmark, self.next = bookmark, bookmark.offset

    def add(self, parsed: SourceBatch, offsets: Sequence[int], stamps: Sequence[int]) -> None:
        self._offsets, self._stamps = np.append(self._offsets, offsets), np.append(self._stamps, stamps)
        self._rejects += parsed.rejects
        if len(parsed.events):
            assert parsed.lines is not None
            self._events = EventBatch.concat([self._events, parsed.events])
            self._lines = np.append(self._lines, parsed.lines)
            self._arrivals = np.append(self._arrivals, np.full(len(parsed.events), time.monotonic()))
        self.next, self.at_end = offsets[-1] + 1, False

    def waiting(self, end: int, capacity: int) -> Waiting:
        """The buffer as the merge sees it, given the partition's end offset and the buffer's capacity."""
        times: Array = self._events.time[:STEP]
        whole = len(times) == len(self._events)
        caught_up = whole and self.at_end and self.next >= end
        stuck = not self.assigned or (self.paused and len(times) <= LOOK_AHEAD)
        # Making a backlog wait too would limit its pace to one buffer in each period of grace.
        backlog = (
            int(np.searchsorted(self._lines, self._offsets[-capacity // 2]))
            if len(self) > capacity // 2
            else 0
        )
        overdue = int(np.searchsorted(self._arrivals, time.monotonic() - GRACE, "right"))
        return Waiting(times, caught_up or (whole and stuck), caught_up, max(overdue, backlog))

    def take(self, count: int) -> Rows:
        """Remove `count` events, and the rejects and tombstones before the next event. The bookmark moves on."""
        size = len(self._events)
        if count:  # The events of one message go together.
            count = int(np.searchsorted(self._lines, self._lines[count - 1], "right"))
        stop = int(self._lines[count]) if count < size else self.next
        messages = int(np.searchsorted(self._offsets, stop))
        rejected = bisect_left(self._rejects, stop, key=lambda reject: reject.line)
        used = np.union1d(self._lines[:count], [reject.line for reject in self._rejects[:rejected]])
        skipped, self.passed = messages - len(used) + self.passed, 0
        self.bookmark = self.bookmark._replace(offset=stop)
        if not messages:
            return Rows(self._events.slice(0, 0), skipped=skipped)
        rows = Rows(self._events.slice(0, count), self._lines[:count], self._rejects[:rejected], skipped)
        self.bookmark = Bookmark(stop, int(self._offsets[messages - 1]), int(self._stamps[messages - 1]))
        self._offsets, self._stamps = self._offsets[messages:], self._stamps[messages:]
        self._events, self._rejects = self._events.slice(count, size), self._rejects[rejected:]
        self._lines, self._arrivals = self._lines[count:], self._arrivals[count:]
        return rows
