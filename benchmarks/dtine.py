"""The experiments of the DTINE paper: reconstruction, changed links, the ablation and three sweeps.

STREAMTEMP_DATA=FOLDER python -m benchmarks.dtine [SET ...] [--sweep SET] [--validation]
"""

import argparse
import os
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from streamtemp.embedders.node2vec import Node2Vec
from streamtemp.graph.network import Network
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.times import SECOND
from streamtemp.models.dtine import DTINE, DTINESettings
from streamtemp.numeric.arrays import pair_keys
from streamtemp.numeric.threads import serial_blas
from streamtemp.windows.windower import Window

SETS = {
    "Email-EU": ("email-Eu-core-temporal.txt.gz", " "),
    "Facebook": ("facebook-wosn-wall.txt.gz", ","),
    "Digg": ("out.munmun_digg_reply.gz", " "),
}
SWEEPS = {"dim": (16, 32, 64, 128), "snapshots": (6, 12, 18, 24), "beta0": (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)}
ABLATIONS = {
    "no temporal part": {"temporal": False},
    "no training": {"steps": 0},
    "published objective": {"objective": "published"},
}
PUBLISHED = {"objective": "published", "refit": "never", "anchor": 0, "recency": 0}
NEGATIVES = 5  # For each link.
FITS = {}


class CachedNode2Vec(Node2Vec):
    """Most runs differ only after the base, which is most of their cost."""

    def fit(self, graph, start=None, seed=0):
        key = joblib.hash((self, graph, start, seed))
        if key not in FITS:
            FITS[key] = super().fit(graph, start, seed)
        return FITS[key].copy()


class Settings(DTINESettings):
    def embedder(self):
        return CachedNode2Vec(dim=self.dim)


def load(name, count):
    """The events of equally long snapshots."""
    file, separator = SETS[name]
    rows = pd.read_csv(Path(os.environ["STREAMTEMP_DATA"], file), sep=separator, header=None, comment="%")
    events = rows.to_numpy()[:, [0, 1, -1]]
    events = events[events[:, 0] != events[:, 1]]
    events = events[np.argsort(events[:, 2], kind="stable")]
    if name == "Email-EU":  # Its last few days follow a gap of 272, which would leave four snapshots empty.
        events = events[: np.diff(events[:, 2]).argmax() + 1]
    time = events[:, 2] - events[0, 2]
    return np.split(events, np.searchsorted(time * count // (time[-1] + 1), np.arange(1, count)))


def learn(kind, settings, snapshots, seed, once=False):
    """A model that has learned the snapshots. With `once`, it trains only when it has the last of them."""
    network = Network(undirected=True, seed=seed)
    model = kind(network, settings)
    for index, events in enumerate(snapshots):
        src, dst, time = events.T * [[1], [1], [SECOND]]
        window = Window(index, time[0], time[-1] + 1, 1, EventBatch(pa.array(src), pa.array(dst), time))
        snapshot = network.open(window, *network.find(window))
        with serial_blas():
            model.learn(snapshot, train=not once or index == len(snapshots) - 1)
        network.absorb(snapshot)
    return model


def undirected(src, dst):
    return pair_keys(np.minimum(src, dst), np.maximum(src, dst))


def tasks(network, snapshots):
    """Links and non-links among known nodes, where all snapshots but the last have been learned."""
    ends = [[network.nodes.find(pa.array(ids), 0) for ids in events.T[:2]] for events in snapshots]
    *past, after = (np.unique(undirected(*np.compress(np.min(both, 0) >= 0, both, 1))) for both in ends)
    (before, now), ever = past[-2:], np.concatenate(past)
    rng = np.random.default_rng(0)

    def beside_negatives(links, linked, pool=None):
        """Unless there is a pool, both ends come from the links themselves: popularity then earns nothing."""
        src, dst = links >> 32, links & 0xFFFFFFFF
        drawn = rng.choice(np.concatenate([src, dst]) if pool is None else pool, (2, NEGATIVES * len(links)))
        drawn = drawn[:, (drawn[0] != drawn[1]) & ~np.isin(undirected(*drawn), linked)]
        return np.hstack([[src, dst], drawn]), np.arange(len(links) + drawn.shape[1]) < len(links)

    return {
        "reconstruction at t": beside_negatives(now, now),
        "changed at t": beside_negatives(np.setdiff1d(now, before), np.union1d(now, before)),
        "changed at t+1": beside_negatives(np.setdiff1d(after, now), np.union1d(after, now)),
        "the same, uniform negatives": beside_negatives(
            np.setdiff1d(after, now), np.union1d(after, now), network.pool
        ),
        "all links at t+1": beside_negatives(after, after),
        "first links at t+1": beside_negatives(np.setdiff1d(after, ever), np.union1d(after, ever)),
    }


def aucs(vectors, samples):
    unit = normalize(vectors)
    return {
        task: roc_auc_score(linked, (unit[src] * unit[dst]).sum(1))
        for task, ((src, dst), linked) in samples.items()
    }


def compare(snapshots, seed, ablations=(), **settings):
    """DTINE, its input and some ablations, on the same samples."""
    model = learn(DTINE, Settings(**settings), snapshots[:-1], seed)
    vectors = {"node2vec": model.history.base.values, "DTINE": model.embedding.values}
    for name in ablations:
        vectors[name] = learn(
            DTINE, Settings(**settings | ABLATIONS[name]), snapshots[:-1], seed
        ).embedding.values
    samples = tasks(model.network, snapshots)
    return pd.DataFrame({name: aucs(matrix, samples) for name, matrix in vectors.items()}).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sets", nargs="*", help=f"Any of {', '.join(SETS)}. All, if there is no sweep either."
    )
    parser.add_argument("--sweep", choices=SETS)
    parser.add_argument("--validation", action="store_true", help="Leave out the last snapshot altogether.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    stop = -1 if options.validation else None

    for name in options.sets or ([] if options.sweep else SETS):
        snapshots = load(name, 12)[:stop]
        default = compare(snapshots, options.seed, ABLATIONS)
        published = compare(snapshots, options.seed, ["no temporal part"], **PUBLISHED)
        table = pd.concat({"defaults": default, "as published": published})
        print(f"\n{name}\n{table.round(3).to_string()}", flush=True)

    for setting, values in SWEEPS.items() if options.sweep else ():
        columns = {}
        for value in values:
            given = {setting: value}
            snapshots = load(options.sweep, given.pop("snapshots", 12))[:stop]
            columns[value] = compare(snapshots, options.seed, **given)["changed at t+1"]
        table = pd.DataFrame(columns).round(3).to_string()
        print(f"\n{options.sweep}, changed links at t+1 by {setting}\n{table}", flush=True)


if __name__ == "__main__":
    main()
