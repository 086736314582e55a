from tests.connectors.kafka_topics import kafka_server, producer, topic  # noqa: F401
