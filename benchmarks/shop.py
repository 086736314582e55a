"""What do a shop's filters and corrections cost, in unfiltered queries of the same engine?

    STREAMTEMP_DATA=DIR python -m benchmarks.shop [--state DIR]

`blend` learns Complete Journey, with the 68,509 products that it sold as the catalog, each with a made-up price and
stock. `--state` keeps that for the next run. Times are medians of CPU time, taken in turn with the unfiltered query's.
The command fails if a filter that passes 1% of the items costs more than twice that.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.race.logs import completejourney
from streamtemp import Engine

CALLS = 300


def learn(state):
    log, random = completejourney(False), np.random.default_rng(0)
    products = pd.read_csv(Path(os.environ["STREAMTEMP_DATA"], "completejourney_products.csv.gz"), dtype=str)
    products = pd.DataFrame({"product_id": log.events.dst.unique()}).merge(products, how="left")
    products["price"], products["shelf"] = (
        random.integers(10_000, size=len(products)) / 100,
        random.integers(100, size=len(products)),
    )
    with Engine("7d", bipartite=True, state=state) as engine:
        engine.catalog.update(products.assign(stock=random.integers(9, size=len(products))))
        engine.push_table(log.events)


def seconds(call, *arguments):
    began = time.process_time()
    call(*arguments)
    return time.process_time() - began


def measure(engine):
    users, items, now = engine.nodes("src"), engine.nodes("dst"), engine.clock.latest // 10**6
    (random := np.random.default_rng(0)).shuffle(users)  # The first to come are the busiest.

    def ratio(work, call, before=lambda i: None):
        """Each call is for another user, and never for the one that the query before it has brought into the cache."""
        times = []
        for i in range(CALLS):
            plain = seconds(engine.recommend, users[-1 - i])
            before(i)
            times.append((seconds(call, i), plain))
        ours, plain = np.median(times, axis=0)
        print(f"{work:64} {ours * 1e3:6.2f} ms {ours / plain:5.1f}×", flush=True)
        return ours / plain

    def ask(**filters):
        return lambda i: engine.recommend(
            users[i], **{name: own(i) if callable(own) else own for name, own in filters.items()}
        )

    def restock(i):
        engine.catalog.update(
            {"id": random.choice(items[:9000], 10, replace=False), "stock": random.integers(9, size=10)}
        )

    def then_ask(change):
        return lambda i: (change(i), engine.recommend(users[i]))

    print(f"{len(engine.catalog):,} items, {engine.status()['events']['read']:,} events")
    narrow = [
        ratio("where: one of 100 shelves", ask(where=lambda i: {"shelf": i % 100})),
        ratio(
            "where: 1% by price, a new range each time",
            ask(where=lambda i: {"price": {">=": i / 4, "<": i / 4 + 1}}),
        ),
        ratio(
            "where: a shelf and in stock, after a change of stock",
            ask(where={"shelf": 7, "stock": True}),
            restock,
        ),
    ]
    ratio("where: in stock, which passes 89%", ask(where={"stock": True}))
    ratio("max_per: one of each product_category", ask(max_per={"product_category": 1}))
    ratio("max_repeats=0.3", ask(max_repeats=0.3))
    ratio("offset=10", ask(offset=10))
    ratio("offset=100", ask(offset=100))
    found = [
        np.isin(
            *(
                [item for item, _ in ranking[:10]]
                for ranking in (engine.recommend(user, where=shelf), engine.rank(user, items, where=shelf))
            )
        )
        for user, shelf in ((users[i], {"shelf": i}) for i in range(30))
    ]
    print(f"Under the 1% filter, the top ten holds {np.mean(found):.0%} of the best ten of all that pass.")
    ratio("catalog.update of 10 items' stock", restock)
    bought = [engine.recommend(user, 1)[0][0] for user in users[:CALLS]]
    ratio("retract, and the next query", then_ask(lambda i: engine.retract(users[i], bought[i])))
    ratio(
        "merge a visitor, and the next query",
        then_ask(lambda i: engine.merge(f"visitor {i}", into=users[i])),
        lambda i: engine.push(f"visitor {i}", items[i : i + 5], now),
    )
    ratio(
        "merge two customers, and the next query",
        then_ask(lambda i: engine.merge(users[CALLS + i], into=users[i])),
    )
    engine.checkpoint()
    ratio("retract, and commit", lambda i: (engine.retract(users[i], items[i]), engine.checkpoint()))
    first, later = (seconds(engine.audience, item) for item in items[:2])
    print(f"audience: {first:.2f} s at first, then {later * 1e3:.0f} ms")
    return max(narrow) <= 2


def closing(engine):
    return f"{seconds(engine.flush):.2f} s, and its commit {seconds(engine.checkpoint):.2f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--state", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        if not (state := parser.parse_args().state or Path(folder, "learned")).exists():
            learn(state)
        for name in ("warm", "plain", "corrected"):
            with Engine.open(shutil.copytree(state, Path(folder, name))) as engine:
                sound = name != "corrected" or measure(engine)
                if name == "warm":  # This loads the kernels.
                    users, items = engine.nodes("src"), engine.nodes("dst")
                    engine.merge(users[0], users[1]), engine.retract(users[1], items[:9]), closing(engine)
                else:
                    print(f"Closing the last window, {name}: {closing(engine)}")
    sys.exit(not sound)
