"""`retrofit` learning a log, against pycleora refitted after each window on the distinct pairs so far."""

import numpy as np
import pandas as pd
import pycleora
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from benchmarks.race.logs import completejourney, facebook_wall, sampled
from benchmarks.race.timing import Row, Stopwatch

SETTINGS = {"its defaults": ({}, 10), "four plain iterations": ({"num_iterations": 4, "whiten": False}, 3)}


def questions(log, windows, chosen):
    """After each chosen window: the next one's links between known nodes, and a random known destination for each."""
    random, asked = np.random.default_rng(0), {}
    for number in sorted(chosen - {len(windows) - 1}):
        coming = windows[number + 1][0]
        past = log.events[: coming.index[0]]
        if len(past) >= 0.3 * len(log.events):
            sources, targets = past.src.unique(), past.dst.unique()
            if not log.bipartite:
                sources = targets = pd.concat([past.src, past.dst]).unique()
            links = coming[coming.src.isin(sources) & coming.dst.isin(targets)].drop_duplicates(
                ["src", "dst"]
            )
            false = links.assign(dst=targets[random.integers(len(targets), size=len(links))])
            asked[number] = pd.concat([links.assign(link=True), false.assign(link=False)])
    return asked


def ours(log, windows, asked):
    engine, watch, aucs = log.engine("retrofit"), Stopwatch(), []
    for number, (events, end) in enumerate(windows):
        columns = [events[name].to_numpy() for name in ("src", "dst", "time")]
        with watch:
            engine.push(*columns)
            engine.advance(end)
        if (pairs := asked.get(number)) is not None:
            aucs.append(roc_auc_score(pairs.link, engine.score(pairs.src, pairs.dst)))
    return watch.seconds, np.mean(aucs)


def theirs(log, windows, asked, chosen, share):
    """The seconds and the AUC under each of the settings."""
    side = "item:" if log.bipartite else ""
    distinct = log.events.drop_duplicates(["src", "dst"])
    lines = distinct.src + f" {side}" + distinct.dst
    building, embedding, aucs = (
        Stopwatch(),
        {name: Stopwatch() for name in SETTINGS},
        {name: [] for name in SETTINGS},
    )
    for number in sorted(chosen):
        so_far = lines.loc[: windows[number][0].index[-1]].tolist()
        with building:
            graph = pycleora.SparseMatrix.from_iterator(iter(so_far), "complex::reflexive::node")
        for name, (settings, _) in SETTINGS.items():
            with embedding[name]:
                vectors = pycleora.embed(graph, 64, **settings)
            if (pairs := asked.get(number)) is not None:
                ids = pd.Index(graph.entity_ids)
                src, dst = (normalize(vectors[ids.get_indexer(end)]) for end in (pairs.src, side + pairs.dst))
                aucs[name].append(roc_auc_score(pairs.link, (src * dst).sum(axis=1)))
    return {
        name: (share * (building.seconds + embedding[name].seconds), np.mean(aucs[name])) for name in SETTINGS
    }


def race(effort):
    for log in (facebook_wall(effort.small), completejourney(effort.small)):
        windows = log.windows()
        chosen, share = sampled(windows, effort.stride)
        asked = questions(log, windows, chosen)
        our_time, our_auc = ours(log, windows, asked)
        for name, (seconds, auc) in theirs(log, windows, asked, chosen, share).items():
            work, note = f"`retrofit` learns {log.name}", f"AUC {our_auc:.3f} against {auc:.3f}"
            yield Row(
                work, f"pycleora at {name}", our_time, seconds, note, SETTINGS[name][1], sound=our_auc >= auc
            )
