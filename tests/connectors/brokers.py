"""Real brokers on loopback, each in a process of its own so that it can be stopped or frozen."""

import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

MOCK_CLUSTER = """
import sys, confluent_kafka
host = confluent_kafka.Producer({"test.mock.num.brokers": 3, "log_level": 0})
print(",".join(f"{broker.host}:{broker.port}" for broker in host.list_topics().brokers.values()), flush=True)
sys.stdin.read()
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
    with subprocess.Popen(
        [sys.executable, "-c", MOCK_CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            process.hosts = process.stdout.readline().strip()
            yield process
        finally:
            process.kill()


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
