"""The follow loop on a real log, with clocks that the test turns."""

import math
from contextlib import ExitStack

import pytest

from streamtemp import Engine
from streamtemp.errors import InputError
from streamtemp.service.follower import Follower
from streamtemp.service.idle import Clocks
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import append
from tests.service.traffic import HEADER, START, committed

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


class Rig:
    """Each wait takes `tick` seconds. The wall clock starts `age` seconds after the log does."""

    def __init__(self, folder):
        self.log, self.state = append(folder / "log.csv", HEADER), folder / "state"
        self.now, self.tick, self.age, self.written = 0.0, 60, 0, 0
        self.stack = ExitStack()

    def start(self, window="1h", idle=None, **options):
        self.stack.close()
        engine = self.stack.enter_context(Engine(window, "recency", state=self.state, **options))
        source = self.stack.enter_context(Tail([self.log], ReadOptions(), engine.position))
        clocks = Clocks(lambda: self.now, lambda: START + self.age + self.now, self.sleep)
        self.follower, self.engine, self.source = (
            Follower(engine, source, idle, clocks=clocks),
            engine,
            source,
        )

    def sleep(self, _):
        self.now += self.tick

    def write(self, *times):
        for time in times:
            self.written += 1
            append(self.log, f"u{self.written % 9},v{self.written},{START + time}\n")

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.follower.step()

    def stop(self):
        self.follower.run(lambda: True)

    def counts(self, *names):
        status = self.engine.status()
        return tuple((status | status["events"])[name] for name in names)


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    with rig.stack:
        yield rig


def test_a_quiet_streams_last_window_closes_after_one_windows_length_and_that_is_committed(rig):
    rig.start()
    rig.write(0, 1, 2)
    rig.run(HOUR - 120)
    assert committed(rig.state)["pending"] == 3
    rig.run(240)
    assert committed(rig.state)["learned"] == 3
    rig.start()
    rig.write(3)
    rig.run(60)
    assert rig.counts("windows", "late") == (1, 1)


def test_the_default_wait_includes_the_lateness(rig):
    rig.start(lateness="30min")
    rig.write(0, 1, 2)
    rig.run(HOUR + 1500)
    assert rig.counts("windows") == (0,)
    rig.run(600)
    assert rig.counts("windows") == (1,)


@pytest.mark.parametrize(
    ("window", "idle", "windows"), [("1h", math.inf, 0), ("9events", None, 0), ("9events", 60, 1)]
)
def test_idle_closing_can_be_off_and_is_so_for_counted_windows_unless_asked_for(rig, window, idle, windows):
    rig.tick = DAY
    rig.start(window, idle)
    rig.write(0, 1, 2)
    rig.run(9 * DAY)
    assert rig.counts("windows") == (windows,)


@pytest.mark.parametrize(("first", "windows"), [(2020, 0), (START, 1)], ids=["years", "seconds"])
def test_a_window_of_plain_steps_has_no_length_in_seconds(rig, first, windows):
    rig.start("1")
    rig.write(first - START, first - START)
    rig.run(HOUR)
    assert rig.counts("windows") == (windows,)


def test_slow_training_is_not_idleness(rig, monkeypatch):
    rig.start(idle=600)
    feed = rig.engine.feed

    def slowly(batch):
        rig.now += DAY
        return feed(batch)

    monkeypatch.setattr(rig.engine, "feed", slowly)
    for time in range(0, 50, 10):
        rig.write(time, time + 1)
        rig.run(DAY + 180)
    assert rig.counts("pending", "late") == (10, 0)


def test_downtime_is_not_idleness(rig):
    rig.start(idle=600)
    rig.write(0, 1)
    rig.run(480)
    rig.stop()
    rig.now += YEAR
    rig.start(idle=600)
    rig.run(480)
    assert rig.counts("pending") == (2,)


def test_a_broker_out_of_reach_is_not_idleness(rig, monkeypatch):
    rig.start(idle=600)
    rig.write(0, 1)
    with monkeypatch.context() as patch:
        patch.setattr(Tail, "connected", False)
        rig.run(HOUR)
        assert rig.follower.facts()["connected"] is False
    rig.run(480)
    assert rig.counts("pending") == (2,)
    rig.run(240)
    assert rig.counts("learned") == (2,)


def test_unwanted_rows_do_not_keep_a_window_open(rig):
    rig.start(idle=600)
    rig.write(0, 1)
    for _ in range(12):
        append(rig.log, f"loop,loop2,never\n# {rig.now}\n")
        rig.run(60)
    assert rig.counts("learned", "rejected") == (2, 12)


@pytest.mark.parametrize("step", [-YEAR, YEAR])
def test_a_step_of_the_wall_clock_neither_closes_a_window_nor_opens_one_again(rig, step):
    rig.start()
    rig.write(0, 1, HOUR, HOUR + 1)
    rig.run(120)
    rig.age += step
    rig.run(HOUR - 300)
    rig.write(5)
    rig.run(60)
    assert rig.counts("windows", "late") == (1, 1)
    rig.run(HOUR + 60)
    assert rig.counts("windows", "pending") == (2, 0)


@pytest.mark.parametrize(("age", "ahead"), [(0, DAY), (20 * YEAR, 10 * YEAR), (20 * YEAR, 30 * YEAR)])
def test_idle_closing_does_not_trust_a_wild_time(rig, age, ahead):
    rig.age = age
    rig.start()
    rig.write(0, 1, 2, ahead)
    rig.run(2 * HOUR)
    assert rig.counts("learned", "pending") == (3, 1)
    rig.write(*range(2 * HOUR, 2 * HOUR + 110))
    rig.run(60)
    assert rig.counts("rejected", "late") == (1, 0)


def test_idle_closing_does_not_trust_a_first_event_from_the_future(rig):
    rig.start()
    rig.write(YEAR)
    rig.run(2 * HOUR)
    rig.write(2 * HOUR, 2 * HOUR + 1)
    rig.run(2 * HOUR)
    assert rig.counts("learned", "pending", "late") == (2, 1, 0)


@pytest.mark.parametrize("age", [0, 20 * YEAR, -9 * HOUR], ids=["live", "old times", "a zone ahead of UTC"])
def test_an_honest_lone_event_after_a_silence_is_learned(rig, age):
    rig.age, rig.tick = age, 600
    rig.start()
    rig.write(0, 1)
    rig.run(30 * HOUR)
    rig.write(30 * HOUR)
    rig.run(2 * HOUR)
    assert rig.counts("learned", "windows", "late") == (3, 2, 0)


def test_a_lone_live_event_after_an_old_history_is_learned(rig):
    rig.age = YEAR
    rig.start()
    rig.write(0, 1, YEAR - HOUR)
    rig.run(2 * HOUR)
    assert rig.counts("learned", "windows") == (3, 2)


def test_a_lone_first_event_is_learned(rig):
    rig.age = YEAR
    rig.start()
    rig.write(0)
    rig.run(2 * HOUR)
    assert rig.counts("learned") == (1,)


def test_a_short_idle_time_does_not_carry_the_windows_off_into_the_future(rig):
    rig.start(idle=120)
    for time in range(0, HOUR, 600):
        rig.write(time, time + 1)
        rig.run(600)
    assert rig.counts("windows", "late") == (1, 10)
    rig.write(HOUR, HOUR + 1)
    rig.run(600)
    assert rig.counts("windows", "late", "pending") == (2, 10, 0)


def test_a_high_share_of_late_events_is_warned_of_but_not_at_every_read(rig, caplog):
    rig.start()
    rig.write(*range(HOUR, HOUR + 200), 0, 1)
    rig.run(60)
    assert not caplog.records
    for _ in range(3):
        rig.write(*range(20), *range(HOUR + 200, HOUR + 280))
        rig.run(60)
    assert len(caplog.records) == 1
    assert "20 of the last 100 events came after their window had closed" in caplog.text


def test_what_was_read_before_a_source_fails_is_committed(rig, monkeypatch):
    def fail():
        raise InputError("The log has changed.")

    rig.start()
    rig.write(0, 1, 2)
    rig.follower.step()
    monkeypatch.setattr(rig.source, "read", fail)
    with pytest.raises(InputError):
        rig.follower.step()
    assert committed(rig.state)["read"] == 3


@pytest.fixture
def checkpoints(rig, monkeypatch):
    """The times at which checkpoints begin. Each takes two seconds."""
    rig.tick, began = 0.1, []
    rig.start(idle=math.inf)

    def checkpoint(_):
        began.append(rig.now)
        rig.now += 2

    monkeypatch.setattr(rig.engine, "checkpoint", checkpoint)
    return began


@pytest.mark.parametrize("pause", [0, 0.5], ids=["backlog", "trickle"])
def test_checkpoints_take_at_most_a_tenth_of_the_time(rig, checkpoints, pause):
    for time in range(150):
        rig.write(time)
        rig.follower.step()
        rig.now += 1
        rig.run(pause)
    assert len(checkpoints) >= 3
    assert 2 * (len(checkpoints) - 1) <= 0.1 * rig.now  # The first is made before its cost is known.


def test_a_checkpoint_follows_at_once_on_catching_up_and_none_while_nothing_changes(rig, checkpoints):
    while len(checkpoints) < 3:
        rig.write(rig.written)
        rig.now += 1
        rig.follower.step()
    rig.write(rig.written)
    caught_up = rig.now
    rig.run(60)
    assert checkpoints[3:] == [pytest.approx(caught_up, abs=1.5)]
