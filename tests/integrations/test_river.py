import pickle
from uuid import UUID

import numpy as np
import pytest
from river import checks

from streamtemp.integrations.river import LinkClassifier, StreamRanker
from tests.streams import outcome, planted


def test_the_ranker_passes_rivers_checks():
    ranker = StreamRanker(window="10events")
    assert "check_reco_routine" in {check.__name__ for check in checks.yield_checks(ranker)}
    checks.check_estimator(ranker)


def test_a_pickled_ranker_goes_on_as_the_original_does():
    events = list(zip(*(column.tolist() for column in planted(events=800)[:3]), strict=True))
    rankers = [StreamRanker(window="1d")]
    for number, (user, item, time) in enumerate(events):
        if number == 450:
            rankers.append(pickle.loads(pickle.dumps(rankers[0])))
        for ranker in rankers:
            ranker.learn_one(user, item, number % 5, {"time": time})
    assert outcome(rankers[0].engine) == outcome(rankers[1].engine)
    assert rankers[0].engine.status()["events"]["read"] == 640


@pytest.mark.parametrize(
    "kind", [lambda n: ("shop", n), lambda n: frozenset({"a", n}), lambda n: UUID(int=n)]
)
def test_any_hashable_is_one_id(kind):
    ranker, classifier = StreamRanker("1events", "recency"), LinkClassifier("1events", "recency")
    for user, item in [(1, 7), (2, 8), (1, 9), (3, 7)]:
        ranker.learn_one(kind(user), kind(item), True)
        classifier.learn_one({"src": kind(user), "dst": kind(item)}, True)
    assert ranker.rank(kind(1), {kind(7), kind(8), kind(9)}) == [kind(9), kind(7), kind(8)]
    assert ranker.engine.status()["events"]["read"] == classifier.engine.status()["events"]["read"] == 4


def test_equal_keys_are_one_node():
    ranker = StreamRanker("1events", "recency")
    for user in [("shop", 1), ("shop", np.int64(1)), (np.str_("shop"), 1.0), ("shop", "1")]:
        ranker.learn_one(user, "tea", True)
    ranker.engine.flush()
    assert len(ranker.engine.nodes("src")) == 2


@pytest.mark.parametrize("model", ["blend", "retrofit", "recency"])
def test_rank_sorts_by_predict_one_whoever_is_unknown(model):
    ranker, (users, items, times, _) = StreamRanker("1d", model), planted(events=800)
    for user, item, time in zip(users.tolist(), items.tolist(), times.tolist(), strict=True):
        ranker.learn_one(user, item, True, {"time": time})
    offered = {-1, -2, *items[:60].tolist()}
    for user in (-1, *users[:3].tolist()):
        assert ranker.rank(user, offered) == sorted(offered, key=lambda i: (-ranker.predict_one(user, i), i))


def test_users_and_items_may_have_different_kinds_of_id():
    ranker = StreamRanker("1events", "recency")
    for user, item in [(1, 7), (2, 8), (1, 9), (3, 7)]:
        ranker.learn_one(("shop", user), item, True)
    assert ranker.rank(("shop", 1), {7, 8, 9, 10}) == [9, 7, 8, 10]
    assert ranker.rank(("shop", 1), {7, ("box", 2), 9}) == [9, 7, ("box", 2)]
    assert ranker.rank(("shop", 1), set()) == []
