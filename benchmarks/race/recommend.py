"""Ten recommendations for one user at a time, alone and after an event, against implicit's `recommend`."""

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from benchmarks.race.als import fitted, ndcg
from benchmarks.race.logs import completejourney
from benchmarks.race.timing import Row, latencies


def race(effort):
    log = completejourney(effort.small)
    # The last week's baskets are the truth, but the catalogue is whole: each item's first sale is learned.
    coming = log.events.time > log.events.time.max() - log.window
    coming &= log.events.dst.duplicated() & log.events.src.duplicated()
    past, users = log.events[~coming], log.events[coming].groupby("row")
    ids, rows = users.src.first().tolist(), users.src.first().index.tolist()

    model = fitted(sp.csr_array((np.ones(len(past)), (past.row, past.column)), log.shape))
    trials = []
    for threads in (1, None):  # implicit advises one BLAS thread, but a single query may gain from more.
        with threadpool_limits(threads, "blas"):
            trials.append(
                latencies(lambda row: model.recommend(row, None, filter_already_liked_items=False), rows)
            )
    their_ndcg = np.mean(ndcg([best.tolist() for best, _ in trials[0][1]], users.column.agg(set)))

    def rows_for(work, seconds, note, within):
        for rank in (50, 99):
            yield Row(
                f"{work}, p{rank}",
                "implicit's `recommend`",
                np.percentile(seconds, rank),
                min(np.percentile(theirs, rank) for theirs, _ in trials),
                note,
                within=within,
            )

    for name, within in (("retrofit", 1), ("blend", 2)):
        engine = log.engine(name)
        engine.push_table(past)
        end = engine.flush()[-1].end
        seconds, answers = latencies(engine.recommend, ids)
        our_ndcg = np.mean(ndcg([[item for item, _ in answer] for answer in answers], users.dst.agg(set)))
        work = f"`{name}` recommends among {len(engine.nodes('dst')):,} items"
        yield from rows_for(work, seconds, f"NDCG@10 {our_ndcg:.3f} against {their_ndcg:.3f}", within)

    def click_and_ask(event):
        engine.push(*event, end)
        return engine.recommend(event[0])

    clicks = list(zip(ids, users.dst.first().tolist(), strict=True))
    for backlog in (past[:0], past[-1_000_000:]):
        engine.push(backlog.src, backlog.dst, end)
        click_and_ask(clicks[0])
        work = f"`blend` takes an event and recommends, with {len(backlog):,} more in the open window"
        yield from rows_for(work, latencies(click_and_ask, clicks)[0], "", 2)
