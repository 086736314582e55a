"""How much longer does a replay take than reading the log with pyarrow and encoding its ids? What do threads gain?"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks.race.logs import generated
from benchmarks.race.timing import Row, Stopwatch, apart
from streamtemp.sample import write_log

TARGETS = {"retrofit": (5, 2.5), "blend": (12, 4)}  # Times as long, and gigabytes.
READERS = {".jsonl": pyarrow.json.read_json, ".parquet": pyarrow.parquet.read_table}
AS_TEXT = pyarrow.csv.ConvertOptions(column_types={"src": pa.string(), "dst": pa.string()})


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    nodes: int
    windows: int
    auc: float


def write(folder, events, nodes, days=100):
    path = Path(folder, f"{events}-{nodes}.csv")
    write_log(path, generated(events, nodes, days))
    return path


def read_with_arrow(path):
    """The seconds to read a file, and to number any ids in it."""
    read = READERS.get(path.suffix)
    with Stopwatch() as watch:
        table = read(path) if read else pyarrow.csv.read_csv(path, convert_options=AS_TEXT)
        if "src" in table.column_names:
            pa.chunked_array(table["src"].chunks + table["dst"].chunks).dictionary_encode()
    return watch.seconds


def replay(log, model, window="1d", threads=None):
    """The whole process. Its peak memory starts at its parent's, so the caller does its own heavy work `apart`."""
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryFile("w+") as said:
        command = [sys.executable, "-m", "streamtemp", "replay", log, "--window", window, "--json"]
        command += ["--model", model, "--state", state]
        pipes = {"stdout": subprocess.PIPE, "stderr": said}
        variables = os.environ | ({"STREAMTEMP_THREADS": str(threads)} if threads else {})
        with Stopwatch() as watch, subprocess.Popen(command, env=variables, **pipes) as process:
            output, (_, failed, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        if failed:
            said.seek(0)
            raise RuntimeError(f"The replay failed:\n{said.read()}")
    status = json.loads(output)
    sizes = usage.ru_maxrss * 1024 / 1e9, status["nodes"], status["windows"]
    return Run(watch.seconds, *sizes, status["metrics"][model]["auc"])


def median(runs):
    return sorted(runs)[len(runs) // 2]


def race(effort):
    events, nodes, days = (200_000, 20_000, 10) if effort.small else (10_000_000, 1_000_000, 100)
    with tempfile.TemporaryDirectory() as folder:
        log, little = apart(write, folder, events, nodes, days), apart(write, folder, 300_000, 100_000, 6)
        for model, (within, budget) in TARGETS.items():
            replay(little, model)  # Puts the kernels in their cache.
            rounds = [
                (apart(read_with_arrow, log), replay(log, model), replay(log, model, threads=1))
                for _ in range(1 if effort.small else 3)
            ]
            reading, run, alone = map(median, zip(*rounds, strict=True))
            work = f"`{model}` replays {events:,} events on {run.nodes:,} nodes"
            yield Row(work, "pyarrow", run.seconds, reading, f"AUC {run.auc:.3f}", within=within)
            same = run.auc == alone.auc
            note = "the same AUC, to the last bit" if same else "the results differ"
            yield Row("the same", "one thread", run.seconds, alone.seconds, note, faster=1.6, sound=same)
            yield Row("its peak memory", "the budget", run.gigabytes, budget, within=1, unit="GB")
