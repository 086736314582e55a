import io
import os
import sys
from contextvars import copy_context

import pytest
from loky.backend import context

from streamtemp.numeric import threads


@pytest.fixture
def quota(monkeypatch):
    """A container with a quota of 2.5 CPUs on a host of 64."""
    monkeypatch.delenv("STREAMTEMP_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda path: path == "/sys/fs/cgroup/cpu.max" or exists(path))
    monkeypatch.setattr(context, "open", lambda _: io.StringIO("250000 100000\n"), raising=False)
    threads._cores.cache_clear()
    yield
    threads._cores.cache_clear()


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.usefixtures("quota")
def test_threads_keep_to_a_containers_quota_unless_the_user_sets_them(monkeypatch):
    task = copy_context()
    task.run(threads.default_threads.set, 1)
    assert (threads.thread_count(), task.run(threads.thread_count)) == (3, 1)
    monkeypatch.setenv("STREAMTEMP_THREADS", "8")
    assert (threads.thread_count(), task.run(threads.thread_count)) == (8, 8)
