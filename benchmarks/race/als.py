"""Our vectors against those of implicit's ALS, which is refitted after each window. `blend` has a row of its own."""

from itertools import product

import numpy as np
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks.race.logs import completejourney, facebook_wall, sampled
from benchmarks.race.timing import Row, Stopwatch

HALF_LIFE = 16  # Windows.
WARM_UP = 0.3  # This share of the events only serves to choose ALS's settings.
GAINS = 1 / np.log2(np.arange(2, 12))


def fitted(counts, regularization=10, alpha=10):
    with threadpool_limits(1, "blas"):  # implicit runs its own threads, and warns against those of BLAS.
        model = AlternatingLeastSquares(64, regularization=regularization, alpha=alpha, random_state=0)
        model.fit(sp.csr_matrix(counts.sqrt(), dtype=np.float32), show_progress=False)
    return model


def ndcg(answers, truths):
    return [
        GAINS[: len(answer)] @ [node in truth for node in answer] / GAINS[: len(truth)].sum()
        for answer, truth in zip(answers, truths, strict=True)
    ]


def questions(log, windows, chosen, start=WARM_UP):
    """After each chosen window, past a share of the events: the next events of up to 200 known sources."""
    random, asked = np.random.default_rng(0), {}
    for number in sorted(chosen - {len(windows) - 1}):
        coming = windows[number + 1][0]
        if coming.index[0] >= start * len(log.events):
            known = np.intersect1d(coming.row, log.events.row[: coming.index[0]])
            asked[number] = coming[coming.row.isin(random.permutation(known)[:200])]
    return asked


def ours(name, log, windows, asked):
    engine, watch, gains = log.engine(name), Stopwatch(), []
    for number, (events, end) in enumerate(windows):
        columns = [events[name].to_numpy() for name in ("src", "dst", "time")]
        with watch:
            engine.push(*columns)
            engine.advance(end)
            engine.recommend(columns[0][0])  # Whatever is put off until the first query counts as learning.
        if number in asked:
            truths = asked[number].groupby("src").dst.agg(set)
            answers = engine.recommend_many(truths.index.tolist())
            gains += ndcg([[node for node, _ in answer] for answer in answers], truths)
    return watch.seconds, np.mean(gains)


def theirs(log, windows, asked, chosen, share, settings):
    counts, last, upkeep, fitting, gains = (
        sp.csr_array(log.shape),
        windows[0][1],
        Stopwatch(),
        Stopwatch(),
        [],
    )
    for number, (events, end) in enumerate(windows):
        with upkeep:
            weights = np.exp2((events.time.to_numpy() - end) / log.window / HALF_LIFE)
            counts *= np.exp2((last - end) / log.window / HALF_LIFE)
            counts, last = counts + sp.csr_array((weights, (events.row, events.column)), log.shape), end
        if number in chosen:
            with fitting:
                model = fitted(counts if log.bipartite else counts + counts.T, *settings)
        if number in asked:
            truths = asked[number].groupby("row").column.agg(set)
            rows = truths.index.to_numpy()
            themselves = sp.eye(*log.shape, format="csr")[rows]
            best = model.recommend(rows, themselves, filter_already_liked_items=not log.bipartite)[0]
            gains += ndcg(best.tolist(), truths)
    return upkeep.seconds + share * fitting.seconds, np.mean(gains)


def tuned(log, windows):
    """The regularisation and α that predict the last window of the warm-up best."""
    early = [window for window in windows if window[0].index[0] < WARM_UP * len(log.events)]
    chosen = {len(early) - 2}
    asked = questions(log, early, chosen, 0)
    grid = product((1, 10, 100), (1, 10, 40))
    return max(grid, key=lambda settings: theirs(log, early, asked, chosen, 1, settings)[1])


def race(effort):
    for log in (facebook_wall(effort.small), completejourney(effort.small)):
        windows = log.windows()
        (chosen, share), settings = sampled(windows, effort.stride), tuned(log, windows)
        asked, peer = questions(log, windows, chosen), "implicit's ALS, λ = {}, α = {}".format(*settings)
        their_time, their_ndcg = theirs(log, windows, asked, chosen, share, settings)
        for name, faster in (("factors", 10), ("blend", None)):
            our_time, our_ndcg = ours(name, log, windows, asked)
            note, sound = f"NDCG@10 {our_ndcg:.3f} against {their_ndcg:.3f}", our_ndcg >= their_ndcg
            yield Row(f"`{name}` learns {log.name}", peer, our_time, their_time, note, faster, sound=sound)
