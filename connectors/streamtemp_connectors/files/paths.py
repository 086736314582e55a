"""The files that a name, a folder or a glob stands for, oldest first."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any
from zlib import crc32

from streamtemp.errors import InputError
from streamtemp_connectors.files.content import Content, MovedError

REMEMBERED = 1000  # How many files a position remembers once they no longer exist.
_PACKED = re.compile(r"\.(gz|bz2|xz|zst|zip)$")
_ROTATED = re.compile(r"(.+?)(?:\.(\d{1,4})|[-._](\d{4}-?\d\d-?\d\d[-_T\d]*)|\.(old))")
_NOT_LOGS = re.compile(r"[._~]|(readme|licen[cs]e)(\.|$)|.*(\.(md|tmp|part|crc|swp|lock|ini|db)|~)$", re.I)
_OF_A_STATE = re.compile(
    r"lock|journal-0\d{7}\.log|(manifest|checkpoint|metrics|rejects|receipts)-0\d{7}[-\w]*\.(json|arrows?)"
)


def absolute(pattern: str | os.PathLike[str]) -> Path:
    """A link keeps its own name, since it may be pointed at the next log."""
    return Path(os.path.abspath(Path(pattern).expanduser()))  # noqa: PTH100


def expand(pattern: str | os.PathLike[str]) -> list[Path]:
    """A file as it is named. A folder or a glob gives its logs, without hidden files, notes and states."""
    path = Path(pattern).expanduser()
    if path.is_dir():
        found = list(_within(path))
    elif path.exists():
        return [path]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    logs = (path for path in found if not (_NOT_LOGS.match(path.name) or _OF_A_STATE.fullmatch(path.name)))
    return oldest_first(filter(Path.is_file, logs))


def _within(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise InputError(f"{error.filename}: {error.strerror}.")

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "_", "lost+found"))]
        yield from (Path(folder, name) for name in names)


def spelled(path: Path) -> str:
    """A name as text that a table can hold, though the file system allows any bytes."""
    return os.fsencode(path).decode(errors="backslashreplace")


@lru_cache(1 << 16)
def family(path: Path) -> Path:
    """The live log that a file was rotated from: `app.log` for `app.log.2.gz` and `app.log-20240131`."""
    name = _PACKED.sub("", path.name)
    match = _ROTATED.fullmatch(name)
    return path.parent / (match[1] if match else name)


def oldest_first(paths: Iterable[Path]) -> list[Path]:
    """In the order of their names, which outlasts copying, unless a log's names are not one series."""
    ordered = []
    for log, group in groupby(sorted(paths, key=_age), family):
        files = list(group)
        if len(files) > 1 and _are_two_series(files):
            files.sort(key=lambda path: (path == log, _last_change(path)))
        ordered += files
    return ordered


def _are_two_series(files: Sequence[Path]) -> bool:
    """Once its `compress` or `dateext` is switched, logrotate no longer renames the files that it had made."""
    names = [_PACKED.sub("", path.name) for path in files]
    styles = {match.lastindex for match in map(_ROTATED.fullmatch, names) if match}
    return len(set(names)) < len(names) or len(styles) > 1


def _last_change(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return 0


@lru_cache(1 << 16)
def _age(path: Path) -> tuple[Any, ...]:
    """Sorts `day2` before `day10`, and `app.log.2` before `app.log.1` before `app.log`."""
    name = _PACKED.sub("", path.name)
    match = _ROTATED.fullmatch(name)
    # Rotation counts backwards in time, but years and parts such as `log.001` count forwards.
    backwards = match and match[2] and len(match[2]) < 4 and (match[2] == "0" or match[2][0] != "0")
    turn = (not match, -int(match[2]) if match and backwards else 0)
    return _natural(str(family(path))), family(path), turn, _natural(name), name != path.name


def _natural(text: str) -> list[Any]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", text))]


def covers(pattern: Path, path: Path) -> bool:
    """Whether a name, a folder or a glob stands for this file, were it there."""
    return path.is_relative_to(pattern) or fnmatch(str(path), str(pattern).replace("**/", "*"))


def rotated(pattern: Path) -> list[Path]:
    """The files that rotation has made of the logs that a name or a glob stands for."""
    text = glob.escape(str(pattern)) if pattern.exists() else str(pattern)
    found = map(Path, glob.glob(f"{text.removesuffix('*')}*", recursive=True))  # noqa: PTH207
    kin = [path for path in found if family(path) != path and fnmatch(family(path).name, Path(text).name)]
    return oldest_first(path for path in kin if path.is_file())


def signature(content: Content) -> int:
    return crc32(content.head(1 << 16))


def history(
    patterns: Iterable[Path], encoding: str | None, saved: Mapping[str, list[int]]
) -> dict[str, list[int]]:
    """For each pattern, signatures of the files rotated away before it was first read, and so not wanted."""
    found = dict(list(saved.items())[-REMEMBERED:])
    for pattern in patterns:
        if str(pattern) not in found:
            found[str(pattern)] = []
            for path in rotated(pattern):
                with suppress(OSError, InputError, MovedError), path.open("rb") as file:
                    found[str(pattern)].append(signature(Content(file, encoding)))
    return found
