"""A first replay, with nothing compiled: how long does it take, and for how long does it say nothing?"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.race.replay import write
from benchmarks.race.timing import Row


def spoken_at(command, **variables):
    """When a process started, printed each line, and ended."""
    times, pipes = [time.perf_counter()], {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
        times += [time.perf_counter() for _ in process.stdout]
    assert not process.returncode
    return np.array([*times, time.perf_counter()])


def race(effort):
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "streamtemp",
            "replay",
            write(folder, 60_000, 600, 60),
            "--window",
            "1d",
        ]
        command += ["--model", "recency"] if effort.small else []
        first, later = (spoken_at(command, NUMBA_CACHE_DIR=folder) for _ in range(2))
    yield Row("a first replay, with nothing compiled", "a second one", np.ptp(first), np.ptp(later))
    yield Row("its longest silence", "all of it", np.diff(first).max(), np.ptp(first), within=0.25)
