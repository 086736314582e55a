"""Every step that changes the state directory, in one place, so that tests can fail each in turn."""

import errno
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

Result = TypeVar("Result")


def write(path: Path, fill: Callable[[BinaryIO], Result], keep: int = 0) -> Result:
    """Write after the first `keep` bytes of a file, and wait until it is on the disk. Returns what `fill` does.

    A new file is private to its owner, unless a manifest beside it has been given other permissions.
    """
    if not keep and not path.exists():
        like = max(path.parent.glob("manifest-*.json"), default=None)
        path.touch(0o600)
        if like:
            with suppress(OSError):  # Some file systems keep no permissions.
                shutil.copymode(like, path)
    with path.open("r+b") as file:
        if file.seek(0, 2) != keep:
            file.truncate(file.seek(keep))
        with _syncing(file.fileno()):
            result = fill(file)
        file.flush()
        sync(file.fileno())
    return result


def rename(old: Path, new: Path) -> None:
    old.replace(new)


def sync(descriptor: int) -> None:
    """Wait until a file's content would survive a power cut. On macOS, fsync leaves it in the drive's cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # Network shares lack it.
                raise


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)


@contextmanager
def _syncing(descriptor: int) -> Iterator[None]:
    """Keep the disk busy while a large file is filled, so that the last sync has little left to wait for."""
    filled = threading.Event()

    def keep_syncing() -> None:
        while not filled.wait(0.05):
            os.fsync(descriptor)

    with ThreadPoolExecutor(1) as pool:
        syncs = pool.submit(keep_syncing)
        try:
            yield
        finally:
            filled.set()
        syncs.result()  # The system reports a failed write only once.
