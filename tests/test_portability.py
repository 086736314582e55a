"""`replay` and the Python API under Windows' rules, as far as Linux can imitate them.

The calls that Windows lacks are removed, and a file that this process has open or mapped cannot be deleted,
renamed or truncated. `mypy --platform win32` covers the code that these tests do not reach.
"""

import gzip
import json
import os
import select
import signal
import sys
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest

from streamtemp import Engine
from streamtemp.cli import main
from streamtemp.store import arrow_files, disk
from streamtemp_connectors import stdin
from streamtemp_connectors.files import writers
from streamtemp_connectors.options import ReadOptions
from tests.connectors.brokers import until
from tests.connectors.logs import HEADER, drain, events, lines

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the imitation reads /proc")

ABSENT = {
    os: "pread pwrite preadv fork getuid geteuid sched_getaffinity fdatasync posix_fadvise posix_fallocate",
    signal: "SIGURG SIGHUP SIGKILL SIGUSR1 SIGPIPE SIGALRM",
}


class Windows:
    platform = "win32"

    def __getattr__(self, name):
        return getattr(sys, name)


def mapped_files():
    return {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}


@pytest.fixture(autouse=True)
def windows(monkeypatch, tmp_path):
    """Any refusal fails the test, even if the product goes on after it."""
    refused = []

    def refuse(paths, busy):
        for path in (os.path.realpath(path) for path in paths):
            if path in busy and path.startswith(str(tmp_path)):
                refused.append(path)
                raise PermissionError(13, "The file is being used by another process", path)

    def guarded(call):
        def guard(*paths, **options):
            refuse(paths, mapped_files() | {file.path for file in psutil.Process().open_files()})
            return call(*paths, **options)

        return guard

    def write(path, *arguments, real=disk.write, **options):
        refuse([path], mapped_files())
        return real(path, *arguments, **options)

    def sockets_only(*_):
        raise OSError(10038, "An operation was attempted on something that is not a socket")

    monkeypatch.chdir(tmp_path)
    Engine("1d", "recency").push("ann", "bob", 1)  # Other libraries are loaded as on Linux.
    for module, names in ABSENT.items():
        for name in names.split():
            monkeypatch.delattr(module, name)
    for name in ("unlink", "remove", "replace", "rename"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    for module in (arrow_files, disk, stdin, writers):
        monkeypatch.setattr(module, "sys", Windows())
    monkeypatch.setitem(sys.modules, "fcntl", None)
    monkeypatch.setattr(select, "select", sockets_only)
    monkeypatch.setattr(disk, "write", write)
    yield
    assert not refused


def run(command, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(command.split())
    printed = capsys.readouterr()
    assert not stopped.value.code, printed.err
    return printed.out


def test_replay_reads_each_kind_of_file_and_goes_on_from_its_state(capsys):
    Path("a.csv").write_bytes((HEADER + lines(events(300))).replace("\n", "\r\n").rstrip().encode())
    Path("b.csv.gz").write_bytes(gzip.compress((HEADER + lines(events(600, 300))).encode()))
    src, dst, time = zip(*events(900, 600), strict=True)
    pyarrow.parquet.write_table(pa.table({"src": src, "dst": dst, "time": time}), "c.parquet")
    for count, file in enumerate(["a.csv", "b.csv.gz", "c.parquet"], 1):
        status = json.loads(run(f"replay {file} --window 100s --model retrofit --state run --json", capsys))
        assert status["events"]["learned"] == 300 * count
    for _ in range(2):  # The second replaces the file.
        run("export vectors --state run -o vectors.parquet", capsys)
    assert len(pyarrow.parquet.read_table("vectors.parquet")) == status["nodes"]


def test_standard_input_is_read_as_it_comes():
    out, into = os.pipe()
    with stdin.StandardInput(ReadOptions(), descriptor=out) as source:
        assert source.read() is None and not source.finished
        os.write(into, (HEADER + lines(events(3))).encode())
        assert until(lambda: drain(source).events) == events(3)
        os.close(into)
        until(lambda: source.read() is None and source.finished)
    os.close(out)


def test_tables_and_readers_that_are_still_held_block_no_checkpoint_and_no_forgetting():
    held = []
    for turn in range(3):
        with Engine("1s", "recency", state="run") as engine:
            for start in (0, 50):
                engine.push(*zip(*events(100 * turn + start + 50, 100 * turn + start), strict=True))
                engine.push(["secret"] * 1500, [None] * 1500, 1)
                engine.checkpoint()
                held += [engine.metrics(), engine.rejects(), Engine.open("run", read_only=True)]
            assert engine.forget("u1") or turn
            engine.forget("secret")
    assert not any(b"secret" in path.read_bytes() for path in Path("run").iterdir())
    assert Engine.open("run", read_only=True).status()["windows"] == 299
