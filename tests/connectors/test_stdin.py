import os
from contextlib import ExitStack

import pytest

from streamtemp.errors import InputError
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.stdin import StandardInput
from tests.connectors.logs import HEADER, append, drain, events, lines, replay
from tests.connectors.source_suite import SourceSuite


@pytest.fixture
def pipe():
    """Makes a source, and the writer of its pipe."""
    with ExitStack() as stack:

        def make(position=None, options=None):
            out, into = os.pipe()
            stack.callback(os.close, out)
            writer = stack.enter_context(os.fdopen(into, "w", buffering=1))
            return StandardInput(options or ReadOptions(), position, out), writer

        yield make


class TestAWriterThatStartsOver(SourceSuite):
    @pytest.fixture
    def feed(self, pipe):
        class Feed:
            text, writer = "", None

            def write(self, records):
                self.text += (text := b"".join(record + b"\n" for record in records).decode())
                if self.writer:
                    self.writer.write(text)

            def open(self, options, position):
                source, self.writer = pipe(position, options)
                self.writer.write(self.text)
                return source

        return Feed()


def test_the_last_line_needs_no_end_once_the_pipe_is_closed(pipe):
    source, writer = pipe()
    writer.write(HEADER + lines(events(3)).rstrip())
    assert (drain(source).events, source.finished) == (events(2), False)
    writer.close()
    assert (drain(source).events, source.finished) == (events(3, 2), True)


def test_a_writer_that_goes_on_keeps_the_columns(pipe):
    source, writer = pipe()
    writer.write("time,to,from\n1,b,a\n")
    source, writer = pipe(drain(source).position)
    writer.write("2,d,c\n")
    assert drain(source).events == [("c", "d", 2)]


def test_a_replayed_log_is_recognised_however_slowly_it_is_piped(pipe, tmp_path):
    source, writer = pipe(replay(append(tmp_path / "log", lines(events(20)))).position)
    seen = []
    for event in events(25):
        writer.write(lines([event]))
        seen += drain(source).events
    assert seen == events(25, 20)


def test_a_writer_that_starts_over_and_then_differs_is_refused(pipe, tmp_path):
    source, writer = pipe(replay(append(tmp_path / "log", lines(events(20)))).position)
    writer.write(lines(events(10)))
    drain(source)
    writer.write(lines(events(60, 40)))
    with pytest.raises(InputError, match="not clear which rows are new"):
        drain(source)
