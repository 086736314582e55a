"""Half-written lines, as seen by a user who does not own the log, and so is not told whether it has a writer."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from streamtemp_connectors.files import rotation, writers
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import START, append, backdate, drain

HALF = f"time,user,item\n{START},ann,item7\n{START + 1},ann,item12"


@pytest.fixture
def log():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder, "app.log")


@pytest.fixture
def read(monkeypatch, tmp_path):
    """Reads as `nobody` if the tests run as root. Otherwise it is only told what `nobody` would be."""

    @contextmanager
    def unprivileged():
        if sys.platform == "linux" and os.geteuid() == 0:
            os.seteuid(65_534)
            try:
                yield
            finally:
                os.seteuid(0)
        else:
            with monkeypatch.context() as patch:
                patch.setattr(writers, "has_writer", lambda _: None)
                patch.setattr(os, "geteuid", lambda: -1, raising=False)
                yield

    def read(kind, path, position=None):
        with unprivileged(), kind([path], ReadOptions(), position) as source:
            outcome = drain(source, position)
        return [dst for _, dst, _ in outcome.events], outcome, getattr(source, "notes", [])

    with Replay([append(tmp_path / "first", HALF + "\n")], ReadOptions()) as source:
        drain(source)  # Loads the kernels, whose cache `nobody` may not read.
    return read


@pytest.mark.parametrize("pause", [0, 3600, 3 * 86_400])
@pytest.mark.parametrize("kind", [Replay, Tail])
def test_a_fragment_of_an_id_is_not_learned(log, read, kind, pause, caplog):
    backdate(append(log, HALF), pause)
    items, outcome, notes = read(kind, log)
    assert items == ["item7"]
    assert ("may be half written" in caplog.text + str(notes)) == (kind is Replay or pause > 60)
    items, outcome, _ = read(kind, append(log, "3\n"), outcome.position)
    assert (items, outcome.rejects) == (["item123"], [])


def test_a_fragment_in_a_rotated_file_holds_nothing_up(log, read):
    backdate(append(log.with_name("app.log.1"), HALF))
    append(log, f"time,user,item\n{START + 2},bob,item8\n")
    assert read(Tail, log.parent)[0] == ["item7", "item8"]


@pytest.mark.parametrize("kind", [Replay, Tail])
def test_the_last_line_of_a_long_dormant_file_is_read(log, read, kind):
    backdate(append(log, HALF), 3600)
    position = read(kind, log)[1].position
    backdate(log, writers.DORMANT + 1)
    assert read(kind, log, position)[0] == ["item12"]


@pytest.mark.parametrize("kind", [Replay, Tail])
@pytest.mark.parametrize(
    "text",
    [
        f"user,item,time\nbob,item1,{START}\nann,item7,{START}\nann,item12,{START + 1}",
        f"time,user,item,remark\n{START},ann,item7,home\n{START + 1},ann,item12,ho",
        '{"time": 1, "user": "ann", "item": "item7"}\n{"time": 2, "user": "ann", "item": "item12"}',
    ],
    ids=["time last", "unused column last", "json"],
)
def test_a_last_line_that_shows_itself_whole_is_read(log, read, kind, text):
    backdate(append(log, text))
    assert read(kind, log)[0][-2:] == ["item7", "item12"]


def test_many_files_that_wait_for_a_line_end_are_not_all_kept_open(log, monkeypatch):
    monkeypatch.setattr(writers, "has_writer", lambda _: None)
    monkeypatch.setattr(rotation, "MAX_OPEN", 4)
    for day in range(80):
        backdate(append(log.with_name(f"day{day}.csv"), HALF.replace("ann", f"user{day}")))
    with Tail([log.parent], ReadOptions()) as source:
        assert drain(source).rows == 80
        assert len(source._listing.open_files) < 40
        append(log.with_name("day0.csv"), "3\n")
        assert drain(source).events == [("user0", "item123", START + 1)]


@pytest.mark.parametrize("grows", [False, True])
def test_where_there_are_no_leases_replay_watches_a_file_of_ones_own(log, monkeypatch, grows):
    monkeypatch.setattr(writers, "has_writer", lambda _: None)
    monkeypatch.setattr(writers.time, "sleep", lambda _: grows and append(log, "3"))
    with Replay([append(log, HALF)], ReadOptions()) as source:
        assert [dst for _, dst, _ in drain(source).events] == ["item7"] + ["item12"] * (not grows)
