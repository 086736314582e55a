import subprocess
import sys
import time

import pytest

from tests.clusters import local_cluster


@pytest.fixture(scope="session")
def running():
    """Shared by the tests, because a worker takes seconds to start."""
    with local_cluster(3) as cluster:
        yield cluster


@pytest.fixture
def workers(running):
    """Gives the address of a cluster of so many worker processes."""

    def scaled(count):
        running.scale(count)
        deadline = time.monotonic() + 120
        while len(running.scheduler.workers) != count or len(running.workers) != count:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return running.scheduler_address

    return scaled


@pytest.fixture
def lone_worker(running, workers, tmp_path):
    """The second of two worker processes, which nobody restarts."""
    command = [
        sys.executable,
        "-m",
        "dask",
        "worker",
        workers(1),
        "--no-nanny",
        "--nthreads=1",
        "--no-dashboard",
    ]
    command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
    with subprocess.Popen(command) as process:
        try:
            running.wait_for_workers(2, timeout=120)
            yield process
        finally:
            process.kill()
