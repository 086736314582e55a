"""Whom to tell about an item."""

import copy

import numpy as np
import pytest

from streamtemp import Engine, InputError


def names(ranking):
    return [node for node, _ in ranking]


def shop(repeats):
    """Customer n only buys the items of aisle n % 5. Those with higher numbers come more often."""
    random = np.random.default_rng(0)
    users = np.sqrt(random.integers(300**2, size=6000)).astype(int)
    items = users % 5 + 5 * random.integers(40, size=6000)
    if repeats:
        items = np.where(random.random(6000) < 0.5, users % 200, items)
    else:
        kept = np.sort(np.unique(users * 1000 + items, return_index=True)[1])
        users, items = users[kept], items[kept]
    engine = Engine("1d", "recency", bipartite=True)
    engine.catalog.update({"id": range(205), "aisle": np.arange(205) % 5})
    engine.push(users, items, np.arange(len(users)) * 100)
    return engine, users, items


@pytest.fixture(scope="module")
def grocer():
    return shop(repeats=True)


def test_regular_buyers_come_first_and_then_those_who_buy_alike(grocer):
    engine, users, items = grocer
    assert set(names(engine.audience(92, 2))) == {92, 292}
    new = names(engine.audience(92, 20, exclude_seen=True))
    assert len(new) == 20 and {user % 5 for user in new} == {2} and not set(new) & set(users[items == 92])


def test_past_buyers_are_passed_over_where_nobody_buys_twice():
    engine, users, items = shop(repeats=False)
    best = names(engine.audience(7, 10))
    assert {user % 5 for user in best} == {2} and not set(best) & set(users[items == 7])


def test_an_untouched_item_goes_by_its_attributes_and_an_unknown_one_by_activity(grocer):
    listed, unknown = grocer[0].audience(203, 20), grocer[0].audience(999, 20)
    assert {user % 5 for user in names(listed)} == {3} and not listed.fallback
    assert np.median(names(unknown)) > 200 and unknown.fallback


def test_an_audience_takes_the_filters_and_the_sources_blocklist(grocer):
    engine = copy.deepcopy(grocer[0])
    engine.catalog.update(
        {"id": range(300), "mail": np.arange(300) % 2, "city": np.arange(300) % 3}, side="src"
    )
    whole = engine.audience(92, 30, where={"mail": True})
    assert {user % 2 for user in names(whole)} == {1}
    assert engine.audience(92, 10, where="mail=1", offset=20) == whole[20:]
    assert len(engine.audience(92, max_per={"city": 2}, where="city>=0")) == 6
    assert engine.audience(92, 5, max_repeats=0) == engine.audience(92, 5, exclude_seen=True)
    with pytest.raises(InputError, match="'aisle' is an attribute of the destinations"):
        engine.audience(92, where={"aisle": 2})
    engine.catalog.block(92, side="src")
    assert 92 not in names(engine.audience(92, 1000)) and 92 in names(engine.recommend(92, 5))


def test_an_audience_follows_every_event_and_correction_at_once(grocer):
    engine, now = copy.deepcopy(grocer[0]), 600_000
    engine.audience(92)
    engine.retract(292, 92), engine.merge(92, into=1000), engine.push(2000, [92] * 30, now)
    best = engine.audience(92, 300)
    assert set(names(best)[:2]) == {1000, 2000} and 92 not in names(best)
    assert (
        292 in names(engine.audience(92, 300, exclude_seen=True))
        and copy.deepcopy(engine).audience(92, 300) == best
    )


def test_an_empty_engine_has_no_audience_and_nobody_is_its_own():
    engine = Engine("1d", "recency")
    assert engine.audience("bob") == []
    engine.push(["ann", "bob"], ["bob", "cy"], 0), engine.flush()
    assert names(engine.audience("bob")) == ["ann", "cy"]
