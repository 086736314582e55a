"""`serve --workers` as real processes."""

import signal
import threading

import httpx
import psutil
import pytest

from streamtemp import Engine
from streamtemp.service import workers
from tests.service.forked import Command, until
from tests.service.traffic import START


def impatient():
    workers.FOLLOWED, workers._HANDOVER = 10_000, 1


@pytest.fixture
def served(tmp_path):
    with Engine("1h", "recency", state=tmp_path / "state") as engine:
        engine.push("ann", "bob", START)
        engine.checkpoint()
        options = "--state", tmp_path / "state", "--listen", "0", "--workers", 2
        with (
            Command(tmp_path, "serve", *options, before=impatient) as serve,
            httpx.Client(base_url=serve.address(), trust_env=False, timeout=120) as client,
        ):
            yield engine, serve, client, psutil.Process(serve.pid)


def test_workers_follow_every_commit_and_no_request_fails_while_they_are_replaced(served):
    engine, serve, client, parent = served
    first, codes, stop = set(parent.children()), [], threading.Event()

    def ask():
        while not stop.wait(0.02):
            codes.append(None)
            codes[-1] = client.get("/recommend?node=ann").status_code

    (asker := threading.Thread(target=ask)).start()
    try:
        for hour, commit in enumerate([engine.checkpoint, engine.checkpoint, lambda: engine.forget("bob")]):
            engine.push(
                "ann", [f"item {hour} {number}" for number in range(1 + 500 * hour)], START + 3600 * hour
            )
            engine.flush(), commit(), engine.checkpoint()
            serve.until(lambda: client.get("/status").json()["events"] == engine.status()["events"])
        serve.until(lambda: len(now := set(parent.children())) == 2 and not now & first)
    finally:
        stop.set()
        asker.join()
    assert set(codes) == {200} and len(first) == 2
    assert f'query_seconds_count{{query="recommend"}} {len(codes)}.0' in client.get("/metrics").text
    assert [
        (row["node"], row["score"]) for row in client.get("/recommend?node=ann").json()
    ] == engine.recommend("ann")
    assert serve.stop(signal.SIGTERM) == 0 and "Traceback" not in serve.err


def test_a_dead_worker_is_replaced_and_none_outlives_the_parent(served):
    _, serve, client, parent = served
    (dead := parent.children()[0]).kill()
    serve.until(lambda: len(now := parent.children()) == 2 and dead not in now)
    assert client.get("/healthz").status_code == 200 and "A worker has died" in serve.err
    children = parent.children()
    serve.send(signal.SIGKILL)
    until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
