"""One query from the command line on a million nodes, against a process that only loads one kernel."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.race.replay import write
from benchmarks.race.timing import Row, apart
from streamtemp import Engine

FLOOR = "import numpy as np; from streamtemp.numeric.dense import normalise; normalise(np.ones((1, 4), np.float32))"


def cost(*arguments):
    """The median CPU seconds and peak gigabytes of five processes, after one that fills the caches."""
    runs = []
    for _ in range(6):
        with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
            _, failed, usage = os.wait4(process.pid, 0)
        assert not failed
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9))
    return np.median(runs[1:], axis=0)


def build(folder, events, nodes):
    Engine.replay(
        write(folder, events, nodes, days=10), window="1d", state=Path(folder, "state"), progress=False
    )


def private_gigabytes(state, node):
    """The memory that only this process uses, after a query. The resident size also counts shared pages of files."""
    engine = Engine.open(state, read_only=True)
    engine.recommend(node)
    memory = psutil.Process().memory_info()
    return (memory.rss - memory.shared) / 1e9


def describe(state):
    engine = Engine.open(state, read_only=True)
    return engine.nodes("src", 1)[0], engine.status()["nodes"]


def rows(state):
    (node, nodes), size = apart(describe, state), max(state.glob("checkpoint-*")).stat().st_size / 1e9
    note = f"{apart(private_gigabytes, state, node):.2f} GB are private; the checkpoint has {size:.2f} GB"
    ours, floor = cost("-m", "streamtemp", "recommend", node, "--state", state), cost("-c", FLOOR)
    yield Row(
        f"`streamtemp recommend` on {nodes:,} nodes, CPU time",
        "loading one kernel",
        ours[0],
        floor[0],
        within=2,
    )
    yield Row(
        "its peak memory",
        "the same",
        ours[1],
        floor[1],
        note,
        within=2,
        unit="GB",
    )


def race(effort):
    with tempfile.TemporaryDirectory() as folder:
        apart(build, folder, *((22_000, 15_000) if effort.small else (2_200_000, 1_500_000)))
        yield from rows(Path(folder, "state"))
