"""Commits append what is new, and whoever reads them gets the writer's bits."""

import copy
import gc
import weakref

import numpy as np
import psutil
import pyarrow as pa
import pytest

from streamtemp import Engine, Model
from streamtemp.engine.learner import Learner
from streamtemp.errors import StateError
from streamtemp.service.replica import Replica
from streamtemp.store import arrow_files, delta, directory, journal
from streamtemp.store.manifest import generations
from tests.store.failures import FAULTS, after_failure, bits, in_parts, run, watched
from tests.streams import outcome, planted

SRC, DST, TIME, _ = planted()
T = 1_700_006_400


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def reader(folder):
    return Engine.open(folder, read_only=True)


@pytest.fixture
def roomy(monkeypatch):
    monkeypatch.setattr(directory, "SMALLEST", 10**9)


class Untidy(Model):
    """Changes its state in every way that a model can, and declares none of them."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.counts, self.kept = self.table("counts", (3,), np.int16), {}

    def learn(self, snapshot, train=True):
        np.add.at(self.counts.values[:, 1], snapshot.dst, 1)
        number, draw = snapshot.number, np.random.default_rng(snapshot.number)
        self.kept = {
            "grown": np.append(
                self.kept.get("grown", np.zeros(0, np.float32)), snapshot.src.astype(np.float32)
            ),
            "zeros": np.zeros(draw.integers(400), np.uint8),
            "negated": (-1.0) ** number * np.arange(64, dtype=np.float32).reshape(8, 8).T,
            "retyped": np.ones(40, [bool, np.int64][number % 2]),
            "texts": pa.array(["é" * (place % 7) for place in range(draw.integers(99))], pa.string()),
            "nested": pa.array([[number], None]),
            f"passing {number % 3}": {"scalar": np.array(number), "plain": [number, None]},
        }

    def score(self, src, dst):
        return self.counts.read(dst)[:, 1].astype(float)

    def candidates(self, src, k):
        return self.network.pool[:k]

    def state(self):
        return self.kept

    def restore(self, state):
        self.kept = state


def anything(engine, draw, now):
    """Make one of the calls that write, with events of any kind. Returns the stream's time after it."""
    count, kind = int(draw.choice([1, 3, 40, 400])), draw.integers(12)
    src, dst = (
        [f"n{node}" for node in draw.integers(now // 3000 % 900, now // 3000 % 900 + 60, count)] for _ in "ab"
    )
    time = now + np.sort(draw.integers(0, 4 * count, count))
    if kind == 0:
        engine.flush() if draw.random() < 0.3 else engine.advance(now)
    elif kind == 1:
        engine.push(src[0], [dst[0], None, dst[0]], [now + 9000, now, now - 9000])
    elif kind == 2:
        engine.push(src, dst, time, draw.integers(0, 3, count))
    elif kind < 7:
        for event in zip(src[:40], dst, time.tolist(), strict=False):
            engine.push(*event)
        if kind == 3:
            engine.push(src[0], src[0], now) if draw.random() < 0.7 else copy.deepcopy(engine)
    else:
        engine.push(src, dst, time)
    return int(time[-1])


@pytest.mark.parametrize(
    "options",
    [
        {"model": "blend", "max_nodes": 100},
        {"model": "retrofit", "lateness": "3h", "bipartite": True},
        {"model": Untidy, "window": "300events"},
    ],
    ids=["blend", "lateness", "untidy"],
)
def test_readers_and_later_writers_get_the_writers_bits(tmp_path, options, roomy, monkeypatch):
    monkeypatch.setattr(delta, "_RECORD", 50)
    options, draw, now = {"window": "1h"} | options, np.random.default_rng(0), T
    engine, calm = Engine(**options, state=tmp_path), Engine(**options)
    engine.checkpoint()
    replica = Replica(tmp_path)
    following = replica.engine
    for step in range(70):
        anything(calm, np.random.default_rng(step), now)
        now = anything(engine, np.random.default_rng(step), now)
        if draw.random() < 0.8:
            engine.checkpoint(step)
            if draw.random() < 0.2:
                replica.refresh()
                written = bits(engine)
                engine.close()
                engine = Engine(**options, state=tmp_path)
                assert bits(following) == bits(engine) == written and following.position == step
                assert outcome(engine) == outcome(calm)
    engine.close(commit=False)
    assert replica.engine is following and generations(tmp_path) == [2, 1] and calm.status()["windows"] > 5


@pytest.mark.parametrize("model", ["retrofit", Untidy])
def test_a_reader_that_maps_the_checkpoint_gets_the_writers_bits_and_never_changes_the_file(
    tmp_path, model, roomy, monkeypatch
):
    monkeypatch.setattr(arrow_files, "_LEAST_ARRAY", 1)
    monkeypatch.setattr(arrow_files, "_LEAST_FILE", 1)
    with Engine("100events", model, state=tmp_path) as engine:
        engine.push(SRC[:250], DST[:250], TIME[:250])
        engine.checkpoint()
        replica, saved = Replica(tmp_path), (tmp_path / "checkpoint-00000002.arrow").read_bytes()
        for part in np.split(np.arange(250, 1450), 12):
            engine.push(SRC[part], DST[part], TIME[part])
            engine.checkpoint()
            replica.refresh()
            assert bits(replica.engine) == bits(reader(tmp_path)) == bits(engine)
        assert (tmp_path / "checkpoint-00000002.arrow").read_bytes() == saved
        assert any("checkpoint-00000002" in region.path for region in psutil.Process().memory_maps())


def test_opening_learns_nothing(tmp_path, roomy, monkeypatch):
    run(tmp_path, in_parts(SRC, DST, TIME, [400] * 6), "retrofit")
    monkeypatch.setattr(Learner, "learn", None)
    assert reader(tmp_path).status()["windows"] == 7


@pytest.mark.parametrize("lateness", ["0", "30d"])
def test_a_commit_of_one_event_writes_little_however_large_the_state_and_its_open_window(tmp_path, lateness):
    with Engine("1d", "recency", lateness=lateness, state=tmp_path) as engine:
        nodes = np.arange(100_000)
        for day in range(2):
            engine.push(nodes, nodes + 1, T + 86_400 * day)
        files = [{"path": f"logs/{number}.csv", "note": "a}, b", "offset": 0} for number in range(2000)]
        engine.checkpoint({"files": files})
        sizes = [size(tmp_path)]
        for number in range(100):
            engine.push(number, 7, T + 86_400 + number)
            files[-1]["offset"] = number
            engine.checkpoint({"files": files})
            sizes.append(size(tmp_path))
        assert np.diff(sizes).max() < 20_000 and sizes[-1] - sizes[0] < 100 * 3000
        assert len(engine._directory._journal._commits) < 20
        assert reader(tmp_path).status() == engine.status() and reader(tmp_path).position == {"files": files}


def test_large_commits_to_an_open_window_write_each_event_once(tmp_path, roomy):
    with Engine("1d", "recency", state=tmp_path) as engine:
        engine.checkpoint()
        for _ in range(10):
            engine.push(np.arange(40_000), 40_000, T)
            engine.checkpoint()
        assert size(tmp_path) < 400_000 * 36 and bits(reader(tmp_path)) == bits(engine)


def test_a_closed_window_writes_its_own_rows_and_not_the_others(tmp_path):
    with Engine("1d", "retrofit", settings={"dim": 16}, state=tmp_path) as engine:
        nodes = np.arange(30_000)
        engine.push(nodes, nodes + 1, T)
        for day in range(1, 4):
            before = size(tmp_path) if day > 1 else 0
            engine.push(nodes[::3000] + day, nodes[::3000] + 9, T + 86_400 * day)
            engine.flush()
            engine.checkpoint()
        assert size(tmp_path) - before < before / 40


def test_the_journal_is_compacted_when_it_is_about_as_large_as_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "SMALLEST", 0)
    monkeypatch.setattr(journal, "_RECORD_COST", 0)
    run(tmp_path, in_parts(SRC, DST, TIME, [50] * 48), "recency")
    older = generations(tmp_path)[1]
    log, checkpoint = (
        next(tmp_path.glob(f"{kind}-{older:08}*")).stat().st_size for kind in ("journal", "checkpoint")
    )
    assert 2 < older < 24 and checkpoint / 2 < log < 2 * checkpoint


def test_nothing_is_written_while_nothing_changes(tmp_path):
    run(tmp_path, parts := in_parts(SRC, DST, TIME, [400] * 2), "recency")
    with watched() as calls:
        run(tmp_path, parts, "recency")
    assert calls == []


PARTS = in_parts(SRC, DST, TIME, [400, *[1] * 8, 300, 300, 300])


def test_a_failure_at_any_step_of_the_journal_or_of_a_compaction_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "SMALLEST", 400_000)
    with watched() as calls:
        run(tmp_path / "calm", PARTS, "recency")
    expected = outcome(reader(tmp_path / "calm"))
    assert calls.count(("rename", ".part")) >= 3 and calls.count(("write", ".log")) >= 12
    for step in range(len(calls)):
        fault = FAULTS[step % len(FAULTS)]
        assert after_failure(tmp_path / str(step), PARTS, "recency", step, fault, step % 2) == expected, step


def test_a_journal_cut_short_anywhere_opens_at_its_last_whole_commit(tmp_path, roomy, caplog):
    run(tmp_path, in_parts(SRC, DST, TIME, [200, 5, 400, 5]), "recency")
    log = max(tmp_path.glob("journal-*"))
    content, positions = log.read_bytes(), []
    for length in np.linspace(0, len(content), 60, dtype=int):
        log.write_bytes(content[:length])
        positions.append(reader(tmp_path).position)
    log.write_bytes(content + bytes(8))  # The end of a record that was cut short can look like any offset.
    positions.append(reader(tmp_path).position)
    assert positions == sorted(positions) and set(positions) == {1, 2, 3, 4} and "damaged" not in caplog.text


@pytest.mark.parametrize("where", [0.001, 0.99, None], ids=str)
def test_a_damaged_or_missing_journal_is_reported_and_loses_nothing(tmp_path, roomy, caplog, where):
    run(tmp_path, parts := in_parts(SRC, DST, TIME, [200, 400, 5]), "recency")
    expected, log = bits(reader(tmp_path)), max(tmp_path.glob("journal-*"))
    content = bytearray(log.read_bytes())
    log.unlink()
    if where:
        content[int(where * len(content))] ^= 1
        log.write_bytes(content)
    assert reader(tmp_path).position < 3 and "damaged" in caplog.text
    run(tmp_path, parts, "recency")
    assert bits(reader(tmp_path)) == expected


def test_a_replica_lets_go_of_a_commit_that_the_writer_took_back(tmp_path, monkeypatch):
    with Engine("1d", "recency", state=tmp_path) as engine:
        engine.checkpoint(0)
        replica = Replica(tmp_path)

        def fail(_):
            replica.refresh()
            raise OSError

        engine.push(1, 2, T)
        with monkeypatch.context() as patch, pytest.raises(StateError):
            patch.setattr("os.fsync", fail)
            engine.checkpoint(1)
        engine.push(2, 3, T)
        engine.checkpoint(2)
        replica.refresh()
        assert bits(replica.engine) == bits(engine)


@pytest.mark.parametrize("model", ["blend", "retrofit", "homo-lt", "heter-lt", "bcgd", "static", "recency"])
def test_a_replica_and_a_dropped_engine_free_their_arrays_without_the_garbage_collector(
    tmp_path, model, roomy
):
    def used(engine):
        engine.recommend(int(SRC[0]), exclude_seen=True)
        learner = engine._learner
        return [
            weakref.ref(part) for part in (learner.network.nodes, learner.network.nodes.sides, learner.model)
        ]

    parts = in_parts(SRC, DST, TIME, [700, 400])
    run(tmp_path, parts, model, until=1)
    gc.disable()
    try:
        replica = Replica(tmp_path)
        references = used(replica.engine)
        with Engine.open(tmp_path) as writer:
            writer.push(*parts[1])
            writer.checkpoint(2)
            replica.refresh()
            assert bits(replica.engine) == bits(writer)
        references += [*used(replica.engine), *used(writer), weakref.ref(writer._learner)]
        del replica, writer
        assert [reference() for reference in references] == [None] * len(references)
    finally:
        gc.enable()
