"""What a window of 100 events costs among a million known nodes, and among ten thousand."""

import numpy as np

from benchmarks.race.logs import learn
from benchmarks.race.timing import Row, amount, latencies
from streamtemp import Engine
from streamtemp.sample import DAY, FIRST_DAY, Day


def costs(model, nodes, windows):
    random, engine = np.random.default_rng(0), Engine("1d", model)
    learn(engine, Day(np.arange(nodes), random.permutation(nodes), np.full(nodes, FIRST_DAY * DAY), None))
    days = [
        Day(*random.integers(nodes, size=(2, 100)), np.full(100, (FIRST_DAY + 1 + day) * DAY), None)
        for day in range(windows)
    ]
    return latencies(lambda day: learn(engine, day), days)[0][10:]  # The first ones load kernels.


def race(effort):
    many, windows = (50_000, 20) if effort.small else (1_000_000, 110)
    for model in ("retrofit", "blend"):
        large, small = costs(model, many, windows), costs(model, 10_000, windows)
        yield Row(
            f"`{model}` learns 100 events among {many:,} nodes, p50",
            "10,000 nodes",
            np.median(large),
            np.median(small),
            f"means {amount(large.mean())} and {amount(small.mean())}",
            within=1.5,
        )
