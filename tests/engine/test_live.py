"""Answers take in every event at once, and asking changes nothing."""

from itertools import pairwise

import numpy as np
import pytest

from streamtemp import Engine, InputError, LiveModel
from streamtemp.sample import DAY
from tests.streams import outcome, planted


def names(ranking):
    return [node for node, _ in ranking]


def visits(days=12, each=150, items=200):
    """Every visitor comes once, and clicks through four items that follow each other."""
    visitor = np.arange(days * each).repeat(4)
    click = np.tile(np.arange(4), days * each)
    first = np.random.default_rng(0).integers(items, size=days * each)[visitor]
    return visitor, (first + click) % items, visitor * (DAY // each) + 20 * click


@pytest.fixture
def site():
    engine = Engine("1d", bipartite=True)
    engine.push(*visits(days=6))
    return engine


def test_a_first_visit_is_personal_from_its_second_page(site):
    assert site.recommend(-1).fallback
    for item in (17, 120):
        site.push(-item, item, 6 * DAY - 5)
        ranking = site.recommend(-item)
        assert ranking[0][0] == item + 1 and not ranking.fallback
        assert site.explain(-item, [item + 1]) == [f"often follows {item}"]


def test_a_new_item_is_recommended_from_its_first_click(site):
    site.push([-1, -1, -2], [500, 501, 500], 6 * DAY - np.array([30, 20, 10]))
    assert not site.knows(501, "dst") and site.knows(501, "dst", pending=True)
    assert site.recommend(-2)[0][0] == 501 and names(site.rank(-2, [7, 501, 999])) == [501, 7, 999]


def test_many_sources_can_make_an_item_popular_at_once_and_one_cannot():
    """Visitors come once, and click on one of the hour's stories, of which a few are far more popular."""
    engine, time = Engine("1d", bipartite=True), np.arange(4000) * 100
    engine.push(np.arange(4000), time // 7000 * 15 + np.random.default_rng(0).geometric(0.3, 4000) % 15, time)
    engine.push(np.arange(-40, -10), [999, 999, 996] * 10, 400_000 + 100 * np.arange(30))
    assert set(names(engine.recommend(-2, 2))) == {999, 996}
    engine.push([-3] + [-1] * 500, [997] + [998] * 500, 403_000)
    once, flooded = engine.score(-2, [997, 998])
    assert flooded == pytest.approx(once, abs=0.1)


def test_a_reply_that_is_due_comes_first():
    pairs = np.random.default_rng(0).permuted(np.tile(np.arange(80), (1200, 1)), axis=1)[:, :2]
    engine = Engine("1d")
    engine.push(pairs.ravel(), pairs[:, ::-1].ravel(), np.arange(2400) * 300)
    engine.push(3, 60, 2400 * 300)
    assert engine.recommend(60)[0][0] == 3 and engine.explain(60, [3]) == ["they wrote to you"]


def test_the_time_of_the_question_says_what_is_due():
    """Each customer buys one thing every second day and another every sixth, and never both on one day."""
    customer, day = np.tile(np.arange(60), 60), np.arange(60).repeat(60)
    phase = (day + customer) % 6
    buys = (phase % 2 == 0) | (phase == 3)
    engine = Engine("1d", bipartite=True)
    engine.push(customer[buys], (2 * customer + (phase == 3))[buys], (day * DAY + 60 * customer)[buys])
    # Customer 3 last bought item 6 on day 59, and item 7 on day 54.
    assert [engine.recommend(3, 1, at=when * DAY + 180)[0][0] for when in (60, 61)] == [7, 6]
    assert engine.explain(3, [7], at=60 * DAY + 180) == ["due again"]
    with pytest.raises(InputError, match="not one time"):
        engine.recommend(3, at="soon")


@pytest.fixture(scope="module")
def shop():
    """A basket is two kits of three items. A customer always buys one of them, and the other at random."""
    customer = np.arange(1500) % 50
    kits = np.column_stack([customer, 50 + np.random.default_rng(0).integers(40, size=1500)])
    engine = Engine("1d", bipartite=True)
    engine.push(
        customer.repeat(6), (3 * kits[..., None] + np.arange(3)).ravel(), np.arange(1500).repeat(6) * 600
    )
    return engine


def test_a_basket_is_completed_for_a_stranger_and_for_a_customer(shop):
    anonymous = shop.recommend(basket=[180], k=2)
    assert set(names(anonymous)) == {181, 182} and not anonymous.fallback
    assert set(names(shop.recommend(7, 5, basket=[180]))) == {181, 182, 21, 22, 23}
    assert shop.explain(None, [181], basket=[180]) == ["bought with 180"]


def test_the_weights_in_a_basket_count(shop):
    assert set(names(shop.recommend(basket={210: 9, 240: 1}, k=2))) == {211, 212}
    assert set(names(shop.recommend(basket={210: 1, 240: 9}, k=2))) == {241, 242}
    assert shop.recommend(basket=[180, 180, 210]) == shop.recommend(basket={180: 2, 210: 1})
    for weight in (-1, float("nan"), "heavy"):
        with pytest.raises(InputError, match="weights"):
            shop.recommend(basket={180: weight})


def test_a_basket_of_unknown_items_is_a_fallback(shop):
    ranking = shop.recommend(basket=[9999])
    assert ranking.fallback and ranking == shop.recommend(-1) and shop.rank(-1, [3, 4]).fallback
    assert set(shop.explain(None, names(ranking), basket=[9999])) == {"popular now"}


@pytest.mark.parametrize("kind", [{}, {"bipartite": True}, {"undirected": True}])
def test_answers_are_the_same_for_any_batches_restarts_and_earlier_questions(kind, tmp_path):
    src, dst, time, _ = planted(events=900, days=3)
    src, dst = src + 7 * (time // 9000 % 40), dst + 11 * (time // 7000 % 30)  # Newcomers keep arriving.
    whole, pieces = Engine("1d", **kind), Engine("1d", **kind, state=tmp_path)
    whole.push(src, dst, time)
    cuts = np.unique([0, *np.random.default_rng(0).integers(900, size=40), *range(870, 901)])
    for turn, (start, stop) in enumerate(pairwise(cuts)):
        pieces.push(
            *(column[start] if stop == start + 1 else column[start:stop] for column in (src, dst, time))
        )
        pieces.recommend(src[start])
        if turn % 25 == 24:
            pieces.close()
            pieces = Engine.open(tmp_path)
    with pieces:
        assert pieces.recommend_many(src[-60:]) == whole.recommend_many(src[-60:])
        assert outcome(pieces) == outcome(whole)


def test_the_features_of_a_past_moment_are_those_that_a_query_had_then():
    """Training reads the log as of a cut. No later event may show through."""
    src, dst, time, _ = planted(events=600, days=2)
    engine, asked = Engine("1d"), []
    engine.push(src[:350], dst[:350], time[:350])
    for event in range(350, 600):
        if event % 25 == 0:
            retriever = engine._retriever()
            question = engine._questions(
                engine._visible(retriever, engine._ids([src[event]]), 0), time[event]
            )
            asked.append((question, retriever._builder.pairs(question, quota=96)))
        engine.push(src[event], dst[event], time[event])
    for question, then in asked:
        now = engine._retriever()._builder.pairs(question, quota=96)
        np.testing.assert_array_equal(now.dst, then.dst)
        np.testing.assert_array_equal(now.features, then.features)


def test_a_wild_time_does_not_age_the_answers_that_follow(site):
    site.push(-1, 17, 6 * DAY - 9)
    site.push(-2, 40, 900 * DAY)
    site.push(-3, 41, 6 * DAY - 5)
    assert site.recommend(-1) == site.recommend(-1, at=6 * DAY + 15)  # Clicks come 20 s apart.


class Echo(LiveModel):
    """Answers the last sender, and reads a table as a model of a user's would."""

    def __init__(self, network, settings=None, name="echo"):
        super().__init__(network, settings, name)
        self.bias = self.table("bias", dtype=np.float16)

    def learn(self, snapshot, train=True):
        pass

    def score_at(self, src, dst, moment):
        senders, times, _ = moment.received(src, 1)
        assert (times <= moment.time).all()
        return np.isin(dst, senders) + self.bias.read(dst)

    def candidates_at(self, src, k, moment):
        return moment.received(src, k)[0]


def test_a_custom_model_can_opt_in_to_live_events():
    engine = Engine("1d", Echo)
    src, dst, time, _ = planted()
    engine.push(src, dst, time)
    engine.push(np.arange(1000, 9000), np.arange(1001, 9001), time[-1])
    assert engine.recommend(9000, 1) == [(8999, 1.0)] and engine.score(9000, [8999, 5]).tolist() == [1, 0]
    assert engine.explain(9000, [8999]) == ["trending"] and engine.flush()
