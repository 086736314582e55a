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
    """One day's events as columns, and the community that each node is in on that day."""

    src: Array
    dst: Array
    time: Array  # Seconds, ascending.
    community: Array


def drifting_communities(
    nodes: int = 600,
    events: int = 60_000,
    days: int = 60,
    communities: int = 6,
    drift: float = 0.005,
    repeats: float = 0.5,
    seed: int = 0,
) -> Iterator[Day]:
    """Generate a log, a day at a time, in which nodes mostly link within communities that slowly change.

    Activity is heavy-tailed, and nine in ten fresh links stay inside the source's community.

    Parameters
    ----------
    nodes, events, days, communities : int
        The size of the log. Each day has `events // days` events, and the first is 1 January 2024.
    drift : float
        The share of the nodes that draw a new community each day.
    repeats : float
        The share of the events that repeat a pair from about the last five days.
    seed : int
        The same seed gives the same log.

    Yields
    ------
    Day
        Integer ids `src` and `dst`, `time` in Unix seconds, and each node's `community`.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1d", "recency")
    >>> for day in drifting_communities(nodes=50, events=300, days=3):
    ...     _ = engine.push(day.src, day.dst, day.time)
    >>> engine.status()["windows"]  # The third day is still open.
    2
    """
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
        place = np.where(random.random(size) < 0.9, inside, random.random(size) * mass[-1])
        dst = order[np.searchsorted(mass, place)]
        dst = np.where(dst == src, (dst + 1) % nodes, dst)
        if used:  # A repeat takes its pair from about the last five days.
            again = random.random(size) < repeats
            earlier = (used - 1 - random.exponential(5 * size, size).astype(np.int64)) % used
            src, dst = np.where(again, pairs[:, earlier], [src, dst])
        pairs[:, used : used + size] = src, dst
        used += size
        yield Day(src, dst, (FIRST_DAY + day) * DAY + np.sort(random.integers(DAY, size=size)), community)


def write_log(path: Path, days: Iterator[Day]) -> int:
    """Write generated days to a file with the columns src, dst and time.

    Parameters
    ----------
    path : pathlib.Path
        Its ending chooses the format: .csv, .parquet or .arrow.
    days : iterator of Day
        From `drifting_communities`.

    Returns
    -------
    int
        The number of events written.

    Raises
    ------
    InputError
        If the ending is another.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_log(Path(folder, "sample.csv"), drifting_communities(events=600))
    600
    """
    return write_tables(path, (pa.table({"src": day.src, "dst": day.dst, "time": day.time}) for day in days))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m streamtemp.sample", description="Write a generated log.")
    parser.add_argument("file", type=Path, nargs="?", default="sample.csv", help=".csv, .parquet or .arrow")
    file = parser.parse_args().file
    try:
        print(f"Wrote {write_log(file, drifting_communities()):,} events to {file}.")
    except (InputError, OSError) as error:
        parser.error(str(error))
