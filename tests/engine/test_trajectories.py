import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.engine import trajectories as history
from streamtemp.errors import InputError, UnknownNodeError
from tests.streams import learned, planted


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(history, "FRAMES", 6)
    monkeypatch.setattr(history, "NODES", 10)


def test_a_trajectory_holds_the_vector_after_each_window():
    src, dst, time, _ = planted()
    engine, expected = Engine("1d", "retrofit"), []
    for day in np.unique(time // 86_400):
        engine.push(*(column[time // 86_400 == day] for column in (src, dst, time)))
        engine.advance((day + 1) * 86_400)
        expected.append(engine.vectors(src[0]))
    trajectory = engine.trajectory(src[0])
    assert trajectory["window"].to_pylist() == list(range(1, 9))
    assert trajectory["end"][-1].as_py() == (day + 1) * 86_400
    np.testing.assert_allclose(trajectory["vector"].to_pylist(), expected, atol=1e-3)


def test_a_long_stream_is_thinned_evenly_and_ends_with_the_present(small):
    table = learned(*planted(days=43, events=4300)[:3]).trajectories()
    windows, sizes = np.unique(table["window"], return_counts=True)
    assert windows.tolist() == [1, 9, 17, 25, 33, 41, 43]
    assert set(sizes) == {10}


def test_a_busy_latecomer_takes_the_place_of_a_quiet_node(small):
    engine = Engine("1", "retrofit")
    for step in range(6):
        engine.push(np.arange(30), (np.arange(30) + 1) % 30, np.full(30, step))
        if step >= 3:
            engine.push(np.full(30, 99), np.arange(30), np.full(30, step))
    engine.flush()
    assert engine.trajectory(99)["window"].to_pylist() == [4, 5, 6]
    assert engine.trajectory(29)["window"].to_pylist() == [6]


def test_a_restart_does_not_change_the_history(small, tmp_path):
    events = planted(days=20)[:3]
    for part in (slice(0, 1111), slice(1111, None)):
        with Engine("1d", "retrofit", state=tmp_path) as engine:
            engine.push(*(column[part] for column in events))
            engine.finish()
    assert Engine.open(tmp_path, read_only=True).trajectories().equals(learned(*events).trajectories())


def test_a_forgotten_node_leaves_no_past_to_the_node_that_takes_its_row(tmp_path):
    src, dst, time, _ = planted()
    with Engine("1d", "retrofit", state=tmp_path) as engine:
        engine.push(src, dst, time)
        engine.checkpoint()
        before, own = len(engine.trajectories()), len(engine.trajectory(src[0]))
        engine.forget(src[0])
    with Engine.open(tmp_path) as engine:
        assert len(engine.trajectories()) == before - own
        with pytest.raises(UnknownNodeError):
            engine.trajectory(src[0])
        engine.push(1000, dst[0], time[-1])
        engine.flush()
        assert engine.trajectory(1000)["window"].to_pylist() == [8]


def test_an_id_on_both_sides_has_a_trajectory_on_each():
    src, dst, time, _ = planted()
    engine = learned(src, dst, time, bipartite=True)
    node = np.intersect1d(src, dst)[0]
    with pytest.raises(InputError, match="both sides"):
        engine.trajectory(node)
    for side in ("src", "dst"):
        last = engine.trajectory(node, side).to_pylist()[-1]
        assert last["side"] == side
        np.testing.assert_allclose(last["vector"], engine.vectors(node, side), atol=1e-3)


def test_a_model_without_vectors_has_no_trajectories():
    engine = learned(["a"], ["b"], [0], model="recency")
    with pytest.raises(InputError, match="no vectors"):
        engine.trajectory("a")
