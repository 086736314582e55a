"""The files of some live logs, grouped by log and oldest first, however rotation shuffles them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from streamtemp_connectors.files.followed import Followed
from streamtemp_connectors.files.paths import age, expand, family, rotated

MAX_OPEN = 128


class Listing:
    def __init__(self, patterns: Iterable[Path]) -> None:
        self.patterns = list(patterns)
        self.files: dict[tuple[int, int], Followed] = {}  # by device and inode
        self._seen: dict[Path, os.stat_result] = {}

    def look(self) -> dict[Path, list[Followed]]:
        named = {path for pattern in self.patterns for path in expand(pattern)}
        self._seen, listed = self._statuses(named), {}
        for path, status in self._seen.items():
            key = status.st_dev, status.st_ino
            file = listed[key] = self.files.pop(key, None) or listed.get(key) or Followed(path, status)
            if file.path != path and not file.content:
                file.forget()  # The inode may have passed to another file.
            file.path, file.status, file.family = path, status, family(path)
            file.named, file.listed = path in named, True
        # Files that were deleted or moved away are read to their end through the open descriptor.
        gone = {key: file for key, file in self.files.items() if file.content}
        for file in gone.values():
            assert file.content
            file.status, file.listed = os.fstat(file.content.file.fileno()), False
        self.files = gone | listed

        held = [file for file in listed.values() if file.content and not file.step]
        for file in sorted(held, key=lambda file: file.status.st_mtime)[:-MAX_OPEN]:
            file.close()
        families: dict[Path, list[Followed]] = {}
        for file in self.files.values():
            families.setdefault(file.family, []).append(file)
        return families

    def has_moved(self, newest: Followed) -> bool:
        """Whether, since the last look, a log's files were renamed or those before `newest` have grown."""

        def kin(statuses: dict[Path, os.stat_result]) -> list[tuple[Path, int, int]]:
            return [
                (path, status.st_ino, status.st_size if age(path) < age(newest.path) else 0)
                for path, status in statuses.items()
                if family(path) == newest.family
            ]

        named = [path for path in self._seen if family(path) == newest.family]
        return kin(self._statuses(named, [newest.family])) != kin(self._seen)

    def strays(self, log: Path) -> Iterator[Followed]:
        """Other files that a log may have been renamed to, such as `app-2024-01-31.log` for `app.log`."""
        stem = log.name.partition(".")[0]
        with suppress(OSError):
            for path in sorted(log.parent.iterdir()):
                if path.name.startswith(stem) and path not in self._seen and path.is_file():
                    file = Followed(path, path.stat())
                    file.family, file.listed = log, False
                    yield file

    def adopt(self, file: Followed) -> None:
        self.files = {(file.status.st_dev, file.status.st_ino): file} | self.files

    def _statuses(self, named: Iterable[Path], logs: Iterable[Path] = ()) -> dict[Path, os.stat_result]:
        patterns = list(logs) or [pattern for pattern in self.patterns if not pattern.is_dir()]
        statuses = {}
        for path in sorted({*named, *(path for pattern in patterns for path in rotated(pattern))}, key=age):
            with suppress(FileNotFoundError):
                statuses[path] = path.stat()
        return statuses

    def close(self) -> None:
        for file in self.files.values():
            file.close()
