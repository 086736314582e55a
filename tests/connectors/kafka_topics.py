"""A topic on librdkafka's mock cluster, as fixtures."""

import random
import uuid

import pytest

from streamtemp_connectors import kafka
from streamtemp_connectors.brokers import partition
from streamtemp_connectors.live import open_live
from streamtemp_connectors.options import ReadOptions
from tests.connectors.brokers import kafka_cluster
from tests.connectors.source_suite import as_text


class Topic:
    def __init__(self, server, producer):
        self.name, self.producer = uuid.uuid4().hex, producer
        self.url = f"kafka://{server.hosts}/{self.name}"

    def write(self, records, number=0, **more):
        self.producer.list_topics(self.name)
        for record in records:
            self.producer.produce(self.name, record, partition=number, **more)
        assert not self.producer.flush(20)

    def spread(self, rows):
        """Unevenly, so that a fetch of each partition covers a different stretch of time."""
        numbers = random.Random(0).choices(range(3), [20, 4, 1], k=len(rows))
        for number in range(3):
            self.write(as_text(row for row, n in zip(rows, numbers, strict=True) if n == number), number)

    def overflow(self):
        """Make the broker drop the oldest messages of partition 0. Each one written is a comment."""
        for _ in range(8):
            self.write([b"# " + b"." * 900_000])

    def open(self, options=None, position=None):
        return open_live([self.url], options or ReadOptions(), position)


@pytest.fixture(scope="module")
def kafka_server():
    with kafka_cluster() as process:
        yield process


@pytest.fixture(scope="module")
def producer(kafka_server):
    confluent_kafka = pytest.importorskip("confluent_kafka")
    return confluent_kafka.Producer({"bootstrap.servers": kafka_server.hosts, "log_level": 0, "linger.ms": 1})


@pytest.fixture
def topic(kafka_server, producer, monkeypatch):
    monkeypatch.setattr(partition, "GRACE", 0.02)
    monkeypatch.setattr(kafka, "REFRESH", 0.1)
    return Topic(kafka_server, producer)
