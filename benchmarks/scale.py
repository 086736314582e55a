"""How much longer does a replay take than reading the log?

    python benchmarks/scale.py [--models retrofit,blend] [--events 10000000] [--nodes 1000000]

Generates a CSV of 100 daily windows, and replays it with scoring and checkpoints on. The peer is pyarrow,
reading the same file and dictionary-encoding its ids as text, before and after each replay. A replay is
timed as a whole process, start-up included, once its kernels are in the cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from streamtemp.sample import drifting_communities, write_log


def generated(events, nodes):
    path = Path(tempfile.gettempdir()) / f"streamtemp-{events}-{nodes}.csv"
    if not path.exists():
        write_log(path, drifting_communities(nodes, events, days=100, communities=max(nodes // 5000, 6)))
    return path


def read_with_arrow(log):
    start = time.perf_counter()
    as_text = pyarrow.csv.ConvertOptions(column_types={"src": pa.string(), "dst": pa.string()})
    table = pyarrow.csv.read_csv(log, convert_options=as_text)
    pa.chunked_array(table["src"].chunks + table["dst"].chunks).dictionary_encode()
    return time.perf_counter() - start


def replay(log, model):
    """Seconds, peak gigabytes and the final status."""
    with tempfile.TemporaryDirectory() as state:
        command = ["replay", log, "--window", "1d", "--model", model, "--state", state, "--json"]
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "streamtemp", *command], stdout=subprocess.PIPE)
        output, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
        return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, json.loads(output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", default="retrofit,blend")
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    arguments = parser.parse_args()
    log = generated(arguments.events, arguments.nodes)
    for model in arguments.models.split(","):
        replay(generated(20_000, 2000), model)
        before, (seconds, peak, status), after = (
            read_with_arrow(log),
            replay(log, model),
            read_with_arrow(log),
        )
        print(
            f"{model}: {2 * seconds / (before + after):.1f} times pyarrow ({seconds:.1f} s against {before:.2f} and "
            f"{after:.2f}), {peak:.2f} GB, {status['nodes']:,} nodes, AUC {status['metrics'][model]['auc']:.3f}"
        )
