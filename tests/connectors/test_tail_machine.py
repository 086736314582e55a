"""Any mix of writing, rotation, compression, reading and crashing delivers each line once, in order."""

import gzip
import logging.handlers
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from streamtemp_connectors.files import reader
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import HEADER, Outcome, append, events, lines


class Tailing(RuleBasedStateMachine):
    @initialize(
        header=st.sampled_from(["", HEADER]), pattern=st.sampled_from(["app.log", "*.log", "app*", ""])
    )
    def start(self, header, pattern):
        self.folder = Path(tempfile.mkdtemp())
        self.log, self.pattern, self.header = self.folder / "app.log", self.folder / pattern, header
        self.blocks = mock.patch.multiple(reader, BLOCK=64, HEAD=64)
        self.blocks.start()
        self.warnings = logging.handlers.BufferingHandler(1000)
        logging.getLogger("streamtemp_connectors").addHandler(self.warnings)
        self.written, self.unwritten = 1, ""
        append(self.log, header + lines(events(1)))
        self.source, self.outcome = Tail([self.pattern], ReadOptions()), Outcome()
        self.read(1)
        self.checkpoint()

    @rule(count=st.integers(1, 12), held=st.integers(0, 15))
    def write(self, count, held):
        text = self.unwritten + lines(events(self.written + count, self.written))
        self.written, self.unwritten = self.written + count, text[len(text) - held :]
        append(self.log, text[: len(text) - held])

    @rule(copy=st.booleans())
    def rotate(self, copy):
        append(self.log, self.unwritten)
        self.unwritten = ""
        for path in sorted(self.folder.glob("app.log.*"), key=lambda path: -int(path.name.split(".")[2])):
            _, _, turn, *packing = path.name.split(".")
            path.rename(path.with_name(".".join(["app.log", str(int(turn) + 1), *packing])))
        (shutil.copy if copy else shutil.move)(self.log, self.folder / "app.log.1")
        self.log.write_text("" if copy else self.header)

    @precondition(lambda self: any(self.folder.glob("app.log.*[0-9]")))
    @rule(reads=st.integers(0, 2))
    def compress(self, reads):
        path = min(self.folder.glob("app.log.*[0-9]"))
        packed, target = gzip.compress(path.read_bytes()), path.with_name(path.name + ".gz")
        for piece in (packed[:15], packed[15:]):
            append(target, piece)
            self.read(reads)
        shutil.copystat(path, target)
        path.unlink()

    @rule()
    def time_passes(self):
        for path in self.folder.iterdir():
            if path != self.log or not self.unwritten:
                os.utime(path, ns=(path.stat().st_mtime_ns - 3600 * 10**9,) * 2)

    @rule(count=st.integers(1, 6))
    def read(self, count):
        for _ in range(count):
            if batch := self.source.read():
                self.outcome.add(batch)

    @rule()
    def checkpoint(self):
        self.saved = list(self.outcome.events), self.outcome.position

    @rule()
    def crash(self):
        self.source.close()
        self.outcome = Outcome(list(self.saved[0]), position=self.saved[1])
        self.source = Tail([self.pattern], ReadOptions(), self.saved[1])

    @invariant()
    def what_was_delivered_is_how_the_stream_began(self):
        assert self.outcome.events == events(len(self.outcome.events))
        assert not self.outcome.rejects
        assert not [record for record in self.warnings.buffer if "Gap" in record.getMessage()]

    def teardown(self):
        if not hasattr(self, "source"):
            return
        try:
            append(self.log, self.unwritten)
            while batch := self.source.read():
                self.outcome.add(batch)
            assert self.outcome.events == events(self.written)
        finally:
            self.source.close()
            self.blocks.stop()
            logging.getLogger("streamtemp_connectors").removeHandler(self.warnings)
            shutil.rmtree(self.folder)


TestTailing = Tailing.TestCase
TestTailing.settings = settings(max_examples=50, stateful_step_count=25)
