"""Where events wait between being pushed and being learned, and the count of what became of each."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.columns import few_values
from streamtemp.ingest.events import EventBatch, Reject, Retractions
from streamtemp.ingest.frames import refuse_unsorted
from streamtemp.ingest.kinds import Weights
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.times import TimeUnit, from_micros
from streamtemp.ingest.validator import PUSHED, Validator
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.windows.corrections import LISTED, MERGE, RETRACT, SET, Correction, Corrections
from streamtemp.windows.guard import Held
from streamtemp.windows.rules import WindowRule
from streamtemp.windows.windower import Window, Windower

_NUMPY = np.int32, np.int64, np.float64  # What a loop over columns yields.
_SINGLES = 4096  # Events pushed one at a time become columns in batches of at most this many.


class EventBuffer:
    """Validates events, holds them until their window is learned, and counts what became of each.

    An event that is pushed alone takes a fast path: `take_single` appends it to a list, and `settle` later turns that
    list into columns. The results are the same as if it had come in a batch.
    """

    def __init__(
        self, rule: WindowRule, time_unit: TimeUnit | None, bipartite: bool, rejects: list[Reject]
    ) -> None:
        self.validator = Validator(time_unit)
        self.windower = Windower(rule, partial(_report_wild, self.validator, rejects))
        self.corrections = Corrections()
        self.read = self.learned = self.skipped = self.rejected = 0
        self._bipartite, self._rejects = bipartite, rejects
        self._singles: list[tuple[Any, Any, int, int]] = []
        self._room = 0
        self._plain = self.validator.plain
        self._start = self._end = 0

    def counts(self) -> dict[str, int]:
        return {
            "read": self.read,
            "learned": self.learned,
            "pending": self.windower.pending_count + len(self._singles),
            "skipped": self.skipped,
            "rejected": self.rejected + self.windower.guard.rejected,
            "late": self.windower.late,
        }

    @property
    def epoch(self) -> int:
        """A counter that changes whenever `accepted` does, other than by growing at its end."""
        return self.windower.epoch

    @property
    def accepted_count(self) -> int:
        """The number of accepted events that are still pending."""
        return self.windower.accepted_count + len(self._singles)

    def accepted(self, since: int = 0) -> EventBatch:
        """The accepted pending events in the order of their arrival, without the first `since`.

        The order is the same for any batch sizes and after a restart. The call changes nothing, and takes time in
        proportion to the events that it returns.

        An event is accepted at once, unless it is unusually far ahead in a stream that has lately had wrong times. So
        the times need not ascend, and a few may be wrong by years: do not take their maximum for the present.
        """
        missing = self.windower.accepted_count - since
        batches = [self.windower.newest(missing)[0]] if missing > 0 else []
        if singles := self._singles[max(-missing, 0) :]:
            batches.append(self._batch_of(singles)[0])
        return EventBatch.concat(batches) if batches else EventBatch.empty()

    def serials(self, since: int) -> Array:
        """For each event of `accepted`, how many of the stream's came before it."""
        missing = self.windower.accepted_count - since
        singles = self.windower.place[0] + np.arange(max(-missing, 0), len(self._singles))
        return np.concatenate([self.windower.newest(missing)[1], singles]) if missing > 0 else singles

    def take_single(self, src: Any, dst: Any, time: Any) -> bool:
        """Take one event by the fast path, if it is plainly valid and closes no window. Says whether it did."""
        read_src, read_dst, low, high, scale = self._plain
        if type(time) not in (int, float):
            return isinstance(time, _NUMPY) and self.take_single(src, dst, time.item())
        src, dst = read_src(src), read_dst(dst)
        if src is None or dst is None or not (low <= time < high and len(self._singles) < self._room):
            return False
        micros = round(time * scale)
        if not self._start <= micros < self._end:
            return False
        self.read += 1
        if src == dst and not self._bipartite:
            self.skipped += 1
        else:
            self._singles.append((src, dst, micros, self.read))
        return True

    def sift(
        self, columns: Mapping[str, Any], is_table: bool = False, weights: Weights | None = None
    ) -> SourceBatch:
        """Validate pushed columns, and a whole table's order too. If that raises an error, nothing has changed."""
        with self.validator.tentatively():
            batch = self.validator.batch(columns, self.read + 1, weights)
            self.windower.rule.set_unit(self.validator.own_unit)
            if is_table:
                refuse_unsorted(batch.events.time, *self.windower.rule.reach)
            return batch

    def take(self, batch: SourceBatch) -> None:
        """Take a validated batch: count its rejects, skip its self-loops, and put the rest into windows."""
        self.settle()
        events, retractions = batch.events, batch.retractions
        self.adopt_ids(events)
        with self.validator.tentatively():
            self.validator.adopt(batch)
            self.windower.rule.set_unit(self.validator.own_unit)
        lines = self.read + 1 + np.arange(len(events)) if batch.lines is None else batch.lines
        self.read += len(events) + len(batch.rejects) + batch.skipped
        self.skipped += batch.skipped
        self._reject(batch.rejects)
        if len(events) and not self._bipartite and (loops := pc.equal(events.src, events.dst)).true_count:
            kept = np.flatnonzero(~loops.to_numpy(zero_copy_only=False))
            events, lines = events.take(kept), lines[kept]
            self.skipped += loops.true_count
            retractions = retractions and retractions._replace(after=kept.searchsorted(retractions.after))
        if retractions:
            self._add_between(events, batch.file, lines, retractions)
        else:
            self.windower.add(events, batch.file, lines)

    def correct(self, kind: str, terms: Sequence[Sequence[Any]]) -> None:
        """Take some corrections of one kind, which follow every event so far."""
        self.settle()
        serial, closed = self.windower.place
        if kind == LISTED:
            self.corrections.keep(lambda item: item.kind != SET, closed)
            self.windower.note_change()
        else:
            self.corrections.add(kind, terms, repeat(serial), closed)

    def settle(self) -> SourceBatch | None:
        """Move the fast path's events into their windows, and return them. Call this before using the windower."""
        self._room = 0
        if not self._singles:
            return None
        events, lines = self._batch_of(self._singles)
        self._singles = []
        self.windower.add(events, PUSHED, lines)
        return SourceBatch(events, None, self.validator.own_unit, file=PUSHED, lines=lines)

    def expect_singles(self) -> None:
        """Work out which events `take_single` may take, after the windows have changed."""
        room, self._start, self._end = self.windower.slack(_SINGLES)
        self._room, self._plain = room, self.validator.plain

    def done(self, learned: int, window: Window) -> None:
        """Let a window's events go. This many have been learned, and corrections have left nothing of the others."""
        self.windower.done(window)
        self.learned, self.skipped = self.learned + learned, self.skipped + len(window.events) - learned
        self.corrections.done(self.windower.oldest)

    def state(self) -> State:
        self.settle()
        counts = [self.read, self.learned, self.skipped, self.rejected]
        parts = {"intake": self.validator.state(), "windower": self.windower.state()}
        return {"counts": counts, "corrections": self.corrections.state()} | parts

    def restore(self, state: State) -> None:
        self.read, self.learned, self.skipped, self.rejected = state["counts"]
        self.validator.restore(state["intake"])
        self.windower.rule.set_unit(self.validator.own_unit)
        self.windower.restore(state["windower"])
        self.corrections.restore(state["corrections"])

    def _add_between(self, events: EventBatch, file: str, lines: Array, retractions: Retractions) -> None:
        """Add events and retractions in their order. The events are cut only where a window may close."""
        pairs = list(zip(retractions.src.to_pylist(), retractions.dst.to_pylist(), strict=True))
        after, added, first = retractions.after, 0, 0
        while first < len(after):
            self.windower.add(events.slice(added, stop := int(after[first])), file, lines[added:stop])
            (room, start, end), (serial, closed), added = (
                self.windower.slack(_SINGLES),
                self.windower.place,
                stop,
            )
            times = events.time[added : added + max(room, 0)]
            quiet = int(np.append((times < start) | (times >= end), True).argmax())
            last = int(after.searchsorted(added + quiet, "right"))
            self.corrections.add(
                RETRACT, pairs[first:last], (after[first:last] + serial - added).tolist(), closed
            )
            first = last
        self.windower.add(events.slice(added, len(events)), file, lines[added:])

    def adopt_ids(self, events: EventBatch) -> None:
        """The first events fix the type of the ids, which the corrections before them must then have too."""
        if self.validator.id_type is not None or not (self.corrections.items and len(events)):
            return

        def typed(item: Correction) -> Correction | None:
            try:
                ids = pa.array(list(map(str, item.terms[:2]))).cast(events.src.type).to_pylist()
            except pa.ArrowInvalid:  # No event can ever name it.
                return None
            return item._replace(terms=[*ids, *item.terms[2:]])

        items = (typed(item) if item.kind in (MERGE, RETRACT) else item for item in self.corrections.items)
        self.corrections.items = list(filter(None, items))
        self.windower.note_change()

    def _batch_of(self, singles: list[tuple[Any, Any, int, int]]) -> tuple[EventBatch, Array]:
        src, dst, time, lines = zip(*singles, strict=True)
        kind = self.validator.id_type
        return EventBatch(few_values(src, kind), few_values(dst, kind), np.array(time)), np.array(lines)

    def _reject(self, rejects: Sequence[Reject]) -> None:
        self.rejected += len(rejects)
        self._rejects.extend(rejects)


def _report_wild(validator: Validator, rejects: list[Reject], wild: Held, reasons: Array) -> None:
    events, unit = wild.events, validator.own_unit
    rows = zip(events.src.to_pylist(), events.dst.to_pylist(), events.time.tolist(), strict=True)
    texts = (f"{src},{dst},{from_micros(time, unit)}" for src, dst, time in rows)
    rejects.extend(map(Reject, wild.files, wild.lines.tolist(), reasons, texts))
