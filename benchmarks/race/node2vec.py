"""The node2vec base against fastnode2vec, from an edge list to vectors, with the same settings.

A fifth of each log's pairs is held out. The AUC is that of the cosine, on those pairs against the same
sources with shuffled destinations, so that popularity earns nothing. Both sides are compiled before the race.
"""

import os
from pathlib import Path
from unittest.mock import patch

import fastnode2vec
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from benchmarks.race.timing import Row, Stopwatch
from streamtemp.embedders.node2vec import Node2Vec
from streamtemp.numeric.csr import Graph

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
    with Stopwatch() as watch:
        vectors = embed(train, workers)
    ends = normalize(vectors)[np.concatenate([held, false])]
    return watch.seconds, roc_auc_score(
        np.arange(len(ends)) < len(held), (ends[:, 0] * ends[:, 1]).sum(axis=1)
    )


def race(effort):
    for log, name in list(LOGS.items())[effort.small :]:
        parts = list(split(name))
        for workers, label, faster in ((1, "one worker", 1.5), (2, "two workers", None)):
            (our_time, our_auc), (their_time, their_auc) = (
                run(side, workers, *parts) for side in (ours, theirs)
            )
            work, note = (
                f"the `node2vec` base on {log}, {label}",
                f"AUC {our_auc:.3f} against {their_auc:.3f}",
            )
            yield Row(work, "fastnode2vec", our_time, their_time, note, faster, sound=our_auc >= their_auc)
