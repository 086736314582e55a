"""Results as tables, and hints for ids that are almost known."""

import json
import re

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from streamtemp import Engine, InputError, UnknownNodeError
from streamtemp.cli import main
from streamtemp.engine import recommendation_tables
from streamtemp.service import router
from tests.streams import learned, planted


@pytest.fixture
def shop():
    return learned(
        ["12680", "0042", "7.0", "1.5", "Ann"], ["<b>tea", "jam", "jam", "egg", "egg"], 0, bipartite=True
    )


def test_a_list_is_a_table_in_one_call_and_a_notebook_shows_its_ids_as_text(shop):
    for ranking in (shop.recommend("12680"), shop.similar("jam"), shop.rank("Ann", ["<b>tea", "egg"])):
        assert list(ranking.to_pandas().itertuples(index=False)) == ranking
        assert "&lt;b&gt;tea" in ranking._repr_html_()
    assert "popular now" in shop.recommend("nobody")._repr_html_()
    assert shop.recommend("Ann", allow=[]).to_pandas().shape == (0, 2)


def test_a_table_of_recommendations_holds_each_list_with_its_reasons_and_attributes(monkeypatch):
    monkeypatch.setattr(recommendation_tables, "_SOURCES", 7)
    src, dst, time, _ = planted()
    engine = learned([f"c{node}" for node in src], dst, time, "recency", bipartite=True)
    engine.catalog.update(
        {"id": range(100), "name": [f"item {node}" for node in range(100)], "rank": ["a"] * 100}
    )
    table = engine.recommendation_table(k=3, explain=True, attributes=["name", "rank"], exclude=iter([1, 2]))
    expected = [
        (
            node,
            rank,
            item,
            score,
            engine.explain(node, [item])[0],
            *((f"item {item}", "a") if item < 100 else [None] * 2),
        )
        for node in engine.nodes("src")
        for rank, (item, score) in enumerate(engine.recommend(node, 3, exclude=[1, 2]), 1)
    ]
    assert [tuple(row.values()) for row in table.to_pylist()] == expected
    assert table.column_names[-3:] == ["reason", "name", "rank_"]
    assert engine.recommendation_table(allow=[]).shape == Engine().recommendation_table().shape == (0, 4)
    with pytest.raises(InputError, match="It has: name, rank"):
        engine.recommendation_table(attributes="title")


@pytest.mark.parametrize("node", [12680, 12680.0, "12680.0", " 12680"])
def test_a_number_in_any_form_finds_its_text_id(shop, node, caplog):
    assert shop.recommend(node) == shop.recommend("12680") and not shop.recommend(node).fallback
    assert not caplog.text


@pytest.mark.parametrize(
    ("question", "hint"),
    [
        ({"node": 42}, "'42' is not a known source, but '0042' is"),
        ({"node": "012680"}, "but '12680' is"),
        ({"node": 7}, "but '7.0' is"),
        ({"node": "ann"}, "but 'Ann' is"),
        ({"node": "jam"}, "'jam' is not a known source, but it is a known destination"),
        ({"basket": ["egg", "JAM"]}, "'JAM' is not a known destination, but 'jam' is"),
    ],
)
def test_an_id_that_is_almost_known_gets_one_hint(shop, caplog, question, hint):
    for _ in range(3):
        shop.recommend(**question)
    assert len(caplog.records) == 1 and hint in caplog.text


def test_a_newcomer_gets_no_hint_and_an_error_carries_its_own(shop, caplog):
    shop.push("ann", "jam", 1)
    assert all(
        ranking.fallback for ranking in (shop.recommend("bob"), shop.recommend(), shop.recommend("ann"))
    )
    assert not caplog.text
    with pytest.raises(UnknownNodeError, match="Do you mean '0042'"):
        shop.vectors(42)


def test_lists_carry_their_attributes_and_reasons_their_names_through_every_door(tmp_path, capsys):
    src, dst, time, _ = planted()
    with Engine("1d", "retrofit", bipartite=True, state=tmp_path) as engine:
        engine.push(src, dst, time), engine.flush()
        for side, word in (("src", "user"), ("dst", "item")):
            engine.catalog.update(
                {"id": range(110), "name": [f"{word} {node}" for node in range(110)]}, side=side
            )
    plain, named = (engine.explain(1, range(120), label=label) for label in (None, "name"))
    assert named == [re.sub(r"to (\d\d?|10\d)$", r"to item \1", reason) for reason in plain] != plain
    with pytest.raises(InputError, match="no attribute 'title'"):
        engine.explain(1, [2], label="title")

    (app := FastAPI()).include_router(router(engine))
    for word, command, query in [
        ("item", "recommend 1 -k 120 --label name", "node=1&k=120&label=name"),
        ("item", "rank 1 2 119", "node=1&items=2&items=119"),
        ("user", "similar 1 --side src", "node=1&side=src"),
        ("user", "audience 1", "item=1"),
    ]:
        for form in ([], ["--json"]):
            with pytest.raises(SystemExit):
                main([*command.split(), "--attribute", "name", "--state", str(tmp_path), *form])
        text, _, rest = capsys.readouterr().out.partition("[")
        rows = TestClient(app).get(f"/{command.split()[0]}?{query}&attributes=name").json()
        assert rows == json.loads(f"[{rest}") and f"  {word} " in text
        assert all(
            row["attributes"] == {"name": f"{word} {row['node']}" if row["node"] < 110 else None}
            for row in rows
        )
