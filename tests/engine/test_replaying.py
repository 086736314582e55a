"""`Engine.replay`, and how its results show in a notebook."""

import html
import json
import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamtemp import Engine, InputError, SettingsError, StateError
from streamtemp.cli import main
from streamtemp.report import Report
from tests.streams import learned, outcome, planted

QUICK = {"window": "1d", "model": "recency", "progress": False}


@pytest.fixture(scope="module")
def orders():
    src, dst, time, _ = planted()
    return pd.DataFrame({"customer": src, "product": dst + 1000, "date": time}).drop_duplicates("date")


def test_it_gives_what_the_command_gives(orders, tmp_path, capsys):
    orders[::-1].to_csv(log := tmp_path / "orders.csv", index=False)
    Engine.replay(
        log, model="retrofit", where="product>1010", state=tmp_path / "warm", progress=False
    )  # Compiles.
    with pytest.raises(SystemExit):
        main(
            [
                "replay",
                str(log),
                "--model",
                "retrofit",
                "--where",
                "product>1010",
                "--state",
                str(tmp_path / "a"),
            ]
        )
    printed = capsys.readouterr()
    engine = Engine.replay(log, model="retrofit", where="product>1010")
    assert outcome(engine) == outcome(Engine.open(tmp_path / "a", read_only=True))
    assert (capsys.readouterr().err, f"{engine.status()}\n") == (printed.err, printed.out)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.LazyFrame, pa.table, lambda frame: frame.set_index("date")]
)
def test_an_unsorted_table_gives_what_pushing_it_in_order_gives(orders, form):
    engine = Engine.replay(form(orders.sample(frac=1, random_state=0).reset_index(drop=True)), **QUICK)
    assert outcome(engine) == outcome(learned(*orders.to_numpy().T, "recency", bipartite=True))


def test_each_end_keeps_the_tables_type_of_id(orders):
    mixed = orders.assign(customer="c" + orders.customer.astype(str), product=orders["product"].astype(float))
    mixed.loc[0, "product"] = None
    engine = Engine.replay(mixed, **QUICK)
    assert (type(engine.nodes("src")[0]), type(engine.recommend("c1")[0][0])) == (str, int)
    assert engine.rejects().select(["file", "line"]).to_pylist() == [{"file": "the table", "line": 1}]


def test_without_a_state_the_engine_goes_on_learning(orders):
    reports, catalog = [], pd.DataFrame({"product": [1001, 1002], "aisle": "tea"})
    engine = Engine.replay(orders, catalog=catalog, on_window=reports.append, **QUICK)
    assert sum(report.events for report in reports) == len(orders) and len(engine.catalog) == 2
    engine.push(1, 5, orders.date.max() + 86_400)
    assert engine.knows(5, pending=True)


def test_with_a_state_a_cell_can_be_run_again_and_no_row_is_learned_twice(orders, tmp_path):
    engines = [Engine.replay(orders[:1000], state=tmp_path, **QUICK) for _ in range(2)]
    assert outcome(engines[0]) == outcome(engines[1])
    with pytest.raises(StateError, match=r"Engine\.open"):
        engines[0].push(1, 2, 3)
    with pytest.raises(InputError, match="only the later rows"):
        Engine.replay(orders, state=tmp_path, progress=False)
    assert outcome(Engine.replay(orders[1000:], state=tmp_path, progress=False)) == outcome(
        Engine.replay(orders, **QUICK)
    )


@pytest.mark.parametrize(
    ("log", "options", "error"),
    [
        ("no-such.csv", {}, InputError),
        (7, {}, InputError),
        ([], {}, InputError),
        ("a.csv", {"windw": 1}, SettingsError),
    ],
)
def test_a_mistake_gets_a_clear_error(log, options, error):
    with pytest.raises(error):
        Engine.replay(log, **options)


def test_a_status_is_still_a_plain_dict_to_programs(orders):
    status = Engine.replay(orders, **QUICK).status()
    assert json.loads(json.dumps(status)) == pickle.loads(pickle.dumps(status)) == dict(status)
    assert status.to_pandas().set_index("model").mrr["recency"] == status["metrics"]["recency"]["mrr"]


def test_the_report_shows_inline_in_a_frame_of_its_own(orders, tmp_path):
    report = Report(Engine.replay(orders, **QUICK), title='"><script>')
    frame = report._repr_html_()
    assert frame.count("<") == 2 and html.unescape(frame.split('srcdoc="')[1].split('"')[0]) == report.html
    report.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text() == report.html
