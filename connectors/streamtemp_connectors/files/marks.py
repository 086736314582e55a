"""How far a file has been read, with checksums by which it is recognised under any name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple
from zlib import crc32

from streamtemp.errors import InputError
from streamtemp_connectors.files.content import Content
from streamtemp_connectors.files.paths import family
from streamtemp_connectors.parsing.layout import Layout

_COINCIDENCE = 1024  # Two logs that share more bytes of rows than this are versions of one.


@dataclass(frozen=True)
class Mark:
    """A place in a log's content. It holds checksums of the rows and none of their text."""

    path: str
    layout: Layout
    first: int  # The bytes through the first row, since all the files of one log may share a header.
    header: int = 0  # How many of those come before that row.
    number: int = 0  # Files are numbered from 1, in the order in which they were first read.
    offset: int = 0
    line: int = 1
    crc: int = 0  # of everything before the offset
    rungs: Sequence[
        Sequence[int]
    ] = ()  # Checksums of prefixes, as (length, crc): `first` bytes, then doubling.
    within: Literal["", "taken", "overlong"] = ""  # Why the offset is in the middle of a line.
    reported: int = 0  # The length of an unfinished line after the offset that was already rejected.
    stamp: Sequence[int] = ()  # The file's size and time of change, once it was read to its end.
    closed: bool = False  # Whether the file will get no more rows, so that deleting it loses none.

    @cached_property
    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"rungs": [list(rung) for rung in self.rungs], "stamp": list(self.stamp)}

    @cached_property
    def log(self) -> str:
        return str(family(Path(self.path)))

    @staticmethod
    def from_plain(plain: Mapping[str, Any]) -> "Mark":
        return Mark(**{**plain, "layout": Layout.from_plain(plain["layout"])})

    def after(self, data: bytes | memoryview, lines: int = 0) -> "Mark":
        """The mark that follows once `data`, which holds this many lines, has been read."""
        rungs, crc, done = list(self.rungs), self.crc, 0
        while (length := self.header + ((self.first - self.header) << len(rungs))) <= self.offset + len(data):
            crc, done = crc32(data[done : length - self.offset], crc), length - self.offset
            rungs.append([length, crc])
        offset, crc = self.offset + len(data), crc32(data[done:], crc)
        return replace(self, offset=offset, line=self.line + lines, crc=crc, rungs=rungs, stamp=())

    def leads_to(self, later: "Mark") -> bool:
        """Whether the content up to here agrees with a later mark, as far as that can tell."""
        agrees = all(list(mine) == list(its) for mine, its in zip(self.rungs, later.rungs, strict=False))
        return agrees and (self.offset < later.offset or self.crc == later.crc)

    def may_be(self, name: str) -> bool:
        """Whether a file of this name can be this log. Two days' files may be alike but for the date in the name."""
        return not self.layout.from_path or self.layout.at(name) == self.layout

    def begins(self, head: bytes) -> bool:
        """Whether content that starts with `head` has this log's first row."""
        return bool(self.rungs) and len(head) >= self.first and crc32(head[: self.first]) == self.rungs[0][1]


class Comparison(NamedTuple):
    """How a file's content compares with a mark."""

    verdict: Literal["same", "shorter", "differs"]
    shared: int  # bytes known to agree
    rest: bytes = b""  # What was read past the mark.


def compare(mark: Mark, read: Callable[[int], bytes]) -> Comparison:
    """Read content up to a mark, checking every byte."""
    data, done, crc, shared = b"", 0, 0, 0
    for length, expected in [*mark.rungs, (mark.offset, mark.crc)]:
        while done < length:
            if not (data := data or read(1 << 20)):
                return Comparison("shorter", shared)
            piece, data = data[: length - done], data[length - done :]
            crc, done = crc32(piece, crc), done + len(piece)
        if crc != expected:
            return Comparison("differs", shared)
        shared = length
    return Comparison("same", shared, data)


def recognise(content: Content, name: str, marks: Iterable[Mark]) -> tuple[Mark | None, Comparison]:
    """Find the furthest mark that a file agrees with, and read up to it. With none, the file is rewound.

    Content that ends before its mark is "shorter": an older copy, or one that is still being made.
    """
    marks = sorted((mark for mark in marks if mark.may_be(name)), key=lambda mark: -mark.offset)
    head, shorter = content.head(max((mark.first for mark in marks), default=0)), None
    changed = None
    for mark in marks:
        if mark.begins(head):
            content.rewind()
            match = compare(mark, content.read)
            if match.verdict == "same":
                return mark, match
            if match.verdict == "shorter":
                shorter = mark, match
            elif match.shared > mark.first + _COINCIDENCE:
                changed = mark
    if changed and not shorter:
        raise changed_since(changed)
    content.rewind()
    return shorter or (None, Comparison("differs", 0))


def changed_since(mark: Mark) -> InputError:
    return InputError(
        f"This is not what {mark.path or 'the pipe'} held when {mark.line - 1:,} lines of it were read, "
        "so it is not clear which rows are new. Put only the new rows in a file of another name, "
        "or start a new state directory."
    )
