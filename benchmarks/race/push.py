"""`retrofit` fed one event a call, against River's matrix factorisation at its defaults."""

import numpy as np
from river.reco import BiasedMF
from sklearn.metrics import roc_auc_score

from benchmarks.race.logs import facebook_wall
from benchmarks.race.timing import Row, Stopwatch


def race(effort):
    log = facebook_wall(effort.small)
    # The last whole window is held out, to score both.
    coming = log.windows()[-2][0]
    past = log.events[: coming.index[0]]
    events = list(zip(past.src.tolist(), past.dst.tolist(), past.time.tolist(), strict=True))
    engine, peer = log.engine("retrofit"), BiasedMF(seed=0)
    with Stopwatch() as ours:
        for src, dst, time in events:
            engine.push(src, dst, time)
        engine.flush()
    with Stopwatch() as theirs:
        for src, dst, _ in events:
            peer.learn_one(src, dst, 1)

    links = coming[coming.src.isin(past.src) & coming.dst.isin(past.dst)]
    sources = links.src.tolist() * 2
    targets = (
        links.dst.tolist() + np.random.default_rng(0).choice(past.dst.unique().tolist(), len(links)).tolist()
    )
    truth = np.arange(len(sources)) < len(links)
    our_auc = roc_auc_score(truth, engine.score(sources, targets))
    their_auc = roc_auc_score(truth, list(map(peer.predict_one, sources, targets)))
    yield Row(
        f"`retrofit` takes one event of {log.name}",
        "River's `BiasedMF.learn_one`",
        ours.seconds / len(events),
        theirs.seconds / len(events),
        f"AUC {our_auc:.3f} against {their_auc:.3f}",
        faster=2,
    )
