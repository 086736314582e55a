"""How long a query waits while another thread learns large windows, a refit among them."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from benchmarks.race.logs import generated, learn
from benchmarks.race.timing import Row, Stopwatch, amount, latencies
from streamtemp import Engine


def meanwhile(model, events, nodes):
    """The seconds of each window, and of each query."""
    engine, days, waits = Engine("1d", model), list(islice(generated(events, nodes), 25)), []
    for day in days[:10]:
        learn(engine, day)
    askers = np.random.default_rng(0).choice(days[0].src, 10**6).tolist()
    engine.recommend(askers.pop(), exclude_seen=True)
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(latencies, lambda day: learn(engine, day), days[10:])
        while not learning.done():
            with Stopwatch() as watch:
                engine.recommend(askers.pop(), exclude_seen=True)
            waits.append(watch.seconds)
            time.sleep(0.01)
    return learning.result()[0], waits


def race(effort):
    events, nodes = (500_000, 50_000) if effort.small else (10_000_000, 1_000_000)
    for model in ("retrofit", "blend"):
        meanwhile(model, events // 5, nodes // 5)  # Loads the kernels.
        windows, waits = meanwhile(model, events, nodes)
        usual, rare = map(amount, np.percentile(waits, [50, 99]))
        work = f"the slowest query while `{model}` learns windows of {events // 100:,} events"
        yield Row(
            work, "the slowest window", max(waits), max(windows), f"p50 {usual}, p99 {rare}", within=0.1
        )
