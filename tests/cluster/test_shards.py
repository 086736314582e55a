"""Engines on real worker processes, each compared bit for bit with an engine in one process."""

import copy
import json
import shutil
import signal
import socket
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from streamtemp import Engine
from streamtemp.cli import main
from streamtemp.cluster import actor_pool as pool
from streamtemp.cluster import scheduler, shards
from streamtemp.cluster.calls import Call
from streamtemp.errors import ClusterError, SettingsError, StateError
from streamtemp.retrieval import index
from streamtemp.store import directory
from streamtemp.store.manifest import generations
from streamtemp.store.table_files import write_tables
from tests.anomalies.traffic import THREE
from tests.connectors.brokers import until
from tests.streams import outcome, planted

SETTINGS = {"dim": 8, "base.iterations": 2, "refit": 0.6}
SRC, DST, TIME, _ = planted(nodes=14_000, events=30_000, days=5)  # Nodes enough for three shards.
WEIGHT = np.random.default_rng(0).lognormal(size=len(SRC))


def learned(rows=slice(None), weighted=False, **options):
    engine = Engine("1d", "retrofit", settings=SETTINGS | options.pop("settings", {}), **options)
    engine.push(SRC[rows], DST[rows], TIME[rows], WEIGHT[rows] if weighted else None)
    return engine


def answers(engine):
    user, items = engine.nodes("src")[-1], engine.nodes("dst")[::37]
    return outcome(engine) | {
        "unseen": engine.recommend_many([user, -5, *engine.nodes("src")[:3]], 7, exclude_seen=True),
        "filtered": [engine.recommend(user, allow=items[:3]), engine.recommend(user, exclude=items)],
        "basket": engine.recommend(basket=items[:3]),
        "similar": engine.similar(items[-1], side="dst"),
        "rank": engine.rank(user, [-5, *items], exclude_seen=True),
        "reasons": engine.explain(user, items[:5]),
        "moved": engine.vector_table(changed_since=3)["node"].to_pylist(),
        "trajectories": engine.trajectories().to_pylist(),
    }


def kill_a_worker_during(monkeypatch, *moments):
    """At each (function, window) in turn, the last shard's process is killed as it gets that call."""
    perform, waiting = pool.ActorPool.perform, list(moments)

    def fatal(self, calls):
        call = calls.get(last := len(self.shares) - 1)
        if waiting and call and (getattr(call.function, "__name__", ""), call.window) == waiting[0]:
            waiting.pop(0)
            calls = calls | {last: Call(signal.raise_signal, (signal.SIGKILL,))}
        return perform(self, calls)

    monkeypatch.setattr(pool.ActorPool, "perform", fatal)
    return waiting


def content(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    assert not stopped.value.code


def test_a_state_goes_from_no_workers_to_three_to_two_and_back(workers, tmp_path):
    for rows, count in ((slice(7000), 0), (slice(7000, 19_000), 3), (slice(19_000, 25_000), 2)):
        with learned(rows, state=tmp_path, cluster=workers(count) if count else None) as engine:
            engine.checkpoint()
    assert len(list(tmp_path.glob("checkpoint-*-*.arrow"))) == 3 + 2 and not list(tmp_path.glob("*recovery*"))
    with learned(slice(25_000, None), state=tmp_path) as engine:
        assert answers(engine) == answers(learned())

    max(tmp_path.glob("checkpoint-*-*.arrow")).write_bytes(b"damaged")
    with Engine.open(tmp_path, read_only=True, cluster=workers(2)) as reader:
        assert answers(reader) == answers(learned(slice(19_000)))


def test_shards_load_a_journals_changes_and_add_their_events_to_it(workers, tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "SMALLEST", 10**9)
    with learned(slice(7000), state=tmp_path) as engine:
        engine.checkpoint()
        engine.push(SRC[7000:13_000], DST[7000:13_000], TIME[7000:13_000])
        engine.checkpoint()
    with learned(slice(13_000, 14_000), state=tmp_path, cluster=workers(2)) as engine:
        assert answers(engine) == (expected := answers(learned(slice(14_000))))
    assert generations(tmp_path) == [2, 1] and answers(Engine.open(tmp_path, read_only=True)) == expected


def test_a_forgotten_node_is_in_no_file(workers, tmp_path):
    src, dst = (np.char.mod("node-%05d", column[:13_000]) for column in (SRC, DST))
    outcomes, node = [], str(src[11_000])
    for state, cluster in ((tmp_path / "one", None), (tmp_path / "many", workers(2))):
        with Engine("1d", "retrofit", settings=SETTINGS, state=state, cluster=cluster) as engine:
            engine.push(src, dst, TIME[:13_000])
            engine.checkpoint()
            assert node.encode() in content(state) and engine.forget(node)
            assert node.encode() not in content(state)
            outcomes.append(outcome(engine))
        outcomes.append(outcome(Engine.open(state, read_only=True)))
    assert outcomes == outcomes[:1] * 4


def test_a_worker_killed_in_a_window_and_in_a_refit_changes_nothing(workers, monkeypatch, caplog):
    monkeypatch.setattr(shards, "LOG_BYTES", 2**19)  # With no state directory, the shards still get saved.
    waiting = kill_a_worker_during(monkeypatch, ("multiply", 2), ("raise_to", 3))
    with learned(cluster=workers(2)) as engine:
        assert not waiting and caplog.text.count("Rebuilding the shards") == 2
        assert answers(engine) == answers(learned())


def test_the_commands_outlive_a_worker_that_never_returns(
    lone_worker, running, monkeypatch, tmp_path, capsys
):
    write_tables(log := tmp_path / "log.csv", iter([pa.table({"src": SRC, "dst": DST, "time": TIME})]))
    address, results, perform = running.scheduler_address, [], pool.ActorPool.perform
    monkeypatch.setattr(shards, "_GRACE", 0)

    def fatal(self, calls):
        if any(call.window == 3 for call in calls.values()):
            lone_worker.kill()
        return perform(self, calls)

    monkeypatch.setattr(pool.ActorPool, "perform", fatal)
    for name, cluster in (("one", []), ("many", ["--cluster", address])):
        state, settings = (
            ["--state", tmp_path / name, *cluster],
            [f"--set={k}={v}" for k, v in SETTINGS.items()],
        )
        run("replay", log, "--window", "1d", "--model", "retrofit", "--json", *settings, *state)
        status = json.loads((printed := capsys.readouterr()).out)
        run("recommend", SRC[0], "--json", *state)
        run("export", "vectors", "-o", tmp_path / f"{name}.parquet", *state)
        results.append(
            (status, capsys.readouterr().out, pyarrow.parquet.read_table(tmp_path / f"{name}.parquet"))
        )
    assert "Going on with 1 of the workers" in printed.err
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (1, {}),
        (2, {"undirected": True, "max_nodes": 8000, "settings": {"scorer": "hadamard"}}),
        (3, {"bipartite": True, "weighted": True}),
    ],
)
def test_shards_change_no_bit_of_any_score_or_answer(count, options, workers, monkeypatch):
    monkeypatch.setattr(index, "EXACT", 5000)
    with learned(**options, cluster=workers(count)) as engine:
        assert answers(engine) == answers(learned(**options))
        assert engine.status()["dropped_nodes"] or "max_nodes" not in options
        with pytest.raises(StateError, match="cannot be copied"):
            copy.deepcopy(engine)
    with pytest.raises(ClusterError, match="closed"):
        engine.score(1, 2)


@pytest.mark.parametrize(
    ("model", "options", "named"),
    [
        ("blend", {}, "blend"),
        ("retrofit", {"settings": {"base": "tsvd"}}, "retrofit"),
        ("retrofit", {"rivals": {"static": {}}}, "static"),
    ],
)
def test_a_model_that_cannot_shard_says_so_before_it_connects(model, options, named):
    with pytest.raises(SettingsError, match=f"The model {named} cannot be spread over a cluster"):
        Engine("1d", model, **options, cluster="no address at all")


def test_an_unreachable_scheduler_is_a_clear_error_that_leaves_the_state_free(monkeypatch, tmp_path):
    monkeypatch.setattr(scheduler, "TIMEOUT", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="No Dask scheduler answers"):
            Engine("1d", "retrofit", state=tmp_path, cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    Engine("1d", "retrofit", state=tmp_path).close()


@pytest.mark.parametrize("origin", ["This process", "The worker"])
def test_a_worker_without_a_direct_route_is_named_at_the_start(workers, running, monkeypatch, origin):
    """The last worker's address is replaced by a port on which nothing listens, for the client or for its peer."""
    address, create, call = workers(2), pool._Caller.__init__, pool._Caller.call
    earlier = set(running.scheduler.tasks)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        closed = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"

        def cut_off_client(self, client, addresses, is_alive):
            create(self, client, [addresses[0], addresses[1]._replace(worker=closed)], is_alive)

        def cut_off_peer(self, method, arguments):
            if method == "start":
                share, bipartite, (first, last), _ = arguments[0]
                arguments[0] = share, bipartite, [first, last._replace(worker=closed)], 1
            return call(self, method, arguments)

        if origin == "This process":
            monkeypatch.setattr(scheduler, "TIMEOUT", 2)
            monkeypatch.setattr(pool._Caller, "__init__", cut_off_client)
        else:
            monkeypatch.setattr(pool._Caller, "call", cut_off_peer)
        with pytest.raises(
            ClusterError, match=f"{origin} .*cannot reach the worker {closed}. .* direct route"
        ):
            Engine("1d", "retrofit", cluster=address)
    until(lambda: set(running.scheduler.tasks) <= earlier)


def test_closing_an_engine_frees_its_shards_and_leaves_the_programs_own_client_alone(workers, running):
    def actors():
        return set().union(*own.run(lambda dask_worker: set(dask_worker.state.actors)).values())

    with running.get_client() as own:
        address, earlier = (
            workers(2),
            actors(),
        )  # The query commands leave their shards until the process ends.
        with learned(slice(7000), cluster=address):
            assert len(actors() - earlier) == 2
        until(lambda: actors() <= earlier)
        assert own.submit(abs, -1).result() == 1


@pytest.mark.parametrize("count", [0, 1])
def test_a_state_that_a_cluster_of_version_0_2_wrote_goes_on(workers, tmp_path, count):
    """Two workers wrote it, after the same kind of events at the times 0 to 129."""
    state, time = shutil.copytree(Path(__file__).parent / "format-2", tmp_path / "state"), np.arange(130, 200)
    cluster = workers(count) if count else None
    with Engine.open(state, cluster=cluster) as engine:
        assert len(engine.nodes("src")) == 18 and engine.recommend(0, 1)
        engine.push(time % 7, 7 + time % 11, time)
        engine.flush()
        assert (engine.status()["events"]["learned"], engine.status()["windows"]) == (200, 5)
        engine.checkpoint()
        learned = outcome(engine)
    assert outcome(Engine.open(state, read_only=True)) == learned


def test_retractions_and_merges_give_the_same_on_shards(workers):
    results = []
    for cluster in (None, workers(3)):
        with learned(np.s_[:18_000], cluster=cluster) as engine:
            engine.retract(SRC[:300], DST[:300])
            engine.merge(SRC[300:340], into=[*SRC[340:360], *range(-20, 0)])
            at_once = engine.recommend_many(SRC[:400:10], 5, exclude_seen=True)
            engine.push(SRC[18_000:], DST[18_000:], TIME[18_000:]), engine.flush()
            results.append((at_once, answers(engine)))
    assert results[0] == results[1]


def test_alerts_and_movers_are_those_of_one_process(workers):
    def found(**options):
        with Engine("1d", "recency", surprises=True, **options) as engine:
            reports, early = engine.push(*THREE[:3]), engine.alerts()
            return [report.surprises for report in reports], early, engine.movers()

    assert found(cluster=workers(2)) == found()
