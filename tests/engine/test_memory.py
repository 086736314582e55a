"""Near `max_memory` an engine sheds idle nodes and old pairs, and learns a giant window in parts."""

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.engine import memory
from streamtemp.errors import SettingsError
from streamtemp.models.baselines import Recency

DAY = 86_400


@pytest.fixture(autouse=True)
def no_allowance(monkeypatch):
    """Count the models' first megabytes too, so that small streams reach a limit."""
    monkeypatch.setattr(memory, "_FIXED_MODELS", 0)


def new_ids(engine, days, size=2000):
    for day in days:
        engine.push(day * size + np.arange(size), -1 - np.arange(size) % 20, day * DAY)


def new_pairs(engine, days, size=8000):
    for day in days:
        engine.push(*np.random.default_rng(day).integers(300, size=(2, size)), day * DAY)


@pytest.mark.parametrize(
    ("given", "size"),
    [("8G", 8 << 30), ("1.5g", 3 << 29), ("2GB", 2 * 10**9), ("512MiB", 1 << 29), (10**7, 10**7)],
)
def test_a_size_may_have_a_unit(given, size):
    assert Engine(model="edgebank", max_memory=given).config.max_memory == size


@pytest.mark.parametrize("given", ["lots", "8", -1])
def test_a_senseless_size_is_refused(given):
    with pytest.raises(SettingsError, match="max_memory"):
        Engine(model="edgebank", max_memory=given)


def test_endless_new_ids_cost_the_idlest_nodes(caplog):
    engine = Engine(model="retrofit", max_memory="32M")
    new_ids(engine, range(12))
    status = engine.status()
    assert 2000 < status["nodes"] < 9000 and status["nodes"] + status["dropped_nodes"] == 22_020
    assert engine.knows(21_999) and engine.knows(-1) and not engine.knows(0)
    assert status["dropped_pairs"] == 0 and "memory limit" in caplog.text


def test_endless_new_pairs_cost_the_oldest_pairs_and_no_node():
    engine = Engine(model="edgebank", max_memory="8M")
    engine.push(0, [-1, -2], 0)
    for day in range(10):
        new_pairs(engine, [day])
        engine.push(0, -2, day * DAY)
    engine.flush()
    seen, status = engine._learner.network.seen, engine.status()
    assert seen.count < 20_000 < status["dropped_pairs"] and status["nodes"] == 302
    assert engine.score(0, [-1, -2]).tolist() == [0, 1]
    assert len(seen.destinations(np.arange(302, dtype=np.int32))[1]) == seen.count


def test_blend_forgets_the_pairs_that_are_shed():
    engine = Engine(max_memory="100M", settings={"embedding.dim": 8})
    new_pairs(engine, range(3))
    network, contacts = engine._learner.network, engine._learner.model._contacts
    network.seen.shed(network.seen.count // 2)
    engine._learner.model.drop_pairs()
    offsets, others, _ = contacts.of(rows := network.nodes.known())
    assert (
        len(others) >= network.seen.count and network.seen.joins(rows.repeat(np.diff(offsets)), others).all()
    )
    new_pairs(engine, [3])
    assert len(engine.recommend(0, exclude_seen=True)) == 10


class Hoarder(Recency):
    def state(self):
        return {"hoard": np.zeros((self.network.nodes.count, 1000), np.uint8)}


def test_a_custom_models_own_arrays_count():
    plain, hoarding = (Engine(model=model, max_memory="64M") for model in (Recency, Hoarder))
    for engine in plain, hoarding:
        new_ids(engine, range(8))
    assert plain.status()["dropped_nodes"] == 0 and hoarding.status()["nodes"] < 7000


def test_a_giant_window_is_learned_in_parts():
    engine = Engine(model="edgebank", max_memory="64M")
    reports = engine.push(np.arange(25_000) % 50, -1, np.arange(25_000)) + engine.flush()
    assert [(report.start, report.events, report.late) for report in reports] == [
        (0, size, 0) for size in (10_000, 10_000, 5000)
    ]
    assert engine.status()["split_windows"] == 2


@pytest.mark.parametrize("load", [new_ids, new_pairs])
def test_restarts_do_not_change_what_is_shed(tmp_path, load):
    options = {"model": "retrofit", "max_memory": "16M", "settings": {"dim": 8}}
    steady = Engine(**options)
    load(steady, range(9))
    for first in (0, 3, 6):
        with Engine.open(tmp_path) if first else Engine(**options, state=tmp_path) as engine:
            load(engine, range(first, first + 3))
    status = steady.status()
    assert status["dropped_nodes"] + status["dropped_pairs"] and engine.status() == status
    assert engine.recommend(17_999 if load is new_ids else 0) == steady.recommend(
        17_999 if load is new_ids else 0
    )


def test_a_lower_limit_sheds_nothing_on_opening_and_is_saved(tmp_path):
    with Engine(model="retrofit", state=tmp_path) as engine:
        new_ids(engine, range(6))
    with Engine.open(tmp_path, max_memory="16M") as lowered:
        assert lowered.status() == engine.status()
        new_ids(lowered, [6])
        assert lowered.status()["dropped_nodes"]
    assert Engine.open(tmp_path, read_only=True).config.max_memory == 16 << 20
