"""Each event's score."""

import copy
from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streamtemp import Engine
from streamtemp.anomalies import surprise
from tests.anomalies.traffic import DAY, HOUR, START, THREE, attack, log_with, surprises_in, watched
from tests.streams import learned, outcome


@pytest.fixture(scope="module")
def scores():
    return watched(*THREE[:3])[1]


@pytest.mark.parametrize("kind", ["burst", "fan-out", "swamped"])
@pytest.mark.parametrize("span", [0, 300, 2 * HOUR])
def test_an_attack_stands_out(kind, span):
    *log, planted = log_with(attack(kind, 7 * DAY, span=span))
    assert roc_auc_score(planted, watched(*log)[1]) > 0.95


def test_a_stranger_is_more_surprising_than_a_regular_contact():
    hours = np.arange(50) * 2 * HOUR
    engine, _ = watched(["ann", "cy"] * 50, ["bob", "dee"] * 50, hours.repeat(2))
    regular, stranger = surprises_in(engine.push("ann", ["bob", "dee"], [6 * DAY, 8 * DAY]) + engine.flush())
    assert stranger > regular + 0.3


def test_later_events_change_no_earlier_score_and_windows_change_none(scores):
    src, dst, time, _ = THREE
    assert watched(src[:3400], dst[:3400], time[:3400])[1].tobytes() == scores[:3400].tobytes()
    assert watched(src, dst, time, "1000events")[1].tobytes() == scores.tobytes()


def test_batches_restarts_copies_and_questions_change_no_bit(scores, tmp_path):
    reports, cuts = [], [0, 1, 900, 3290, 3300, 3400, 5000, 5001, 7000, len(scores)]
    for first, stop in pairwise(cuts):
        with Engine("1d", "recency", surprises=first == 0 or None, state=tmp_path) as engine:
            reports += engine.push(*(column[first:stop] for column in THREE[:3]))
            engine.alerts()
            last = copy.deepcopy(engine)
    assert surprises_in(reports + last.flush()).tobytes() == scores.tobytes()
    assert last.alerts() == watched(*THREE[:3])[0].alerts()


def test_it_changes_no_other_result_and_holds_nothing_unless_asked_for():
    plain, watching = learned(*THREE[:3], "recency"), watched(*THREE[:3])[0]
    assert outcome(plain) == outcome(watching)
    assert plain._learner.state()["detector"] is None and plain.alert_counts() is None
    assert plain.alerts() == watching.alerts()


def test_a_state_that_ran_without_surprises_scores_as_if_it_had_had_them(scores, tmp_path):
    with Engine("1d", "recency", state=tmp_path) as engine:
        assert engine.push(*(column[:5000] for column in THREE[:3]))[0].surprises is None
    with Engine.open(tmp_path, surprises=True) as engine:
        later = surprises_in(engine.push(*(column[5000:] for column in THREE[:3])) + engine.flush())
    assert later.tobytes() == scores[-len(later) :].tobytes()
    assert Engine.open(tmp_path, read_only=True).config.surprises


def test_an_attack_that_lasts_stays_surprising_and_does_not_hide_the_next():
    *log, planted = log_with(
        attack("burst", 5 * DAY, 30 * 720, 12 * HOUR), attack("burst", 9 * DAY, 600, 1200)
    )
    _, scores = watched(*log)
    for hour in (5 * 24 + 11, 9 * 24):
        during = planted & ((log[2] - START) // HOUR == hour)
        assert np.median(scores[during]) > np.quantile(scores[~planted], 0.999)


def test_a_burst_that_comes_every_day_becomes_usual():
    *log, planted = log_with(*(attack("burst", day * DAY, 60) for day in range(2, 40)))
    engine, scores = watched(*log)
    peaks = scores[planted].reshape(-1, 60).max(axis=1)
    assert peaks[-1] < peaks[0] / 2 and 0 < len(engine.alerts()) <= 7


def test_a_flood_leaves_its_victims_other_contacts_ordinary():
    src, dst, time, planted = log_with(
        attack("burst", 5 * DAY, 20_000, HOUR, whom=int(np.bincount(THREE[1]).argmax()))
    )
    scores = watched(src, dst, time)[1]
    assert scores[~planted & (dst == dst[planted][0]) & (time > START + 5 * DAY)].max() < 5


def test_without_direction_either_end_fans_out():
    src, dst, time, _ = THREE
    forward, backward = (watched(*ends, time, undirected=True)[0] for ends in ((src, dst), (dst, src)))
    for engine in (forward, backward):
        assert [(alert.kind, alert.src) for alert in engine.alerts()[1:]] == [("fan-out", 3), ("fan-out", 5)]


def test_endless_new_pairs_fill_a_bounded_table_and_displace_no_regular_pair():
    size, counts = 2 * surprise.MOST_PAIRS, surprise.Counts.empty()
    counts = counts._replace(nodes=np.zeros((1002, 2), surprise.SERIES), numbers=np.zeros(1002, np.int64))
    scan = np.arange(size, dtype=np.int32)
    src, dst = np.r_[[1000] * 30, scan // 1000, 1000], np.r_[[1001] * 30, scan % 1000, 1001]
    time = np.r_[np.arange(30) * 2 * HOUR, [3 * DAY] * size, 4 * DAY] * 10**6
    counts, scores, _ = surprise.score(
        counts, np.int32(src), np.int32(dst), time, np.zeros(len(src), bool), False
    )
    assert len(counts.pairs) == surprise.MOST_PAIRS and np.isfinite(scores).all()
    assert scores[-1] < 0.1


def test_the_table_gives_ids_and_times_as_they_came():
    engine = Engine("1d", "recency", surprises=True)
    engine.push(["a", "b"], "c", ["2024-01-01 10:00", "2024-01-01 09:00"])
    rows = engine.flush()[0].surprises.to_pylist()
    assert [(row["src"], row["dst"], row["time"].hour) for row in rows] == [("b", "c", 9), ("a", "c", 10)]
