"""How long `--help` takes, as a whole process."""

import subprocess
import sys

import numpy as np

from benchmarks.race.timing import Row, latencies


def race(effort):
    for words in (["--help"], ["replay", "--help"]):
        commands = [[sys.executable, "-m", "streamtemp", *words]] * (1 if effort.small else 5)
        seconds, _ = latencies(
            lambda command: subprocess.run(command, check=True, capture_output=True), commands
        )
        yield Row(f"`streamtemp {' '.join(words)}`", "a second", np.median(seconds), 1, within=0.5)
