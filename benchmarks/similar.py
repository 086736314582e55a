"""How often do an item's ten neighbours share its category, and are they merely popular?

    STREAMTEMP_DATA=DIR python -m benchmarks.similar [LOG...] [--models factors,als]

The whole log is learned, without a catalog. 1,000 items are drawn in proportion to their distinct buyers. "popular" is
the share of their neighbours that are among the most bought 1% of the items. ALS is implicit's, as in the race.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.race.als import HALF_LIFE, fitted
from streamtemp import Engine
from streamtemp.sample import DAY
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay

LOGS = {  # The log, its columns and window. Then the file of categories, and its two columns.
    "completejourney": (
        ("completejourney.csv.gz", {"src": "household_id", "dst": "product_id"}, 7 * DAY),
        ("completejourney_products.csv.gz", "product_id", "product_category"),
    ),
    "tafeng": (
        ("tafeng.csv.gz", {"src": "CUSTOMER_ID", "dst": "PRODUCT_ID"}, 7 * DAY),
        ("tafeng.csv.gz", "PRODUCT_ID", "PRODUCT_SUBCLASS"),
    ),
    "movietweetings": (
        ("movietweetings.dat.gz", {"time": "4"}, 3 * DAY),
        ("movietweetings_movies.csv.gz", "movie_id", "genres"),
    ),
}


def events_of(file, how):
    with Replay([Path(os.environ["STREAMTEMP_DATA"], file)], ReadOptions(**how)) as replay:
        batches = [batch.events for batch in iter(replay.read, None)]
    columns = ({"src": b.src.to_pandas(), "dst": b.dst.to_pandas(), "time": b.time // 10**6} for b in batches)
    return pd.concat(map(pd.DataFrame, columns), ignore_index=True)


def vectors_of(model, events, window, items):
    if model == "als":
        weights = np.exp2((events.time - events.time.max()) / window / HALF_LIFE)
        return fitted(
            sp.csr_array((weights, (pd.factorize(events.src)[0], items.get_indexer(events.dst))))
        ).item_factors
    engine = Engine(f"{window}s", model, bipartite=True)
    engine.push_table(events)
    engine.flush()
    return engine.vectors(items, "dst")


def measure(log, models):
    (file, how, window), (listing, key, column) = LOGS[log]
    events, table = events_of(file, how), pd.read_csv(Path(os.environ["STREAMTEMP_DATA"], listing), dtype=str)
    buyers = events.groupby("dst").src.nunique()
    category = (
        table.drop_duplicates(key).set_index(key)[column].str.split("|").str[0]
    )  # A film's first genre.
    category, counts = pd.factorize(category.reindex(buyers.index))[0], buyers.to_numpy()
    chances = counts * (category >= 0)
    asked = np.random.default_rng(0).choice(len(counts), 1000, p=chances / chances.sum())
    for model in models:
        vectors = vectors_of(model, events, window, buyers.index)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30
        cosines = vectors[asked] @ vectors.T
        cosines[np.arange(len(asked)), asked] = -1
        nearest = np.argpartition(-cosines, 10)[:, :10]
        same, popular = (
            category[nearest] == category[asked, None],
            counts[nearest] > np.quantile(counts, 0.99),
        )
        print(f"{log:16} {model:9} same category {same.mean():.3f}  popular {popular.mean():.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*", metavar="LOG", help=", ".join(LOGS))
    parser.add_argument("--models", default="factors,retrofit,als")
    arguments = parser.parse_args()
    for name in arguments.logs or LOGS:
        measure(name, arguments.models.split(","))
