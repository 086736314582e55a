import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.graph import recent
from streamtemp.graph.questions import Moment
from streamtemp.graph.recent import RecentEvents
from tests.streams import outcome, planted

SRC, DST = np.random.default_rng(0).integers(40, size=(2, 600), dtype=np.int32)


def saved(start, stop):
    time = np.arange(start, stop)
    return {
        "src": SRC[start:stop],
        "dst": DST[start:stop],
        "time": time,
        "weight": np.ones(len(time), np.float32),
    }


def holds(log, start, stop):
    moment, time = Moment(0, log.arrays, log.size), np.arange(start, stop)
    return all(
        np.array_equal(listed(node)[1][::-1], time[own[start:stop] == node])
        for node in range(41)
        for listed, own in ((moment.sent, SRC), (moment.received, DST))
    )


def test_lists_grow_in_any_steps_and_open_events_can_be_taken_back():
    log = RecentEvents()
    log.restore(saved(0, 100))
    for start in range(100, 600, 20):
        log.append(*saved(start, start + 20).values())
    assert holds(log, 0, 600)
    log.take_back()
    assert holds(log, 0, 100)


@pytest.mark.parametrize(("start", "stop"), [(0, 500), (0, 50), (30, 400), (0, 0)])
def test_restoring_over_another_log_gives_the_saved_one(start, stop):
    log = RecentEvents()
    log.restore(saved(0, 200))
    log.append(*saved(550, 600).values())
    log.restore(saved(start, stop))
    assert holds(log, start, stop) and log.closed == stop - start


def test_a_long_log_lets_its_oldest_events_go_whatever_the_restarts(monkeypatch, tmp_path):
    monkeypatch.setattr(recent, "MOST", 1000)
    monkeypatch.setattr(recent, "KEPT", 500)
    stream, whole = planted()[:3], Engine("1d")
    whole.push(*stream)
    for part in np.array_split(np.arange(2400), 3):
        with Engine("1d", state=tmp_path) as engine:
            engine.push(*(column[part] for column in stream))
    assert 500 <= whole._learner.network.recent.closed <= 1000 and outcome(engine) == outcome(whole)
