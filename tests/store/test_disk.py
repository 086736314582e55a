import errno
import os
from types import SimpleNamespace

import pytest

from streamtemp.store import disk

fcntl = pytest.importorskip("fcntl")


@pytest.fixture
def drive(monkeypatch):
    """Stands in for macOS, and notes the inodes that it is asked to flush."""
    drive = SimpleNamespace(flushed=[], fault=None)

    def control(descriptor, command):
        assert command == fcntl.F_FULLFSYNC
        if drive.fault:
            raise OSError(drive.fault, os.strerror(drive.fault))
        drive.flushed.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    return drive


def test_macos_flushes_the_drives_cache_for_a_file_and_its_folder(drive, tmp_path):
    disk.write(tmp_path / "file", lambda file: file.write(b"rows"))
    disk.sync_folder(tmp_path)
    assert drive.flushed == [(tmp_path / "file").stat().st_ino, tmp_path.stat().st_ino]


def test_a_share_that_cannot_flush_is_used_but_a_failed_flush_is_an_error(drive, tmp_path):
    drive.fault = errno.ENOTSUP
    disk.write(tmp_path / "file", lambda file: file.write(b"rows"))
    assert (tmp_path / "file").read_bytes() == b"rows"
    drive.fault = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        disk.write(tmp_path / "file", lambda file: file.write(b"rows"))
