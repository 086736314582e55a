"""Tables and columns as pandas, polars and warehouses hand them over."""

from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamtemp import Engine
from streamtemp.errors import InputError
from tests.connectors.logs import START, replay

TIMES = [START, START + 1, START + 2]
UUIDS = [UUID(int=n) for n in (1, 2, 3)]
HASHES = [11, 2**63 + 1, 2**64 - 1]


def learned(table, **names):
    engine = Engine("1d", "recency", bipartite=True)
    engine.push_table(table, **names)
    engine.flush()
    return engine


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        (pa.array([1, 2, 3], pa.decimal128(38, 0)), [1, 2, 3]),
        (pa.array([Decimal("1.00"), None, Decimal("3.00")]), [1, 3]),
        (pa.array([10**30, 2, 3], pa.decimal256(40, 0)), [str(10**30), "2", "3"]),
        (pa.array(HASHES, pa.uint64()), HASHES),
        (pa.array([1, 2, 3], pa.uint8()), [1, 2, 3]),
        (pa.array([1.0, 1.7e18, np.nan]), [1]),
        (pa.array([1.0, 2.0**24, 3.0], pa.float32()), [1, 3]),
        (pa.array([uuid.bytes for uuid in UUIDS], pa.uuid()), list(map(str, UUIDS))),
        (pa.array([b"\xff\x01", b"ab", None], pa.binary(2)), ["ff01", "6162"]),
        (pa.array(["x", "y", "x"], pa.string_view()), ["x", "y"]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
@pytest.mark.parametrize("item", [7, "tea"])
def test_ids_of_any_type_come_back_as_given_and_as_a_file_gives_them(tmp_path, column, ids, item):
    table = pa.table({"src": column, "dst": [item] * 3, "time": TIMES})
    engine = learned(table)
    assert engine.nodes("src") == ids and engine.knows(ids[-1], "src")
    assert [node for node, _ in engine.recommend(ids[-1])] == [item]
    assert [node for node, _ in engine.rank(ids[-1], [item])] == [item]
    pq.write_table(table, tmp_path / "log")
    assert {src for src, _, _ in replay(tmp_path / "log").events} == set(map(str, ids))


@pytest.mark.parametrize(
    ("users", "items"), [(HASHES, [1, 2, 3]), ([1, 2, 3], ["a", "b", "c"]), ("abc", [1, 2, 3])]
)
def test_the_types_of_ids_outlast_single_pushes_and_a_restart(tmp_path, users, items):
    with Engine("1d", "recency", bipartite=True, state=tmp_path) as engine:
        engine.push(list(users[::-1]), items[::-1], START)
        for user, item in zip(users, items, strict=True):
            engine.push(user, item, START + 1)
        engine.checkpoint()
    with Engine.open(tmp_path) as engine:
        engine.flush()
        assert (engine.nodes("src")[::-1], engine.nodes("dst")[::-1]) == (list(users), items)


@pytest.mark.parametrize(
    "table",
    [
        lambda columns: pl.DataFrame(
            columns, schema_overrides={"src": pl.Categorical, "dst": pl.Enum(["7", "x"])}
        ),
        lambda columns: pl.LazyFrame(columns).with_columns(other=1),
        lambda columns: pd.DataFrame(columns).astype({"src": "category"}),
        lambda columns: pd.DataFrame(columns | {"dst": ["x", 7, "x"]}),
        lambda columns: pa.table(columns).to_reader(1),
        dict,
    ],
    ids=["categorical", "lazy", "pandas", "mixed objects", "stream", "dict"],
)
def test_any_table_can_be_pushed(table):
    engine = learned(table({"src": ["a", "b", "a"], "dst": ["x", "7", "x"], "time": TIMES}))
    assert (engine.nodes("src"), engine.nodes("dst")) == (["a", "b"], ["x", "7"])
    assert engine.status()["events"]["learned"] == 3


@pytest.mark.parametrize("table", [pa.table, pd.DataFrame, pl.DataFrame])
def test_a_list_gives_an_event_for_each_element_and_an_id_may_have_a_fallback(table):
    columns = {
        "user": ["u1", None, "u2"],
        "cookie": ["c1", "c2", "c3"],
        "dst": [["x", "y"], ["y"], []],
        "time": TIMES,
    }
    engine = learned(table(columns), src="user,cookie")
    assert (engine.nodes("src"), engine.nodes("dst")) == (["u1", "c2"], ["x", "y"])
    assert [engine.status()["events"][fate] for fate in ("learned", "skipped")] == [3, 1]


def test_baskets_written_as_text_are_refused():
    with pytest.raises(InputError, match="'items' holds several ids"):
        learned({"src": ["a"] * 3, "items": ["p1|p2", "p1", "p2|p3"], "time": TIMES}, dst="items")


@pytest.mark.parametrize("name", ["orders.csv", Path("orders.csv")])
def test_a_files_name_is_answered_with_the_call_that_reads_it(name):
    with pytest.raises(InputError, match=r"Engine.replay\('orders.csv'\)"):
        learned(name)


def test_a_query_finds_an_id_under_the_spelling_that_was_pushed():
    engine = learned({"src": ["14.0", " 15", "14"], "dst": ["x"] * 3, "time": TIMES})
    assert engine.nodes("src") == ["14", "15"]
    assert all(engine.knows(node) for node in ("14.0", "14", 14, " 15"))


SORTED = START + np.arange(2000) * 400
DRAW = np.random.default_rng(0)


@pytest.mark.parametrize("window", ["1d", "1h", "2events"])
@pytest.mark.parametrize(
    "times",
    [
        SORTED[::-1],
        SORTED[::-80],
        DRAW.permutation(SORTED),
        SORTED.reshape(-1, 200).T.ravel(),
        np.tile(SORTED, 2),
    ],
    ids=["newest first", "short", "shuffled", "by user", "two logs"],
)
def test_a_table_that_is_far_from_sorted_is_refused_whole(times, window):
    engine = Engine(window, "recency")
    with pytest.raises(InputError, match="Sort it first"):
        engine.push_table({"src": ["a"] * len(times), "dst": ["b"] * len(times), "time": times})
    assert engine.status()["events"]["read"] == 0


@pytest.mark.parametrize(
    ("times", "lateness"),
    [
        (SORTED + DRAW.integers(3000, size=2000), "0"),
        (np.where(np.arange(2000) // 100 == 1, 2 * START, SORTED), "0"),
        (SORTED + 500_000 * (np.arange(2000) % 100 == 0), "0"),
        (SORTED[::-1], "30d"),
    ],
    ids=["jitter", "a burst in the wrong year", "one fast clock", "within the lateness"],
)
def test_a_table_that_is_sorted_well_enough_is_taken(times, lateness):
    engine = Engine("1d", "recency", lateness=lateness)
    engine.push_table({"src": ["a"] * 2000, "dst": ["b"] * 2000, "time": times})
    assert engine.status()["events"]["read"] == 2000


def test_single_pushes_return_to_the_fast_path_after_a_change_of_unit(monkeypatch):
    engine = Engine("1d", "recency")
    engine.push(1, "tea", [START] * 200 + [START * 1000] * 200)
    monkeypatch.setattr("streamtemp.ingest.validator.Validator.batch", None)
    engine.push(2, "jam", START * 1000 + 500)
    assert [(report.start, report.events) for report in engine.flush()] == [(START - 80_000, 401)]


@pytest.mark.parametrize(("src", "node"), [(["14.0"], "14"), ([[13, 14]], 14), ([" ann"], "ann")])
def test_forget_finds_a_pushed_reject_however_its_id_was_given(src, node):
    engine = Engine("1d", "recency", bipartite=True)
    engine.push(node, 1, START)
    engine.push(src, [1], [None])
    engine.forget(node, "src")
    assert set(engine.rejects()["text"].to_pylist()) == {""}
