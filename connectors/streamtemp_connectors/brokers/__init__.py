"""The parts of the Kafka and Redis sources: addresses, credentials, clients and partitions."""
