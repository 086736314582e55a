"""Real brokers on loopback, each in a process of its own so that it can be stopped or frozen."""

import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

# The Python client does not wrap the mock's controls, so they are called in its own librdkafka.
MOCK_CLUSTER = """
import ctypes, sys, confluent_kafka, psutil
kafka = ctypes.CDLL(next(part.path for part in psutil.Process().memory_maps() if "librdkafka" in part.path))
kafka.rd_kafka_new.restype = kafka.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
kafka.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
mock = ctypes.c_void_p(kafka.rd_kafka_mock_cluster_new(ctypes.c_void_p(kafka.rd_kafka_new(0, None, None, 0)), 3))
kafka.rd_kafka_mock_set_controller_id(mock, 1)
print(kafka.rd_kafka_mock_cluster_bootstraps(mock).decode(), flush=True)
for topic in sys.stdin:
    print(kafka.rd_kafka_mock_topic_delete(mock, topic.strip().encode()), flush=True)
"""


def until(condition, patience=20):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def frozen(process):
    """Its connections stay open and nothing answers, as when a cable is pulled."""
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextmanager
def kafka_cluster():
    """librdkafka's mock cluster. A topic is made on first use, with four partitions of about 5 MB."""
    if sys.platform != "linux":
        pytest.skip("librdkafka is found by its memory map")
    with subprocess.Popen(
        [sys.executable, "-c", MOCK_CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            process.hosts = process.stdout.readline().strip()
            yield process
        finally:
            process.kill()


def delete_topic(cluster, name):
    print(name, file=cluster.stdin, flush=True)
    assert cluster.stdout.readline() == "0\n"


@contextmanager
def redis_server(folder, *settings, port=None):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    port, log = port or free_port(), folder / "redis.log"
    log.write_text("")
    command = [
        "redis-server",
        "--bind",
        "127.0.0.1",
        "--port",
        port,
        "--save",
        "",
        "--logfile",
        log,
        *settings,
    ]
    with subprocess.Popen(list(map(str, command)), cwd=folder) as process:
        try:
            until(lambda: "Ready to accept" in log.read_text())
            process.port = port
            yield process
        finally:
            process.kill()
