"""The nearest ten of a million learned vectors, against exact search with numpy."""

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.race.logs import generated, learn
from benchmarks.race.timing import Row, amount, latencies
from streamtemp import Engine


def among(nodes, communities):
    engine = Engine("1d", "retrofit")
    for day in generated(10 * nodes, nodes, 10, communities):
        learn(engine, day)
    ids = np.array(engine.nodes())
    units = normalize(engine.vectors(ids))
    warming, askers = np.split(np.random.default_rng(0).choice(len(ids), 350), [50])

    def exact(row):
        cosines = units @ units[row]
        cosines[row] = -np.inf
        best = np.argpartition(cosines, -10)[-10:]
        return best[np.argsort(-cosines[best])]

    first = latencies(engine.similar, ids[warming].tolist())[0]  # These build the index.
    ours = {name: latencies(getattr(engine, name), ids[askers].tolist()) for name in ("recommend", "similar")}
    theirs, truths = latencies(exact, askers)
    tenth = [units[best[-1]] @ units[row] for row, best in zip(askers, truths, strict=True)]
    for name, (seconds, answers) in ours.items():
        # Many nodes share a vector, so any that is as near as the tenth counts.
        found = [normalize(engine.vectors([node for node, _ in answer])) for answer in answers]
        recall = np.mean(np.einsum("qkd,qd->qk", found, units[askers]) >= np.array(tenth)[:, None] - 1e-6)
        yield Row(
            f"`{name}` among {len(ids):,} nodes in {communities} communities, p50",
            "exact numpy",
            np.median(seconds),
            np.median(theirs),
            f"recall@10 {recall:.3f}; {amount(np.median(first[:10]))} while the index is built",
            faster=10,
            sound=recall >= 0.95,
        )


def race(effort):
    for communities in (200, 10):
        yield from among(50_000 if effort.small else 1_000_000, communities)
