"""A generated log with skewed degrees, repeated pairs and drifting communities.

`python -m streamtemp.sample FILE` writes a small one.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamtemp.errors import InputError
from streamtemp.numeric.jit import Array
from streamtemp.store.table_files import write_tables

DAY, FIRST_DAY = 86_400, 19_723  # 2024-01-01


class Day(NamedTuple):
    src: Array
    dst: Array
    time: Array  # Seconds, ascending.
    community: Array  # Of each node, on this day.


def drifting_communities(
    nodes: int = 600,
    events: int = 60_000,
    days: int = 60,
    communities: int = 6,
    drift: float = 0.005,
    repeats: float = 0.5,
    seed: int = 0,
) -> Iterator[Day]:
    """Nine in ten fresh links stay inside a community, and each day the share `drift` of the nodes move."""
    random = np.random.default_rng(seed)
    community = random.integers(communities, size=nodes)
    activity = np.minimum(random.pareto(1.5, nodes) + 1, nodes**0.5)
    pairs, used, size = np.empty((2, events), np.int64), 0, events // days
    for day in range(days):
        movers = random.random(nodes) < drift
        community = np.where(movers, random.integers(communities, size=nodes), community)
        order = np.argsort(community, kind="stable")
        mass = np.cumsum(activity[order])
        bounds = np.append(0, mass)[np.searchsorted(community[order], np.arange(communities + 1))]

        src = order[np.searchsorted(mass, random.random(size) * mass[-1])]
        inside = random.uniform(bounds[community[src]], bounds[community[src] + 1])
        dst = order[
            np.searchsorted(mass, np.where(random.random(size) < 0.9, inside, random.random(size) * mass[-1]))
        ]
        dst = np.where(dst == src, (dst + 1) % nodes, dst)
        if used:  # A repeat takes its pair from about the last five days.
            again = random.random(size) < repeats
            earlier = (used - 1 - random.exponential(5 * size, size).astype(np.int64)) % used
            src, dst = np.where(again, pairs[:, earlier], [src, dst])
        pairs[:, used : used + size] = src, dst
        used += size
        yield Day(src, dst, (FIRST_DAY + day) * DAY + np.sort(random.integers(DAY, size=size)), community)


def write_log(path: Path, days: Iterator[Day]) -> int:
    return write_tables(path, (pa.table({"src": day.src, "dst": day.dst, "time": day.time}) for day in days))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m streamtemp.sample", description="Write a generated log.")
    parser.add_argument("file", type=Path, nargs="?", default="sample.csv", help=".csv, .parquet or .arrow")
    file = parser.parse_args().file
    try:
        print(f"Wrote {write_log(file, drifting_communities()):,} events to {file}.")
    except (InputError, OSError) as error:
        parser.error(str(error))
