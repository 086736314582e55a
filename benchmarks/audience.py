"""Does `audience` find an item's coming buyers better than "its past buyers, then the most active"?

    STREAMTEMP_DATA=DIR python -m benchmarks.audience [LOG...]

At three times in each log, 150 items are drawn by their coming events. A list of 100 is scored by NDCG against the
known sources that reach the item within the horizon. The rule's buyers are put in order of their activity, of their
last purchase, or of their purchases. Activity is over all time or halves in two horizons, whichever does better.
"""

import argparse
import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd

from streamtemp import Engine
from streamtemp.sample import DAY
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay

LOGS = {  # The file, how to read it, and the horizon.
    "completejourney": ("completejourney.csv.gz", {}, 14 * DAY),
    "tafeng": ("tafeng.csv.gz", {}, 14 * DAY),
    "movietweetings": ("movietweetings.dat.gz", {"time": "4"}, 14 * DAY),
    "wikipedia": ("wikipedia.csv.gz", {"src": "1", "dst": "2", "time": "3"}, 3 * DAY),
}
K, ITEMS, CUTS = 100, 150, (0.5, 0.7, 0.85)
GAINS = 1 / np.log2(2 + np.arange(K))


def ndcg(ranking, truth):
    return GAINS[: len(ranking)] @ np.isin(ranking, truth) / GAINS[: len(truth)].sum()


def catalog_of(log, folder):
    if log == "tafeng":
        return pd.read_csv(folder / "tafeng.csv.gz", dtype=str)[
            ["PRODUCT_ID", "PRODUCT_SUBCLASS"]
        ].drop_duplicates("PRODUCT_ID")
    files = {
        "completejourney": "completejourney_products.csv.gz",
        "movietweetings": "movietweetings_movies.csv.gz",
    }
    return folder / files[log] if log in files else None


def play(log):
    (file, how, horizon), folder = LOGS[log], Path(os.environ["STREAMTEMP_DATA"])
    with Replay([folder / file], ReadOptions(**how)) as replay:
        events = pd.concat(
            pd.DataFrame({"src": own.src.to_pylist(), "dst": own.dst.to_pylist(), "time": own.time // 10**6})
            for own in (batch.events for batch in iter(replay.read, None))
        )
    (src, users), (dst, items), time = (
        pd.factorize(events.src),
        pd.factorize(events.dst),
        events.time.to_numpy(int),
    )
    engine, done, scores = Engine(f"{horizon}s", "recency", bipartite=True, time_unit="s"), 0, []
    if (catalog := catalog_of(log, folder)) is not None:
        engine.catalog.update(catalog)
    for share in CUTS:
        now = time[int(share * len(time))]
        cut, end = time.searchsorted([now, now + horizon])
        engine.push_table(events[done:cut])
        done, known = cut, src[:cut].max() + 1
        coming = cut + np.flatnonzero(src[cut:end] < known)
        activities = [
            np.bincount(src[:cut], own) for own in (None, 0.5 ** ((now - time[:cut]) / (2 * horizon)))
        ]
        for item in np.random.default_rng(0).choice(dst[coming], ITEMS):
            truth, own = np.unique(src[coming][dst[coming] == item]), np.flatnonzero(dst[:cut] == item)
            counts, last = np.bincount(src[own], minlength=known), np.zeros(known)
            last[src[own]] = time[own]
            row = {
                "ours": ndcg(users.get_indexer([user for user, _ in engine.audience(items[item], K)]), truth)
            }
            for (i, buyers), (j, active) in itertools.product(
                {"count": counts, "recency": last, "activity": counts > 0}.items(), enumerate(activities)
            ):
                row[f"rule {i}{j}"] = ndcg(np.lexsort((active, buyers))[::-1][:K], truth)
            if len(new := truth[counts[truth] == 0]):
                found = engine.audience(items[item], K, exclude_seen=True)
                row["new ours"] = ndcg(users.get_indexer([user for user, _ in found]), new)
                for j, active in enumerate(activities):
                    row[f"new rule {j}"] = ndcg(np.argsort(-active * (counts == 0))[:K], new)
            scores.append(row)
    table = pd.DataFrame(scores)
    for name in ("rule activity", "rule recency", "rule count", "new rule"):
        ours = table["new ours" if name.startswith("new") else "ours"]
        rule = table[table.filter(regex=f"^{name}").mean().idxmax()]
        yield f"{ours.mean():.3f} against {name} {rule.mean():.3f} (± {(ours - rule).sem():.3f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*", metavar="LOG", help=", ".join(LOGS))
    for log in parser.parse_args().logs or LOGS:
        print(f"{log:16}", "; ".join(play(log)), flush=True)
