"""What is committed when an engine is closed, interrupted or forked, and what is said of rejects."""

import copy
import os
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from itertools import count

import numpy as np
import pyarrow as pa
import pytest

from streamtemp import Engine, stop_signals
from streamtemp.engine import writer
from streamtemp.errors import StateError
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.source import SourceBatch
from streamtemp.service.endpoint import Endpoint

T = 1_700_006_400


def opened(folder):
    return Engine("1d", "recency", state=folder)


def saved(folder):
    return Engine.open(folder, read_only=True).status()["events"]


def test_closing_commits_for_a_caller_that_does_not(tmp_path, caplog):
    with opened(tmp_path) as engine:
        engine.push(1, [2, 3], T)
    engine = opened(tmp_path)
    engine.push(1, 4, T)
    engine.close()
    engine.close()
    with opened(tmp_path) as engine:
        engine.flush()
    assert saved(tmp_path)["learned"] == 3 and not caplog.records


@pytest.mark.parametrize(
    "why", ["an exception", "a position", "a checkpoint", "a batch with a position", "told"]
)
def test_closing_commits_nothing_where_the_events_will_come_again(tmp_path, caplog, why):
    with opened(tmp_path) as engine:
        engine.checkpoint(7 if why == "a position" else None)
    with suppress(ZeroDivisionError), opened(tmp_path) as engine:
        if why == "a checkpoint":
            engine.checkpoint()
        events = EventBatch(pa.array([1, 2]), pa.array([3, 4]), np.array([T, T]) * 10**6)
        engine.feed(SourceBatch(events, 2 if "batch" in why else None, "s"))
        if why == "told":
            engine.close(commit=False)
        assert 1 / (why != "an exception")
    assert saved(tmp_path)["read"] == 0
    assert ("2 events since the last checkpoint were not committed" in caplog.text) == (why != "told")


def test_a_checkpoint_without_a_position_keeps_the_saved_one(tmp_path):
    with opened(tmp_path) as engine:
        engine.push(1, [2, 3], T)
        engine.finish({"offset": 1500})
    with opened(tmp_path) as engine:
        engine.forget(2)
        engine.checkpoint()
        assert saved(tmp_path)["learned"] == 1  # Readers still see the replay's last window closed.
        engine.push(1, 4, T)
        engine.checkpoint()
    assert Engine.open(tmp_path, read_only=True).position == {"offset": 1500}


def interrupted(call, handler, moment):
    """Make a call, and run a handler inside it as a signal would, at its line of this number. Says if it did."""
    lines = count()

    def trace(frame, event, _):
        if "streamtemp" not in frame.f_globals.get("__name__", ""):
            return None
        if event == "line" and next(lines) == moment:
            sys.settrace(None)
            handler()
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(before)
    return next(lines) > moment


@pytest.mark.parametrize("raises", [False, True], ids=["handler", "Ctrl-C"])
@pytest.mark.parametrize(
    ("events", "stride"), [((1, 2, T + 9), 1), (([1, 2, 3, 4], 9, T + 86_400), 47)], ids=["one", "a window"]
)
def test_a_checkpoint_in_a_signal_handler_or_after_ctrl_c_commits_a_whole_state_or_none(
    tmp_path, raises, events, stride
):
    seen = set()
    for moment in count(0, stride):
        with opened(folder := tmp_path / str(moment)) as engine:
            engine.push(1, [2, 3, 4], T)
            engine.checkpoint()
            engine.push(5, 6, T)

            def checkpoint(engine=engine):
                with suppress(StateError):
                    engine.checkpoint()

            def ctrl_c():
                raise KeyboardInterrupt

            try:
                if not interrupted(
                    lambda engine=engine: engine.push(*events), ctrl_c if raises else checkpoint, moment
                ):
                    break
            except KeyboardInterrupt:
                checkpoint()
        fates = saved(folder)
        assert fates["read"] == fates["learned"] + fates["pending"]
        seen.add(fates["read"])
    assert {3, 4} <= seen <= {3, 4, 4 + np.size(events[0])}


def test_stop_signals_lets_a_loop_commit_all_that_it_pushed(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    with stop_signals() as stopping, opened(tmp_path) as engine:
        for day in count():
            interrupted(
                lambda day=day: engine.push([1, 2, 3, 4], 9, T + 86_400 * day),
                lambda: signal.raise_signal(signal.SIGTERM),
                300 if day == 3 else -1,
            )
            if stopping():
                break
    assert saved(tmp_path)["read"] == 16 and signal.getsignal(signal.SIGTERM) == before


FORKS = """
import copy, os, sys, threading, time
import numpy as np, threadpoolctl
from streamtemp import Engine
from streamtemp.errors import StateError
from streamtemp.numeric.threads import serial_blas

engine, draw, days, threads = Engine(state=sys.argv[1]), np.random.default_rng(0), [], set()

def day():
    engine.push(draw.integers(0, 50, 3000), draw.integers(50, 100, 3000), 1_700_006_400 + len(days) * 86400)
    days.append(engine.checkpoint())

def learn():
    with serial_blas():
        threads.update(pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")
    while True:
        day()

def child():
    assert len(engine.recommend(1)) == 10
    for write in (engine.checkpoint, engine.flush, lambda: engine.push(1, 2, 3), lambda: engine.forget(1)):
        try:
            write()
            os._exit(1)
        except StateError as error:
            assert "fork" in str(error)
    engine.close()
    os._exit(0)

for _ in range(3):
    day()
engine.recommend(1)
threading.Thread(target=learn, daemon=True).start()
for _ in range(24):
    time.sleep(0.02)
    assert os.waitpid(os.fork() or child(), 0)[1] == 0
before = len(days)
while len(days) < before + 2:
    time.sleep(0.01)
try:
    Engine.open(sys.argv[1])
except StateError as error:
    print(threads, error, flush=True)
os._exit(0)
"""


def test_a_forked_child_may_ask_but_not_write_and_the_parent_goes_on_learning(tmp_path):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2", "PYTHONPATH": os.pathsep.join(sys.path)}
    ended = subprocess.run(
        [sys.executable, "-c", FORKS, tmp_path], env=environment, capture_output=True, text=True, timeout=600
    )
    assert ended.stdout.startswith("{1} Another writer"), ended.stderr


APPLICATION = """
import threading, time
from streamtemp import Engine, StreamtempError

engine = Engine("1", "recency", state="state")

def learn(step):
    engine.push("ann", [f"n{step}"] * 4, step)
    engine.checkpoint(step)

learn(0), learn(1), engine.recommend("ann")
threading.Thread(target=lambda: [learn(step) for step in range(2, 10**6)], daemon=True).start()

def app(environ, start):
    start("200 OK", [])
    try:
        engine.push("ann", "worker", 0)
    except StreamtempError as error:
        return [f"{engine.recommend('ann', 1)[0][0]} {error}".encode()]
"""


def test_workers_that_gunicorn_forks_from_a_learning_master_answer_and_cannot_write(tmp_path):
    pytest.importorskip("gunicorn")
    (tmp_path / "shop.py").write_text(APPLICATION)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "HOME": str(tmp_path)}
    with Endpoint("127.0.0.1", 0).bind() as listener:
        options = [
            "--preload",
            "--workers",
            "2",
            "--max-requests",
            "1",
            "--bind",
            f"fd://{listener.fileno()}",
        ]
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options, "shop:app"],
            cwd=tmp_path,
            env=environment,
            pass_fds=[listener.fileno()],
        )
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            answers = [direct.open(address, timeout=300).read().decode().split(maxsplit=1) for _ in range(6)]
            position = Engine.open(tmp_path / "state", read_only=True).position
            while Engine.open(tmp_path / "state", read_only=True).position == position:
                assert server.poll() is None
                time.sleep(0.05)
        finally:
            server.terminate()
            server.wait()
    assert all("inherited through a fork" in refusal for _, refusal in answers)
    assert len({newest for newest, _ in answers}) > 1


def test_a_copy_has_the_metrics_that_are_already_in_files(tmp_path):
    with opened(tmp_path) as engine:
        engine.push(1, 2, T), engine.flush(), engine.checkpoint()
        assert copy.deepcopy(engine).metrics() == engine.metrics() and len(engine.metrics()) == 3


def test_a_run_of_rejects_is_reported_at_once_and_then_seldom(caplog):
    engine = Engine("1d", "recency")
    engine.push([None if row % 50 == 0 else 1 for row in range(500)], 2, T)
    assert not caplog.records
    engine.push(1, 2, [T] * 2000)
    for _ in range(400):
        engine.push(None, 2, T)
    engine.push(1, 2, [T] * 2000)
    engine.push(1, [None] * 3, T)
    counts = [int(record.args[0]) for record in caplog.records]
    assert counts == [3, 30, 300, 3] and "push, line 2503: the source is missing" in caplog.text


def test_a_flood_of_rejects_waits_on_the_disk_and_counts_only_once_committed(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_SPILL", 100)
    with opened(tmp_path) as engine:
        engine.checkpoint(0)
        for _ in range(5):
            engine.push([None] * 60, 2, T)
            assert len(engine._learner.output_rows.rejects) < 100
        assert len(engine.rejects()) == 300 and len(Engine.open(tmp_path, read_only=True).rejects()) == 0
    with opened(tmp_path) as engine:
        engine.push(None, 2, T)
        engine.checkpoint(1)
    assert len(Engine.open(tmp_path, read_only=True).rejects()) == 1
