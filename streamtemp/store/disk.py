"""Every step that changes the state directory, in one place, so that tests can fail each in turn."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def write(path: Path, fill: Callable[[BinaryIO], object], keep: int = 0) -> None:
    """Write after the first `keep` bytes of a file, and wait until it is on the disk."""
    with path.open("r+b" if keep else "wb") as file:
        file.truncate(keep)
        file.seek(keep)
        with _syncing(file.fileno()):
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


@contextmanager
def _syncing(descriptor: int) -> Iterator[None]:
    """Keep the disk busy while a large file is filled, so that the last sync has little left to wait for."""
    filled = threading.Event()

    def sync() -> None:
        while not filled.wait(0.05):
            os.fsync(descriptor)

    with ThreadPoolExecutor(1) as pool:
        syncs = pool.submit(sync)
        try:
            yield
        finally:
            filled.set()
        syncs.result()  # The system reports a failed write only once.
