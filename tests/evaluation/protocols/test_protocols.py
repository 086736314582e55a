"""What holds under every protocol, seen from inside a model that notes all it is asked and told."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

from streamtemp import LiveModel, Model, StreamtempError
from streamtemp.evaluation.protocols import ROLAND, TGB, UTG, DyGLib, Log
from streamtemp.evaluation.protocols.ranking import Negatives, mean_ranks
from streamtemp.evaluation.protocols.trial import Trial
from streamtemp.ingest.events import EventBatch
from streamtemp.models.baselines import EdgeBank, Recency
from streamtemp.models.blend import Blend
from streamtemp.models.blend.lessons import draw_lessons
from streamtemp.models.registry import model_class

HOUR = 3600 * 10**6
TIME_SPLITS = {
    "tgb": lambda log, split: TGB(log, "7events", split, negatives=10),
    "tgb by time": lambda log, split: TGB(log, "3d", split),
    "tgb live": lambda log, split: TGB(log, "20events", split, negatives=10, live=True),
    "utg": lambda log, split: UTG(log, "3d", split),
    "dyglib": lambda log, split: DyGLib(log, "7events", split),
    "dyglib historical": lambda log, split: DyGLib(log, "200events", split, "historical"),
    "dyglib inductive": lambda log, split: DyGLib(log, "1d", split, "inductive"),
}
WEEKLY = {
    "roland": lambda log, split: ROLAND(log, None, split),
    "roland by day": lambda log, split: ROLAND(log, "1d", split),
}
ALL = TIME_SPLITS | WEEKLY


def log_of(src, dst, time, **kind):
    return Log.of(EventBatch(pa.array(src), pa.array(dst), np.asarray(time)), **kind)


def growing(events=1500, seed=0, **kind):
    """Ten weeks in which nodes keep arriving, with self-loops and several events to a timestamp."""
    rng = np.random.default_rng(seed)
    known = 5 + np.arange(events) // 10
    time = np.sort(rng.integers(420, size=events)) * 4 * HOUR
    return log_of(rng.integers(known), rng.integers(known), time, **kind)


class Lesson(NamedTuple):
    events: list
    train: bool


def watched(protocol):
    """The lessons and questions, in order. A question is a list of pairs of ids, with None for row -1."""
    diary = []

    class Witness(Recency):
        def ids(self, rows):
            names = iter(self.network.nodes.names(rows[rows >= 0]).to_pylist())
            return [next(names) if row >= 0 else None for row in rows]

        def learn(self, snapshot, train=True):
            assert snapshot.start <= snapshot.time[0] <= snapshot.time[-1] < snapshot.end
            events = zip(self.ids(snapshot.src), self.ids(snapshot.dst), snapshot.time.tolist(), strict=True)
            diary.append(Lesson(list(events), train))
            super().learn(snapshot, train)

        def score(self, src, dst):
            assert src.dtype == dst.dtype == np.int32
            diary.append(list(zip(self.ids(src), self.ids(dst), strict=True)))
            known = {
                node for entry in diary if isinstance(entry, Lesson) for e in entry.events for node in e[:2]
            }
            assert self.network.nodes.size == len(known)
            assert {node for pair in diary[-1] for node in pair} <= known | {None}
            return super().score(src, dst)

    protocol.run(Witness)
    return diary


def events_of(log):
    return list(zip(log.events.src.to_pylist(), log.events.dst.to_pylist(), log.time.tolist(), strict=True))


def lessons(diary):
    return [entry for entry in diary if isinstance(entry, Lesson)]


@pytest.mark.parametrize("name", ALL)
def test_a_node_has_no_row_until_it_is_learned_and_no_window_splits_a_timestamp(name):
    diary = watched(ALL[name](growing(), "test"))
    assert any(None in pair for entry in diary if not isinstance(entry, Lesson) for pair in entry)
    spans = np.array([(lesson.events[0][2], lesson.events[-1][2]) for lesson in lessons(diary)])
    assert (spans[1:, 0] > spans[:-1, 1]).all()


@pytest.mark.parametrize("name", ALL)
def test_memory_earns_nothing_where_a_pair_only_repeats_within_its_own_timestamp(name):
    """If an event could see itself, its copies or what comes later, EdgeBank would know every pair."""

    class Unseen(EdgeBank):
        def score(self, src, dst):
            return np.zeros(len(src))

    pairs = np.random.default_rng(0).permutation(60 * 60)[:500].repeat(3)
    log = log_of(pairs // 60, pairs % 60, np.arange(500).repeat(3) * 3 * HOUR)
    protocol = ALL[name](log, "test")
    remembering, blind = protocol.run(EdgeBank), protocol.run(Unseen)
    assert all(remembering[metric] <= blind[metric] for metric in blind)


@pytest.mark.parametrize("name", ["tgb", "tgb by time", "utg", *WEEKLY])
def test_changing_the_last_events_changes_nothing_that_came_before(name):
    log = growing()
    dst = log.events.dst.to_numpy().copy()
    dst[-15:] = dst[-15:][::-1]
    before, after = (watched(ALL[name](one, "test")) for one in (log, log_of(log.events.src, dst, log.time)))
    same = next(place for place, (a, b) in enumerate(zip(before, after, strict=False)) if a != b)
    assert any(not isinstance(entry, Lesson) for entry in before[:same])
    changed_from = log.time[-15] - (7 * 24 * HOUR if name != "tgb" else 12 * HOUR)
    assert lessons(before[same:])[0].events[-1][2] >= changed_from


def blends_scores(protocol):
    """Each score that `blend` gave, by the pair and the time of the question."""
    scores = {}

    class Noting(Trial):
        def score(self, src, dst, times=None):
            given = super().score(src, dst, times)
            asked = np.broadcast_to(self.network.now if times is None else times, src.shape)
            scores.update(
                zip(zip(src.tolist(), dst.tolist(), asked.tolist(), strict=True), given, strict=True)
            )
            return given

    protocol.measure(Noting(protocol.log, Blend, {}, 0, protocol.asking))
    return scores


@pytest.mark.parametrize(
    ("name", "undirected"),
    [
        ("tgb", False),
        ("tgb live", False),
        ("utg", False),
        ("roland", False),
        ("dyglib historical", False),
        ("dyglib", True),
    ],
)
def test_no_score_of_blend_depends_on_events_at_or_after_its_time(name, undirected):
    log = growing(500, undirected=undirected)
    first = log.time.searchsorted(log.time[-25])
    dst = log.events.dst.to_numpy().copy()
    dst[first:] = np.roll(dst[first:], 7)
    changed = log_of(log.events.src, dst, log.time, undirected=undirected)
    protocols = [ALL[name](one, "test") for one in (log, changed)]
    before, after = map(blends_scores, protocols)
    shared = before.keys() & after.keys()
    since = log.time[first]
    if name == "utg":  # Its edges carry their snapshot's time.
        ours, theirs = (set(events_of(protocol.log)) for protocol in protocols)
        since = min(time for *_, time in ours ^ theirs)
    earlier = [key for key in shared if key[2] <= since]
    assert len(earlier) > 20
    assert [before[key] for key in earlier] == [after[key] for key in earlier]
    assert name == "roland" or any(before[key] != after[key] for key in shared)


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("name", TIME_SPLITS)
def test_a_live_model_sees_all_that_its_protocol_allows_and_no_more(name, undirected):
    protocol, asked = TIME_SPLITS[name](growing(400, undirected=undirected), "validation"), set()

    class Witness(LiveModel):
        learn = candidates_at = lambda *_: None

        def score_at(self, src, dst, moment):
            sent = [len(moment.sent(row, 10**6)[0]) for row in range(self.network.nodes.size)]
            assert all(sent[row] or len(moment.received(row)[0]) for row in {src, *dst} - {-1})
            asked.add((moment.time, sum(sent) // (1 + undirected) - len(protocol.parts[0])))
            return np.zeros(len(dst))

    protocol.run(Witness)
    times = protocol.held_out.time
    assert asked == {
        (time, times.searchsorted(time) if name.startswith(("dyglib", "tgb live")) else batch.first)
        for batch in protocol.batches(protocol.held_out)
        for time in times[batch.first : batch.stop]
    }


@pytest.mark.parametrize("name", ["tgb by time", "utg", "roland", "dyglib inductive"])
def test_blend_trains_on_the_kind_of_question_that_its_protocol_asks(name):
    drawn = []

    class Student(EdgeBank):
        def learn(self, snapshot, train=True):
            questions, recent = draw_lessons(self.network, snapshot, 0, 0).questions, self.network.recent
            earlier = snapshot.time.searchsorted(questions.times) if name.startswith("dyglib") else 0
            times = [self.network.now] if name == "roland" else snapshot.time
            assert (questions.cuts == recent.closed + earlier).all()
            assert np.isin(questions.times, times).all() and not len(questions.items)
            drawn.extend(questions.sources)

    ALL[name](growing(), "test").run(Student)
    assert len(drawn) > 300


@pytest.mark.parametrize("split", ["validation", "test"])
@pytest.mark.parametrize("name", TIME_SPLITS)
def test_weights_are_learned_from_the_training_events_alone(name, split):
    protocol = TIME_SPLITS[name](growing(), split)
    diary, (training, validation, test) = watched(protocol), map(events_of, protocol.parts)
    learned = {
        train: [event for lesson in lessons(diary) if lesson.train == train for event in lesson.events]
        for train in (True, False)
    }
    assert learned == {True: training, False: validation + test * (split == "test")}


@pytest.mark.parametrize("split", ["validation", "test"])
@pytest.mark.parametrize("name", TIME_SPLITS)
def test_each_window_is_scored_in_one_call_just_before_it_is_learned(name, split):
    protocol = TIME_SPLITS[name](growing(), split)
    diary, held_out = watched(protocol), []
    for place, question in enumerate(diary):
        if not isinstance(question, Lesson):
            events = diary[place + 1].events
            assert all(
                s in (a, None) and d in (b, None) for (s, d), (a, b, _) in zip(question, events, strict=False)
            )
            held_out += events
    assert held_out == events_of(protocol.parts[1 if split == "validation" else 2])


def test_roland_learns_neither_split_s_test_events_and_validation_asks_about_none():
    pairs = np.random.default_rng(0).permutation(40 * 40)[:1000]
    log = log_of(pairs // 40, pairs % 40, np.arange(1000) * HOUR)
    validation, test = (watched(ROLAND(log, None, split)) for split in ("validation", "test"))
    assert lessons(validation) == lessons(test)
    learned = {event[:2] for lesson in lessons(test) for event in lesson.events}
    assert len(learned) == pytest.approx(900, abs=10)
    # The true pairs lead each question, and a week of 168 events has at least 16 in each tenth.
    assert set(validation[3][:16]) <= learned
    assert not set(test[3][:16]) & learned


def test_roland_ranks_a_sources_best_destination_and_counts_ties_against_the_model():
    class Constant(EdgeBank):
        def score(self, src, dst):
            return np.ones(len(src))

    assert ROLAND(growing()).run(Constant)["mrr"] == pytest.approx(1 / 1001)


def test_roland_splits_the_week_of_new_year_in_two():
    monday = np.datetime64("2024-12-30", "us").astype(np.int64)
    log = log_of(np.arange(336), np.arange(336) + 1, monday + HOUR // 2 + np.arange(336) * HOUR)
    assert [len(week) for week in ROLAND(log).weeks] == [2 * 24, 5 * 24, 7 * 24]


def test_tgbs_negatives_are_half_historical_distinct_and_never_true():
    log = growing(4000)
    training, _, test = log.cut_at_quantiles()
    negatives, rng, drawn = Negatives(log, training, test, 10), np.random.default_rng(0), Counter()
    for event, (source, time) in enumerate(zip(test.src, test.time, strict=True)):
        true = set(test.dst[(test.src == source) & (test.time == time)])
        past, own = set(training.dst[training.src == source]) - true, set(negatives.draw(event, rng))
        assert (len(own), len(own & past), own & true) == (10, min(len(past), 5), set())
        drawn.update(own)
    assert set(drawn) == set(range(log.dst.min(), log.dst.max() + 1))


def test_a_short_pool_of_negatives_is_used_whole():
    log = growing(bipartite=True)
    training, _, test = log.cut_at_quantiles()
    drawn = Negatives(log, training, test, 1000).draw(0, np.random.default_rng(0))
    true = test.dst[(test.src == test.src[0]) & (test.time == test.time[0])]
    assert sorted([*drawn, *set(true)]) == sorted(set(log.dst))


@pytest.mark.parametrize("strategy", ["historical", "inductive"])
def test_dyglibs_hard_negatives_met_before_their_batch_and_not_during_it(strategy):
    log = growing(6000)
    protocol = DyGLib(log, negatives=strategy)
    batch, drawn = (
        protocol.held_out[400:600],
        set(zip(*(end[400:600] for end in protocol.negatives), strict=True)),
    )

    def pairs(chosen):
        return set(zip(log.src[chosen], log.dst[chosen], strict=True))

    allowed = pairs(log.time < batch.time[0]) - pairs(
        (log.time >= batch.time[0]) & (log.time <= batch.time[-1])
    )
    if strategy == "inductive":
        allowed -= pairs(log.time < protocol.held_out.time[0])
    assert len(drawn) == 200
    assert drawn <= allowed


def test_ranks_allow_for_an_event_with_no_negatives():
    ranks = mean_ranks(np.array([1.0, 5, 2]), np.array([0.0, 1, 3, 2, 2]), np.array([3, 0, 2]))
    assert ranks.tolist() == [2.5, 1, 2]


@pytest.mark.parametrize("model", [EdgeBank, Recency])
def test_our_figures_are_those_of_tgbs_own_evaluator(model):
    from tgb.linkproppred.evaluate import Evaluator

    protocol, evaluator = TGB(growing(), "20events", negatives=50), Evaluator("tgbl-wiki")
    trial, rng, theirs = Trial(protocol.log, model, {}, 0, protocol.asking), np.random.default_rng(42), []
    for batch in protocol.stream(trial):
        for event in range(batch.first, batch.stop):
            dst = np.append(protocol.held_out.dst[event], protocol.negatives.draw(event, rng))
            scores = trial.score(np.full(len(dst), protocol.held_out.src[event]), dst)
            given = {"y_pred_pos": scores[:1], "y_pred_neg": scores[1:], "eval_metric": ["mrr"]}
            theirs.append(evaluator.eval(given))
    means = {name: np.mean([figures[name] for figures in theirs]) for name in ("mrr", "hits@10")}
    assert protocol.run(model) == pytest.approx(means, abs=1e-6)


@pytest.mark.parametrize("name", ["blend", "retrofit", "static", "homo-lt", "heter-lt", "bcgd", "popularity"])
def test_a_model_runs_on_a_log_with_self_loops_and_repeats_its_figure(name):
    protocol = DyGLib(growing(), "200events")
    assert protocol.run(model_class(name), seed=1) == protocol.run(model_class(name), seed=1)


def test_a_model_that_scores_nan_is_refused_and_not_ranked_first():
    class Broken(Model):
        learn = candidates = lambda *_: None

        def score(self, src, dst):
            return np.full(len(src), np.nan)

    with pytest.raises(StreamtempError, match="finite number"):
        TGB(growing()).run(Broken)


@pytest.mark.parametrize("name", ALL)
def test_a_log_with_one_timestamp_is_refused(name):
    with pytest.raises(StreamtempError, match=r"too few distinct times|two calendar weeks"):
        ALL[name](log_of(np.arange(50), np.arange(50) + 1, np.zeros(50, np.int64)), "test")


def test_one_of_tgbs_data_sets_gets_its_own_number_of_negatives():
    log = growing()
    review = replace(log, skipped=4_873_540 - len(log))
    assert [TGB(each).negatives.count for each in (log, review)] == [1000, 100]
    chosen = TGB(review, negatives=7)
    assert chosen.negatives.count == 7 and "tgbl-review, where TGB draws 100" in chosen.notes[0]
