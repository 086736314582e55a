"""How many of the ten top movers are nodes that were made to switch community.

    python benchmarks/movers.py DATA_FOLDER

In a real log, twenty nodes with over 50 events in each half pass their ids round at the middle. Each id then has
another person's contacts. Those who changed of their own accord count as wrong.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from streamtemp import Engine
from streamtemp.sample import drifting_communities

SEEDS = range(5)
LOGS = {
    "email-Eu-core-temporal.txt.gz": (" ", [0, 1, 2]),
    "primary_school.csv.gz": ("\t", [1, 2, 0]),
    "CollegeMsg.txt.gz": (" ", [0, 1, 2]),
}


def generated(seed):
    days = list(drifting_communities(drift=0.001, seed=seed))
    communities = np.array([day.community for day in days])
    columns = (np.concatenate([day[column] for day in days]) for column in range(3))
    return *columns, np.flatnonzero((communities != communities[0]).any(axis=0))


def swapped(src, dst, time, seed):
    later, ids = time >= np.median(time), np.arange(max(src.max(), dst.max()) + 1)
    counts = [np.bincount(np.r_[src[half], dst[half]], minlength=len(ids)) for half in (later, ~later)]
    chosen = np.random.default_rng(seed).choice(np.flatnonzero(np.min(counts, axis=0) > 50), 20, False)
    ids[chosen] = np.roll(chosen, 1)
    return np.where(later, ids[src], src), np.where(later, ids[dst], dst), time, chosen


def judge(name, logs):
    right = named = 0
    for src, dst, time, real in logs:
        engine, order = Engine("100000events", "edgebank"), np.argsort(time, kind="stable")
        engine.push(src[order], dst[order], time[order])
        engine.flush()
        found = [mover.node for mover in engine.movers(10)]
        right, named = right + np.isin(found, real).sum(), named + len(found)
    print(f"{name}: {right} real of {named} named, in {len(SEEDS)} runs")


if __name__ == "__main__":
    judge("generated", map(generated, SEEDS))
    for name, (separator, columns) in LOGS.items():
        rows = pd.read_csv(Path(sys.argv[1]) / name, sep=separator, header=None)[columns].to_numpy()
        judge(name, (swapped(*rows.T, seed) for seed in SEEDS))
