"""Small streams, and ways to compare what engines made of them."""

import numpy as np

from streamtemp import Engine
from streamtemp.sample import drifting_communities


def planted(**shape):
    """Sources, destinations, times, and each node's community on the last day."""
    days = list(drifting_communities(**{"nodes": 120, "events": 2400, "days": 8, "communities": 3} | shape))
    src, dst, time = (np.concatenate([day[column] for day in days]) for column in range(3))
    return src, dst, time, days[-1].community


def learned(src, dst, time, model="retrofit", **options):
    engine = Engine(options.pop("window", "1d"), model, **options)
    engine.push(src, dst, time)
    engine.flush()
    return engine


def outcome(engine):
    """Everything that a user can see of an engine, in a form that == compares bit for bit."""
    sources, targets = engine.nodes("src"), engine.nodes("dst")
    size = min(len(sources), len(targets))
    vectors = None
    if engine.status()["effective_rank"] is not None:
        table = engine.vector_table()
        vectors = table["node"].to_pylist(), table["vector"].combine_chunks().flatten().to_numpy().tobytes()
    return {
        "status": engine.status(),
        "metrics": engine.metrics().to_pylist(),
        "rejects": engine.rejects().to_pylist(),
        "vectors": vectors,
        "scores": engine.score(sources[:size], targets[::-1][:size]).tobytes(),
        "recommendations": engine.recommend_many(sources[:20], 5),
    }


def separation(vectors, community):
    """The AUC with which the cosine tells pairs within a community from pairs across two."""
    from sklearn.metrics import roc_auc_score

    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    upper = np.triu_indices(len(units), 1)
    return roc_auc_score((community[:, None] == community)[upper], (units @ units.T)[upper])
