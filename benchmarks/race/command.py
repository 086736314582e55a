"""Race streamtemp against its peers, and print the table of docs/performance.md.

The peers come with `pip install --group bench`. The real logs are read from the folder STREAMTEMP_DATA.
"""

import argparse
import importlib
import os
import platform
import re
import sys
import time
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.race.timing import Effort, apart
from streamtemp.numeric.threads import thread_count

ON_REAL_LOGS = ["als", "cleora", "push", "recommend", "node2vec", "minutes"]
RACES = [
    "replay",
    *ON_REAL_LOGS,
    "search",
    "sweep",
    "gpu",
    "growth",
    "window",
    "stall",
    "start",
    "http",
    "query",
    "first",
]


def run(name, effort):
    return [str(row) for row in importlib.import_module(f"benchmarks.race.{name}").race(effort)]


def hardware():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "pyarrow"))
    return (
        f"{named[1] if named else platform.processor()}, {thread_count()} threads, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; Python {platform.python_version()}, {libraries}."
    )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=__doc__)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"{', '.join(RACES)}; all if none is named")
    parser.add_argument("--small", action="store_true", help="try the command on little data")
    parser.add_argument(
        "--stride", type=int, default=4, help="time a refitting peer on one window in so many (default 4)"
    )
    given = parser.parse_args()
    races = given.races or RACES
    if unknown := [name for name in races if name not in RACES]:
        parser.error(f"there is no race called {unknown[0]!r}; choose from {', '.join(RACES)}")
    if given.stride < 1:
        parser.error("--stride must be 1 or more")
    if set(races) & set(ON_REAL_LOGS) and not Path(os.environ.get("STREAMTEMP_DATA") or os.devnull).is_dir():
        parser.error(f"{', '.join(ON_REAL_LOGS)} need STREAMTEMP_DATA to name the folder of the real logs")

    print(
        f"{hardware()}\n\n| race | work | against | ours | theirs | ratio | target | met | accuracy, or more |"
    )
    print("|---" * 9 + "|", flush=True)
    for name in races:
        began = time.perf_counter()
        # A process each, so that no race inherits another's memory or spinning threads.
        for row in apart(run, name, Effort(given.small, given.stride)):
            print(f"| {name} | {row} |", flush=True)
        print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
