"""Time, order and the three kinds of window, as an engine's user meets them."""

from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtemp import Engine
from streamtemp.errors import SettingsError

HOUR, NOW = 3600, 1_700_000_000 // 86_400 * 86_400


def engine_of(window="1h", **options):
    return Engine(window, "edgebank", **options)


def push(engine, times):
    return engine.push("a", "b", list(times))


def spans(reports):
    return [(report.start, report.end, report.events) for report in reports]


def counts(engine):
    return engine.status()["events"]


def test_windows_are_half_open_and_aligned_to_zero():
    engine = engine_of()
    assert spans(push(engine, [-1, 0, HOUR - 1, HOUR])) == [(-HOUR, 0, 1), (0, HOUR, 2)]
    assert counts(engine)["pending"] == 1


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_the_size_of_a_number_shows_its_unit(scale):
    reports = push(engine_of(), [(NOW + offset) * scale for offset in (5, 9, HOUR)])
    assert spans(reports) == [(NOW * scale, (NOW + HOUR) * scale, 2)]


def test_a_stated_unit_overrides_the_size():
    assert spans(push(engine_of("1s", time_unit="ms"), [5, 999, 1000])) == [(0, 1000, 2)]


def test_dates_without_a_zone_are_utc():
    times = [datetime(2024, 1, 1, 23, 30), np.datetime64("2024-01-01T23:45"), "2024-01-02T00:50:00+01:00"]
    engine = engine_of("1d")
    for time in times:
        engine.push("a", "b", time)
    assert spans(engine.flush()) == [(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC), 3)]


def test_plain_steps_count_the_logs_own_numbers():
    assert spans(push(engine_of(1), [2001, 2001, 2002, 2003])) == [(2001, 2002, 2), (2002, 2003, 1)]


def test_a_counted_window_never_splits_a_timestamp():
    engine = engine_of("2events")
    reports = push(engine, [1, 2, 2, 2, 3, 4, 5]) + engine.flush()
    assert spans(reports) == [(1, 3, 4), (3, 5, 2), (5, 6, 1)]


@pytest.mark.parametrize("window", ["", "0", "1 fortnight", "-1d", "0events", "0.1us"])
def test_a_senseless_window_is_refused(window):
    with pytest.raises(SettingsError, match="window"):
        engine_of(window)


def test_a_gap_is_jumped_and_ages_the_model_by_a_few_windows():
    engine = Engine("1s", "popularity")
    engine.push(["a", "c"], ["b", "d"], [0, 10**9])
    assert [report.window for report in engine.flush()] == [1, 2]
    assert engine.score("a", "b")[0] == pytest.approx(0.25)


def test_a_straggler_is_counted_and_learned_but_not_scored():
    engine = engine_of()
    closed = push(engine, [0, 1, HOUR])
    engine.push("b", "a", 5)
    (report,) = engine.flush()
    assert spans(closed) == [(0, HOUR, 2)]
    assert (report.events, report.late, counts(engine)["late"]) == (2, 1, 1)
    assert engine.score("b", "a")[0] == 1


def test_only_events_on_time_are_scored():
    engine = engine_of()
    engine.push(["a", "b", "c", "a", "c"], ["b", "c", "d", "c", "a"], [0, 1, 2, HOUR, 3])
    assert engine.flush()[0].metrics["edgebank"]["links"] == 1


def test_lateness_keeps_a_window_open():
    engine = engine_of(lateness="10min")
    assert push(engine, [0, HOUR + 599, 7]) == []
    assert spans(push(engine, [HOUR + 600])) == [(0, HOUR, 2)]
    assert counts(engine)["late"] == 0


@pytest.mark.parametrize("window", ["1h", "50events"])
@pytest.mark.parametrize(
    ("place", "wild"), [(0, NOW + 10**7), (0, 10**13), (1, NOW + 10**7), (30, NOW + 7300)]
)
def test_one_wild_timestamp_does_not_move_the_clock(window, place, wild):
    times = [NOW + second for second in range(200)]
    times.insert(place, wild)
    engine = engine_of(window)
    push(engine, times)
    assert (counts(engine)["rejected"], counts(engine)["late"]) == (1, 0)
    (reject,) = engine.rejects().to_pylist()
    assert reject["line"] == place + 1 and "far ahead" in reject["reason"]


def test_a_jump_is_accepted_once_a_few_events_confirm_it():
    engine = engine_of()
    assert push(engine, [0, 1, 50 * HOUR, 50 * HOUR + 1, 50 * HOUR + 2]) == []
    assert spans(push(engine, [50 * HOUR + 3])) == [(0, HOUR, 2)]


def test_advance_accepts_what_waits_before_its_time():
    engine = engine_of()
    push(engine, [0, 1, 50 * HOUR, 90 * HOUR])
    assert [report.start for report in engine.advance(60 * HOUR)] == [0, 50 * HOUR]
    assert [report.start for report in engine.flush()] == [90 * HOUR]


def test_the_clock_and_held_events_survive_a_restart(tmp_path):
    with engine_of(state=tmp_path) as engine:
        push(engine, [0, HOUR, 99 * HOUR])
        engine.checkpoint()
    with Engine.open(tmp_path) as engine:
        push(engine, [5] + [HOUR + 1] * 99)
        assert (counts(engine)["late"], counts(engine)["rejected"]) == (1, 1)


@given(st.lists(st.sampled_from([0, 1, HOUR, 3 * HOUR, 1000 * HOUR]), min_size=1, max_size=150))
def test_a_sparse_but_honest_log_loses_nothing(gaps):
    times, engine = np.cumsum(gaps), engine_of()
    reports = push(engine, times) + engine.flush()
    windows, sizes = np.unique(times // HOUR, return_counts=True)
    assert [(report.start // HOUR, report.events) for report in reports] == list(
        zip(windows, sizes, strict=True)
    )


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 9 * HOUR)), max_size=60),
    st.sampled_from([{}, {"lateness": "90min"}, {"window": "4events"}]),
)
def test_disordered_events_meet_the_same_fates_singly_and_in_one_batch(events, options):
    single, batched = engine_of(**options), engine_of(**options)
    reports = [report for event in events for report in single.push(*event)]
    assert reports == batched.push(*([event[i] for event in events] for i in range(3)))
    fates = counts(single)
    assert fates == counts(batched) and single.flush() == batched.flush()
    assert (
        len(events) == fates["read"] == sum(fates[f] for f in ("learned", "pending", "skipped", "rejected"))
    )


def test_flushing_again_and_again_never_closes_the_future():
    engine, reports = engine_of(), []
    for minute in range(4):
        reports += push(engine, [60 * minute]) + engine.flush()
    reports += push(engine, [HOUR]) + engine.flush()
    assert [(report.start, report.late) for report in reports] == [(0, 0), (0, 1), (0, 1), (0, 1), (HOUR, 0)]


def test_an_early_first_time_does_not_make_counted_windows_credulous():
    engine, times = engine_of("50events"), [0, *range(NOW, NOW + 300)]
    push(engine, [*times[:150], NOW + 10**8, *times[150:]])
    assert (counts(engine)["learned"], counts(engine)["rejected"]) == (300, 1)


def test_refused_and_rejected_rows_do_not_settle_the_unit():
    engine = engine_of("1")
    with pytest.raises(SettingsError, match="finer"):
        push(engine, [NOW * 10**9] * 2)
    engine.push(None, "b", [NOW * 1000] * 2)
    assert spans(push(engine, [2001, 2002])) == [(2001, 2002, 1)]


def test_the_last_of_given_cuts_is_a_window_like_the_others():
    engine = Engine("3 snapshots", "popularity", cuts=[10 * 10**6, 20 * 10**6])
    reports = engine.push("a", ["b", "b", "c", "d"], [1, 9, 10, 25]) + engine.flush()
    assert spans(reports) == [(1, 10, 2), (10, 11, 1), (25, 26, 1)]
    assert engine.score("a", "b")[0] == pytest.approx(1)
