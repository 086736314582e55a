"""Does the default model keep within `max_memory`, and what does a node cost without a limit?

    python benchmarks/memory.py [--max-memory 1G] [--batches 24] [LOAD ...]

Each load runs in a process of its own, and pushes batches of 200,000 events. Fails if the peak resident memory
passes the limit, or is still growing in the last third. The load `nodes` has no limit, and gives the resident bytes
of each further node that has two events.
"""

import argparse
import logging
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

from streamtemp import Engine

BATCH, START, DAY = 200_000, 1_700_006_400, 86_400
GROWTH = 1.1  # The most by which the last third's peak may exceed the second's.


def new_ids(random, batch):
    return (batch * BATCH + np.arange(BATCH)) // 2, random.zipf(1.2, BATCH) % 20_000, START + batch * DAY


def new_pairs(random, batch):
    return random.integers(10_000, size=BATCH), random.integers(10_000, size=BATCH), START + batch * DAY


def one_window(random, batch):
    return random.integers(100_000, size=BATCH), random.integers(20_000, size=BATCH), START + batch


LOADS = {"ids": new_ids, "pairs": new_pairs, "window": one_window, "nodes": new_ids}


def run(load, batches, limit):
    """The known nodes, resident bytes and peak bytes after each batch; the last status; and the limit."""
    logging.disable(logging.WARNING)
    engine, random, rows = Engine(bipartite=True, max_memory=limit), np.random.default_rng(0), []
    for batch in range(batches):
        engine.push(*LOADS[load](random, batch))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        rows.append((engine.status()["nodes"], psutil.Process().memory_info().rss, peak))
    return np.array(rows), engine.status(), engine.config.max_memory


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("loads", nargs="*", default=list(LOADS), help=", ".join(LOADS))
    parser.add_argument("--max-memory", default="1G")
    parser.add_argument("--batches", type=int, default=24)
    given, failed = parser.parse_args(), False
    for load in given.loads:
        with ProcessPoolExecutor(1) as pool:
            rows, status, limit = pool.submit(
                run, load, given.batches, "1T" if load == "nodes" else given.max_memory
            ).result()
        if load == "nodes":
            slope = np.polyfit(*rows[len(rows) // 4 :, :2].T, 1)[0]
            nodes, resident, peak = rows[-1]
            print(
                f"nodes: {slope:.0f} bytes each; {resident >> 20} MiB at {nodes:,}, with a peak of {peak >> 20}"
            )
            continue
        peaks = [third[-1, 2] for third in np.array_split(rows, 3)]
        counts = {name: status[name] for name in ("nodes", "dropped_nodes", "dropped_pairs", "split_windows")}
        print(f"{load}: peak MiB after each third", *(peak >> 20 for peak in peaks), counts)
        failed |= peaks[2] > min(limit, GROWTH * peaks[1])
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
