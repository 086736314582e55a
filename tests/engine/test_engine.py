"""Pushing events: their forms, their fates, and the limits on nodes."""

import copy
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamtemp import Engine, Model
from streamtemp.errors import InputError, SettingsError, StateError
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.source import SourceBatch
from tests.streams import learned, outcome, planted

SRC, DST, TIME, _ = planted()


@pytest.mark.parametrize("table", [pa.table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("text", [False, True])
def test_any_kind_of_table_gives_what_arrays_give(table, text):
    src, dst = ([str(node) for node in ids] if text else ids for ids in (SRC, DST))
    engine = Engine("1d", "retrofit")
    engine.push_table(table({"user": src, "item": dst, "time": TIME}), src="user", dst="item")
    engine.flush()
    assert outcome(engine) == outcome(learned(src, dst, TIME))


def test_ids_are_opaque_and_come_back_as_given():
    assert sorted(learned(["007", "7"], ["é", "7.0"], 0).nodes()) == ["007", "7", "7.0", "é"]
    assert sorted(learned([-1], [2**63 - 1], 0).nodes()) == [-1, 2**63 - 1]


def test_the_two_sides_of_a_bipartite_network_are_separate_name_spaces():
    engine = learned([7, 7, 8], [7, 9, 9], 0, bipartite=True)
    assert engine.status()["nodes"] == 4 and engine.status()["events"]["skipped"] == 0
    with pytest.raises(InputError, match="both sides"):
        engine.vectors([7])
    assert [node for node, _ in engine.similar(7, side="src")] == [8]


@pytest.mark.parametrize(("undirected", "edges", "reverse"), [(False, 3, 0), (True, 2, 1)])
def test_an_undirected_link_holds_both_ways(undirected, edges, reverse):
    engine = learned([1, 2, 1], [2, 1, 3], 0, "edgebank", undirected=undirected)
    assert (engine.status()["edges"], engine.score(3, 1)[0]) == (edges, reverse)


def test_every_row_has_a_counted_fate_and_only_sound_ones_bring_nodes():
    engine = Engine("1d", "edgebank")
    rows = [("a", "b", 1, 1), ("c", "c", 1, 1), ("d", "e", 1, 0), (None, "f", 1, 1), ("g", "", 1, 1)]
    rows += [("h", "i", None, 1), ("h", "i", 1, -1), ("h", "i", 1, np.nan), ("h", "i", 1, np.inf)]
    engine.push(*zip(*rows, strict=True))
    engine.flush()
    fates = {"read": 9, "learned": 1, "pending": 0, "skipped": 2, "rejected": 6, "late": 0}
    assert engine.status()["events"] == fates and engine.nodes() == ["a", "b"]
    words = ["source", "destination", "time", "negative", "not a number", "infinite"]
    for line, (word, reject) in enumerate(zip(words, engine.rejects().to_pylist(), strict=True), 4):
        assert reject["line"] == line and word in reject["reason"]


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ((["a", ["b"]], ["b", "c"], 5), "one kind"),
        ((["a", "b"], ["c"], 5), "equally long"),
        (("a", "b", "noon"), "Times must be"),
        (("a", "b", 5, "heavy"), "Weights must be"),
        ((1.5, 2.5, 5), "Ids must be"),
        (("\ud800", "b", 5), "ids must be"),
    ],
)
def test_a_malformed_push_is_refused_whole(event, message):
    engine = Engine("1d", "edgebank")
    engine.push("a", "b", [1, 2])
    with pytest.raises(InputError, match=message):
        engine.push(*event)
    assert engine.status()["events"]["read"] == 2 and engine.flush()[0].events == 2


def test_the_caller_may_reuse_its_arrays():
    engine, src, time = Engine("1d", "edgebank"), np.array([1, 2]), np.array([5, 6])
    engine.push(src, 9, time)
    src[:], time[:] = 0, 10**6
    assert engine.flush()[0].start == 0 and sorted(engine.nodes()) == [1, 2, 9]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "nope"}, "no model 'nope'"),
        ({"model": "os:path"}, "not a subclass"),
        ({"model": "retrofit", "settings": {"alfa": 1}}, "no setting 'alfa'.*alpha"),
        ({"model": "retrofit", "settings": {"dim": 0}}, "dim cannot be 0"),
        ({"model": "retrofit", "settings": {"base": "x"}}, "no base 'x'"),
        ({"model": "blend", "settings": {"embedding": "recency"}}, "has no vectors"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(SettingsError, match=message):
        Engine("1d", **options)


@pytest.mark.parametrize("model", ["retrofit", "blend"])
def test_past_the_node_budget_the_longest_idle_are_dropped_and_reported(model, caplog):
    engine, ids = Engine("1", model, max_nodes=200), np.arange(1, 2001)
    reports = engine.push(0, ids, ids // 50) + engine.flush()
    status = engine.status()
    assert status["nodes"] <= 200 and status["nodes"] + status["dropped_nodes"] == 2001
    assert sum(report.dropped_nodes for report in reports) == status["dropped_nodes"]
    assert {0, 1999} <= set(engine.nodes()) and not engine.knows(1) and "longest idle" in caplog.text
    assert {node for node, _ in engine.recommend(0, 500)} == set(engine.nodes()) - {0}


class Failing(Model):
    def learn(self, snapshot, train=True):
        raise ZeroDivisionError

    score = candidates = None


def test_a_half_learned_window_never_reaches_a_checkpoint(tmp_path):
    with Engine("1", Failing, state=tmp_path) as engine:
        with pytest.raises(ZeroDivisionError):
            engine.push("a", "b", [0, 1])
        with pytest.raises(StateError, match="failed half way"):
            engine.checkpoint()


def test_iso_times_may_mix_zones_and_a_blank_one_is_a_reject():
    engine = Engine("1h", "edgebank")
    engine.push("a", "b", ["2024-05-01T09:00", "", "2024-05-01 11:30:00+02:00", "2024-05-01T09:59:59Z"])
    assert [report.events for report in engine.flush()] == [3] and len(engine.rejects()) == 1


def test_a_stated_time_unit_and_the_node_budget_outlast_a_restart(tmp_path):
    for options in ({"time_unit": "ms", "max_nodes": 100}, {}, {}):
        with Engine("1s", "edgebank", state=tmp_path, **options) as engine:
            engine.push(0, range(1, 200), 1000 * (engine.status()["windows"] + 1))
            engine.flush()
            engine.checkpoint()
    assert engine.status()["windows"] == 3 and engine.status()["nodes"] == 90


class Careless(Failing):
    def state(self):
        return {"counts": {7: 2}}


def test_state_that_would_come_back_changed_is_refused(tmp_path):
    with Engine("1", Careless, state=tmp_path) as engine, pytest.raises(StateError, match="keys are text"):
        engine.checkpoint()


WRITES = [
    *(Engine.flush, Engine.close_idle, Engine.checkpoint, Engine.finish, Engine.close, copy.deepcopy),
    lambda engine: engine.push(1, 2, TIME[-1]),
    lambda engine: engine.advance(TIME[-1]),
    lambda engine: engine.forget(1),
]


def test_inside_frozen_every_query_answers_and_no_write_hangs_while_another_thread_pushes(tmp_path):
    with learned(SRC, DST, TIME, state=tmp_path) as engine:
        before, pushing = outcome(engine), threading.Event()

        def push():
            with engine._writer.exclusive():
                pushing.set()
                engine.push(1, 2, TIME[-1])

        pusher = threading.Thread(target=push, daemon=True)
        with engine.frozen():
            pusher.start()
            pushing.wait()
            assert outcome(engine) == before and engine.costs()["retrofit"]["state_bytes"]
            assert engine.clock.latest and engine.traffic() and engine.trajectories() and engine.similar(1)
            for write in WRITES:
                with pytest.raises(StateError, match="waits for frozen"):
                    write(engine)
        pusher.join()


@pytest.mark.parametrize("write", WRITES)
def test_inside_frozen_a_lone_thread_may_write(tmp_path, write):
    with learned([1], [2], TIME[-1], "recency", state=tmp_path) as engine, engine.frozen():
        write(engine)
        assert engine.knows(2)


def whole_stream():
    return SourceBatch(EventBatch(pa.array(SRC), pa.array(DST), TIME * 10**6), "the end", "s")


def test_an_exception_in_on_window_loses_nothing():
    engine = Engine("1d", "retrofit")
    with pytest.raises(ZeroDivisionError):
        engine.feed(whole_stream(), lambda report: 1 / (report.window - 3))
    assert [report.window for report in engine.flush()] == [4, 5, 6, 7, 8]
    assert outcome(engine) == outcome(learned(SRC, DST, TIME))


def test_a_checkpoint_from_on_window_holds_the_whole_batch(tmp_path):
    with Engine("1d", "retrofit", state=tmp_path) as engine:
        engine.feed(whole_stream(), lambda report: report.window == 3 and engine.checkpoint("the end"))
        assert engine.status()["windows"] == 7
    with Engine.open(tmp_path) as engine:
        assert [report.window for report in engine.flush()] == [4, 5, 6, 7, 8]
        assert outcome(engine) == outcome(learned(SRC, DST, TIME))


def test_tables_grow_with_the_nodes_and_not_with_a_windows_events():
    engine, src = Engine("1d", "recency"), np.arange(50_000) % 20
    engine.push(src, src + 1, 0)
    engine.flush()
    assert engine._learner.network.nodes.capacity < 100
