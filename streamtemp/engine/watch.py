"""Runs the detector of surprises for a learner that was asked to have one."""

import numpy as np
import pyarrow as pa

from streamtemp.anomalies.detector import Detector, Preview
from streamtemp.engine.config import Config
from streamtemp.engine.settling import Reading
from streamtemp.graph.network import Network
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.times import times_as_given
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.windows.buffer import EventBuffer


class Watch:
    """Without `surprises` in the configuration it holds nothing, and does nothing. Call it with the learner's lock."""

    def __init__(self, network: Network, buffer: EventBuffer, config: Config) -> None:
        self._network, self._buffer = network, buffer
        self.detector = Detector(network, config.alerts_per_day) if config.surprises else None
        self._preview: Preview | None = None
        self._epoch = self._previewed = 0  # Of the buffer's accepted events.

    def learn(self, events: EventBatch, src: Array, dst: Array) -> pa.Table | None:
        """Score a window's events, given their rows, before the network absorbs them."""
        if self.detector is None:
            return None
        self._preview = None
        surprises = self.detector.learn(src, dst, events.time, self._network.seen.holds)
        time = times_as_given(events.time, self._buffer.validator.own_unit)
        return pa.table({"src": events.src, "dst": events.dst, "time": time, "surprise": surprises})

    def live(self, detector: Detector) -> Detector:
        """The detector as it would be after the pending events, leaving out those whose time is still in doubt."""
        buffer, latest = self._buffer, self._buffer.windower.guard.latest
        if self._preview is None or self._epoch != buffer.epoch:
            self._preview, self._epoch, self._previewed = None, buffer.epoch, 0
        if latest is not None and self._previewed < buffer.accepted_count:
            events = buffer.accepted(self._previewed)
            if len(believed := np.flatnonzero(events.time <= latest)):
                self._preview = self._preview or Preview(detector)
                self._preview.take(self._corrected(events, believed))
                self._previewed += int(believed[-1]) + 1
        return self._preview.detector if self._preview else detector

    def _corrected(self, events: EventBatch, places: Array) -> EventBatch:
        """Some of the events to preview, as their window will have them after the merges and retractions so far."""
        corrections = self._buffer.corrections
        if corrections.due or len(self._network.aliases):
            reading = Reading(
                self._network, corrections.items[: corrections.due], corrections.settled, events.src.type
            )
            events, kept = reading.corrected(events, self._buffer.serials(self._previewed))
            places = places[kept[places]]
        return events.take(places)

    def row_bytes(self) -> int:
        return self.detector.row_bytes if self.detector else 0

    def drop(self, gone: Array) -> None:
        if self.detector:
            self.detector.drop(gone)
        self._preview = None

    def forget(self, node: pa.Array, end: int) -> None:
        if self.detector:
            self.detector.forget(node, end)
        self._preview = None

    def state(self) -> State | None:
        return self.detector.state() if self.detector else None

    def restore(self, state: State | None, config: Config) -> None:
        """Call this after the network is restored. A state that had no detector may be given one, or lose it."""
        self.detector = self._preview = None
        if config.surprises and state:
            self.detector = Detector(self._network, config.alerts_per_day)
            self.detector.restore(state)
        elif config.surprises:
            self.detector = Detector.from_recent(self._network, config.alerts_per_day)
