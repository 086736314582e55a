"""A shop's filters, changes and audience give the same on the command line and over HTTP as in Python."""

import signal
from types import SimpleNamespace

import pytest

from streamtemp import Engine
from tests.cli.test_follow import promptly
from tests.service.forked import Command
from tests.service.test_app import client_of, pairs
from tests.service.traffic import committed

ORDERS = "user,item,time,quantity\n" + "".join(
    f"u{n % 11},i{(n % 11 * 3 + n % 7) % 31},{1_700_000_000 + 600 * n},{-1 if n % 40 == 39 else 1}\n"
    for n in range(400)
)
PRODUCTS = "id,aisle,price\n" + "".join(f"i{n},a{n % 3},{n / 2}\n" for n in range(31))
FILTERS = {"where": {"price": {"<": 13}, "aisle": ["a0", "a1"]}, "max_per": {"aisle": 3}, "offset": 1}
FLAGS = "--where", "price<13", "--where", "aisle=a0|a1", "--max-per", "aisle=3", "--offset", 1
NEW = "--window", "6h", "--model", "retrofit", "--retract", "quantity<0"


@pytest.fixture
def files(tmp_path):
    for name, text in (("orders.csv", ORDERS), ("products.csv", PRODUCTS)):
        (tmp_path / name).write_text(text)
    return tmp_path / "orders.csv", tmp_path / "products.csv"


@pytest.fixture
def state(run, files, tmp_path):
    run("replay", files[0], "--catalog", files[1], "--state", tmp_path / "state", *NEW)
    return tmp_path / "state"


def listed(rows):
    return [(row["node"], row["score"]) for row in rows]


def test_each_query_is_the_same_in_all_three(run, state):
    engine, items = Engine.open(state, read_only=True), [f"i{n}" for n in range(20)]
    assert engine.status()["retractions"] == 10
    capped, text = {"max_repeats": 0.5}, {"where": ["price<13", "aisle=a0|a1"], "max_per": "aisle=3"}
    with client_of(SimpleNamespace(engine=engine, facts=dict)) as client:
        for name, asked, words, more in (
            ("recommend", {"node": "u1"}, ["u1"], capped),
            ("similar", {"node": "i1"}, ["i1"], {}),
            ("rank", {"node": "u1", "items": items}, ["u1", *items], capped),
        ):
            expected = getattr(engine, name)(**asked, **FILTERS, **more)
            flags = [*FLAGS, *["--max-repeats", 0.5] * bool(more)]
            assert expected and listed(run(name, *words, *flags, "--state", state, "--json")) == expected
            assert pairs(client.post(f"/{name}", json=asked | FILTERS | more)) == expected
            assert pairs(client.get(f"/{name}", params=asked | FILTERS | text | more)) == expected
        expected = engine.audience("i4", 3, offset=1)
        assert listed(run("audience", "i4", "-k", 3, "--offset", 1, "--state", state, "--json")) == expected
        assert pairs(client.get("/audience?item=i4&k=3&offset=1")) == expected and len(expected) == 3
        for query in ("where=isle=1", "where=price", "max_per=aisle"):
            assert client.get(f"/recommend?node=u1&{query}").status_code == 400


def test_a_config_file_keeps_a_logs_where_apart_from_a_querys(run, state, tmp_path):
    (tmp_path / "shop.toml").write_text(
        'where = ["quantity>0"]\nonly = ["aisle=a1"]\nmax_per = {price = 1}\n'
    )
    rows = run("recommend", "u1", "--state", state, "--config", tmp_path / "shop.toml", "--json")
    assert rows and {int(row["node"][1:]) % 3 for row in rows} == {1}


def test_the_commands_change_a_replayed_state_and_keep_its_last_window(run, state, tmp_path):
    def best(*more):
        return [row["node"] for row in run("recommend", *more, "-k", 99, "--state", state, "--json")]

    windows, (first, second, *_) = run("status", "--state", state, "--json")["windows"], best("u1")
    (tmp_path / "ids.txt").write_text(f"{second}\n")
    run("block", first, "--file", tmp_path / "ids.txt", "--state", state)
    assert run("block", "--state", state).split() == [first, second] and not {first, second} & set(best("u1"))
    run("unblock", first, second, "--state", state)
    seen = min(set(best("u1")) - set(best("u1", "--exclude-seen")))
    run("retract", "u1", seen, "--state", state), run("merge", "u1", "--into", "ann", "--state", state)
    assert seen in best("ann", "--exclude-seen") and best("u1") == best("ann")
    (tmp_path / "stock.csv").write_text(f"id,stock\n{seen},3\n")
    run("catalog", tmp_path / "stock.csv", "--state", state)
    assert best("ann", "--where", "stock>0") == [seen]
    assert run("status", "--state", state, "--json")["windows"] == windows
    assert "not known as a destination" in run("retract", "u2", "typo", "--state", state, fails=True)


@pytest.mark.parametrize("is_new", [True, False])
def test_follow_lists_a_catalog_in_a_new_state_or_an_old_one(run, files, tmp_path, is_new):
    state = tmp_path / "state"
    if not is_new:
        run("replay", files[0], "--state", state, *NEW)
    with files[0].open("a") as log:
        log.write(f"u1,i1,{1_700_000_000 + 600 * 400},1\n")
    arguments = "follow", files[0], "--catalog", files[1], "--state", state, *NEW
    with Command(tmp_path, *arguments, before=promptly) as command:
        command.until(lambda: committed(state)["read"] == 401)
        assert command.stop(signal.SIGTERM) == 0, command.err
    engine = Engine.open(state, read_only=True)
    assert len(engine.catalog) == 31 and engine.config.bipartite and engine.status()["retractions"] == 10
    assert {int(item[1:]) % 3 for item, _ in engine.recommend("u1", where={"aisle": "a1"})} == {1}
