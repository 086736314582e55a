"""What every source must do. A source joins by subclassing `SourceSuite` with a `feed` fixture."""

import json
import time

import pytest

from streamtemp.errors import SettingsError
from streamtemp_connectors.options import ReadOptions
from tests.connectors.logs import START, Outcome, events


def as_text(rows):
    return [",".join(map(str, row)).encode() for row in rows]


def as_json(rows):
    return [json.dumps({"src": src, "dst": dst, "time": when}).encode() for src, dst, when in rows]


def collect(source, rows, patience=20):
    """Read until so many rows have come, then make sure that no more follow."""
    outcome, deadline = Outcome(), time.monotonic() + patience
    while outcome.rows < rows and time.monotonic() < deadline:
        if batch := source.read():
            outcome.add(batch)
        else:
            time.sleep(0.01)
    while (batch := source.read()) and time.monotonic() < deadline:
        outcome.add(batch)
    assert outcome.rows == rows
    return outcome


class SourceSuite:
    """`feed.write(records)` appends records, each as bytes with no line end, to one ordered stream.

    `feed.open(options, position)` makes a new source on that stream.
    """

    is_live = True
    both_forms = pytest.mark.parametrize("form", [as_text, as_json])

    @both_forms
    def test_events_come_once_and_in_order(self, feed, form):
        feed.write(form(events(300)))
        with feed.open(ReadOptions(), None) as source:
            outcome = collect(source, 300)
        assert outcome.events == events(300)
        assert outcome.time_unit == "s"

    @both_forms
    def test_a_new_source_continues_from_a_position(self, feed, form):
        position = None
        for start in (0, 40, 80):
            feed.write(form(events(start + 40, start)))
            with feed.open(ReadOptions(), position) as source:
                outcome = collect(source, 40)
            assert outcome.events == events(start + 40, start)
            position = outcome.position

    def test_a_record_with_a_list_gives_each_of_its_events_once(self, feed):
        position = None
        for start in (0, 30):
            rows = [
                (src, ["x", "y", "z"][: n % 4], when)
                for n, (src, _, when) in enumerate(events(start + 30, start))
            ]
            feed.write(as_json(rows))
            with feed.open(ReadOptions(), position) as source:
                outcome = collect(source, sum(len(items) or 1 for _, items, _ in rows))
            assert outcome.events == [(src, item, when) for src, items, when in rows for item in items]
            position = outcome.position

    def test_rows_after_the_saved_position_come_again(self, feed):
        feed.write(as_text(events(10)))
        with feed.open(ReadOptions(), None) as source:
            saved = collect(source, 10).position
        feed.write(as_text(events(20, 10)))
        for _ in range(2):
            with feed.open(ReadOptions(), saved) as source:
                assert collect(source, 10).events == events(20, 10)

    @both_forms
    def test_every_row_has_one_fate(self, feed, form):
        unwanted, bad = [("spam", "v", START + 5)], [("", "v", START + 5), ("u", "v", "soon")]
        feed.write([*form(events(5) + unwanted + bad), b"\x01junk", *form(events(10, 5))])
        with feed.open(ReadOptions(where=["1!=spam"]), None) as source:
            outcome = collect(source, 14)
        assert (outcome.events, outcome.skipped) == (events(10), 1)
        missing, untimely, junk = outcome.rejects
        assert "source is missing" in missing.reason
        assert "time" in untimely.reason
        assert "soon" in untimely.text
        assert "junk" in junk.text
        assert all(reject.file for reject in outcome.rejects)

    def test_the_time_unit_is_decided_once_and_a_plain_time_in_another_is_read(self, feed):
        feed.write(as_text([(src, dst, when * 1000) for src, dst, when in events(5)]))
        with feed.open(ReadOptions(), None) as source:
            first = collect(source, 5)
        feed.write(as_text([("a", "b", START + 9), ("a", "b", (START + 9) * 1000)]))
        with feed.open(ReadOptions(), first.position) as source:
            second = collect(source, 2)
        assert (first.events, second.events) == (events(5), [("a", "b", START + 9)] * 2)
        assert first.time_unit == second.time_unit == "ms"

    @both_forms
    def test_a_position_holds_no_ids(self, feed, form):
        feed.write(form([("secretsource", "secrettarget", START + n) for n in range(5)]))
        with feed.open(ReadOptions(), None) as source:
            assert "secret" not in json.dumps(collect(source, 5).position)

    def test_other_reading_options_are_refused_with_both_values(self, feed):
        feed.write(as_text(events(5)))
        with feed.open(ReadOptions(src="1", dst="2"), None) as source:
            position = collect(source, 5).position
        with pytest.raises(SettingsError, match=r"--src was '1'.* '2' now"):
            feed.open(ReadOptions(src="2", dst="1"), position)

    def test_a_live_source_gives_what_is_written_later(self, feed):
        feed.write(as_text(events(5)))
        with feed.open(ReadOptions(), None) as source:
            collect(source, 5)
            assert source.finished != self.is_live
            feed.write(as_text(events(9, 5)))
            later = events(9, 5) if self.is_live else []
            assert collect(source, len(later)).events == later
