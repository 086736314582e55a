"""Follow the events that are piped to standard input."""

import os
import select
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from typing import Any

from streamtemp.ingest.source import Source, SourceBatch
from streamtemp_connectors.files.content import Decoder
from streamtemp_connectors.files.marks import Mark, changed_since
from streamtemp_connectors.files.offsets import FileOffsets
from streamtemp_connectors.files.reader import BLOCK, Reader, about
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.parser import Parser, Tally

NAME = "standard input"
_WAIT = 0.02  # Seconds after which a thread's read counts as waiting for the writer.


class StandardInput(Source):
    """A source that reads standard input as it arrives, and is `finished` when the pipe is closed.

    Each line is delivered at most once, since a pipe cannot be asked again for what came after the last
    checkpoint. If the writer starts over from its first line, as `tail -n +1 -F` does, the lines that the
    position covers are recognised and skipped, and delivery is exactly once.

    Parameters
    ----------
    options : ReadOptions
        The columns, and how to read them. What is left out is found from the first rows.
    position : mapping, optional
        The position of the last batch that was checkpointed, as `engine.position` gives it.
    descriptor : int, optional
        A file descriptor to read in place of standard input.
    """

    def __init__(
        self, options: ReadOptions, position: Mapping[str, Any] | None = None, descriptor: int | None = None
    ) -> None:
        descriptor = sys.stdin.fileno() if descriptor is None else descriptor
        self._read = _ReaderThread(descriptor).read if sys.platform == "win32" else partial(_poll, descriptor)
        self._position, self._parser = dict(position or {}), Parser(options, position)
        self._offsets, self._decode = FileOffsets.for_live(position), Decoder(options.encoding)
        self._reader = Reader(self._receive, NAME, self._parser, earlier=self._offsets.layout_before())
        self._head: list[bytes] | None = []  # All that has come, until it is known whether it is new.
        self._mark: Mark | None = None  # Where this stream was left, if it starts over.
        self._passed: Mark | None = None  # How far it has been passed over on the way there.
        self._ended = self._finished = False

    @property
    def two_kinds(self) -> bool | None:
        return self._offsets.two_kinds

    @property
    def repeatable(self) -> bool:
        return False

    @property
    def finished(self) -> bool:
        return self._finished

    def read(self) -> SourceBatch | None:
        with about(NAME):
            while not self._passed or self._catch_up(b""):
                step = self._reader.peek(final=False) or (self._ended and self._reader.peek(final=True))
                if not step:
                    break
                rows, mark = step
                if self._head is not None and mark.rungs and self._starts_over():
                    continue
                if not self._offsets.marks:
                    Tally().add(rows).check(least=20)
                if mark.rungs:
                    mark = self._offsets.put(replace(mark, path="", closed=True))
                self._reader.take(mark)
                if len(rows):
                    return self._parser.deliver(rows, self._position | self._offsets.saved, NAME)
        self._finished = self._ended
        return None

    def close(self) -> None:
        """Standard input is the process's to close."""

    def _receive(self, size: int) -> bytes:
        """What has come, or nothing if the writer is silent."""
        while not self._ended and (raw := self._read(size)) is not None:
            self._ended = not raw
            if data := self._decode(raw):
                if self._head is not None:
                    self._head.append(data)
                return data
        return b""

    def _starts_over(self) -> bool:
        """Whether the input begins like one that was read before. If so, start skipping what was read."""
        head, self._head = b"".join(self._head or ()), None
        for mark in sorted(self._offsets.marks, key=lambda mark: -mark.offset):
            blank = Mark("", mark.layout, mark.first, mark.header)
            if mark.begins(head) and blank.after(head[: mark.offset]).leads_to(mark):
                self._mark, self._passed = mark, blank
                self._catch_up(head)
                return True
        return False

    def _catch_up(self, data: bytes) -> bool:
        """Pass over what has come of the lines read before. True once they are all behind."""
        assert self._mark and self._passed
        while data := data or self._receive(BLOCK):
            size = self._mark.offset - self._passed.offset
            self._passed, data = self._passed.after(data[:size]), data[size:]
            if not self._passed.leads_to(self._mark):
                raise changed_since(self._mark)
            if self._passed.offset == self._mark.offset:
                self._reader, self._passed = Reader(self._receive, NAME, self._parser, self._mark, data), None
                return True
        return False


def _poll(descriptor: int, size: int) -> bytes | None:
    """Some bytes, or none at the end of the input. None means that nothing has come yet."""
    return os.read(descriptor, size) if select.select([descriptor], [], [], 0)[0] else None


class _ReaderThread:
    """Does what `_poll` does on Windows, whose `select` takes only sockets."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._pending: Future[bytes] | None = None

    def read(self, size: int) -> bytes | None:
        if not (pending := self._pending):
            self._pending = pending = Future()
            # An executor's thread would keep the process from exiting.
            threading.Thread(target=self._read_into, args=(pending, size), daemon=True).start()
        if not wait([pending], _WAIT).done:
            return None
        self._pending = None
        return pending.result()

    def _read_into(self, future: Future[bytes], size: int) -> None:
        try:
            future.set_result(os.read(self._descriptor, size))
        except OSError as error:
            future.set_exception(error)
