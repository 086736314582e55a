"""The librdkafka clients that read one topic, and their settings."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from streamtemp.errors import InputError, MissingExtraError, SettingsError, require
from streamtemp_connectors.brokers.address import Address, credentials, file_named_by, redact
from streamtemp_connectors.brokers.connection import ConnectionStatus

log = logging.getLogger(__name__)
CONFIG = "STREAMTEMP_KAFKA_CONFIG"
TIMEOUT = 2.0  # seconds for an answer; a slower connection goes on being made meanwhile
FETCH = 20_000  # messages in one call
_OLDEST = 0x020D02FF  # librdkafka 2.13.2. Before it, resuming after the end of a partition skipped a message.
_SHARED = {"client.id": "streamtemp", "socket.keepalive.enable": True, "reconnect.backoff.max.ms": 2000}
_TUNING = {
    "group.id": "streamtemp",  # The client wants one. The group is never joined.
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
    "check.crcs": True,
}
_FIXED = {  # The guarantee rests on these.
    "allow.auto.create.topics": False,
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
    "log_level": 0,  # librdkafka would write to stderr. What matters comes as errors.
}

if TYPE_CHECKING:
    from confluent_kafka import KafkaError, Message


def settings() -> dict[str, str]:
    """librdkafka's properties, from the user's file and environment."""
    given = {}
    for number, line in enumerate((file_named_by(CONFIG) or "").splitlines(), 1):
        if line.strip() and not line.lstrip().startswith(("#", "!")):
            if not (found := re.fullmatch(r"\s*([a-z][a-z0-9_]*(?:\.[a-z0-9_]+)+)\s*=\s*(.*?)\s*", line)):
                raise SettingsError(f"Line {number} of {CONFIG} is not like security.protocol=SSL.")
            given[found[1]] = found[2]
    username, password = credentials("KAFKA")
    login = {"sasl.username": username, "sasl.password": password}
    given |= {key: value for key, value in login.items() if value}
    if "sasl.password" in given or "sasl.username" in given:
        given.setdefault("security.protocol", "SASL_SSL")
        if "sasl.mechanisms" not in given:
            given.setdefault("sasl.mechanism", "PLAIN")
    return given


class TopicId(NamedTuple):
    """What tells a topic from an earlier one of the same name. Brokers before Kafka 2.8 give no `topic`."""

    cluster: str
    topic: str

    def replaces(self, earlier: "TopicId") -> bool:
        """Whether the topic was deleted and made again. One on another cluster may be a mirror of it."""
        is_comparable = self.cluster == earlier.cluster and bool(self.topic and earlier.topic)
        return is_comparable and self.topic != earlier.topic


class KafkaClient:
    """A consumer that is assigned its partitions by hand, and an admin client that asks for their offsets."""

    def __init__(self, address: Address) -> None:
        self._kafka = require("confluent_kafka", "kafka")
        self._admin = require("confluent_kafka.admin", "kafka")
        if self._kafka.libversion()[1] < _OLDEST:
            raise MissingExtraError(
                f"librdkafka {self._kafka.libversion()[0]} loses messages when a partition is paused. "
                "Run: pip install 'confluent-kafka>=2.13.2'"
            )
        self.topic_id = TopicId("", "")  # As of the last `offset_ranges`.
        self._has_controller = False
        self.codes, self._topic = self._kafka.KafkaError, address.name
        self.status = ConnectionStatus(f"kafka://{address.hosts}/{address.name}")
        self._last_error: KafkaError | None = None
        self._warned: set[int] = set()
        given = settings()
        self._secrets = [v for k, v in given.items() if re.search(r"password|secret|pem|jaas|passphrase", k)]
        fixed = _FIXED | {"bootstrap.servers": address.hosts, "error_cb": self._note}
        try:
            self._consumer = self._kafka.Consumer(_SHARED | _TUNING | given | fixed)
            # It has its own connections, so that its questions do not queue behind a fetch.
            self._admin_client = self._admin.AdminClient(_SHARED | given | fixed)
        except self._kafka.KafkaException as error:
            said = self._describe(error.args[0])
            raise SettingsError(f"Check {CONFIG} and the credentials. The client says: {said}.") from None

    def offset_ranges(self) -> dict[int, range] | None:
        """The offsets that each partition holds, or None unless every one of them answers."""
        try:
            metadata = self._admin_client.list_topics(self._topic, timeout=TIMEOUT)
            topic = metadata.topics[self._topic]
            if topic.error or not topic.partitions:
                raise self._kafka.KafkaException(topic.error or self.codes(self.codes.UNKNOWN_TOPIC_OR_PART))
            self._has_controller = metadata.controller_id in metadata.brokers
            self.topic_id = TopicId(metadata.cluster_id or "", self._ask_topic_id())
            numbers, spec = sorted(topic.partitions), self._admin.OffsetSpec
            starts, ends = self._offsets(numbers, spec.earliest), self._offsets(numbers, spec.latest)
            spans = {number: range(starts[number], ends[number]) for number in numbers}
        except self._kafka.KafkaException as error:
            self._admin_client.poll(0)
            self._fail(self._last_error or error.args[0])
            return None
        self._admin_client.poll(0)
        self._last_error = None
        return spans

    def is_same_topic(self) -> bool:
        """Whether the topic is known to be the one of `topic_id` still, as far as the cluster gives ids."""
        try:
            return not self.topic_id.topic or self._ask_topic_id() == self.topic_id.topic
        except self._kafka.KafkaException:
            return False

    def fetch(self, timeout: float) -> dict[int, list["Message"]]:
        """Each partition's messages in order, with its notices of reaching the end or losing its offset."""
        fetched, codes = defaultdict(list), self.codes
        notices = codes._PARTITION_EOF, codes._AUTO_OFFSET_RESET, codes._LOG_TRUNCATION
        for message in self._consumer.consume(FETCH, timeout):
            if not (error := message.error()) or error.code() in notices:
                fetched[message.partition()].append(message)
            elif error.code() not in self._warned:
                self._warned.add(error.code())
                log.warning("%s: %s.", self.status.name, self._describe(error))
        return fetched

    def assign(self, number: int, offset: int) -> None:
        if not self._consumer.assignment():  # Left to itself, it asks for the leaders a second later.
            with suppress(self._kafka.KafkaException):
                self._consumer.list_topics(self._topic, timeout=TIMEOUT)
        self._consumer.incremental_assign([self._kafka.TopicPartition(self._topic, number, offset)])

    def unassign(self, number: int) -> None:
        self._consumer.incremental_unassign([self._kafka.TopicPartition(self._topic, number)])

    def pause(self, number: int, paused: bool) -> None:
        switch = self._consumer.pause if paused else self._consumer.resume
        switch([self._kafka.TopicPartition(self._topic, number)])

    def close(self) -> None:
        self._consumer.close()
        self._admin_client = None  # It has no other way to be closed.

    def _ask_topic_id(self) -> str:
        if not self._has_controller:  # The client sends this request to no other broker.
            return ""
        topics = self._kafka.TopicCollection([self._topic])
        answers = self._admin_client.describe_topics(topics, request_timeout=TIMEOUT)
        found = answers[self._topic].result().topic_id
        return str(found) if found.get_most_significant_bits() or found.get_least_significant_bits() else ""

    def _offsets(self, numbers: list[int], spec: Callable[[], Any]) -> dict[int, int]:
        asked = {self._kafka.TopicPartition(self._topic, number): spec() for number in numbers}
        level = self._kafka.IsolationLevel.READ_COMMITTED
        answers = self._admin_client.list_offsets(asked, isolation_level=level, request_timeout=TIMEOUT)
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def _note(self, error: "KafkaError") -> None:
        """Keep the cause of a failure, since the request that meets it says only that it timed out."""
        was_refused = self._last_error and self._last_error.code() == self.codes._AUTHENTICATION
        if error.code() != self.codes._ALL_BROKERS_DOWN and not was_refused:
            self._last_error = error

    def _fail(self, error: "KafkaError") -> None:
        refused = error.code() in (self.codes._AUTHENTICATION, self.codes.TOPIC_AUTHORIZATION_FAILED)
        if refused and not self.status.was_ever_up:
            raise InputError(
                f"{self.status.name} refused us: {self._describe(error)}. Check STREAMTEMP_KAFKA_USERNAME, "
                f"STREAMTEMP_KAFKA_PASSWORD and {CONFIG}."
            ) from None
        self.status.down(self._describe(error))
        self._last_error = None

    def _describe(self, error: "KafkaError") -> str:
        return redact(self._secrets, error.str()).rstrip(".")
