"""Follow a Kafka topic."""

import logging
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.source import Source, SourceBatch
from streamtemp.ingest.times import TimeUnit
from streamtemp_connectors.brokers.address import Address
from streamtemp_connectors.brokers.kafka_client import Cluster
from streamtemp_connectors.brokers.merge import merge
from streamtemp_connectors.brokers.partition import Mark, Partition
from streamtemp_connectors.files.offsets import FileOffsets
from streamtemp_connectors.messages import Messages
from streamtemp_connectors.options import ReadOptions

if TYPE_CHECKING:
    from confluent_kafka import Message

log = logging.getLogger(__name__)
SURVEY = 1.0  # seconds between looks at the topic's partitions and their ends
PATIENCE = 3.0  # seconds for which one read waits for messages that the broker is known to hold
BUFFER = 1_000_000  # messages held back, over all partitions
LEAST_ROOM = 1000


class Kafka(Source):
    """Follows `kafka://host/topic`, merging its partitions by event time.

    Each committed message is delivered exactly once and in its partition's order, across restarts and
    outages, provided that the broker still holds it; if not, the loss is reported, and counted under "lost"
    in the position. Offsets are kept in the position alone: no group is joined and nothing is committed.
    """

    def __init__(self, url: str, options: ReadOptions, position: Mapping[str, Any] | None = None) -> None:
        address, position = Address.parse(url, "KAFKA"), position or {}
        FileOffsets.for_live(position)  # It refuses the position of an interrupted replay.
        self._topic, self._messages = address.name, Messages(options, position)
        self._position, self._lost = dict(position), int(position.get("lost", 0))
        self._time_unit: TimeUnit | None = None
        saved = position.get("kafka", {}).get(self._topic, {})
        self._partitions = {
            int(number): self._new(int(number), Mark(*mark)) for number, mark in saved.items()
        }
        self._spans: dict[int, range] = {}  # Empty while the cluster is out of reach.
        self._next_survey, self._begun = 0.0, bool(saved)
        self._cluster = Cluster(address)

    @property
    def two_kinds(self) -> bool | None:
        return self._messages.two_kinds

    @property
    def connected(self) -> bool:
        """If so, None from `read` means that every partition has been delivered to its end."""
        return self._cluster.link.is_up

    def read(self) -> SourceBatch | None:
        link, deadline, wait = self._cluster.link, time.monotonic() + PATIENCE, 0.0
        while True:
            if time.monotonic() >= self._next_survey:
                self._spans = self._cluster.survey() or {}
                self._next_survey = time.monotonic() + SURVEY
                self._assign()
            for number, messages in self._cluster.fetch(wait).items():
                self._receive(number, messages)
            batch = self._release() if self._spans else None
            self._throttle()
            behind = [number for number, span in self._spans.items() if not self._is_done(number, span)]
            if self._spans and (batch or not behind):
                link.up()
            if batch or not behind:
                return batch
            if time.monotonic() > deadline:
                emptiest = min(behind, key=lambda number: len(self._partitions[number]))
                link.down(f"partition {emptiest} is not sending its messages")
                return None
            wait = 0.02

    def close(self) -> None:
        self._cluster.close()

    def _new(self, number: int, mark: Mark) -> Partition:
        return Partition(f"{self._topic} partition {number}", mark)

    def _is_done(self, number: int, span: range) -> bool:
        partition = self._partitions[number]
        return partition.at_end and partition.next >= span.stop and not len(partition)

    @property
    def _room(self) -> int:
        return max(BUFFER // max(len(self._spans), 1), LEAST_ROOM)

    def _assign(self) -> None:
        """Start fetching each partition that is new, or that lost its place and has nothing waiting."""
        is_first = not self._partitions
        for number, span in self._spans.items():
            if number not in self._partitions:  # All of one that was added to the topic is due to us.
                self._partitions[number] = self._new(number, Mark(span.start if is_first else 0))
            partition = self._partitions[number]
            if partition.assigned or len(partition):
                continue
            if partition.next > span.stop:
                self._start_over(partition, span)
            elif partition.next < span.start:
                self._lost += span.start - partition.next
                log.error(
                    "%s: %s unread messages are lost: the broker dropped offsets %d to %d. "
                    "Keep them for longer (retention.ms, retention.bytes).",
                    *(partition.name, f"{span.start - partition.next:,}", partition.next, span.start - 1),
                )
                partition.next = span.start
            last = partition.mark.last  # It is fetched again, to see that this is still the same log.
            self._cluster.assign(number, last if last is not None and last in span else partition.next)
            partition.assigned = True

    def _start_over(self, partition: Partition, span: range) -> None:
        log.error(
            "%s is not the log that was read up to offset %d: it was made anew, or cut short. It is read "
            "from its start, skipping messages until one has a later Kafka timestamp than the last one read.",
            *(partition.name, partition.next),
        )
        partition.next, partition.mark = span.start, partition.mark._replace(last=None)

    def _receive(self, number: int, messages: list["Message"]) -> None:
        partition, codes = self._partitions[number], self._cluster.codes
        mark, end, astray = partition.mark, None, False
        offsets: list[int] = []
        values, stamps = [], []
        for message in messages:
            offset, stamp = message.offset() or 0, message.timestamp()[1]
            if error := message.error():
                if astray := error.code() != codes._PARTITION_EOF:
                    break
                end = offset
            elif offset < partition.next:
                if astray := offset == mark.last and stamp != mark.stamp:
                    self._start_over(partition, self._spans.get(number, range(0)))
                    break
            elif mark.last is None and not (offsets or len(partition)) and mark.covers(stamp):
                partition.passed, partition.next, end = partition.passed + 1, offset + 1, None
            else:
                values.append(message.value())
                offsets.append(offset)
                stamps.append(stamp)
                end = None
        if offsets:
            parsed = self._messages.deliver(values, offsets, partition.name, {})
            partition.add(parsed, offsets, stamps)
            self._position, self._time_unit, self._begun = parsed.position, parsed.time_unit, True
        partition.at_end = end is not None and not astray
        if astray:
            self._cluster.unassign(number)
            partition.assigned, self._next_survey = False, 0.0
        elif end is not None:  # Transaction markers and compaction leave offsets that no message has.
            partition.next = max(partition.next, end)

    def _release(self) -> SourceBatch | None:
        """All that can go without making another partition's events late."""
        partitions = [self._partitions[number] for number in self._spans]
        ends = [span.stop for span in self._spans.values()]
        counts, order = merge([p.waiting(end, self._room) for p, end in zip(partitions, ends, strict=True)])
        marks = [partition.mark for partition in partitions]
        parts = [partition.take(count) for partition, count in zip(partitions, counts, strict=True)]
        if not self._begun or marks == [partition.mark for partition in partitions]:
            return None
        saved = {str(number): list(partition.mark) for number, partition in self._partitions.items()}
        topics = {**self._position.get("kafka", {}), self._topic: saved}
        names = [partition.name for partition, count in zip(partitions, counts, strict=True) if count]
        return SourceBatch(
            EventBatch.concat([rows.events for rows in parts]).take(order),
            {**self._position, "kafka": topics, "lost": self._lost},
            self._time_unit if names else None,
            [reject for rows in parts for reject in rows.rejects],
            sum(rows.skipped for rows in parts),
            names[0] if len(names) == 1 else self._topic,
            np.concatenate([rows.lines for rows in parts])[order],
        )

    def _throttle(self) -> None:
        """Stop fetching the partitions that have run far ahead, until half of what they hold has gone."""
        for number, partition in self._partitions.items():
            is_full = len(partition) >= (self._room // 2 + 1 if partition.paused else self._room)
            if partition.assigned and is_full != partition.paused:
                self._cluster.pause(number, is_full)
                partition.paused, partition.at_end = is_full, False
