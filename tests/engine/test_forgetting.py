from contextlib import suppress
from itertools import count

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.engine import writer
from streamtemp.engine.forgetting import redacted
from streamtemp.errors import InputError, StateError
from streamtemp.ingest.events import Reject
from tests.store.failures import watched
from tests.streams import planted

SECRET = "secret@example.org"
SRC, DST, TIME, _ = planted()
SRC, DST = (
    [SECRET if node == np.bincount(SRC).argmax() else f"n{node}" for node in ids] for ids in (SRC, DST)
)


def files_naming_it(folder):
    return [path.name for path in folder.iterdir() if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("ending", ["checkpoint", "finish"])
def test_forget_leaves_no_trace_in_any_file(tmp_path, ending):
    with Engine("1d", state=tmp_path) as engine:
        engine.push(SRC, DST, TIME)
        engine.push(SECRET, [None] * 2000, 1)
        engine.checkpoint()
        engine.push([SECRET, "n1", SECRET], [None, None, "n1"], TIME[-1] + 10**8)
        getattr(engine, ending)("the end")
    before = Engine.open(tmp_path, read_only=True).status()
    assert len(files_naming_it(tmp_path)) >= 3
    with Engine.open(tmp_path) as engine:
        assert engine.forget(SECRET) and not engine.forget(SECRET)
    assert files_naming_it(tmp_path) == []
    reader = Engine.open(tmp_path, read_only=True)
    fates = reader.status()["events"]
    assert fates["read"] == before["events"]["read"] == sum(fates.values()) - fates["read"] - fates["late"]
    assert (fates["pending"] == 0) == (ending == "finish") and reader.position == "the end"
    assert len(reader.rejects()) == 2002 and reader.rejects()["text"][-1].as_py().startswith("n1")


def test_forget_commits_none_of_the_events_since_the_last_checkpoint(tmp_path):
    with Engine("1d", state=tmp_path) as engine:
        engine.push(SRC[:1000], DST[:1000], TIME[:1000])
        engine.checkpoint(1000)
        engine.push(SRC[1000:], DST[1000:], TIME[1000:])
        engine.forget(SECRET)
        saved = Engine.open(tmp_path, read_only=True)
        assert (saved.position, saved.status()["events"]["read"]) == (1000, 1000)
        engine.flush()
        engine.checkpoint(len(TIME))
    assert files_naming_it(tmp_path) == []


def test_an_id_on_both_sides_is_forgotten_on_the_named_one_only():
    engine = Engine("1", "retrofit", bipartite=True)
    engine.push([7, 8], [8, 7], 0)
    engine.flush()
    with pytest.raises(InputError, match="both sides"):
        engine.forget(7)
    engine.forget(7, side="src")
    assert (engine.nodes("src"), sorted(engine.nodes("dst"))) == ([8], [7, 8])


def test_rejects_that_do_not_name_the_node_are_kept():
    engine = Engine("1", "edgebank")
    engine.push(["1", "7", "1_b", "1"], ["2", "9", "x1", None], [5, None, None, 6])
    engine.forget("1")
    assert engine.rejects()["text"].to_pylist() == ["7,9,", "1_b,x1,", ""]


def test_a_lost_output_file_stops_neither_checkpoints_nor_forgetting(tmp_path):
    with Engine("1d", "edgebank", state=tmp_path) as engine:
        for step in (engine.checkpoint, engine.checkpoint, lambda: engine.forget(SECRET)):
            for file in tmp_path.glob("rejects-*"):
                file.unlink()
            engine.push(SECRET, ["n1"] + [None] * 2000, 1)
            step()
    assert files_naming_it(tmp_path) == []


def test_a_pushed_rows_time_or_weight_is_not_taken_for_an_id():
    engine = Engine("1", "edgebank")
    engine.push([7, 1], None, 1, 1.0)
    engine.forget(1)
    assert [bool(text) for text in engine.rejects()["text"].to_pylist()] == [True, False]


@pytest.mark.parametrize(
    ("node", "text", "named"),
    [
        ("Zoë/77", r'{"user":"Zo\u00eb\/77","item":null}', True),
        ("Zoë/77", r'{"user":"\u005Ao\u00EB/77", "ite', True),
        ("Zoë/77", r'{"body":"{\"user\":\"Zo\\u00eb/77\"}"}', True),
        ("Zoë/77", r'{"user":"Zo\u00eb/777"}', False),
        ("a😀", r'["a\ud83d\ude00","\ud83d"]', True),
        ("a\tb", r'["a\u0009b"]', True),
        ('say "hi"', '"say ""hi""",,5', True),
        (r"dom\tim", r"dom\tim,,5", True),
        ("1200", '{"user":1.2e3}', True),
        ("1200", "1200.00,,5", True),
        ("1200", "01200,1200.5,x1200", False),
    ],
)
def test_a_rejected_row_names_a_node_in_any_spelling(node, text, named):
    assert redacted(Reject("log", 1, "the destination is missing", text), node).text == (
        "" if named else text
    )


def test_a_forget_that_fails_at_any_step_loses_nothing_and_can_be_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_SPILL", 10)
    for step in count():
        with Engine("1d", "recency", state=(folder := tmp_path / str(step))) as engine:
            engine.push([SECRET, SECRET, "n1"], ["n1", None, None], 5)
            engine.checkpoint(3)
            engine.push(["n2"] * 10 + [SECRET], None, 5) if step % 2 else engine.push("n2", None, 5)
            rows = len(engine.rejects())
            with watched(step, "full disk") as calls, suppress(StateError):
                engine.forget(SECRET)
            assert len(Engine.open(folder, read_only=True).rejects()) == 2 and len(engine.rejects()) == rows
            unfinished = engine.status()["events"]["pending"] == 1
            assert unfinished or files_naming_it(folder) == []
            assert engine.forget(SECRET) == unfinished and files_naming_it(folder) == []
            engine.checkpoint(4)
        assert len(Engine.open(folder, read_only=True).rejects()) == rows and files_naming_it(folder) == []
        if step >= len(calls):
            break
