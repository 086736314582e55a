"""Serving, on a shop with two kinds of customer and too many items to score them all."""

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.errors import InputError, UnknownNodeError
from streamtemp.sample import DAY
from tests.streams import planted

SRC, DST, TIME, COMMUNITY = planted(nodes=3000, events=40_000, days=10, communities=2, drift=0)
USERS, ITEMS = np.char.add("u", SRC.astype(str)), np.char.add("i", DST.astype(str))
REGULAR = f"u{np.bincount(SRC).argmax()}"
BOUGHT = set(ITEMS[USERS == REGULAR])


@pytest.fixture(scope="module", params=["blend", "retrofit", "recency"])
def shop(request):
    engine = Engine("1d", request.param, bipartite=True)
    engine.push(USERS, ITEMS, TIME)
    engine.flush()
    return engine


@pytest.fixture(scope="module")
def blend():
    engine = Engine("1d", "blend", bipartite=True)
    engine.push(USERS, ITEMS, TIME)
    engine.push(["u1", "u2"], "brand new", TIME[-1])
    engine.flush()
    return engine


def names(ranking):
    return [node for node, _ in ranking]


@pytest.mark.parametrize("stock", [5, 700, 2500])
@pytest.mark.parametrize("user", [REGULAR, "a stranger"])
def test_retrieval_widens_until_k_are_found_or_none_is_left(shop, stock, user):
    allow = shop.nodes("dst")[-stock:]
    eligible = set(allow[2:]) - (BOUGHT if user == REGULAR else set())
    for k in (10, 600, 5000):
        found = names(shop.recommend(user, k, exclude_seen=True, allow=allow, exclude=allow[:2]))
        assert len(set(found)) == len(found) == min(k, len(eligible)) and set(found) <= eligible
    assert set(names(shop.rank(user, shop.nodes("dst"), True, allow, allow[:2]))) == eligible


def test_rank_leaves_out_only_what_is_excluded(shop):
    items = [*shop.nodes("dst")[:4], "unheard of", "unknown too"]
    assert set(names(shop.rank(REGULAR, items, exclude=items[3:5]))) == {*items[:3], items[5]}


def test_an_empty_allow_list_allows_nothing(shop):
    assert shop.recommend(REGULAR, allow=[]) == shop.recommend(REGULAR, 0) == shop.recommend_many([]) == []


def test_an_unknown_user_gets_what_is_popular_now(shop):
    heat = np.bincount(DST, 0.5 ** ((TIME[-1] // DAY - TIME // DAY) / 2))
    ranking, hottest = shop.recommend("a stranger", 5), [f"i{item}" for item in np.argsort(-heat)]
    assert ranking.fallback and not shop.recommend(REGULAR).fallback
    if shop.config.model == "blend":  # It learns what newcomers reach.
        assert set(names(ranking)) <= set(hottest[:50])
    else:
        assert names(ranking) == hottest[:5]


@pytest.mark.parametrize("user", ["ann", "newcomer"])
def test_what_a_user_did_in_the_open_window_counts_as_seen(user):
    engine = Engine("1d", bipartite=True)
    engine.push(["ann", "bob", "bob", "bob"], ["tea", "jam", "egg", "ham"], [1, 2, 3, 4])
    engine.push([user], ["jam"], [DAY])
    engine.push(user, "egg", DAY + 1)
    left = {"ham"} | ({"tea"} if user == "newcomer" else set())
    assert [set(names(answer)) for answer in engine.recommend_many([user] * 2, exclude_seen=True)] == [
        left
    ] * 2
    assert set(names(engine.rank(user, ["tea", "jam", "egg", "ham"], exclude_seen=True))) == left
    assert engine.explain(user, ["egg"]) == ["seen before"]


def test_rank_orders_by_score_and_puts_unknown_items_last(shop):
    items = ["never sold", *shop.nodes("dst")[:9]]
    ranking = shop.rank(REGULAR, items)
    assert names(ranking)[-1] == "never sold"
    assert [score for _, score in ranking[:-1]] == sorted(shop.score(REGULAR, items[1:]), reverse=True)


@pytest.mark.parametrize("community", [0, 1])
def test_a_basket_brings_items_of_its_kind_and_stores_nothing(blend, community):
    basket = [f"i{item}" for item in np.argsort(-np.bincount(DST)) if COMMUNITY[item] == community][5:10]
    before, found = blend.status(), names(blend.recommend(basket=basket))
    assert not set(found) & set(basket) and blend.status() == before
    assert np.mean([COMMUNITY[int(item[1:])] == community for item in found]) >= 0.8
    assert {reason.split()[-1] for reason in blend.explain(None, found, basket)} <= set(basket)


def test_a_new_item_can_be_recommended_from_the_next_window(blend):
    assert "brand new" in names(blend.recommend("u1"))


def test_explain_gives_each_results_main_reason(blend):
    own = blend.explain(REGULAR, BOUGHT)
    assert {"seen before", "due again"} <= set(own) and "trending" not in own
    assert set(blend.explain("a stranger", BOUGHT)) == {"popular now"}
    reasons = set(blend.explain(REGULAR, names(blend.recommend(REGULAR, 200, exclude_seen=True))))
    assert reasons - {"trending"} and {reason.split()[-1] for reason in reasons} <= {"trending", *BOUGHT}


def test_similar_agrees_with_numpy_and_honours_filters(blend):
    items = blend.nodes("dst")
    vectors = blend.vectors(items)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    best = np.sort(vectors[1:] @ vectors[0])[::-1][:10]
    np.testing.assert_allclose([score for _, score in blend.similar(items[0])], best, atol=1e-5)
    assert set(names(blend.similar(items[0], allow=items[:4], exclude=items[1:2]))) == set(items[2:4])


def test_a_senseless_question_gets_a_clear_error(blend):
    with pytest.raises(UnknownNodeError, match="nobody"):
        blend.similar("nobody")
    with pytest.raises(InputError, match="Ids must be text or whole numbers"):
        blend.recommend(7.5)
    with pytest.raises(InputError, match="k must be"):
        blend.recommend(REGULAR, -1)


@pytest.mark.parametrize("undirected", [False, True])
def test_a_long_open_window_counts_as_seen_too(undirected):
    engine, everyone = Engine("100d", "popularity", undirected=undirected), np.arange(3000)
    engine.push(everyone, everyone + 3000, 0 * everyone)
    askers = [7, int(SRC[0]), -5, int(SRC[1]), int(SRC[0])]
    for stop in (5000, 5100, 12_000):
        start = engine.status()["events"]["pending"] * (stop > 5000)
        engine.push(SRC[start:stop], DST[start:stop], 100 * DAY)
        pairs = list(zip(SRC[:stop], DST[:stop], strict=True))
        pairs += [pair[::-1] for pair in pairs if undirected]
        for asker, answer in zip(askers, engine.recommend_many(askers, 6000, True), strict=True):
            seen = {dst for src, dst in pairs if src == asker} | (
                {asker, asker + 3000} if asker >= 0 else set()
            )
            assert set(names(answer)) == set(range(6000)) - seen


def test_a_few_excluded_items_make_way_for_the_next_best(shop):
    best = names(shop.recommend(REGULAR, 13))
    assert names(shop.recommend(REGULAR, exclude=best[:3])) == best[3:]
