"""Surprises, alerts and movers through the commands and over HTTP."""

import csv
import json
import signal

import httpx
import numpy as np
import pyarrow.parquet as pq
import pytest

from streamtemp import Engine
from streamtemp.errors import InputError
from streamtemp.service.alert_file import AlertFile
from tests.anomalies.test_movers import SWITCHERS, switching
from tests.anomalies.traffic import THREE, watched
from tests.cli.test_follow import promptly
from tests.connectors.logs import append
from tests.service.forked import Command
from tests.service.traffic import committed

NEW = ("--window", "1d", "--model", "recency")
WHO = [("burst", "7", "9"), ("fan-out", "3", None), ("swamped", None, "5")]


def write(path, columns, first=0, stop=None):
    rows = "".join("{},{},{}\n".format(*row) for row in list(zip(*columns[:3], strict=True))[first:stop])
    return append(path, ("" if first else "src,dst,time\n") + rows)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def who(alerts):
    return [(own["kind"], *(own.get(end) and str(own[end]) for end in ("src", "dst"))) for own in alerts]


def test_replay_writes_a_surprise_for_each_learned_event(run, tmp_path):
    log = append(write(tmp_path / "log.csv", THREE), "4,4,1704900000\n,4,1704900000\n")
    for name in ("out.csv", "out.csv", "out.parquet"):
        run("replay", log, *NEW, "--surprises", tmp_path / name)
    assert np.array_equal(pq.read_table(tmp_path / "out.parquet")["surprise"], watched(*THREE[:3])[1])
    Engine.replay(log, window="1d", model="recency", surprises=tmp_path / "python.csv", progress=False)
    assert (tmp_path / "python.csv").read_bytes() == (tmp_path / "out.csv").read_bytes()
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["src", "dst", "time", "surprise"]
    assert [row[:3] for row in rows] == np.stack(THREE[:3], axis=1).astype(str).tolist()


def test_surprises_overwrite_neither_a_log_nor_those_that_would_not_be_written_again(run, tmp_path):
    log, out = write(tmp_path / "log.csv", THREE), tmp_path / "out.csv"
    assert "something other" in run("replay", log, *NEW, "--surprises", log, fails=True)
    assert "must end in" in run("replay", log, *NEW, "--surprises", tmp_path / "out.txt", fails=True)
    arguments = "replay", log, *NEW, "--state", tmp_path / "state", "--surprises", out
    run(*arguments)
    assert "Name a new file" in run(*arguments, fails=True)
    assert len(out.read_text().splitlines()) == len(log.read_text().splitlines())


def test_alerts_and_movers_are_queries_and_exports_of_any_state(run, tmp_path):
    for name, columns in (("alerts", THREE), ("movers", switching())):
        run("replay", write(tmp_path / f"{name}.log", columns), *NEW, "--state", tmp_path / name)
        for suffix in ("csv", "parquet"):
            run("export", name, "--state", tmp_path / name, "-o", tmp_path / f"{name}.{suffix}")
    assert who(run("alerts", "--state", tmp_path / "alerts", "--json")) == WHO
    assert who(pq.read_table(tmp_path / "alerts.parquet").to_pylist()) == WHO
    assert "2024-01-05 00:08" in run("alerts", "--state", tmp_path / "alerts")
    found = run("movers", "--state", tmp_path / "movers", "--json")
    assert (
        int(found[0]["node"]) in SWITCHERS
        and pq.read_table(tmp_path / "movers.parquet").to_pylist()[:10] == found
    )
    assert (
        json.loads(next(csv.DictReader((tmp_path / "movers.csv").read_text().splitlines()))["lost"])
        == found[0]["lost"]
    )
    assert "day 12" in run("movers", "--state", tmp_path / "movers", "--since", 12 * 86_400)
    run("export", "alerts", "--state", tmp_path / "movers", "-o", tmp_path / "none.csv")


def test_follow_writes_each_alert_once_and_serves_it(tmp_path):
    log, state, file = tmp_path / "log.csv", tmp_path / "state", tmp_path / "alerts.jsonl"
    arguments = "follow", log, "--state", state, *NEW, "--alerts", file, "--listen", "0"
    write(log, THREE, 0, 3300)
    with Command(tmp_path, *arguments, before=promptly) as command:
        command.until(lambda: committed(state)["read"] == 3300)
        assert who(lines(file)) == WHO[:1] and "Alert at" in command.err  # Its window is still open.
        command.stop(signal.SIGKILL)
    file.rename(tmp_path / "rotated")
    write(log, THREE, 3300)
    with Command(tmp_path, *arguments, before=promptly) as command:
        command.until(lambda: committed(state)["read"] == len(THREE[0]))
        with httpx.Client(base_url=command.address(), trust_env=False, timeout=120) as client:
            assert who(client.get("/alerts").json()) == WHO
            assert 'streamtemp_alerts_total{kind="fan-out"} 1.0' in client.get("/metrics").text
            assert client.get("/movers?k=1").status_code == 200
            assert client.get("/movers?since=soon").status_code == 400
    assert who(lines(file)) == WHO[1:]


@pytest.mark.parametrize("time", [THREE[2], THREE[2] * 1000, THREE[2].astype("datetime64[s]")])
def test_alerts_that_were_written_but_not_committed_are_not_written_again(tmp_path, time):
    path = tmp_path / "alerts.jsonl"
    for stop in (5500, None):
        engine = Engine("1d", "recency", surprises=True)
        file = AlertFile(path, engine)
        engine.push(*(column[:stop] for column in (*THREE[:2], time)))
        file.update(engine)
        append(path, '{"time": 17')  # As a crash might leave it.
    AlertFile(path, engine)
    assert who(lines(path)) == WHO


def test_events_out_of_order_do_not_repeat_an_alert(tmp_path):
    engine = Engine("1d", "recency", surprises=True, lateness="1h")
    file, order = (
        AlertFile(tmp_path / "alerts", engine),
        np.argsort(THREE[2] + np.random.default_rng(0).integers(200, size=len(THREE[2]))),
    )
    for rows in np.array_split(order, 300):
        engine.push(*(column[rows] for column in THREE[:3]))
        file.update(engine)
    assert who(lines(tmp_path / "alerts")) == WHO


@pytest.mark.parametrize("text", ["src,dst,time\n1,2,3", '{"time": 1, "src": 2, "dst": 3}'])
def test_another_file_is_not_taken_for_the_alerts(tmp_path, text):
    with pytest.raises(InputError, match="something other"):
        AlertFile(append(tmp_path / "log", text), Engine(model="recency"))
    assert (tmp_path / "log").read_text() == text
