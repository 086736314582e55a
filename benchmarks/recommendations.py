"""How good are the served recommendations, and what does each of blend's signals add?

    STREAMTEMP_DATA=DIR python benchmarks/recommendations.py [LOG...] [--variants blend,no-walks]

Once 30% of a log has been learned, up to 200 returning sources of each window ask for ten destinations
before it, and the answer is scored by NDCG@10 against what they then did. "new" asks with exclude_seen, and
counts only pairs that had never been seen. The cosine is the median across a refit, for sources with five
destinations or more.
"""

import argparse
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from streamtemp import Engine
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay

DAY = 86_400
LOGS = {  # The file, how to read it, the window in seconds, and whether it is bipartite.
    "collegemsg": ("CollegeMsg.txt.gz", {}, DAY, False),
    "email-eu": ("email-Eu-core-temporal.txt.gz", {}, 7 * DAY, False),
    "enron": ("ml_enron.csv.gz", {}, 7 * DAY, False),
    "bitcoin-otc": ("soc-sign-bitcoinotc.csv.gz", {"time": "4"}, 14 * DAY, False),
    "facebook-wall": ("facebook-wosn-wall.txt.gz", {}, 14 * DAY, False),
    "wikipedia": ("wikipedia.csv.gz", {"src": "1", "dst": "2", "time": "3"}, DAY // 4, True),
    "movietweetings": ("movietweetings.dat.gz", {"time": "4"}, 3 * DAY, True),
    "completejourney": (
        "completejourney.csv.gz",
        {"src": "household_id", "dst": "product_id"},
        7 * DAY,
        True,
    ),
}
VARIANTS = {
    "blend": ("blend", {}),
    "no-memory": ("blend", {"memory": False}),
    "no-walks": ("blend", {"walks": False}),
    "no-vectors": ("blend", {"embedding": "none"}),
    "with-retrofit": ("blend", {"embedding": "retrofit"}),
    "factors": ("factors", {}),
    "retrofit": ("retrofit", {}),
    "recency": ("recency", {}),
}
GAINS = 1 / np.log2(np.arange(2, 12))


def windows_of(log):
    file, how, width, bipartite = LOGS[log]
    windows = defaultdict(list)
    with Replay([Path(os.environ["STREAMTEMP_DATA"]) / file], ReadOptions(**how)) as replay:
        while batch := replay.read():
            events = batch.events
            for event in zip(
                events.src.to_pylist(), events.dst.to_pylist(), (events.time // 10**6).tolist(), strict=True
            ):
                if bipartite or event[0] != event[1]:
                    windows[event[2] // width].append(event)
    return windows


def play(log, windows, model, settings):
    _, _, width, bipartite = LOGS[log]
    engine, random = (
        Engine(f"{width}s", model, settings=settings, bipartite=bipartite),
        np.random.default_rng(1),
    )
    past, figures, warm_up = defaultdict(set), defaultdict(list), 0.3 * sum(map(len, windows.values()))
    for index, events in windows.items():
        present = defaultdict(set)
        for src, dst, _ in events:
            present[src].add(dst)
        for task in ("all", "new") if warm_up <= 0 else ():
            truth = {
                src: dsts - past[src] if task == "new" else dsts
                for src, dsts in present.items()
                if src in past
            }
            askers = random.permutation([src for src in truth if truth[src]])[:200].tolist()
            for src, answer in zip(askers, engine.recommend_many(askers, 10, task == "new"), strict=True):
                hits = [node in truth[src] for node, _ in answer]
                figures[task].append(GAINS[: len(hits)] @ hits / GAINS[: len(truth[src])].sum())
        watched = [src for src in past if len(past[src]) >= 5 and warm_up <= 0] if model == "retrofit" else []
        before = engine.vectors(watched, "src") if watched else None
        engine.push(*zip(*events, strict=True))
        engine.advance((index + 1) * width)
        if watched:
            after = engine.vectors(watched, "src")
            active = set(present) if bipartite else set(present).union(*present.values())
            idle = [src not in active for src in watched]
            if (after != before)[idle].any():  # Only a refit moves an idle node.
                lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1) + 1e-30
                figures["cosine"].append(np.median((before * after).sum(axis=1) / lengths))
        for src, dsts in present.items():
            past[src] |= dsts
        warm_up -= len(events)
    return {
        name: np.median(values) if name == "cosine" else np.mean(values) for name, values in figures.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*", metavar="LOG", help=", ".join(LOGS))
    parser.add_argument("--variants", default=",".join(VARIANTS))
    arguments = parser.parse_args()
    for log in arguments.logs or LOGS:
        windows = windows_of(log)
        for variant in arguments.variants.split(","):
            figures = play(log, windows, *VARIANTS[variant])
            print(
                f"{log:16} {variant:11}",
                "  ".join(f"{name} {value:.3f}" for name, value in figures.items()),
                flush=True,
            )
