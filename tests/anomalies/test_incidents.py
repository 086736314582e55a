"""Alerts: one for an incident, within a budget."""

import numpy as np
import pytest

from streamtemp import Engine, SettingsError
from streamtemp.anomalies import detector
from streamtemp.service.replica import Replica
from tests.anomalies.traffic import DAY, HOUR, START, THREE, attack, log_with, watched


def who(engine):
    return [(alert.kind, alert.src, alert.dst) for alert in engine.alerts()]


def test_each_incident_raises_one_alert_that_says_who_when_and_how_far():
    engine, _ = watched(*THREE[:3])
    assert who(engine) == [("burst", 7, 9), ("fan-out", 3, None), ("swamped", None, 5)]
    burst = engine.alerts()[0]
    assert START + 4 * DAY + 500 <= burst.began <= burst.time < START + 4 * DAY + 600
    assert burst.last == START + 4 * DAY + 798 and 135 < burst.events <= 150
    assert burst.highest > burst.deviations >= 4.5 and burst.count > 4 * burst.usual
    assert burst.message.startswith(f"'7' had about {burst.count} events with '9' within a minute.")
    assert engine.alert_counts() == {"burst": 1, "fan-out": 1, "swamped": 1}
    assert engine.alerts(1) == engine.alerts()[-1:] and engine.alerts(0) == []


def test_ordinary_traffic_raises_none():
    assert not who(watched(*log_with()[:3])[0])


def test_a_long_attack_or_one_by_many_is_one_incident_and_a_later_one_another():
    bots = [attack("burst", 8 * DAY, who=bot, whom=5) for bot in range(30, 50)]
    engine, _ = watched(
        *log_with(attack("burst", 3 * DAY, 20_000, DAY), attack("burst", 6 * DAY, 3000), *bots)[:3]
    )
    assert [alert.dst for alert in engine.alerts()] == [9, 9, 5]


@pytest.mark.parametrize("budget", [0.5, 2, 6])
def test_no_day_has_more_than_the_budget_and_small_incidents_leave_room_for_a_great_one(budget):
    sizes = np.random.default_rng(0).integers(15, 40, 80)
    small = [
        attack("burst", 2 * DAY + n * 2 * HOUR, size, who=20 + n, whom=110 + n)
        for n, size in enumerate(sizes)
    ]
    engine, _ = watched(*log_with(*small, attack("burst", 8 * DAY + HOUR, 20_000))[:3], alerts_per_day=budget)
    times, most = np.array([alert.time for alert in engine.alerts()]), int(np.ceil(budget))
    assert len(times) > most and (times[most:] - times[:-most] >= most / budget * DAY).all()
    assert budget < 2 or ("burst", 7, 9) in who(engine)


def test_an_alert_does_not_wait_for_its_window_and_is_the_same_after_it(tmp_path):
    final, early = watched(*THREE[:3])[0].alerts(), {}
    with Engine("1w", "recency", surprises=True, state=tmp_path) as engine:
        engine.checkpoint()
        replica = Replica(tmp_path)
        for first in range(0, len(THREE[0]), 700):
            engine.push(*(column[first : first + 700] for column in THREE[:3]))
            engine.checkpoint()
            replica.refresh()
            assert replica.engine.alerts() == engine.alerts()
            early |= {
                alert.time: engine.status()["windows"] for alert in engine.alerts() if alert.time not in early
            }
        assert engine.alerts() == final and list(early.values()) == [1, 1, 1]


def test_a_wrong_clock_neither_raises_an_alert_nor_stops_them():
    src, dst, time, _ = THREE
    time = time.copy()
    time[[2000, 2500]] += [10**9, -(10**9)]
    engine = Engine("1d", "recency", surprises=True)
    for first in range(0, len(src), 667):
        engine.push(src[first : first + 667], dst[first : first + 667], time[first : first + 667])
        assert who(engine) == who(watched(*THREE[:3])[0])[: len(who(engine))]
    assert len(who(engine)) == 3


def test_a_forgotten_node_leaves_its_alerts_and_the_files(tmp_path):
    src, dst = ([f"mallory{node}" if node == 7 else f"n{node}" for node in end] for end in THREE[:2])
    engine, _ = watched(src, dst, THREE[2], state=tmp_path)
    engine.checkpoint()
    engine.forget("mallory7")
    engine.close()
    for own in (engine, Engine.open(tmp_path, read_only=True)):
        assert who(own)[0] == ("burst", None, "n9") and "forgotten" in own.alerts()[0].message
    assert not any(b"mallory7" in path.read_bytes() for path in tmp_path.iterdir())


def test_an_aliass_events_raise_its_nodes_alert_before_their_window_closes_as_after():
    engine, _ = watched(*log_with()[:3])
    engine.merge(999, into=7)
    engine.push(*attack("burst", 10 * DAY, who=999))
    early = engine.alerts()
    engine.flush()
    assert early == engine.alerts() and who(engine) == [("burst", 7, 9)]


def test_an_alert_outlives_a_node_that_was_dropped_for_idleness():
    engine, _ = watched(*log_with(attack("burst", 4 * DAY, who=999))[:3], max_nodes=150)
    assert not engine.knows(999) and ("burst", 999, 9) in who(engine)


def test_only_the_latest_alerts_are_kept(monkeypatch):
    monkeypatch.setattr(detector, "KEPT", 2)
    engine, _ = watched(*THREE[:3])
    assert who(engine) == [("swamped", None, 5)] and sum(engine.alert_counts().values()) == 3


@pytest.mark.parametrize("budget", [0, -1, float("nan"), 10**6])
def test_a_senseless_budget_is_refused(budget):
    with pytest.raises(SettingsError, match="alerts_per_day"):
        Engine(alerts_per_day=budget)
