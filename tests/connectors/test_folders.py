"""Logs that keep a column in their files' paths, and Delta tables."""

import json

import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from deltalake import DeltaTable, write_deltalake

from streamtemp.errors import InputError
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import START, append, drain, events, replay

DAY = 1_709_251_200  # 2024-03-01
PAIRS = [("1", "2"), ("2", "3")]
EXPECTED = [(a, b, DAY + 86_400 * day) for day in range(3) for a, b in PAIRS]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    return append(path, text)


@pytest.mark.parametrize(
    "name",
    ["as2024030{}.txt", "edges_2024-03-0{}.csv", "2024/03/0{}/part-0", "year=2024/month=3/day={}/part-7"],
)
@pytest.mark.parametrize(
    "text",
    [
        "# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "to,from\n2,1\n3,2\n",
        "1 2 5\n2 3 1\n",
        "user;item;rating\n1;2;5\n2;3;4\n",
        "".join(json.dumps({"src": a, "dst": b}) + "\n" for a, b in PAIRS),
    ],
    ids=["SNAP", "a header", "weights", "ratings", "JSON"],
)
def test_a_date_in_the_path_is_the_time_even_of_files_that_are_alike(tmp_path, name, text):
    for day in (1, 2):
        write(tmp_path / name.format(day), text)
    first = replay(tmp_path)
    write(tmp_path / name.format(3), text)
    assert first.events + replay(tmp_path, position=first.position).events == EXPECTED
    with Tail([tmp_path], ReadOptions()) as tail:
        assert sorted(drain(tail).events) == sorted(EXPECTED)


def test_a_time_in_the_rows_goes_before_one_in_the_path(tmp_path):
    log = write(tmp_path / "date=2024-03-01/2024-03-01.csv", f"user,item,bought_at\na,b,{START}\n")
    assert replay(log).events == [("a", "b", START)]


def test_the_date_of_a_lone_file_may_be_that_of_its_export(tmp_path):
    log = write(tmp_path / "ratings-2024-03-01.csv", "user,item,rating\n1,2,5\n2,3,4\n")
    with pytest.raises(InputError, match="--time path if every event happened on 2024-03-01"):
        replay(log)
    assert replay(log, time="path").events == EXPECTED[:2]


@pytest.mark.parametrize("form", ["parquet", "csv", "arrow"])
def test_hive_partitions_are_columns(tmp_path, form):
    rows = [
        {"user": a, "item": "x", "dt": f"2024-03-0{day}", "site": f"a/{a}"} for day in (1, 2) for a in "pq"
    ]
    table = pa.Table.from_pylist(rows)
    ds.write_dataset(table, tmp_path, format=form, partitioning=["dt", "site"], partitioning_flavor="hive")
    assert replay(tmp_path, where=["site=a/q"]).events == [("q", "x", DAY), ("q", "x", DAY + 86_400)]
    assert replay(tmp_path, time="dt", dst="site").events[0] == ("p", "a/p", DAY)


def test_a_partition_may_hold_a_step_or_an_end(tmp_path):
    for n in (1, 2):
        write(tmp_path / f"steps/snapshot={n}/part", "src,dst\na,b\n")
        write(tmp_path / f"users/user={n}/part", f"item,time\nx,{n}\n")
        write(tmp_path / f"days/year=2024/month=03/day=0{n}/part", "src,dst\n1,2\n2,3\n")
    assert replay(tmp_path / "steps").events == [("a", "b", 1), ("a", "b", 2)]
    assert replay(tmp_path / "users", src="user").events == [("1", "x", 1), ("2", "x", 2)]
    assert replay(tmp_path / "days", time="day").events == EXPECTED[:4]


def add(folder, rows, mode="append"):
    write_deltalake(folder, pa.table(list(zip(*rows, strict=True)), ["src", "dst", "time"]), mode=mode)


def test_a_delta_tables_partitions_may_be_read_in_turn(tmp_path):
    def append_rows(rows):
        table = pa.table([*zip(*rows, strict=True), ["a", "b"]], ["src", "dst", "time", "site"])
        write_deltalake(tmp_path, table, mode="append", partition_by="site")

    append_rows(events(2))
    append_rows(events(4, 2))
    first = replay(tmp_path / "site=a")
    DeltaTable(tmp_path).optimize.compact()
    second = replay(tmp_path, position=first.position)
    assert (first.events, second.events) == (events(4)[::2], events(4)[1::2])
    append_rows(events(6, 4))
    assert replay(tmp_path, position=second.position).events == events(6, 4)


def test_a_delta_table_gives_each_row_once_however_it_is_compacted(tmp_path):
    add(tmp_path, events(3))
    add(tmp_path, events(6, 3))
    DeltaTable(tmp_path).delete("src = 'u0'")
    first = replay(tmp_path)
    assert first.events == replay(tmp_path / "*.parquet").events == events(6, 1)
    add(tmp_path, events(9, 6))
    DeltaTable(tmp_path).optimize.compact()
    unversioned = {key: value for key, value in first.position.items() if key != "delta"}
    second = replay(tmp_path, position=first.position)
    assert second.events == replay(tmp_path, position=unversioned).events == events(9, 6)
    assert replay(tmp_path, position=second.position).rows == 0
    add(tmp_path, events(12), "overwrite")
    with pytest.raises(InputError, match="rewritten after version 4"):
        replay(tmp_path, position=second.position)
