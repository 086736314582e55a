"""The journal: an append-only file of the commits that were made since a full checkpoint.

A record is a header, an Arrow IPC stream that holds a small state, and its own offset. A commit appends any
CHANGE records (blocks of arrays), and then one COMMIT record (events and the position), which makes it count.

Each record names its parent: the one before it that is still needed. So opening starts from the end of the file,
and reads only two chains, one of commits and one of changes. To keep the first short, a run of small commits is
now and then written again as one MERGED record, which says nothing new to a reader that has followed them.
"""

import mmap
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from streamtemp.numeric.arrays import State
from streamtemp.store import disk
from streamtemp.store.arrow_files import decode, encode
from streamtemp.store.manifest import DamageError

CHANGE, COMMIT, MERGED = range(3)
_NONE = -1  # The parent of a chain's first record.
_FIELDS = struct.Struct("<IqqI")  # Kind, parent, the content's length and its CRC. Their own CRC follows.
_HEADER, _TRAILER = _FIELDS.size + 4, 8
_MERGE_RUN, _MERGE_BYTES = (
    8,
    64_000,
)  # The fewest commits that are merged, and the most bytes after a tiny one.
_OVERHEAD = 4000  # The most of a small commit that is taken not to be events.
_MAPPED = 1 << 20
_RECORD_COST = 100_000  # Opening a record takes about as long as opening this many bytes of a checkpoint.


class Link(NamedTuple):
    """Where a record stands in the file."""

    offset: int
    size: int
    parent: int
    kind: int


class Update(NamedTuple):
    """Records to apply, each list oldest first."""

    changes: list[State]
    commits: list[State]


class Journal:
    """One generation's journal. `seed` starts every checksum, which ties the file to its own checkpoint."""

    def __init__(self, path: Path, seed: int) -> None:
        self.path, self.seed = path, seed
        self.end = 0  # Of the last whole commit.
        self.damaged = False
        self._changes: list[Link] = []
        self._commits: list[Link] = []
        self._newest = 0, b""  # The offset and header of the last commit that was read.

    @property
    def last_change(self) -> int:
        """The offset of the newest change."""
        return self._changes[-1].offset if self._changes else _NONE

    @property
    def opening_cost(self) -> int:
        """The size of a checkpoint that would take about as long to open as this journal."""
        return sum(link.size + _RECORD_COST for link in self._changes + self._commits)

    def load(self) -> Update:
        """Everything that is needed for the last sound commit. One that was cut short is no damage."""
        with self.path.open("rb") as file:
            if size := file.seek(0, 2):
                with suppress(DamageError, EOFError):
                    file.seek(max(size - _TRAILER, 0))
                    link, _ = self._read(file, int.from_bytes(file.read(_TRAILER), "little"))
                    if link.kind != CHANGE and link.offset + link.size == size:
                        return self._load(file, link.offset)
            last = max((link.offset for link, _ in self._scan(file) if link.kind != CHANGE), default=_NONE)
            return Update([], []) if last == _NONE else self._load(file, last)

    def changes(self, last: int) -> list[State]:
        """The chain of changes that ends at this offset."""
        with self.path.open("rb") as file:
            return self._chain(file, last)[1]

    def follow(self) -> Update:
        """The commits since the last call, or since `load`. Raises DamageError if the writer took one back."""
        update, changes = Update([], []), []
        with self.path.open("rb") as file:
            file.seek(self._newest[0])
            if file.read(len(self._newest[1])) != self._newest[1]:
                raise DamageError(f"{self.path.name} has been cut back")
            for link, content in self._scan(file):
                if link.kind == CHANGE:
                    changes.append(decode(content))
                    continue
                if link.kind == COMMIT:
                    update.changes.extend(changes)
                    update.commits.append(decode(content))
                changes = []
                self._reach(link, content)
        return update

    def append(
        self, commit: State, changes: Iterable[State], merge: Callable[[list[State]], State], anew: bool
    ) -> None:
        """Add a commit and wait until it is on the disk. `anew` says that it needs no earlier commit.

        `merge` turns consecutive commits into one. If writing fails, the journal stays as it was.
        """
        changed, commits = list(self._changes), [] if anew else list(self._commits)

        def fill(file: BinaryIO) -> None:
            for change in changes:
                self._write(file, CHANGE, change, changed)
            self._write(file, COMMIT, commit | {"changes": changed[-1].offset if changed else _NONE}, commits)
            if run := _mergeable(commits):
                merged = merge([decode(self._read(file, link.offset)[1]) for link in commits[-run:]])
                del commits[-run:]
                self._write(file, MERGED, merged, commits)

        try:
            disk.write(self.path, fill, keep=self.end)
        except OSError:
            with suppress(OSError):  # The commit may be whole, though it was never synced.
                disk.write(self.path, lambda file: None, keep=self.end)
            raise
        self._changes, self._commits, self.end = changed, commits, commits[-1].offset + commits[-1].size

    def _load(self, file: BinaryIO, last: int) -> Update:
        link, content = self._read(file, last)
        self._commits, commits = self._chain(file, last)
        self._changes, changes = self._chain(file, commits[-1]["changes"])
        self._reach(link, content)
        return Update(changes, commits)

    def _reach(self, link: Link, content: bytes | memoryview) -> None:
        self.end = link.offset + link.size
        self._newest = link.offset, self._header(link.kind, link.parent, content)

    def _chain(self, file: BinaryIO, offset: int) -> tuple[list[Link], list[State]]:
        links, states = [], []
        while offset != _NONE:
            link, content = self._read(file, offset)
            links.append(link)
            states.append(decode(content))
            offset = link.parent
        return links[::-1], states[::-1]

    def _scan(self, file: BinaryIO) -> Iterator[tuple[Link, memoryview]]:
        """The sound records from `end` on."""
        offset = self.end
        try:
            while True:
                link, content = self._read(file, offset)
                yield link, content
                offset += link.size
        except (DamageError, EOFError) as error:
            self.damaged = isinstance(error, DamageError)

    def _header(self, kind: int, parent: int, content: bytes | memoryview) -> bytes:
        return self._signed(_FIELDS.pack(kind, parent, len(content), zlib.crc32(content)))

    def _signed(self, fields: bytes) -> bytes:
        return fields + zlib.crc32(fields, self.seed).to_bytes(4, "little")

    def _write(self, file: BinaryIO, kind: int, state: State, chain: list[Link]) -> None:
        content, offset, parent = encode(state), file.seek(0, 2), chain[-1].offset if chain else _NONE
        file.writelines([self._header(kind, parent, content), content, offset.to_bytes(_TRAILER, "little")])
        chain.append(Link(offset, _HEADER + len(content) + _TRAILER, parent, kind))

    def _read(self, file: BinaryIO, offset: int) -> tuple[Link, memoryview]:
        """One record. Raises EOFError if it is cut short, as it is while the writer is still at it."""
        available = file.seek(0, 2) - offset - _HEADER - _TRAILER
        if available < 0:
            raise EOFError
        file.seek(offset)
        header = file.read(_HEADER)
        if header == self._signed(header[: _FIELDS.size]):
            kind, parent, length, checksum = _FIELDS.unpack_from(header)
            if length > available:
                raise EOFError
            content = _next_bytes(file, length)
            if zlib.crc32(content) == checksum:
                return Link(offset, _HEADER + length + _TRAILER, parent, kind), content
        raise DamageError(f"{self.path.name} does not match its checksum")


def _next_bytes(file: BinaryIO, length: int) -> memoryview:
    """Large records are mapped, so that opening a full journal takes neither its size in memory nor a copy."""
    if length < _MAPPED:
        return memoryview(file.read(length))
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[file.tell() :][:length]


def _mergeable(commits: list[Link]) -> int:
    """How many of the last commits to merge, or 0. One joins only if it is no larger than those after it together."""
    # About so much of each commit is a header and the like, which the merged one has only once.
    shared = min(_OVERHEAD, *(link.size - 100 for link in commits[-_MERGE_RUN:]))
    run, size, most = 0, 0, min(max(_MERGE_BYTES, 2 * _MERGE_RUN * (commits[-1].size - shared)), _MAPPED)
    for link in reversed(commits):
        own = max(link.size - shared, 100)
        if size + own > most or (run >= _MERGE_RUN - 1 and own > size):
            break
        run, size = run + 1, size + own
    return run if run >= _MERGE_RUN else 0
