"""A minority of wrong times harms only those rows, and a clock that was fooled recovers."""

import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streamtemp import Engine
from streamtemp.windows.rules import window_rule

HOUR, YEAR, NOW = 3600, 365 * 86_400, 1_700_006_400
KINDS = pytest.mark.parametrize("window", ["1h", "500events"])
OFFSETS = pytest.mark.parametrize("offset", [HOUR, 3 * HOUR, 18 * YEAR, -HOUR, -50 * YEAR])


def traffic(size=10_000, hours=20, start=NOW):
    return start + np.sort(np.random.default_rng(0).integers(0, hours * HOUR, size))


def push(engine, times):
    return engine.push("a", "b", np.asarray(times))


def counts(engine):
    return engine.status()["events"]


def assert_unharmed(engine, reports, wrong):
    """Of 20 windows' traffic, only the wrong rows may be late or rejected, and windows close all along."""
    assert counts(engine)["late"] + counts(engine)["rejected"] <= wrong
    assert 18 <= len(reports) <= 24 and counts(engine)["pending"] < 1200


@KINDS
@OFFSETS
@pytest.mark.parametrize("share", [0.01, 0.1])
def test_scattered_wrong_times_harm_only_those_rows(window, offset, share):
    wrong, engine = np.random.default_rng(1).random(10_000) < share, Engine(window, "edgebank")
    reports = push(engine, traffic() + offset * wrong)
    assert counts(engine)["late"] + counts(engine)["rejected"] <= wrong.sum()
    assert 17 <= len(reports) <= 21 and counts(engine)["pending"] < 1200


@KINDS
@OFFSETS
@pytest.mark.parametrize(("place", "size"), [(0, 1), (0, 5), (0, 60), (4200, 4), (4200, 60), (4200, 200)])
@pytest.mark.parametrize("flush", [False, True])
def test_a_burst_of_wrong_times_harms_only_those_rows(window, offset, place, size, flush):
    times, engine = traffic(), Engine(window, "edgebank")
    reports = push(engine, [*times[:place], *(times[place : place + size] + offset)])
    reports += engine.flush() if flush else []
    reports += push(engine, times[place:])
    # A flush closes the present window for good, so the rest of it is late unless the clock is set back.
    assert_unharmed(engine, reports, size + 500 * (flush and offset < 0))


@KINDS
def test_a_wrong_advance_is_undone_by_the_traffic(window):
    times, engine = traffic(), Engine(window, "edgebank")
    reports = push(engine, times[:3000]) + engine.advance(NOW + YEAR) + push(engine, times[3000:])
    assert_unharmed(engine, reports, 0)


def test_a_sparse_stream_recovers_from_a_flushed_row_of_the_year_9999():
    engine = Engine("1d", "edgebank")
    engine.push("a", "b", "9999-12-31")
    engine.flush()
    reports = [report for hour in range(0, 240, 12) for report in engine.push("a", "b", NOW + hour * HOUR)]
    assert [report.start.day for report in reports][:7] == list(range(15, 22)) and counts(engine)["late"] == 0


@KINDS
def test_history_after_a_few_live_events_gets_its_own_windows_and_loses_nothing(window):
    engine = Engine(window, "edgebank")
    push(engine, traffic(1200, 2, NOW + YEAR))
    history = push(engine, traffic())
    push(engine, traffic(1000, 2, NOW + YEAR + 2 * HOUR))
    assert sum(report.start < NOW + 20 * HOUR for report in history) >= 19
    assert (counts(engine)["late"], counts(engine)["rejected"], counts(engine)["read"]) == (0, 0, 12_200)
    assert engine.clock.latest > (NOW + YEAR + 3 * HOUR) * 10**6


@KINDS
def test_history_after_an_established_stream_is_refused_with_the_way_to_load_it(window):
    engine, live = Engine(window, "edgebank"), traffic(start=NOW + 30 * HOUR)
    reports = push(engine, live[:5000]) + push(engine, traffic()) + push(engine, live[5000:])
    assert (counts(engine)["late"], counts(engine)["rejected"]) == (99, 9901) and 19 <= len(reports) <= 20
    (reason,) = set(engine.rejects()["reason"].to_pylist())
    assert "replay the history into a new state" in reason


@pytest.mark.parametrize("name", ["timed", "counted"])
def test_a_state_of_format_2_whose_clock_is_stuck_recovers(tmp_path, name):
    """Each has had 600 events at 20 a minute, five from 18 years later, and 600 more. No window closed again."""
    shutil.copytree(Path(__file__).parent / "format-2" / name, tmp_path / name)
    with Engine.open(tmp_path / name) as engine:
        reports = push(engine, NOW + 3 * np.arange(1200, 1800))
        assert len(reports) >= 4 and counts(engine)["pending"] <= 250
        assert (counts(engine)["late"], counts(engine)["rejected"]) == (0, 5)


@KINDS
def test_a_shuffled_log_has_nothing_rejected(window):
    engine = Engine(window, "edgebank")
    push(engine, np.random.default_rng(0).permutation(traffic(hours=200)))
    engine.flush()
    assert counts(engine)["learned"] == 10_000


def test_only_a_stream_with_wrong_times_hides_a_far_event():
    engine = Engine("1h", "edgebank")
    buffer = engine._learner.buffer
    push(engine, [*traffic(300, 1), NOW + YEAR])
    assert buffer.accepted_count == 301
    push(engine, [*traffic(300, 1), NOW + YEAR])
    assert counts(engine)["rejected"] == 1 and buffer.accepted().time.max() < (NOW + HOUR) * 10**6


RUNS = st.lists(st.tuples(st.sampled_from([0, 1, 600, HOUR, 3 * HOUR, YEAR]), st.integers(1, 70)), min_size=1)


@given(RUNS, st.sampled_from([("1h", "0"), ("1h", "2h"), ("40events", "0"), ("1events", "0")]))
def test_a_sorted_log_is_accepted_at_once_and_gets_the_windows_of_the_plain_rule(runs, kind):
    times = NOW + np.cumsum(np.concatenate([[gap] + [gap % 7] * size for gap, size in runs[:6]]))
    engine = Engine(kind[0], "edgebank", lateness=kind[1])
    reports = push(engine, times)
    assert engine._learner.buffer.accepted_count == counts(engine)["pending"]
    expected = np.unique(window_rule(*kind).assign(times * 10**6)[0], return_counts=True)[1]
    assert [report.events for report in reports + engine.flush()] == expected.tolist()
    assert counts(engine)["late"] == 0


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0, 0, HOUR, -HOUR, YEAR, -YEAR]), st.integers(1, 130)), max_size=7
    ),
    st.sampled_from([("1h", "0"), ("1h", "20min"), ("60events", "0")]),
    st.sampled_from([45, 2**60]),
)
@example([(0, 50), (YEAR, 1), (0, 120), (YEAR, 40), (0, 130)], ("1h", "0"), 2**60)
def test_wrong_times_meet_the_same_fates_singly_in_one_batch_and_after_restarts(runs, kind, most_open):
    offsets = [offset for offset, size in runs for _ in range(size)]
    times = [NOW + 40 * place + offset for place, offset in enumerate(offsets)]
    single, batched = (Engine(kind[0], "edgebank", lateness=kind[1]) for _ in range(2))
    single._learner.buffer.windower.most_open = batched._learner.buffer.windower.most_open = most_open
    reports, seen, epoch = [], [], None
    for place, time in enumerate(times):
        reports += single.push(place, -1, time)
        if place % 97 == 96:
            single, epoch = deepcopy(single), None
        buffer = single._learner.buffer
        seen, epoch = seen if buffer.epoch == epoch else [], buffer.epoch
        seen += buffer.accepted(len(seen)).src.to_pylist()
    assert reports == batched.push(list(range(len(times))), -1, times)
    assert seen == batched._learner.buffer.accepted().src.to_pylist()
    fates = counts(single)
    assert fates == counts(batched) and single.flush() == batched.flush()
    assert fates["read"] == fates["learned"] + fates["pending"] + fates["rejected"]
    assert single.rejects() == batched.rejects()
