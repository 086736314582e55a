"""Follow a Kafka topic."""

import logging
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from streamtemp.ingest.source import Source, SourceBatch
from streamtemp.ingest.times import TimeUnit
from streamtemp_connectors.brokers.address import Address
from streamtemp_connectors.brokers.kafka_client import KafkaClient, TopicId
from streamtemp_connectors.brokers.partition import Bookmark, Partition
from streamtemp_connectors.brokers.schema_registry import RegistryDownError, SchemaRegistry
from streamtemp_connectors.files.offsets import FileOffsets
from streamtemp_connectors.merge import interleave, releasable
from streamtemp_connectors.messages import Messages
from streamtemp_connectors.options import ReadOptions

if TYPE_CHECKING:
    from confluent_kafka import Message

log = logging.getLogger(__name__)
REFRESH = 1.0  # seconds between looks at the topic's partitions and their ends
PATIENCE = 3.0  # seconds for which one read waits for messages that the broker is known to hold
BUFFER = 1_000_000  # messages held back, over all partitions
LEAST_CAPACITY = 1000


class Kafka(Source):
    """A source that follows a Kafka topic, merging its partitions by event time.

    Each committed message is delivered exactly once and in its partition's order, across restarts and
    outages, provided that the broker still holds it. If not, the loss is logged, and counted under "lost"
    in the position. Offsets are kept in the position alone: no group is joined and nothing is committed.
    Avro and JSON Schema messages are read through the Schema Registry at STREAMTEMP_REGISTRY_URL.

    Parameters
    ----------
    url : str
        `kafka://HOST[:PORT][,HOST...]/TOPIC`. Credentials come from STREAMTEMP_KAFKA_* variables.
    options : ReadOptions
        The columns, and how to read them. What is left out is found from the first rows.
    position : mapping, optional
        The position of the last batch that was checkpointed, as `engine.position` gives it.

    Raises
    ------
    InputError
        If the address is malformed or holds credentials. From `read`, if the first login is refused, or
        the messages are Protobuf or need a Schema Registry that is not set.
    MissingExtraError
        If the `kafka` extra is not installed, or confluent-kafka is older than 2.13.2.
    """

    def __init__(self, url: str, options: ReadOptions, position: Mapping[str, Any] | None = None) -> None:
        address, position = Address.parse(url, "KAFKA"), position or {}
        FileOffsets.for_live(position)  # It refuses the position of an interrupted replay.
        self._topic, self._messages = address.name, Messages(options, position)
        self._position, self._lost = dict(position), int(position.get("lost", 0))
        self._time_unit: TimeUnit | None = None
        saved = position.get("kafka", {}).get(self._topic, {})
        self._partitions = {int(n): self._new(int(n), Bookmark(*bookmark)) for n, bookmark in saved.items()}
        self._ranges: dict[int, range] = {}  # Empty while the cluster is out of reach.
        self._next_refresh, self._begun = 0.0, bool(saved)
        cluster, topic, schema = position.get("kafka_ids", {}).get(self._topic, ("", "", ""))
        self._topic_id, self._saved = TopicId(cluster, topic), saved
        self._registry = SchemaRegistry(self._topic, schema)
        self._client = KafkaClient(address)

    @property
    def two_kinds(self) -> bool | None:
        return self._messages.two_kinds

    @property
    def connected(self) -> bool:
        """If so, None from `read` means that every partition has been delivered to its end."""
        return self._client.status.is_up

    def read(self) -> SourceBatch | None:
        status, deadline, wait = self._client.status, time.monotonic() + PATIENCE, 0.0
        while True:
            if time.monotonic() >= self._next_refresh:
                self._refresh()
            self._fetch(wait)
            batch = self._release() if self._ranges else None
            self._throttle()
            behind = [number for number, span in self._ranges.items() if not self._is_done(number, span)]
            if self._ranges and (batch or not behind):
                status.up()
            if batch or not behind:
                return batch
            if time.monotonic() > deadline:
                emptiest = min(behind, key=lambda number: len(self._partitions[number]))
                status.down(f"partition {emptiest} is not sending its messages")
                return None
            wait = 0.02

    def close(self) -> None:
        self._client.close()

    def _new(self, number: int, bookmark: Bookmark) -> Partition:
        return Partition(f"{self._topic} partition {number}", bookmark)

    def _is_done(self, number: int, span: range) -> bool:
        partition = self._partitions[number]
        return partition.at_end and partition.next >= span.stop and not len(partition)

    @property
    def _capacity(self) -> int:
        return max(BUFFER // max(len(self._ranges), 1), LEAST_CAPACITY)

    def _refresh(self) -> None:
        """Ask for the topic's id and its partitions' offsets, and start fetching those that are not being fetched."""
        ranges, self._next_refresh = self._client.offset_ranges(), time.monotonic() + REFRESH
        if not ranges:
            self._rewind()
            return
        if (now := self._client.topic_id).replaces(self._topic_id):
            log.error(
                "%s was deleted and made again. It is read from its start, and any messages of the old topic "
                "that were not read are lost.",
                self._topic,
            )
            self._rewind()
            self._partitions = {number: self._new(number, Bookmark(0)) for number in ranges}
        if now.topic or now.cluster != self._topic_id.cluster:
            self._topic_id = now
        self._ranges = ranges
        self._assign()

    def _fetch(self, wait: float) -> None:
        """Buffer what has come. A topic that was made again goes on answering at the old offsets, so check its id."""
        if (fetched := self._client.fetch(wait)) and not self._client.is_same_topic():
            self._rewind()
            self._refresh()
            return
        try:
            for number, messages in fetched.items():
                self._receive(number, messages)
        except RegistryDownError as error:
            self._rewind()
            self._client.status.down(str(error))

    def _rewind(self) -> None:
        """Drop all that is not delivered. Fetching starts again from the bookmarks, which are then verified."""
        for number, partition in self._partitions.items():
            if partition.paused:
                self._client.pause(number, False)
            if partition.assigned:
                self._client.unassign(number)
            self._partitions[number] = self._new(number, partition.bookmark)
        self._ranges = {}

    def _assign(self) -> None:
        """Start fetching each partition that is new, or that lost its place and has nothing waiting."""
        is_first = not self._partitions
        for number, span in self._ranges.items():
            if number not in self._partitions:  # One that was added later is read from offset 0.
                self._partitions[number] = self._new(number, Bookmark(span.start if is_first else 0))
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
                partition.move_to(partition.bookmark._replace(offset=span.start))
            last = partition.bookmark.last  # It is fetched again, to see that this is still the same log.
            self._client.assign(number, last if last is not None and last in span else partition.next)
            partition.assigned = True

    def _start_over(self, partition: Partition, span: range) -> None:
        log.error(
            "%s is not the log that was read up to offset %d: it was made anew, or cut short. It is read "
            "from its start, skipping messages until one has a later Kafka timestamp than the last one read.",
            *(partition.name, partition.next),
        )
        partition.move_to(partition.bookmark._replace(offset=span.start, last=None))

    def _receive(self, number: int, messages: list["Message"]) -> None:
        """Parse a partition's fetched messages into its buffer, or unassign it if its offset is no longer valid."""
        partition, codes = self._partitions[number], self._client.codes
        bookmark, end, displaced = partition.bookmark, None, False
        offsets: list[int] = []
        values, stamps = [], []
        for message in messages:
            offset, stamp = message.offset() or 0, message.timestamp()[1]
            if error := message.error():
                if displaced := error.code() != codes._PARTITION_EOF:
                    break
                end = offset
            elif offset < partition.next:
                if displaced := offset == bookmark.last and stamp != bookmark.stamp:
                    self._start_over(partition, self._ranges.get(number, range(0)))
                    break
            elif bookmark.last is None and not (offsets or len(partition)) and bookmark.covers(stamp):
                partition.passed, partition.next, end = partition.passed + 1, offset + 1, None
            else:
                values.append(self._registry.decode(message))
                offsets.append(offset)
                stamps.append(stamp)
                end = None
        if offsets:
            parsed = self._messages.deliver(values, offsets, partition.name, {})
            partition.add(parsed, offsets, stamps)
            self._position, self._time_unit, self._begun = parsed.position, parsed.time_unit, True
        partition.at_end = end is not None and not displaced
        if displaced:
            self._client.unassign(number)
            partition.assigned, self._next_refresh = False, 0.0
        elif end is not None:  # Transaction markers and compaction leave offsets that no message has.
            partition.next = max(partition.next, end)

    def _release(self) -> SourceBatch | None:
        """The waiting events that can be delivered without making another partition's events late."""
        partitions = [self._partitions[number] for number in self._ranges]
        ends = [span.stop for span in self._ranges.values()]
        due = releasable([p.waiting(end, self._capacity) for p, end in zip(partitions, ends, strict=True)])
        parts = [partition.take(len(times)) for partition, times in zip(partitions, due, strict=True)]
        saved = {str(number): list(partition.bookmark) for number, partition in self._partitions.items()}
        if not self._begun or (saved == self._saved and not any(map(len, parts))):
            return None
        self._saved, rows = saved, interleave(parts, due)
        position: dict[str, Any] = self._position | {"lost": self._lost}
        for key, value in (("kafka", saved), ("kafka_ids", [*self._topic_id, self._registry.known])):
            position[key] = position.get(key, {}) | {self._topic: value}
        names = [partition.name for partition, times in zip(partitions, due, strict=True) if len(times)]
        unit, name = self._time_unit if names else None, names[0] if len(names) == 1 else self._topic
        return rows.delivered(position, unit, name)

    def _throttle(self) -> None:
        """Stop fetching the partitions that have run far ahead, until half of what they hold has gone."""
        for number, partition in self._partitions.items():
            is_full = len(partition) >= (self._capacity // 2 + 1 if partition.paused else self._capacity)
            if partition.assigned and is_full != partition.paused:
                self._client.pause(number, is_full)
                partition.paused, partition.at_end = is_full, False
