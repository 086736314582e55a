import gzip
import os
import random
import sys
import tempfile
import threading

import pytest

from streamtemp import Engine
from streamtemp.errors import InputError
from streamtemp_connectors.files import offsets as offsets
from streamtemp_connectors.files import reader, sorter
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay
from tests.connectors.logs import HEADER, START, Outcome, append, events, lines, replay
from tests.connectors.source_suite import SourceSuite


@pytest.fixture
def log(tmp_path):
    return tmp_path / "day1.csv"


@pytest.fixture
def small_blocks(monkeypatch):
    for module, name, size in [(reader, "BLOCK", 300), (reader, "HEAD", 300), (sorter, "RUN", 50)]:
        monkeypatch.setattr(module, name, size)
    for name, size in [("PAGE", 7), ("BATCH", 40), ("IN_MEMORY", 1000)]:
        monkeypatch.setattr(sorter, name, size)


def shuffled(count, seed):
    draw = random.Random(seed)
    return [(f"u{seed}-{n}", "v", START + draw.randrange(40)) for n in range(count)]


def interrupt(paths, batches, position=None, **options):
    outcome = Outcome()
    with Replay(paths, ReadOptions(**options), position) as source:
        for _ in range(batches):
            outcome.add(source.read())
    return outcome


class TestReplay(SourceSuite):
    is_live = False

    @pytest.fixture
    def feed(self, log):
        class Feed:
            def write(self, records):
                append(log, b"".join(record + b"\n" for record in records))

            def open(self, options, position):
                return Replay([log], options, position)

        return Feed()


def test_files_are_sorted_together_and_ties_keep_their_order(tmp_path, small_blocks):
    parts = [events(150), shuffled(300, 1), events(100, 20), shuffled(200, 2)]
    paths = [append(tmp_path / f"{9 - n}.csv", lines(rows)) for n, rows in enumerate(parts)]
    everything = [(row, line + 1) for rows in parts for line, row in enumerate(rows)]
    outcome = replay(*paths)
    assert list(zip(outcome.events, outcome.lines, strict=True)) == sorted(everything, key=lambda e: e[0][2])


def test_a_sort_on_disk_has_no_file_to_leave_behind(log, tmp_path, small_blocks, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with Replay([append(log, lines(shuffled(300, 1)))], ReadOptions()) as source:
        assert (source.rows, list(scratch.iterdir())) == (300, [])
    monkeypatch.setattr(tempfile, "tempdir", str(scratch / "missing"))
    with pytest.raises(Exception, match="Set TMPDIR"):
        replay(log)


def test_a_replay_stopped_after_any_delivery_goes_on_with_the_next_row(tmp_path, small_blocks):
    first = append(tmp_path / "a", HEADER + lines(shuffled(90, 1)) + "bad\nspam,v,1\n")
    second = append(tmp_path / "b", lines(shuffled(90, 2)) + "u,v")
    whole, parts = replay(first, second, where=["src!=spam"]), Outcome()
    while parts.rows < whole.rows:
        with Replay(
            [second, first] if parts.rows else [first, second],
            ReadOptions(where=["src!=spam"]),
            parts.position,
        ) as source:
            assert source.rows == whole.rows - parts.rows
            parts.add(source.read())
    assert (parts.events, parts.rejects, parts.skipped) == (whole.events, whole.rejects, 1)
    assert parts.position == whole.position


def test_rows_added_during_an_interruption_come_after_the_others(log, small_blocks):
    before = interrupt([append(log, lines(shuffled(200, 1)))], 2)
    expected = replay(log).events + events(60, 50)
    after = replay(append(log, lines(events(60, 50))), position=before.position)
    assert before.events + after.events == expected


def test_an_interrupted_replay_needs_its_files_unchanged(log, tmp_path, small_blocks):
    position = interrupt([append(log, lines(shuffled(200, 1)))], 1).position
    with pytest.raises(InputError, match=r"day1.csv was interrupted"):
        replay(append(tmp_path / "other", lines(events(5))), position=position)
    log.write_text(lines(shuffled(199, 1)))
    with pytest.raises(InputError, match=r"day1.csv: .*not clear which rows are new"):
        replay(log, position=position)


def test_only_new_rows_are_delivered_whatever_the_files_are_called(log, tmp_path):
    position = replay(append(log, HEADER + lines(events(5)))).position
    assert "nothing new" in replay(log, position=position).notes
    second = replay(day2 := append(tmp_path / "day2.csv", HEADER + lines(events(9, 5))), position=position)
    packed = append(tmp_path / "old.gz", gzip.compress(append(log, lines(events(11, 9))).read_bytes()))
    third = replay(packed, day2, log, day2, position=second.position)
    assert (second.events, third.events, third.lines) == (events(9, 5), events(11, 9), [7, 8])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("u150,", "u151,"),
        lambda text: text[:-17],
        lambda text: text.replace("u0,", "x0,"),
    ],
    ids=["edited", "shortened", "replaced"],
)
def test_a_file_that_changed_is_refused_by_name(log, change):
    position = replay(append(log, lines(events(200)))).position
    log.write_text(change(log.read_text()))
    with pytest.raises(InputError, match=r"day1.csv: .*200 lines"):
        replay(log, position=position)


def test_a_rotated_log_is_continued_when_both_files_are_given(log):
    position = replay(append(log, lines(events(5)))).position
    old = append(log, lines(events(7, 5))).rename(f"{log}.1")
    with pytest.raises(InputError, match=r"rotated to .*day1.csv.1"):
        replay(append(log, lines(events(9, 7))), position=position)
    assert replay(log, old, position=position).events == events(9, 5)


def test_a_position_forgets_only_old_files_that_are_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(offsets, "REMEMBERED", 5)
    paths = [append(tmp_path / f"{n}.csv", lines(events(n + 1, n))) for n in range(100)]
    position = replay(*paths[:99]).position
    for path in paths[1:99]:
        path.unlink()
    outcome = replay(paths[99], paths[0], position=position)
    assert (outcome.events, len(outcome.position["files"])) == (events(100, 99), 7)


@pytest.mark.parametrize("kept", range(1, 18))
def test_a_last_line_cut_anywhere_is_read_whole_once_it_is_finished(log, kept):
    last = lines(events(6, 5))
    first = replay(append(log, lines(events(5)) + last[:kept]))
    assert replay(log, position=first.position).rows == 0
    second = replay(append(log, last[kept:] + lines(events(8, 6))), position=first.position)
    assert (first.events + second.events, second.rejects, second.lines[-1]) == (events(8), [], 8)


def test_the_rest_of_a_line_that_passed_for_whole_is_rejected(log):
    position = replay(append(log, "time,src,dst\n1,a,b\n2,a,caro")).position
    outcome = replay(append(log, "line\n3,a,d\n"), position=position)
    assert (outcome.events, [(r.line, r.text) for r in outcome.rejects]) == ([("a", "d", 3)], [(3, "line")])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whether a file has a writer")
def test_a_line_that_a_writer_has_not_ended_is_left_for_later(log):
    with log.open("w") as writer:
        print("time,src,dst\n1,a,b\n2,a,caro", end="", file=writer, flush=True)
        first = replay(log)
        writer.write("line\n")
    assert "left for later" in first.notes
    assert first.events + replay(log, position=first.position).events == [("a", "b", 1), ("a", "caroline", 2)]


def test_a_pipe_can_be_replayed(log):
    os.mkfifo(log)
    threading.Thread(target=append, args=(log, gzip.compress(lines(events(9)[::-1]).encode()))).start()
    assert replay(log).events == events(9)


def test_progress_reaches_the_size_of_the_files(log, small_blocks):
    calls, size = [], append(log, lines(events(100))).stat().st_size
    Replay([log], ReadOptions(), progress=lambda *call: calls.append(call)).close()
    assert (calls, calls[-1], len(calls) > 3) == (sorted(calls), (size, size), True)


def test_a_missing_file_is_named(log):
    with pytest.raises(InputError, match=r"day1.csv: No such file"):
        replay(log)


def test_a_state_kept_among_the_logs_is_not_taken_for_one(log):
    with Engine("1", "recency", state=log.parent / "run") as engine:
        engine.push("a", ["b", ""], 1)
        engine.finish()
    assert replay(append(log, lines(events(3))).parent).events == events(3)


@pytest.mark.parametrize("name", ["may", ".private", "lost+found"])
def test_a_subfolder_that_cannot_be_listed_is_an_error_unless_it_is_not_for_logs(log, monkeypatch, name):
    def scandir(folder):
        if folder.endswith(name):  # Permissions would not stop root.
            raise PermissionError(13, "Permission denied", folder)
        return listing(folder)

    listing = os.scandir
    append(log, lines(events(3))).with_name(name).mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    if name == "may":
        with pytest.raises(InputError, match="may: Permission denied"):
            replay(log.parent)
    else:
        assert replay(log.parent).events == events(3)


def test_a_replay_that_0_2_0_left_half_way_goes_on_under_its_rules(log, small_blocks):
    rows = [("NULL" if n % 3 else src, dst, time) for n, (src, dst, time) in enumerate(events(200))]
    before = interrupt([append(log, HEADER + lines(rows))], 2, missing="none")
    position = before.position
    del position["replay"]["rules"], position["reading"]["options"]["missing"]
    position["reading"]["clock"] = {"unit": "s", "form": None, "by_size": True}
    position["replay"]["files"][0]["layout"]["floated"] = ""
    middle = interrupt([log], 1, position)
    after = replay(
        append(log, lines([("NULL", "v", START + 500), *events(501, 500)])), position=middle.position
    )
    assert before.events + middle.events + after.events == rows + events(501, 500)
