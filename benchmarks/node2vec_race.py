"""The node2vec base against fastnode2vec, from an edge list to vectors, with the same settings.

A fifth of each log's pairs is held out. The AUC is that of the cosine, on those pairs against the same
sources with shuffled destinations, so that popularity earns nothing. Both sides are compiled before the race.
"""

import os
import time
from pathlib import Path
from unittest.mock import patch

import fastnode2vec
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from streamtemp.embedders.node2vec import Node2Vec
from streamtemp.kernels.graph import Graph

LOGS = {"Email-EU": "email-Eu-core-temporal.txt.gz", "CollegeMsg": "CollegeMsg.txt.gz"}
BASE = Node2Vec(dim=64, walks=10, length=40, window=10, p=1, q=0.5)


def split(name):
    """Pairs to train on, pairs held out, and false pairs, with the nodes numbered from 0."""
    events = pd.read_csv(Path(os.environ["STREAMTEMP_DATA"], name), sep=" ", header=None).to_numpy()[:, :2]
    rng = np.random.default_rng(0)
    pairs = rng.permutation(np.unique(np.sort(events, axis=1), axis=0))
    held, train = np.split(pairs, [len(pairs) // 5])
    ids = np.unique(train)
    held = held[np.isin(held, ids).all(axis=1)]
    false = np.concatenate([np.column_stack([held[:, 0], rng.permutation(held[:, 1])]) for _ in range(10)])
    return (np.searchsorted(ids, part) for part in (train, held, false[false[:, 0] != false[:, 1]]))


def ours(edges, workers):
    with patch.dict(os.environ, STREAMTEMP_THREADS=str(workers)):
        return BASE.fit(Graph.from_edges(edges.max() + 1, *edges.T))


def theirs(edges, workers):
    graph = fastnode2vec.Graph(edges.tolist(), directed=False, weighted=False, verbose=False)
    # Given a seed it repeats the same random numbers in every batch of walks, so it runs without one.
    model = fastnode2vec.Node2Vec(graph, BASE.dim, BASE.length, BASE.window, BASE.p, BASE.q, workers)
    model.train(epochs=BASE.walks, verbose=False)
    return model.wv[list(range(edges.max() + 1))]


def run(embed, workers, train, held, false):
    embed(np.array([[0, 1], [1, 2]]), workers)
    began = time.perf_counter()
    vectors = embed(train, workers)
    seconds = time.perf_counter() - began
    ends = normalize(vectors)[np.concatenate([held, false])]
    return seconds, roc_auc_score(np.arange(len(ends)) < len(held), (ends[:, 0] * ends[:, 1]).sum(axis=1))


def race():
    results = []
    for log, name in LOGS.items():
        parts = list(split(name))
        for workers, label in ((1, "one worker"), (2, "two workers")):
            (our_time, our_auc), (their_time, their_auc) = (
                run(side, workers, *parts) for side in (ours, theirs)
            )
            results.append(
                {
                    "work": f"node2vec on {log}, {label}",
                    "peer": "fastnode2vec",
                    "ours": our_time,
                    "theirs": their_time,
                    "note": f"AUC {our_auc:.3f} against {their_auc:.3f}",
                }
            )
    return results


if __name__ == "__main__":
    for result in race():
        print(f"{result['work']}: {result['theirs'] / result['ours']:.1f} times as fast, {result['note']}")
