"""List the files of some live logs, grouped by log and oldest first, however rotation renames them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from streamtemp_connectors.files.followed import FollowedFile
from streamtemp_connectors.files.paths import covers, expand, family, oldest_first, rotated

MAX_OPEN = 128


class FileListing:
    """The files that match the patterns, and their rotated versions. Each is known by device and inode."""

    def __init__(self, patterns: Iterable[Path]) -> None:
        self.patterns = list(patterns)
        self.logs: dict[Path, list[FollowedFile]] = {}
        self._files: dict[tuple[int, int], FollowedFile] = {}  # by device and inode
        self._seen: dict[Path, dict[Path, os.stat_result]] = {}  # by log
        self._polls = 0

    def refresh(self) -> dict[Path, list[FollowedFile]]:
        """List the folders again, and return each log's files, oldest first."""
        named = {path for pattern in self.patterns for path in expand(pattern)}
        rotations = {path for pattern in self.patterns if not pattern.is_dir() for path in rotated(pattern)}
        listed: dict[tuple[int, int], FollowedFile] = {}
        self._seen = {}
        for path, status in _statuses(named | rotations).items():
            self._seen.setdefault(family(path), {})[path] = status
            key = status.st_dev, status.st_ino
            known = self._files.pop(key, None)
            file = listed[key] = known or listed.get(key) or FollowedFile(path, status)
            file.found_at(path, status)
            file.named, file.listed = path in named, True
            if not file.content and not file.is_idle:
                file.reset()  # The inode may have passed to another file.
        # Files that were deleted or moved away are read to their end through the open descriptor.
        gone = {key: file for key, file in self._files.items() if file.content}
        for file in gone.values():
            assert file.content
            file.status, file.listed = os.fstat(file.content.file.fileno()), False
        self._files, self.logs = gone | listed, {}
        for file in self._files.values():
            self.logs.setdefault(file.family, []).append(file)
        return self.logs

    @property
    def open_files(self) -> list[FollowedFile]:
        return [file for file in self._files.values() if file.content]

    def trim(self) -> None:
        """Close the files that have been quiet longest, so as not to run out of descriptors."""
        self._polls += 1
        if self._polls % 32 == 0:
            waiting = [file for file in self.open_files if file.listed and not file.peeked]
            for file in sorted(waiting, key=lambda file: file.status.st_mtime)[:-MAX_OPEN]:
                if file.is_drained:
                    file.set_idle()
                else:  # Its unended last line must be looked at again, even if the file does not change.
                    file.close()

    def has_moved(self, newest: FollowedFile) -> bool:
        """Whether, since the last refresh, a log's files were renamed or those before `newest` have grown."""
        log, seen = newest.family, self._seen.get(newest.family, {})
        older = set(takewhile(lambda path: path != newest.path, seen if newest.path in seen else ()))

        def outline(statuses: dict[Path, os.stat_result]) -> dict[Path, tuple[int, int]]:
            return {path: (now.st_ino, now.st_size * (path in older)) for path, now in statuses.items()}

        rotations = (
            path for path in rotated(log) if any(covers(p, path) or covers(p, log) for p in self.patterns)
        )
        return outline(_statuses({*seen, *rotations})) != outline(seen)

    def rename_candidates(self, log: Path) -> Iterator[FollowedFile]:
        """Other files that a log may have been renamed to, such as `app-2024-01-31.log` for `app.log`."""
        stem = log.name.partition(".")[0]
        with suppress(OSError):
            for path in sorted(log.parent.iterdir()):
                is_listed = path in self._seen.get(family(path), ())
                if path.name.startswith(stem) and not is_listed and path.is_file():
                    file = FollowedFile(path, path.stat())
                    file.family, file.listed = log, False
                    yield file

    def adopt(self, file: FollowedFile) -> None:
        """Follow a file from `rename_candidates` that has proved to be the log's."""
        self._files[file.status.st_dev, file.status.st_ino] = file

    def holds(self, number: int) -> bool:
        """Whether some listed file holds the log with this number in the offsets."""
        return any(file.mark and file.mark.number == number for file in self._files.values())

    def close(self) -> None:
        for file in self.open_files:
            file.close()


def _statuses(paths: Iterable[Path]) -> dict[Path, os.stat_result]:
    statuses = {}
    for path in oldest_first(paths):
        with suppress(FileNotFoundError):
            statuses[path] = path.stat()
    return statuses
