"""The files that a name, a folder or a glob stands for, oldest first."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from streamtemp.errors import InputError
from streamtemp_connectors.content import Content
from streamtemp_connectors.marks import head_of

_PACKED = re.compile(r"\.(gz|bz2|xz|zst|zip)$")
_ROTATED = re.compile(r"(.+?)(?:\.(\d{1,4})|[-._](\d{4}-?\d\d-?\d\d[-_T\d]*)|\.(old))")
_NOT_LOGS = re.compile(r"[._~]|(readme|licen[cs]e)(\.|$)|.*(\.(md|tmp|part|crc|swp|lock|ini|db)|~)$", re.I)


def expand(pattern: str | os.PathLike[str]) -> list[Path]:
    """A file as it is named. A folder or a glob gives its logs, without hidden files and notes."""
    path = Path(pattern).expanduser()
    if path.is_dir():
        found = [
            Path(folder, name)
            for folder, _, names in os.walk(path)
            if not any(part.startswith((".", "_")) for part in Path(folder).relative_to(path).parts)
            for name in names
        ]
    elif path.exists():
        return [path]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    return sorted((path for path in found if not _NOT_LOGS.match(path.name) and path.is_file()), key=age)


def family(path: Path) -> Path:
    """The live log that a file was rotated from: `app.log` for `app.log.2.gz` and `app.log-20240131`."""
    name = _PACKED.sub("", path.name)
    match = _ROTATED.fullmatch(name)
    return path.parent / (match[1] if match else name)


def age(path: Path) -> tuple[Any, ...]:
    """Sorts `day2` before `day10`, and `app.log.2` before `app.log.1` before `app.log`."""
    name = _PACKED.sub("", path.name)
    match = _ROTATED.fullmatch(name)
    # Rotation counts backwards in time, but years and parts such as `log.001` count forwards.
    backwards = match and match[2] and len(match[2]) < 4 and (match[2] == "0" or match[2][0] != "0")
    turn = (not match, -int(match[2]) if match and backwards else 0)
    return _natural(str(family(path))), turn, _natural(name), name != path.name


def _natural(text: str) -> list[Any]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", text))]


def rotated(paths: Iterable[Path]) -> list[Path]:
    """The other files that rotation has made of these logs."""
    paths = set(paths)
    found = []
    for folder in {path.parent for path in paths}:
        with suppress(OSError):
            found += [other for other in folder.iterdir() if other not in paths and family(other) in paths]
    return sorted((path for path in found if path.is_file()), key=age)


def signature(content: Content) -> int:
    return crc32(head_of(content, 1 << 16)[: 1 << 16])


def history(paths: Iterable[Path], encoding: str | None) -> list[int]:
    """Signatures of the files rotated away before reading began. Nobody asked for those."""
    found = []
    for path in rotated(paths):
        with suppress(OSError, InputError), path.open("rb") as file:
            found.append(signature(Content(file, encoding)))
    return found
