"""Records the calls that change the buffer of pending events, so that a commit need not write the whole buffer.

Opening a state repeats the calls, without learning. Once they outweigh the pending events, as they usually do
when a window closes, the next commit holds a snapshot of the buffer instead, and the log starts again.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from streamtemp.ingest.events import EventBatch, Reject, Retractions
from streamtemp.ingest.source import SourceBatch
from streamtemp.numeric.arrays import State
from streamtemp.store.arrow_files import copied
from streamtemp.windows.buffer import EventBuffer
from streamtemp.windows.corrections import packed, unpacked

_CALL = 64  # A call weighs as much as this many events.
_SNAPSHOT = 512  # A snapshot weighs this many events more than it holds.
_NO_EVENTS = EventBatch.empty()
_COUNTED = Reject("", 0, "", "")  # Stands in for a reject whose row is already in the rejects file.


class BufferLog:
    """The calls on one buffer since the last commit. Each is a small state, named by its entry "call"."""

    def __init__(self, buffer: EventBuffer) -> None:
        self._buffer = buffer
        self.changed = False  # Whether there has been any call since the last commit.
        self._calls: list[State] | None = None  # None if the next commit takes a snapshot.
        self._counts = 0, 0  # The buffer's `read` and `skipped` after the last call.
        self._weight = 0  # Of the calls since the last snapshot, in events.
        self._last: State = {"call": None}  # The last call that was committed.

    def take(self, batch: SourceBatch) -> None:
        """Note that the buffer has taken a batch."""
        self.changed, self._counts = True, (self._buffer.read, self._buffer.skipped)
        if self._calls is not None:
            source = {"file": batch.file, "time_unit": batch.time_unit, "lines": batch.lines}
            counts = {"rejects": len(batch.rejects), "skipped": batch.skipped}
            rest = {"events": batch.events.state(), "validator": self._buffer.validator.state()}
            rest |= {"retractions": batch.retractions._asdict()} if batch.retractions else {}
            self._add({"call": "take", **source, **counts, **rest})

    def settle(self) -> None:
        """Settle the events that the buffer has taken by its fast path, and note them. Call this before any change."""
        buffer, (read, skipped) = self._buffer, self._counts
        batch = buffer.settle() or SourceBatch(_NO_EVENTS, None)
        if buffer.read != read:
            if (
                buffer.read - read != len(batch.events) + buffer.skipped - skipped
            ):  # Something else settled some.
                self._calls = None
            self.take(replace(batch, skipped=buffer.skipped - skipped))

    def windower(self, method: str, *arguments: int) -> None:
        """Call a method of the buffer's windower, and note that."""
        getattr(self._buffer.windower, method)(*arguments)
        self._add({"call": "windower", "method": method, "arguments": arguments})

    def correct(self, kind: str, terms: Sequence[Sequence[Any]]) -> None:
        """Give the buffer some corrections, and note that."""
        self._buffer.correct(kind, terms)
        self._add({"call": "correct", "kind": kind, "terms": packed(terms), "count": len(terms)})

    def done(self, learned: int) -> None:
        """Note that the earliest closed window has been learned, which took this many of its events."""
        self._counts = self._buffer.read, self._buffer.skipped
        self._add({"call": "done", "learned": learned})

    def entry(self) -> State:
        """What a commit holds of the buffer: a snapshot, or calls."""
        if self._calls is None:
            return {"snapshot": self._buffer.state(), "calls": {}}
        return {"snapshot": None, "calls": _joined(self._calls)}

    def committed(self, entry: State | None = None) -> None:
        """Start again after a commit of this entry, or after a full checkpoint."""
        if entry is None or entry["snapshot"] is not None:
            self._weight, self._last = 0, {"call": None}
        for call in entry["calls"].values() if entry else ():
            self._weight, self._last = self._weight + _CALL * (_kind(call) != _kind(self._last)), call
        self._calls, self.changed, self._counts = [], False, (self._buffer.read, self._buffer.skipped)

    def replay(self, entries: Sequence[State]) -> None:
        """Bring the buffer up to date with some commits. The rejects that it reports meanwhile are not real."""
        buffer, entry = self._buffer, merged(entries)
        if entry["snapshot"] is not None:
            buffer.restore(copied(entry["snapshot"]))
        for call in entry["calls"].values():
            if call["call"] == "take":
                events, rejects = EventBatch(**copied(call["events"])), [_COUNTED] * call["rejects"]
                source = call["time_unit"], rejects, call["skipped"], call["file"], copied(call["lines"])
                retractions = Retractions(**copied(call["retractions"])) if "retractions" in call else None
                buffer.adopt_ids(events)
                buffer.validator.restore(call["validator"])
                buffer.take(SourceBatch(events, None, *source, retractions))
                buffer.validator.restore(call["validator"])
            elif call["call"] == "windower":
                getattr(buffer.windower, call["method"])(*call["arguments"])
            elif call["call"] == "correct":
                buffer.correct(call["kind"], unpacked(call["terms"]))
            elif window := buffer.windower.next_closed():
                buffer.done(call["learned"], window)
        self.committed(entry)
        self._weight += sum(map(_events_in, entry["calls"].values()))

    def _add(self, call: State) -> None:
        self.changed = True
        if self._calls is not None:
            self._calls.append(call)
            self._weight += _events_in(call)
            held = self._buffer.counts()["pending"] + len(self._buffer.corrections.items)
            if self._weight + _CALL * len(self._calls) >= held + _SNAPSHOT:
                self._calls = None


def merged(entries: Sequence[State]) -> State:
    """One commit that has the effect of several. Beside the buffer, it holds what the last one does."""
    first = max((place for place, entry in enumerate(entries) if entry["snapshot"] is not None), default=0)
    calls = [call for entry in entries[first:] for call in entry["calls"].values()]
    return entries[-1] | {"snapshot": entries[first]["snapshot"], "calls": _joined(calls)}


def _events_in(call: State) -> int:
    """What a call weighs beside itself. A correction counts as an event."""
    if call["call"] != "take":
        return int(call.get("count", 0))
    return len(call["events"]["time"]) + (len(call["retractions"]["after"]) if "retractions" in call else 0)


def _kind(call: State) -> object:
    """Consecutive calls of the same kind can be joined, because results never depend on the batches' sizes."""
    if call["call"] == "correct":
        return call["kind"]
    if (
        call["call"] != "take"
        or "retractions" in call
        or (call["lines"] is None and call["rejects"] + call["skipped"])
    ):
        return object()
    return call["file"], call["time_unit"], call["lines"] is None, call["events"]["weight"] is None


def _joined(calls: list[State]) -> State:
    joined = []
    for _, group in groupby(calls, _kind):
        *others, call = run = list(group)
        if others and call["call"] == "correct":
            terms = [terms for own in run for terms in unpacked(own["terms"])]
            call = call | {"terms": packed(terms), "count": len(terms)}
        elif others:
            full = [own for own in run if _events_in(own)] or [call]
            call = call | {name: sum(own[name] for own in run) for name in ("rejects", "skipped")}
            call["events"] = EventBatch.concat([EventBatch(**own["events"]) for own in full]).state()
            call["lines"] = None if call["lines"] is None else np.concatenate([own["lines"] for own in full])
        joined.append(call)
    return {str(place): call for place, call in enumerate(joined)}
