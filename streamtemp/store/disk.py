"""Every step that changes the state directory, in one place, so that tests can fail each in turn."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO


def write(path: Path, fill: Callable[[BinaryIO], object], keep: int = 0) -> None:
    """Write after the first `keep` bytes of a file, and wait until it is on the disk."""
    with path.open("r+b" if keep else "wb") as file:
        file.truncate(keep)
        file.seek(keep)
        fill(file)
        file.flush()
        os.fsync(file.fileno())


def rename(old: Path, new: Path) -> None:
    old.replace(new)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
