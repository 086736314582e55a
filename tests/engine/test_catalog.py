import copy
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamtemp import Engine, InputError, UnknownNodeError
from streamtemp.cli import main
from streamtemp.sample import DAY
from tests.streams import outcome

# Each of 120 customers keeps to one of 8 aisles. Of the 400 items, the last 40 are never bought.
RANDOM, DAYS = np.random.default_rng(0), np.arange(2400) // 240
CUSTOMERS = RANDOM.integers(120, size=2400)
ITEMS = RANDOM.integers(9 + 4 * DAYS) * 8 + CUSTOMERS % 8
SRC, DST, TIME = [f"u{n}" for n in CUSTOMERS], [f"i{n}" for n in ITEMS], np.arange(2400) * DAY // 240
PRODUCTS = {"sku": [f"i{n}" for n in range(400)], "aisle": [f"aisle {n % 8}" for n in range(400)]}
UNTOUCHED = PRODUCTS["sku"][360:]


def shop(catalog=PRODUCTS, after=0, events=2400, **options):
    engine = Engine("1d", bipartite=True, **options)
    engine.push(SRC[:after], DST[:after], TIME[:after])
    engine.catalog.update(catalog)
    engine.push(SRC[after:events], DST[after:events], TIME[after:events])
    engine.flush()
    return engine


usual = cache(shop)


def everything(engine):
    return outcome(engine), engine.catalog.table(), engine.score("u1", UNTOUCHED).tobytes()


def aisles(ranking):
    return {int(node[1:]) % 8 for node, _ in ranking}


@pytest.mark.parametrize("after", [0, 1500])
def test_an_untouched_item_has_a_vector_and_neighbours_and_is_offered_to_its_aisle(after):
    engine = usual(after=after) if after else usual()
    assert aisles(engine.similar("i395")) == {3} and engine.vectors("i395").any()
    assert "i395" in engine.vector_table()["node"].to_pylist()
    for customer in range(8):
        assert aisles(engine.recommend(f"u{customer}", 5, allow=UNTOUCHED)) == {customer}
    offered = [node for node, _ in engine.recommend("u3", 1000)]
    assert sorted(offered) == sorted(PRODUCTS["sku"])
    assert engine.explain("u3", ["i395"])[0].startswith("similar to")


def test_an_untouched_item_is_retrieved_from_a_large_catalog():
    more = {"sku": [f"x{n}" for n in range(2000)], "aisle": ["elsewhere"] * 2000}
    engine = shop({name: more[name] + PRODUCTS[name] for name in more})
    assert "i395" in dict(engine.recommend("u3", 48, exclude_seen=True))


def test_a_listed_node_is_no_event():
    engine, plain = usual(), shop({"sku": []})
    for key in ("events", "nodes", "windows"):
        assert engine.status()[key] == plain.status()[key]
    assert sorted(engine.nodes()) == sorted(plain.nodes()) and not engine.knows("i395")


def test_a_listed_source_gets_what_sources_like_it_have():
    engine, visitors = Engine("1d", bipartite=True), [f"v{n}" for n in range(1201)]  # Each comes once.
    engine.catalog.update({"id": visitors, "club": np.arange(1201) % 4}, side="src")
    items = 4 * np.random.default_rng(0).integers(10, size=3600) + np.arange(1200).repeat(3) % 4
    engine.push(np.repeat(visitors[:-1], 3), [f"i{n}" for n in items], np.arange(1200).repeat(3) * DAY // 120)
    assert aisles(engine.similar("v1200")) <= {0, 4} >= aisles(engine.recommend("v1200", 3))
    products = engine.vectors(PRODUCTS["sku"][:40]) @ engine.vectors("v1200", query=True)
    assert products.reshape(-1, 4).mean(axis=0).argmax() == 0


def test_a_unique_code_changes_no_bit():
    coded = shop(PRODUCTS | {"code": [f"c-{n}" for n in range(400)], "serial": range(400)})
    assert outcome(coded) == outcome(usual())


def test_a_changed_attribute_moves_an_untouched_item_and_shows_in_a_delta():
    engine = copy.deepcopy(usual())
    engine.catalog.update([{"sku": "i395", "aisle": "aisle 6"}, {"sku": "i396", "aisle": None}])
    assert aisles(engine.similar("i395")) == {6}
    assert "i395" in engine.vector_table(engine.settled_windows)["node"].to_pylist()
    with pytest.raises(UnknownNodeError):
        engine.vectors("i396")


def test_restarts_and_giving_the_catalog_again_change_nothing(tmp_path):
    for part in np.array_split(np.arange(2400), 7):
        with Engine("1d", bipartite=True, state=tmp_path) as engine:
            engine.catalog.update(PRODUCTS)
            engine.push(np.take(SRC, part), np.take(DST, part), TIME[part])
            engine.recommend("u1")
    with Engine.open(tmp_path) as engine:
        engine.flush()
        assert everything(engine) == everything(usual())


def test_a_change_alone_is_committed_and_reaches_a_reader(tmp_path):
    with shop(state=tmp_path) as engine:
        engine.checkpoint()
        reader = Engine.open(tmp_path, read_only=True)
        engine.catalog.update({"sku": ["fresh"], "aisle": ["aisle 2"]})
        engine.checkpoint()
        reader._writer.persistence.catch_up()
        assert everything(reader) == everything(engine) and aisles(reader.similar("fresh")) == {2}
    with Engine.open(tmp_path) as engine:
        engine.catalog.update({"sku": ["later"]})
    assert len(Engine.open(tmp_path, read_only=True).catalog) == 402


@pytest.mark.parametrize("events", [0, 700])
@pytest.mark.parametrize("name", ["i3", "i395"])
def test_forget_reaches_the_catalog_in_memory_and_on_disk(name, events, tmp_path):
    notes = ["a secret" if sku == name else "" for sku in PRODUCTS["sku"]]
    with shop(PRODUCTS | {"note": notes}, events=events, state=tmp_path) as engine:
        engine.checkpoint()
        assert engine.forget(name) and not engine.forget(name)
        assert len(engine.catalog) == 399 and name not in dict(engine.recommend("u3", 1000))
        assert engine.status()["nodes"] == len(engine.nodes())
        assert everything(Engine.open(tmp_path, read_only=True)) == everything(engine)
    assert not any(b"a secret" in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())


def test_a_node_that_was_shed_keeps_its_attributes():
    engine = shop(max_nodes=400)
    assert engine.status()["dropped_nodes"] and len(engine.catalog) == 400
    assert aisles(engine.recommend("u3", 5, allow=UNTOUCHED)) == {3}


def test_integer_ids_match_as_numbers_or_as_text():
    for ids in (range(400), map(str, range(400)), np.arange(400.0)):
        engine = Engine("1d", "factors", bipartite=True)
        engine.catalog.update({"sku": [*ids], "aisle": PRODUCTS["aisle"]})
        engine.push(CUSTOMERS, ITEMS, TIME)
        assert {node % 8 for node, _ in engine.similar(395)} == {3}
    with pytest.raises(InputError, match="integers, but the catalog has 'x1'"):
        engine.catalog.update({"sku": ["x1"]})


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_the_last_duplicate_counts_and_other_columns_stay(kind, caplog):
    engine = Engine(model="recency")
    engine.catalog.update({"id": ["a", "b"], "colour": ["red", "blue"], "size": [1, 2]})
    table = kind({"size": [3.5, 4.0, None, 6.0], "key": ["a", "a", "b", None]})
    assert engine.catalog.update(table, id="key") == 2 and "1 rows without an id" in caplog.text
    assert engine.catalog.table().to_pylist() == [
        {"node": "a", "colour": "red", "size": "4"},
        {"node": "b", "colour": "blue", "size": None},
    ]


@pytest.mark.parametrize(
    ("table", "key", "cause"),
    [
        ({"a": [1]}, "b", "no column 'b'. It has: a"),
        ({}, None, "no column"),
        ({"a": [1], "b": [1, 2]}, None, "differ in length"),
        ({"a": [None], "b": [1]}, None, "No row"),
        ({"a": [1], "b": [{"x": 1}]}, None, "column 'b' must hold"),
        ({"a": range(101)}, None, "max_nodes is 100"),
        (7, None, "not int"),
    ],
)
def test_a_bad_table_is_refused_and_changes_nothing(table, key, cause):
    engine = Engine(model="recency", max_nodes=100)
    with pytest.raises(InputError, match=cause):
        engine.catalog.update(table, key)
    assert not len(engine.catalog) and engine.catalog.update({"a": [1]}) == 1


def test_replay_takes_a_catalog_for_each_side(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"user": SRC, "item": DST, "time": TIME + 20_000 * DAY}).to_csv("log.csv", index=False)
    pd.DataFrame(PRODUCTS).to_csv("products.csv", index=False)
    pd.DataFrame({"user": ["u1"], "city": ["Oslo"]}).to_csv("users.csv", index=False)
    for option in ("--catalog products.csv", "--src-catalog users.csv"):
        with pytest.raises(SystemExit) as ended:
            main(f"replay log.csv --window 1d --state run {option}".split())
        assert not ended.value.code
    engine = Engine.open("run", read_only=True)
    assert aisles(engine.similar("i395")) == {3}
    assert engine.catalog.table("src").to_pylist() == [{"node": "u1", "city": "Oslo"}]
