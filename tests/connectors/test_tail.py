import gzip
import itertools
import json
import logging
import os
import shutil
import subprocess
import sys

import pytest

from streamtemp.errors import InputError
from streamtemp_connectors.files import reader
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import HEADER, START, append, backdate, drain, events, lines, replay
from tests.connectors.source_suite import SourceSuite


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.log"


@pytest.fixture
def tail(log):
    with Tail([log], ReadOptions()) as source:
        yield source


def follow(pattern, position=None, **options):
    with Tail([pattern], ReadOptions(**options), position) as source:
        return drain(source, position)


def aside(log, suffix):
    return log.with_name(log.name + suffix)


def pack(path):
    aside(path, ".gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


class TestTail(SourceSuite):
    @pytest.fixture
    def feed(self, log):
        class Feed:
            def write(self, records):
                append(log, b"".join(record + b"\n" for record in records))

            def open(self, options, position):
                return Tail([log], options, position)

        return Feed()


def test_a_new_file_on_a_reused_inode_is_read_from_its_start(log):
    position = follow(append(log, lines(events(10)))).position
    log.write_text(lines(events(40, 10)))
    assert follow(log, position).events == events(40, 10)


@pytest.mark.parametrize("shared", [HEADER, "# a long preamble\n" * 500 + HEADER, HEADER + lines(events(1))])
def test_files_with_equal_first_lines_are_told_apart_at_once(tmp_path, shared):
    with Tail([tmp_path], ReadOptions()) as source:
        for n in (1, 5, 9):
            append(tmp_path / f"{n}.csv", shared + lines(events(n + 3, n)))
            assert drain(source).events[-3:] == events(n + 3, n)


def test_a_position_outlives_a_change_of_block_sizes(log, monkeypatch):
    position = follow(append(log, lines(events(500)))).position
    monkeypatch.setattr(reader, "BLOCK", 50)
    monkeypatch.setattr(reader, "HEAD", 100)
    assert follow(append(log, lines(events(520, 500))), position).events == events(520, 500)


def test_rotations_while_down_are_read_oldest_first(log, caplog):
    append(aside(log, ".1"), HEADER + lines(events(105, 100)))
    first = follow(append(log, HEADER + lines(events(5))))
    aside(log, ".1").rename(aside(log, ".3"))
    append(log, lines(events(10, 5))).rename(aside(log, ".2"))
    append(aside(log, ".1"), HEADER + lines(events(15, 10)))
    append(log, HEADER + lines(events(20, 15)))
    assert first.events + follow(log, first.position).events == events(20)
    assert not caplog.records


def test_a_file_renamed_in_another_style_while_down_is_found(log):
    position = follow(append(log, lines(events(5)))).position
    append(log, lines(events(10, 5))).rename(log.with_name("app-2024-01-31.log"))
    assert follow(append(log, lines(events(15, 10))), position).events == events(15, 5)


@pytest.mark.parametrize("replaced", [True, False])
def test_a_file_lost_while_down_is_reported_as_a_gap(log, caplog, replaced):
    position = follow(append(log, lines(events(5)))).position
    log.unlink()
    later = events(15, 10) if replaced else []
    assert follow(append(log, lines(later)) if replaced else log, position).events == later
    (gap,) = [message for message in caplog.messages if "Gap" in message]
    assert "app.log" in gap
    assert "after line 5" in gap


def test_a_file_compressed_while_down_is_continued(log):
    position = follow(append(log, HEADER + lines(events(5)))).position
    pack(append(log, lines(events(10, 5))).rename(aside(log, ".1")))
    assert follow(append(log, HEADER + lines(events(12, 10))), position).events == events(12, 5)


def test_an_unfinished_archive_is_waited_for(log):
    position = follow(append(log, lines(events(5)))).position
    packed = gzip.compress(lines(events(900)).encode())
    append(aside(log, ".1.gz"), packed[:-100])
    log.write_text(lines(events(910, 900)))
    with Tail([log], ReadOptions(), position) as source:
        assert source.read() is None
        append(aside(log, ".1.gz"), packed[-100:])
        assert drain(source).events == events(910, 5)


def test_a_rotated_file_with_only_a_header_holds_nothing_up(log, tail):
    append(aside(log, ".1"), HEADER)
    append(log, HEADER + lines(events(3)))
    assert drain(tail).events == events(3)


def test_an_archive_that_stays_broken_is_reported_and_passed_over(log, caplog):
    backdate(append(aside(log, ".1.gz"), gzip.compress(lines(events(900)).encode())[:-100]))
    assert follow(append(log, lines(events(910, 900))).parent).events == events(910, 900)
    assert "app.log.1.gz is passed over" in caplog.text


def test_copytruncate_is_noticed_though_the_file_has_regrown(log, tail, caplog):
    append(log, HEADER + lines(events(5)))
    drain(tail)
    caplog.clear()
    shutil.copy(append(log, lines(events(8, 5))), aside(log, ".1"))
    log.write_text(lines(events(30, 8)))
    assert drain(tail).events == events(30, 5)
    assert not caplog.records


def test_a_copy_that_is_still_being_made_repeats_nothing(log, tail):
    text = append(log, lines(events(200))).read_text()
    drain(tail)
    for piece in (text[:5], text[5:1000], text[1000:]):
        append(aside(log, ".1"), piece)
        assert drain(tail).rows == 0


def test_nuls_left_by_a_writer_that_does_not_append_are_counted(log, tail, caplog):
    with log.open("w") as writer:
        size = writer.write(lines(events(5)))
        writer.flush()
        drain(tail)
        shutil.copy(log, aside(log, ".1"))
        log.write_text("")
        writer.write(lines(events(9, 5)))
    outcome = drain(tail)
    assert (outcome.events, outcome.rejects) == (events(9, 5), [])
    assert f"{size} NUL bytes" in caplog.text


def test_an_endless_line_is_rejected_once_and_not_held(log, tail):
    append(log, lines(events(3)))
    rejects = []
    for _ in range(4):
        append(log, "x" * 900_000)
        rejects += drain(tail).rejects
    outcome = drain(tail) if append(log, "\n" + lines(events(5, 3))) else None
    assert [(reject.line, "longer than" in reject.reason) for reject in rejects] == [(4, True)]
    assert (outcome.events, outcome.lines, outcome.rejects) == (events(5, 3), [5, 6], [])


def test_a_line_is_read_only_once_its_end_is_written(log, tail):
    seen = []
    for byte in (HEADER + lines(events(4))).replace("\n", "\r\n").encode():
        append(log, bytes([byte]))
        seen += drain(tail).events
    assert seen == events(4)


def test_a_last_line_without_an_end_is_read_once_its_file_is_finished(log, tail):
    append(log, lines(events(3)).rstrip())
    assert drain(tail).events == events(2)
    backdate(log.rename(aside(log, ".1")), 5)
    append(log, lines(events(5, 3)))
    assert drain(tail).events == events(5, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whether a file has a writer")
def test_a_half_written_line_waits_however_long_its_writer_pauses(log, tail):
    with log.open("w") as writer:
        print("time,src,dst\n1,ann,bob\n2,ann,caro", end="", file=writer, flush=True)
        backdate(log)
        assert drain(tail).events == [("ann", "bob", 1)]
        writer.write("line")
    backdate(log)
    assert drain(tail).events == [("ann", "caroline", 2)]


def test_the_offset_counts_comments_and_bad_rows(log):
    first = follow(append(log, lines(events(3)) + "# a note\n\nbroken\n"))
    assert [reject.line for reject in first.rejects] == [6]
    assert first.position["files"][0]["offset"] == log.stat().st_size
    second = follow(append(log, lines(events(4, 3))), first.position)
    assert (second.rows, second.lines) == (1, [7])


def test_a_rotated_file_without_a_header_keeps_the_columns(log, tail):
    append(log, "time,to,from\n1,b,a\n")
    drain(tail)
    log.rename(aside(log, ".1"))
    append(log, "oops,y,x\n2,d,c\n")
    outcome = drain(tail)
    assert (outcome.events, len(outcome.rejects)) == ([("c", "d", 2)], 1)


def test_a_writer_may_go_on_in_the_renamed_file(log, tail):
    append(log, lines(events(3)))
    drain(tail)
    log.rename(aside(log, ".1"))
    log.touch()
    assert drain(tail).rows == 0
    append(aside(log, ".1"), lines(events(6, 3)))
    append(log, lines(events(9, 6)))
    assert drain(tail).events == events(9, 3)


def test_a_deleted_file_is_read_to_its_end(log, tail):
    append(log, lines(events(3)))
    drain(tail)
    append(log, lines(events(6, 3))).unlink()
    append(log, lines(events(9, 6)))
    assert drain(tail).events == events(9, 3)


def test_files_that_appear_later_are_read_and_copies_are_not(tmp_path):
    with Tail([tmp_path / "*.jsonl"], ReadOptions()) as source:
        assert (source.read(), source.two_kinds) == (None, None)
        records = "".join(json.dumps({"user": {"id": 7}, "item": n, "ts": n}) + "\n" for n in (1, 2))
        for name in ("a.jsonl", "copy.jsonl", "notes.txt"):
            append(tmp_path / name, records)
        assert drain(source).events == [("7", "1", 1), ("7", "2", 2)]
        assert source.two_kinds


def test_the_backlogs_of_several_logs_are_merged_by_time(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", 700)
    monkeypatch.setattr(reader, "HEAD", 700)
    for host in range(3):
        append(tmp_path / f"host{host}.log", lines(events(600)[host::3]))
    append(tmp_path / "host3.log", lines(events(700, 600)))
    assert follow(tmp_path).events == events(700)


def test_many_daily_files_are_read_in_order_with_few_open(tmp_path):
    for day in range(150):
        backdate(append(tmp_path / f"day{day}.csv", HEADER + lines(events(day + 1, day))))
    outcome = follow(tmp_path)
    assert outcome.events == events(150)
    assert follow(tmp_path, outcome.position).rows == 0


def test_following_continues_a_replay(log):
    append(aside(log, ".1"), lines(events(105, 100)))
    history = replay(append(log, HEADER + lines(events(10)) + f"u10,v3,{START // 1000}"))
    later = follow(append(log, "010\n" + lines(events(15, 11))), history.position)
    assert history.events + later.events == events(15)


def test_an_interrupted_replay_cannot_be_followed(log):
    with Replay([append(log, lines(events(5)) + "bad\n")], ReadOptions()) as source:
        position = source.read().position
    with pytest.raises(InputError, match="interrupted"):
        follow(log, position)


def test_a_log_that_is_read_wrongly_from_the_start_stops(log):
    with pytest.raises(InputError, match=r"app.log: 30 of 30 rows .* not a date"):
        follow(append(log, lines(events(30))), time_format="%d/%m/%Y")


def test_an_encoded_log_may_be_cut_within_a_character(log):
    text, seen = "src,dst,time\nzoë,毛,1\nann,zoë,2\n".encode("utf-16"), []
    with Tail([log], ReadOptions(encoding="utf-16")) as source:
        for start in range(0, len(text), 7):
            append(log, text[start : start + 7])
            seen += drain(source).events
    assert seen == [("zoë", "毛", 1), ("ann", "zoë", 2)]


@pytest.mark.skipif(not shutil.which("logrotate"), reason="logrotate is not installed")
@pytest.mark.parametrize(
    "style", ["create", "copytruncate", "create\ncompress", "copytruncate\ncompress\ndelaycompress"]
)
def test_real_logrotate_loses_and_repeats_nothing(log, tmp_path, style, caplog):
    caplog.set_level(logging.WARNING)
    rules = append(tmp_path / "rules", f"{log} {{\nrotate 9\n{style}\n}}\n")
    seen, position = [], None
    for turn in range(6):
        append(log, lines(events(turn * 10 + 5, turn * 10)))
        if turn in (0, 1, 5):
            outcome = follow(log, position)
            seen, position = seen + outcome.events, outcome.position
        append(log, lines(events(turn * 10 + 10, turn * 10 + 5)))
        subprocess.run(["logrotate", "-f", "-s", tmp_path / "status", rules], check=True)
    assert seen + follow(log, position).events == events(60)
    assert not caplog.records


@pytest.mark.skipif(not shutil.which("logrotate"), reason="logrotate is not installed")
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "compress"),
        ("", "compress\ndelaycompress"),
        ("compress", ""),
        ("dateext\ndateformat -%Y%m%d", ""),
    ],
)
@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
def test_files_left_by_a_change_of_logrotates_rules_stay_the_oldest(log, caplog, before, after, pattern):
    def write_and_rotate(turn, style):
        backdate(append(log, lines(events(turn * 10 + 10, turn * 10 + 5))), 3600 * (9 - turn))
        log.with_name("rules").write_text(f"{log} {{\nrotate 9\ncreate\n{style}\n}}\n")
        subprocess.run(["logrotate", "-f", "-s", "status", "rules"], cwd=log.parent, check=True)
        append(log, lines(events(turn * 10 + 15, turn * 10 + 10)))

    for turn in range(1 if "dateext" in before else 3):
        write_and_rotate(turn, before)
    position, first = follow(log.with_name(pattern)).position, turn + 1
    for turn in range(first, first + 4):
        write_and_rotate(turn, after)
    assert follow(log.with_name(pattern), position).events == events(first * 10 + 45, first * 10 + 5)
    assert not caplog.records


def test_rotated_files_with_distinct_numbers_keep_their_order_whatever_their_dates(log):
    backdate(append(aside(log, ".1"), lines(events(6, 3))))
    pack(append(aside(log, ".2"), lines(events(3))))
    assert follow(append(log, lines(events(9, 6))).parent).events == events(9)


@pytest.mark.parametrize(
    ("last", "row", "warned"),
    [
        ("u3,v", [], True),
        ("u3,v3,1700", [], True),
        (f"{HEADER},v3,{START}", [], True),
        (f"# a note\nu3,v3,{START + 3}", events(4, 3), False),
    ],
)
def test_a_file_whose_only_row_has_no_end_holds_nothing_up(log, caplog, monkeypatch, last, row, warned):
    def counted(*arguments):
        assert next(steps) < 20, "it goes round in circles"
        return take(*arguments)

    steps, take = itertools.count(), reader.Reader.take
    monkeypatch.setattr(reader.Reader, "take", counted)
    for suffix, text in ((".2", lines(events(3))), (".1", last), ("", lines(events(6, 4)))):
        backdate(append(aside(log, suffix), text))
    outcome = follow(log.parent)
    assert (outcome.events, outcome.rejects) == (events(3) + row + events(6, 4), [])
    assert ("app.log.1 holds only an unfinished row" in caplog.text) == warned


@pytest.mark.skipif(sys.platform != "linux", reason="others allow only names that are text")
@pytest.mark.parametrize("source", [Replay, Tail])
def test_a_file_name_that_is_not_utf8_is_spelled_out(tmp_path, source):
    append(tmp_path / os.fsdecode(b"caf\xe9.csv"), lines(events(3)) + "bad\n")
    with source([tmp_path], ReadOptions()) as opened:
        batches = list(iter(opened.read, None))
    names = {batches[-1].file, batches[0].rejects[0].file}
    assert names == {f"{tmp_path}/caf\\xe9.csv"}
