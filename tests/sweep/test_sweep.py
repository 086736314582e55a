"""Sweeps as they are typed, with real worker processes."""

import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from streamtemp import Engine
from streamtemp.cli import main
from streamtemp.cluster import scheduler
from streamtemp.sample import drifting_communities, write_log
from streamtemp.sweep import workers
from streamtemp.sweep.grid import variants
from streamtemp.sweep.run import perform
from streamtemp.sweep.sweep import SCRATCH, Sweep
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay
from tests.clusters import local_cluster

UNLUCKY = "tests.sweep.mishaps:Unlucky"
SWEEP = "compare log.csv --window 1d --set dim=8"


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "log.csv", drifting_communities(nodes=100, events=10_000, days=10))


@pytest.fixture
def run(capsys):
    def command(line, code=0):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == code, printed.err
        return json.loads(printed.out) if "--json" in line else printed.out, printed.err

    return command


@pytest.fixture
def in_this_process(monkeypatch):
    """For what does not depend on where the runs are performed."""
    monkeypatch.setattr(
        "streamtemp.sweep.sweep.on_processes", lambda runs, _: ((r, perform(r)) for r in runs)
    )


def undisturbed(seed=0, **settings):
    engine = Engine("1d", "retrofit", settings={"dim": 8} | settings, seed=seed)
    with Replay(["log.csv"], ReadOptions()) as source:
        for batch in iter(source.read, None):
            engine.feed(batch)
    engine.flush()
    return engine.status()


def unlucky(mishaps):
    return f"{SWEEP} --models {UNLUCKY} --set marks={Path.cwd()} --grid mishap={mishaps} --json"


def assert_undisturbed(result, *mishaps):
    status = undisturbed()
    rows = {row["grid"]["mishap"]: row["metrics"] for row in result["results"] if row["grid"]}
    assert (set(rows), result["events"]) == (set(mishaps), status["events"])
    for metrics in rows.values():
        assert {name: figure["mean"] for name, figure in metrics.items()}.items() <= status["metrics"][
            "retrofit"
        ].items()


def test_the_table_holds_each_replays_own_figures_with_the_best_first(run, in_this_process):
    result, _ = run(f"{SWEEP} --models retrofit --grid alpha=0.1,10 --seed 5 --seeds 2 --sort new_auc --json")
    means = [row["metrics"]["new_auc"]["mean"] for row in result["results"]]
    assert (len(means), means) == (5, sorted(means, reverse=True))
    rows = {row["grid"].get("alpha", row["model"]): row["metrics"]["mrr"] for row in result["results"]}
    replays = [undisturbed(seed, alpha=10)["metrics"] for seed in (5, 6)]
    assert rows["10"]["runs"] == [metrics["retrofit"]["mrr"] for metrics in replays]
    assert rows["recency"]["spread"] == statistics.stdev(metrics["recency"]["mrr"] for metrics in replays)
    assert not SCRATCH.exists()


def test_a_kept_state_spares_finished_runs_until_the_log_or_a_setting_changes(run, in_this_process):
    line = f"{SWEEP} --models retrofit --state kept --grid alpha=1"
    run(line)
    table, said = run(line + ".0,2")
    assert "1 of them done before" in said
    assert table.splitlines()[3].split()[:3] == ["model", "alpha", "AUC"]
    assert "1 of them done before" in run(line.replace("log.csv", "."))[1]
    assert "done before" not in run(line + " --undirected")[1]
    with Path("log.csv").open("a") as log:
        log.write(Path("log.csv").read_text().splitlines()[-1] + "\nhalf a row\n")
    result, said = run(line + " --json")
    assert "done before" not in said
    assert (result["events"]["read"], result["events"]["rejected"]) == (10_002, 1)
    assert {path.name for path in Path("kept").glob("*/*")} <= {"result.json", "lock"}


def test_local_processes_share_the_cores_and_outlast_every_mishap(run, monkeypatch):
    monkeypatch.setenv("STREAMTEMP_THREADS", "4")
    monkeypatch.setattr(workers, "_ATTEMPTS", 2)
    result, said = run(unlucky("always-die,die,raise,threads") + " --jobs 2", code=1)
    assert_undisturbed(result, "die", "threads")
    assert "resumed after 4,096 events" in said
    assert Path("threads").read_text() == "2"
    errors = [failure["error"] for failure in result["failures"]]
    assert errors == [workers._LOST["error"], "ZeroDivisionError: as planned"]
    assert 'mishaps.py", line' in said


def test_after_ctrl_c_the_same_command_goes_on_where_it_stopped(run):
    line = unlucky("none,stall") + " --jobs 1"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", "streamtemp", *line.split()]
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as sweep:
        while sweep.poll() is None and not (Path("stall").exists() and Path("stall").read_text()):
            time.sleep(0.05)
        os.killpg(sweep.pid, signal.SIGINT)
        said = sweep.communicate(timeout=30)[1]
    assert (sweep.returncode, "Traceback" in said, "1 of 2 runs done" in said) == (130, False, True)
    assert not psutil.pid_exists(int(Path("stall").read_text()))
    result, said = run(line)
    assert "1 of them done before" in said
    assert "resumed after 4,096 events" in said
    assert_undisturbed(result, "none", "stall")
    assert not SCRATCH.exists()


def test_on_a_cluster_a_lost_workers_run_resumes_and_ends_as_if_undisturbed(run, monkeypatch):
    monkeypatch.delenv("STREAMTEMP_THREADS", raising=False)
    with local_cluster(2, allowed_failures=1) as cluster:
        line = f" --cluster {cluster.scheduler_address}"
        result, said = run(unlucky("die,always-die,raise,threads") + line, code=1)
        assert_undisturbed(result, "die", "threads")
        assert "resumed after 4,096 events" in said
        assert Path("threads").read_text() == "1"
        assert [failure["grid"]["mishap"] for failure in result["failures"]] == ["always-die", "raise"]

        cluster.wait_for_workers(2)
        Path("elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
        monkeypatch.syspath_prepend(Path.cwd())
        Path("only_here.py").write_text("from streamtemp.models.baselines import Recency\n")
        assert (
            "cannot run only_here:Recency"
            in run("compare ../log.csv --models only_here:Recency" + line, 1)[1]
        )


def test_a_sweep_says_so_while_it_waits_for_a_cluster_to_get_workers(run, monkeypatch):
    monkeypatch.setattr(workers, "_QUIET", 0.1)
    with local_cluster(0) as cluster:
        monkeypatch.setattr(workers._log, "warning", lambda _: cluster.scale(1))
        table, _ = run(f"compare log.csv --window 1d --models recency --cluster {cluster.scheduler_address}")
    assert "recency" in table


def test_a_folder_that_a_worker_cannot_see_is_refused(tmp_path):
    class Client:
        def run(self, check, probe, on_error):
            with pytest.raises(FileNotFoundError) as fault:
                check(tmp_path / "its own disk" / probe.name)
            return {"worker-1": fault.value}

    with pytest.raises(scheduler.ClusterError, match=r"worker-1 cannot see .* all machines share"):
        scheduler.check_shared(Client(), tmp_path / "state")


def test_an_unreachable_scheduler_is_named_before_the_log_is_read(run, monkeypatch):
    monkeypatch.setattr(scheduler, "TIMEOUT", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        said = run(f"compare absent.csv --models recency --cluster {address}", code=1)[1]
    assert f"No Dask scheduler answers at {address}" in said


def test_a_run_stops_once_its_sweep_has_ended_and_a_second_sweep_is_refused(run):
    with Sweep(Path("kept")) as sweep, Replay(["log.csv"], ReadOptions()) as source:
        sweep.plan(source, variants(["recency"], {}, {}), [0], {"window": "1d"})
        assert "Another sweep is using" in run("compare log.csv --models recency --state kept", code=1)[1]
    assert "cannot see" in perform(sweep.runs[0])["error"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--grid alpha=1,0", "alpha cannot be '0'"),
        ("--seeds 2 --sort speed", "--sort takes one of auc"),
        ("--seeds 2 --window soon", "not a length"),
        ("--seeds 2 -o page.html", "use --json"),
        ("--cluster scheduler", "not a scheduler's address"),
        ("--cluster tcp://127.0.0.1:1 --jobs 2", "--jobs counts local processes"),
        ("--state log.csv", "Cannot use"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(run, options, cause):
    assert cause in run(f"{SWEEP} --models retrofit {options}", code=1)[1]
    assert [path.name for path in Path().iterdir()] == ["log.csv"]
