import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.errors import InputError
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
    assert engine.rejects()["text"].to_pylist() == ["7,9,nan", "1_b,x1,nan", ""]


def test_a_lost_output_file_stops_neither_checkpoints_nor_forgetting(tmp_path):
    with Engine("1d", "edgebank", state=tmp_path) as engine:
        for step in (engine.checkpoint, engine.checkpoint, lambda: engine.forget(SECRET)):
            for file in tmp_path.glob("rejects-*"):
                file.unlink()
            engine.push(SECRET, ["n1"] + [None] * 2000, 1)
            step()
    assert files_naming_it(tmp_path) == []
