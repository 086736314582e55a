"""Control over the list: `where`, `max_per`, `max_repeats`, `offset` and the blocklist."""

import copy
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest

from streamtemp import Engine, InputError
from streamtemp.graph import catalog
from streamtemp.retrieval import index
from streamtemp.service.replica import Replica

ITEMS = 3000
NUMBER = np.arange(ITEMS)
PRODUCTS = pd.DataFrame(
    {
        "id": [f"i{n}" for n in NUMBER],
        "aisle": [f"Aisle {n % 100}" for n in NUMBER],
        "brand": [f"b{n % 7}" if n % 50 else None for n in NUMBER],
        "price": NUMBER % 40 / 4,
        "in_stock": NUMBER % 3 > 0,
        "tags": [["vegan", "new"][: n % 3] for n in NUMBER],
        "since": [date(2024, 1, 1 + n % 28) for n in NUMBER],
    }
).set_index("id", drop=False)


def names(ranking):
    return [node for node, _ in ranking]


def stocked(model, **options):
    engine, random = Engine("1d", model, bipartite=True, **options), np.random.default_rng(0)
    users = random.integers(150, size=9000)
    items = np.append(NUMBER, (users[ITEMS:] * 20 + random.geometric(0.05, 6000)) % ITEMS)
    engine.catalog.update(PRODUCTS)
    engine.push([f"u{n}" for n in users], PRODUCTS.index[items], np.arange(9000) * 38)
    engine.flush()
    return engine


@pytest.fixture(scope="module", params=["blend", "factors", "retrofit", "recency"])
def shop(request):
    return stocked(request.param)


@pytest.fixture(scope="module")
def plain():
    return stocked("recency")


@pytest.mark.parametrize(
    ("where", "test"),
    [
        ({"aisle": "aisle 7"}, "aisle == 'Aisle 7'"),
        ({"aisle": ["Aisle 1", "Aisle 2"], "in_stock": True}, "aisle in ('Aisle 1', 'Aisle 2') and in_stock"),
        (["aisle=Aisle 1|Aisle 2", "in_stock = false"], "aisle in ('Aisle 1', 'Aisle 2') and not in_stock"),
        ({"price": {">=": 1, "<": 2.5}}, "1 <= price < 2.5"),
        ({"price": {"min": 1, "max": 2.5}}, "1 <= price <= 2.5"),
        ("price>9.5", "price > 9.5"),
        ({"price": 2.0}, "price == 2"),
        ({"brand": None}, "brand.isna()"),
        ({"brand": {"!=": ["b1", "b2"]}}, "brand not in ('b1', 'b2')"),
        ({"tags": "new"}, "tags.str.len() == 2"),
        ({"since": {">": date(2024, 1, 26)}}, "since.astype('str') > '2024-01-26'"),
        ({"aisle": []}, "price < 0"),
    ],
)
def test_where_gives_exactly_the_items_that_meet_it(plain, where, test):
    wanted = set(PRODUCTS.query(test, engine="python").index)
    assert set(names(plain.recommend("u1", ITEMS, where=where))) == wanted
    assert set(names(plain.rank("u1", [*PRODUCTS.index, "unheard of"], where=where))) == wanted


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"where": {"isle": 1}}, "no attribute 'isle'. It has: aisle"),
        ({"where": {"price": (1, 5)}}, "could be a range"),
        ({"where": {"price": {"under": 5}}}, "compare with"),
        ({"where": "price<cheap"}, "needs a number"),
        ({"where": "brand<5"}, "holds no numbers"),
        ({"where": "price"}, "not one condition"),
        ({"max_per": {"brand": 0}}, "1 or more"),
        ({"max_per": {"band": 1}}, "no attribute"),
        ({"max_repeats": 3}, "from 0 to 1"),
        ({"offset": -1}, "offset must be"),
    ],
)
def test_a_faulty_filter_is_named(plain, given, words):
    with pytest.raises(InputError, match=words):
        plain.recommend("u1", **given)


@pytest.mark.parametrize("aisles", [1, 25])
def test_a_list_is_full_whenever_enough_items_are_eligible(shop, aisles):
    where = {"aisle": [f"Aisle {n}" for n in range(aisles)]}
    lists = [
        shop.recommend("u1", 25, True, where=where),
        *shop.recommend_many(["u2", "stranger"], 25, where=where),
    ]
    lists.append(shop.recommend(basket=["i100"], k=25, where=where))
    if shop.config.model != "recency":
        lists.append(shop.similar("i5", 25, where=where))
    for ranking in lists:
        assert len(set(names(ranking))) == 25 and PRODUCTS.aisle[names(ranking)].isin(where["aisle"]).all()


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"exclude_seen": True},
        {"where": "price<3"},
        {"max_per": {"aisle": 2}, "max_repeats": 0.3},
        {"basket": ["i9"]},
    ],
)
def test_pages_join_up_to_the_long_list(shop, filters, monkeypatch):
    monkeypatch.setattr(index, "EXACT", 500)
    whole = shop.recommend("u3", 140, **filters)
    pages = [shop.recommend("u3", 7, offset=first, **filters) for first in range(0, 140, 7)]
    assert [pair for page in pages for pair in page] == whole and len(set(names(whole))) == 140
    if "max_repeats" not in filters:
        assert [score for _, score in whole] == sorted((score for _, score in whole), reverse=True)
    if "basket" not in filters:
        assert shop.recommend_many(["stranger", "u3"], 10, offset=35, **filters)[1] == whole[35:45]


def test_paging_ends_with_the_last_eligible_item(shop):
    where = {"price": {"<": 2}}
    assert len(shop.recommend("u3", 10, offset=595, where=where)) == 5
    assert shop.recommend("u3", 10, offset=10**6, where=where) == []
    assert len(set(names(shop.recommend("u3", 10**6, where=where)))) == 600


def test_max_per_keeps_the_best_of_each_group_and_fills_the_list(shop):
    ranking = names(shop.recommend("u4", 20, max_per={"brand": 2}))
    assert len(ranking) == 20 and set(Counter(PRODUCTS.brand[ranking].dropna()).values()) == {2}
    first = PRODUCTS.loc[names(shop.recommend("u4", 10))]
    best = list(first.index[first.brand.isna() | (first.groupby("brand").cumcount() < 2)])
    assert ranking[: len(best)] == best
    tags = PRODUCTS.tags[names(shop.recommend("u4", 10, max_per={"tags": 1}))]
    assert len(tags) == 10 and Counter(tags.sum())["vegan"] == 1


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_repeats_keep_to_their_share_of_every_start_of_the_list(plain, share):
    new = set(names(plain.recommend("u5", ITEMS, exclude_seen=True)))
    for ranking in (
        plain.recommend("u5", 20, max_repeats=share),
        plain.rank("u5", PRODUCTS.index, max_repeats=share)[:20],
    ):
        repeats = np.cumsum([item not in new for item in names(ranking)])
        assert repeats.tolist() == [int(share * size + 1e-9) for size in range(1, 21)]


def test_rank_takes_caps_and_an_offset(plain):
    items = ["unheard of", *PRODUCTS.index[1:30]]
    ranking = names(plain.rank("u1", items, max_per={"brand": 1}))
    assert len(ranking) == 8 and ranking[-1] == "unheard of" and PRODUCTS.brand[ranking[:-1]].is_unique
    assert plain.rank("u1", items, offset=3) == plain.rank("u1", items)[3:]


def test_a_blocked_item_is_in_no_list(shop):
    shop = copy.deepcopy(shop)
    asks = [
        lambda: shop.recommend("u6"),
        lambda: shop.recommend("stranger"),
        lambda: shop.recommend("u6", where="price<9", max_per={"brand": 3}, max_repeats=0.5),
        lambda: shop.recommend(basket=["i120"]),
        lambda: shop.recommend("u6", allow=PRODUCTS.index[:900]),
        lambda: shop.rank("u6", [*PRODUCTS.index[120:140], "to come"]),
        *[lambda: shop.similar("i120")] * (shop.config.model != "recency"),
    ]
    before = [ask() for ask in asks]
    blocked = {"to come", *(item for ranking in before for item in names(ranking)[:2])}
    shop.catalog.block(blocked)
    for ask in asks:
        assert len(ask()) >= 10 and not blocked & set(names(ask()))
    shop.catalog.unblock(blocked - {"to come"})
    assert [ask() for ask in asks[:5]] == before[:5]
    for _ in range(2):
        shop.push("u6", ["to come", "also new"], 4 * 86_400)
        assert "to come" not in names(shop.recommend("u6", 2 * ITEMS))
        shop.flush()
    assert "also new" in names(shop.recommend("u6", 2 * ITEMS))


def test_stock_and_blocks_reach_a_replica_and_a_restart_without_a_pass(tmp_path, monkeypatch):
    engine = stocked("recency", state=tmp_path)
    engine.checkpoint()
    replica, (first, second, third) = Replica(tmp_path), names(engine.recommend("u7", 3, where="price<9"))
    with monkeypatch.context() as patch:
        patch.setattr(catalog, "tokenise", None), patch.setattr(engine._learner, "learned_state", None)
        (
            engine.catalog.update([{"id": first, "price": "€ 12,50"}]),
            engine.catalog.block(second),
            engine.checkpoint(),
        )
    replica.refresh(), engine.close()
    engine = Engine.open(tmp_path)
    for step in range(2):
        for own in (engine, replica.engine):
            assert names(own.recommend("u7", 1, where="price<9")) == [third] and own.catalog.blocked() == [
                second
            ]
            assert names(own.recommend("u7", where={"price": 12.5})) == [first]
            assert "€ 12,50" in own.catalog.table()["price"].to_pylist()
        engine.push("u0", "i0", (4 + step) * 86_400), engine.flush(), engine.checkpoint(), replica.refresh()
    engine.close()


def test_a_large_update_does_not_bring_back_an_earlier_small_one(plain):
    engine = copy.deepcopy(plain)
    engine.catalog.update({"id": ["i1", "i2"], "price": [77, 77]})
    engine.catalog.update({"id": ["i1", "new"], "price": [1, 77]})
    for _ in range(2):
        assert set(names(engine.rank("u1", ["i1", "i2", "new"], where={"price": 77}))) == {"i2", "new"}
        engine.push("u0", "i0", 4 * 86_400), engine.flush()


def test_where_works_before_the_first_window_and_on_integers():
    engine = Engine("1d", bipartite=True)
    engine.catalog.update({"id": [1, 2, 3], "stock": [0, 4, 9]}), engine.catalog.block([3, "not a number"])
    engine.push(7, 1, 0)
    assert engine.recommend(7, where="stock>0") == []
    engine.push(7, [2, 3], 1)
    assert names(engine.recommend(7, where={"stock": True})) == [2]


def test_forget_takes_an_id_off_the_blocklist(tmp_path):
    with stocked("recency", state=tmp_path) as engine:
        engine.catalog.block(["secret", "i1"]), engine.checkpoint(), engine.forget("secret", "dst")
        assert engine.catalog.blocked() == ["i1"]
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_kept_filters_change_no_answer():
    """One engine is asked after every change, and its copies only at the end of each round."""
    engine, random = stocked("blend"), np.random.default_rng(1)
    wheres = [None, {"in_stock": True}, {"in_stock": True, "price": {"<": 3}}, {"price": {"<": 3}}]

    def answers(own):
        return [own.recommend("u8", 12, where=where) for where in wheres]

    for turn in range(3):
        for item in names(engine.recommend("u8", 3, where=wheres[2])):
            engine.catalog.update(
                [{"id": item, "in_stock": False}, {"id": f"i{random.integers(ITEMS)}", "price": 1.1}]
            )
            answers(engine), engine.catalog.block(f"new {turn} {item}"), answers(engine)
            engine.push("u8", [f"new {turn} {item}", f"other {item}"], 4 * 86_400), answers(engine)
            assert item not in names(answers(engine)[2]) and f"new {turn} {item}" not in names(
                answers(engine)[0]
            )
        assert answers(engine) == answers(copy.deepcopy(engine))
        engine.flush() if turn == 1 else None
