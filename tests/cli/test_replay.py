"""The commands, run as a user runs them."""

import csv
import json
import re
import subprocess
import sys
import time

import numpy as np
import pyarrow.parquet as pq
import pytest

from streamtemp import Engine, StreamtempError
from streamtemp.cli import main
from streamtemp.models.registry import MODELS
from streamtemp.sample import drifting_communities, write_log
from tests.streams import outcome


@pytest.fixture
def log(tmp_path):
    write_log(tmp_path / "log.csv", drifting_communities(nodes=100, events=3000, days=10))
    return tmp_path / "log.csv"


def seen_by_readers(state):
    return outcome(Engine.open(state, read_only=True))


def test_help_and_version_import_nothing_heavy():
    code = "import sys, streamtemp.cli; print(sorted({'numba', 'numpy', 'pyarrow'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    version = subprocess.check_output([sys.executable, "-m", "streamtemp", "--version"], text=True)
    assert version.startswith("streamtemp 0.")


def test_collegemsg_has_its_published_counts(run, data):
    status = run("replay", data / "CollegeMsg.txt.gz", "--window", "1d", "--model", "retrofit", "--json")
    assert (status["events"]["learned"], status["nodes"], status["windows"]) == (59_835, 1899, 193)
    assert list(status["metrics"]) == ["retrofit", "edgebank", "recency", "popularity"]


@pytest.mark.parametrize(
    ("file", "count", "edges"),
    [("CollegeMsg.txt.gz", 10, 18_127), ("email-Eu-core-temporal.txt.gz", 30, 81_147)],
)
def test_snapshots_hold_as_many_edges_as_the_papers(run, data, file, count, edges):
    status = run("replay", data / file, "--undirected", "--snapshots", count, "--model", "edgebank", "--json")
    assert (status["windows"], status["edges"]) == (count, edges)


def test_the_same_command_again_learns_nothing_twice(run, log, tmp_path):
    command = "replay", log, "--window", "1d", "--state", tmp_path / "state", "--json"
    first = run(*command)
    assert first == run(*command) == run("status", "--state", tmp_path / "state", "--json")
    assert first["events"]["learned"] == 3000 and first["model"] == "blend"


def test_a_log_replayed_in_two_halves_equals_one_run(run, log, tmp_path):
    run("replay", log, "--window", "1d", "--state", tmp_path / "whole")
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(lines[:1400]))
    run("replay", log, "--window", "1d", "--state", tmp_path / "halves")
    log.write_text("".join(lines))
    run("replay", log, "--state", tmp_path / "halves")
    assert seen_by_readers(tmp_path / "halves") == seen_by_readers(tmp_path / "whole")


@pytest.mark.parametrize(("last", "warned"), [(3600, False), (10**9, True)])
def test_only_a_time_that_is_far_for_this_log_is_warned_of(tmp_path, capsys, last, warned):
    times = 1_700_000_000 + np.cumsum([0, 1, *[600] * 20, last])
    (log := tmp_path / "log.csv").write_text("src,dst,time\n" + "".join(f"a,b,{time}\n" for time in times))
    with pytest.raises(SystemExit):
        main(["replay", str(log), "--window", "1", "--model", "recency"])
    assert ("far past all others" in capsys.readouterr().err) == warned


EAGER = """
from streamtemp.cli import main
from streamtemp.store.policy import CheckpointPolicy

CheckpointPolicy.due = lambda self, left: left > 0
main()
"""


def test_sigkill_at_random_moments_gives_the_uninterrupted_result(run, tmp_path):
    write_log(log := tmp_path / "log.csv", drifting_communities(nodes=2000, events=900_000, days=30))
    command = ["replay", str(log), "--window", "1d", "--model", "retrofit", "--state"]
    run(*command, tmp_path / "calm")
    state, progress = tmp_path / "killed", set()
    for delay in np.random.default_rng(0).uniform(0, 0.15, 5):
        before = max(state.glob("manifest-*.json"), default=None)
        child = subprocess.Popen([sys.executable, "-c", EAGER, *command, state])
        while child.poll() is None and max(state.glob("manifest-*.json"), default=None) == before:
            time.sleep(0.005)
        time.sleep(delay)
        child.kill()
        child.wait()
        progress.add(Engine.open(state, read_only=True).status()["events"]["read"])
    assert min(progress) < 900_000
    run(*command, state)
    assert seen_by_readers(state) == seen_by_readers(tmp_path / "calm")


def test_a_changed_setting_is_refused_with_both_values(run, log, tmp_path):
    command = "replay", log, "--window", "1d", "--model", "retrofit", "--state", tmp_path / "state"
    run(*command, "--set", "alpha=10")
    assert "alpha is 10.0 in the state, but 1.0 here" in run(*command, "--set", "alpha=1", fails=True)


def test_a_state_cut_into_snapshots_cannot_be_extended(run, log, tmp_path):
    command = "replay", log, "--snapshots", "4", "--model", "recency", "--state", tmp_path / "state", "--json"
    assert run(*command) == run(*command)
    log.write_text(log.read_text() + "1,2,1800000000\n")
    assert "cannot take further events" in run(*command, fails=True)
    with Engine.open(tmp_path / "state") as engine, pytest.raises(StreamtempError, match="further events"):
        engine.push("1", "2", 1_800_000_000)


def test_options_may_stand_in_a_toml_file_and_flags_override_them(run, log, tmp_path):
    state, config = tmp_path / "state", tmp_path / "options.toml"
    config.write_text(
        f"window = '2d'\nmodel = 'retrofit'\nundirected = true\nstate = '{state}'\nk = 3\n[set]\ndim = 8"
    )
    assert (
        run("replay", log, "--config", config, "--window", "5d", "--set", "alpha=2", "--json")["window"]
        == "5d"
    )
    assert Engine.open(state, read_only=True, undirected=True).vectors("1").shape == (8,)
    assert len(run("similar", "1", "--config", config, "--json")) == 3
    config.write_text("windw = '1d'")
    assert "windw" in run("replay", log, "--config", config, fails=True)


def test_queries_and_exports_answer_from_the_state(run, log, tmp_path):
    state = "--state", tmp_path / "state"
    log.write_text(log.read_text() + "1,2,noon\n")
    run("replay", log, "--window", "1d", *state)
    engine = Engine.open(tmp_path / "state", read_only=True)
    answer = run("recommend", "1", *state, "-k", "3", "--exclude-seen", "--explain", "--json")
    assert [(row["node"], row["score"]) for row in answer] == engine.recommend("1", 3, exclude_seen=True)
    (stock := tmp_path / "stock.txt").write_bytes(b"\xef\xbb\xbf2\r\n3\r\n\r\n4\r\n")
    assert (
        len(run("recommend", "--basket", "2", "--allow-file", stock, "--exclude", "3", *state, "--json")) == 1
    )
    assert float(run("score", "1", "2", *state)) == run("rank", "1", "2", *state, "--json")[0]["score"]

    def exported(*what):
        run("export", *what, *state, "-o", tmp_path / "out.parquet")
        return pq.read_table(tmp_path / "out.parquet")

    assert exported("vectors").column_names == ["node", "vector"] and len(exported("vectors")) == 100
    assert len(exported("vectors", "--changed-since", "10")) == 0
    assert exported("vectors", "--query") != exported("vectors")
    assert exported("metrics").column_names[:6] == ["window", "start", "end", "model", "events", "edges"]
    assert len(exported("metrics")) == 40 and len(exported("recommendations", "-k", "2")) == 200
    assert exported("rejects").select(["line", "text"]).to_pylist() == [{"line": 3002, "text": "1,2,noon"}]
    run("forget", "1", *state)
    assert "No closed window" in run("similar", "1", *state, fails=True)


def test_ids_stay_text_in_the_terminal_and_in_csv(run, tmp_path):
    state = "--state", tmp_path / "state"
    (log := tmp_path / "log.csv").write_text("src,dst,time\na,=1+1,1\na,[red]x\x1b[2J,2\na,-7,3\n")
    run("replay", log, "--window", "1", *state)
    printed = run("recommend", "a", *state)
    assert "[red]x\\x1b[2J" in printed and "\x1b" not in printed
    run("export", "vectors", *state, "-o", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert {"'=1+1", "-7"} < {row["node"] for row in rows} and len(json.loads(rows[0]["vector"])) == 64


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["replay", "absent.csv"], "No such file"),
        (["replay", "log.csv", "--window", "soon"], "not a length"),
        (["replay", "log.csv", "--set", "alpha"], "NAME=VALUE"),
        (["replay", "log.csv", "--state", "log.csv"], "cannot be a state directory"),
        (["replay", "log.csv", "--set", "dim=8"], "embedding.NAME"),
        (["replay", "log.csv", "--config", "absent.toml"], "error: absent.toml: No such file"),
        (["status", "--state", "nowhere"], "no checkpoint"),
        (["export", "vectors", "--state", "s", "-o", "v.csv", "--allow", "1"], "`export recommendations`"),
        (["export", "metrics", "--state", "s", "-o", "m.csv", "--forecast"], "`export vectors`"),
    ],
)
def test_a_mistake_gets_a_message(run, log, monkeypatch, arguments, message):
    monkeypatch.chdir(log.parent)
    assert message in run(*arguments, fails=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recommend", "2", "--basket", "1", "--basket", "tea"], "Not known as a destination: 'tea'.\n"),
        (
            ["recommend", "--basket", "tea"],
            "Not known as a destination: 'tea'.\nNothing personal is known, so this is what is popular now.\n",
        ),
        (
            ["rank", "ann", "1"],
            "Not known as a source: 'ann'.\nNothing personal is known, so this is what is popular now.\n",
        ),
        (["score", "1", "tea"], "Not known as a destination: 'tea'.\n"),
        (["score", "1", "2"], ""),
    ],
)
def test_a_query_names_the_ids_that_it_does_not_know(run, log, tmp_path, capsys, arguments, message):
    run("replay", log, "--model", "recency", "--state", tmp_path / "state")
    with pytest.raises(SystemExit, match="0"):
        main([*arguments, "--state", str(tmp_path / "state")])
    assert capsys.readouterr().err == message


@pytest.mark.parametrize("command", [["replay", "--model"], ["compare", "--models"]])
def test_snapshots_override_a_window_from_a_file_of_options(run, log, tmp_path, command):
    (config := tmp_path / "options.toml").write_text("window = '1d'")
    assert run(*command, "recency", log, "--config", config, "--snapshots", "3", "--json")["windows"] == 3


def test_the_help_names_every_model(run):
    assert set(MODELS) <= set(re.findall(r"[\w-]+", run("replay", "--help")))


def test_exporting_only_what_changed_keeps_a_copy_current(run, log, tmp_path):
    lines, copy, since = log.read_text().splitlines(keepends=True), {}, 0
    for size in (2450, 2550, 3001):
        log.write_text("".join(lines[:size]))
        run(
            "replay",
            log,
            "--window",
            "1d",
            "--model",
            "retrofit",
            "--set",
            "refit=never",
            "--state",
            tmp_path,
        )
        engine = Engine.open(tmp_path, read_only=True)
        moved, since = engine.vector_table(since), engine.settled_windows
        copy |= zip(*moved.to_pydict().values(), strict=True)
        assert copy == dict(zip(*engine.vector_table().to_pydict().values(), strict=True))
    assert len(engine.vector_table(since)) < 100


def test_a_state_with_a_programs_own_position_is_not_replayed_into(run, log, tmp_path):
    with Engine("1d", "recency", state=tmp_path) as engine:
        engine.checkpoint({"offset": 3})
    assert "its own position" in run("replay", log, "--state", tmp_path, fails=True)
