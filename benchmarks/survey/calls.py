"""Python calls."""

from functools import partial
from itertools import islice

import pandas as pd
import pyarrow as pa

from benchmarks.survey import floors
from benchmarks.survey.commands import PLAIN
from benchmarks.survey.data import DAYS, ENDS, HUB_DESTINATION, HUB_SOURCE
from benchmarks.survey.timing import Work, each, once
from streamtemp import Engine

BATCH = 1000  # Nodes or events in a call that takes many.


def _push(convert, data, rows=None):
    """The seconds to learn the log in batches, by default of a day. `convert` gives a batch's three columns."""
    engine, rows = Engine("1d", "recency"), rows or data.events // DAYS
    batches = [convert(data.log[start : start + rows]) for start in range(0, data.events, rows)]
    return once(lambda: [engine.push(*batch) for batch in batches] and engine.flush())


def _push_singly(data):
    engine, columns = Engine("1d", "recency"), _lists(data.log)
    return once(lambda: any(map(lambda *event: engine.push(*event) is None, *columns)) or engine.flush())


def _lists(log):
    return [log[name].tolist() for name in log]


def _pandas(log):
    return [log[name] for name in log]


def _texts(log):
    return log.astype(dict.fromkeys(ENDS, str))


FORMS = {
    "pandas": _pandas,
    "Arrow": lambda log: pa.table(log).columns,
    "lists": _lists,
    "lists of text": lambda log: _lists(_texts(log)),
    "pandas text and dates": lambda log: _pandas(_texts(log).assign(time=pd.to_datetime(log.time, unit="s"))),
    "pandas categories": lambda log: _pandas(_texts(log).astype(dict.fromkeys(ENDS, "category"))),
}


def _numpy(log):
    return [log[name].to_numpy() for name in log]


def _ask(call, model, data):
    engine = Engine.open(data.state(model), read_only=True)
    return each(partial(call, engine), data.pairs)


def _ask_many(call, model, data):
    engine = Engine.open(data.state(model), read_only=True)
    nodes = engine.nodes("src")
    batches = (nodes[start :: len(nodes) // 100 + 1] for start in range(100))
    return each(partial(call, engine), ((nodes,) for nodes in batches)) / 100


def _change(call, data):
    """The seconds for a change, and for the next query, which takes it in."""
    with data.copy("blend") as state, Engine.open(state) as engine:
        return each(lambda src, dst: (call(engine, src, dst), engine.recommend(src)), data.pairs)


def _change_many(call, data):
    """The same for one pair in a hundred events at once. The commit is left out."""
    src, dst, _ = _lists(_texts(data.log[::100]))
    with data.copy("blend") as state, Engine.open(state) as engine:
        engine.recommend(src[0])
        return once(lambda: (call(engine, src, dst), engine.recommend(src[0])))


def _commit(count, data):
    """The seconds to push some events into a state, and commit them."""
    now, pairs = int(data.log.time.max()), data.pairs
    with data.copy("blend") as state, Engine.open(state) as engine:
        batches = (zip(*pairs[start : start + count], strict=True) for start in range(BATCH))
        return each(lambda src, dst: (engine.push(src, dst, now), engine.checkpoint()), batches)


def _ask_about_batch(call, data):
    src, dst = zip(*data.pairs[:BATCH], strict=True)
    return _ask(lambda engine, *_: call(engine, src, dst), "blend", data)


def _load_catalog(data):
    engine, table = Engine("1d", "recency"), pd.read_csv(data.file("catalog.csv"))
    return once(engine.catalog.update, table)


def _forget(data):
    with data.copy("blend") as state, Engine.open(state) as engine:
        return sum(once(engine.forget, src) for src, _ in islice(data.pairs, 2)) / 2


def ask(name, call, floor, model="blend"):
    return Work(f"{name}, {model}", partial(_ask, call, model), floor)


def recommend(name, floor, model="blend", **options):
    return ask(f"recommend{name}", lambda engine, src, _: engine.recommend(src, **options), floor, model)


def many(name, call, floor, model="blend"):
    return Work(f"{name}, {model}, for each node", partial(_ask_many, call, model), floor)


def change(name, call):
    return Work(f"{name}, then recommend", partial(_change, call), RECOMMEND)


def change_many(name, call):
    return Work(f"{name} for 1% of the events, then recommend", partial(_change_many, call), NUMPY)


def batch(name, call):
    return Work(f"{name}, blend", partial(_ask_about_batch, call), RECOMMEND)


def hub(name, call, floor):
    return ask(name, lambda engine, *_: call(engine), floor, "blend with hubs")


NUMPY = Work("push numpy", partial(_push, _numpy), PLAIN)
RECOMMEND, RETROFIT, FACTORS = (
    recommend("", floors.SEARCH, model) for model in ("blend", "retrofit", "factors")
)
SIMILAR = ask("similar", lambda engine, _, dst: engine.similar(dst), floors.SEARCH)
MANY = many("recommend_many", Engine.recommend_many, RECOMMEND)
AUDIENCE = ask("audience", lambda engine, _, dst: engine.audience(dst), RECOMMEND)
RANK = batch("rank 1,000 items", lambda engine, src, dst: engine.rank(src[0], dst))
VECTORS = batch("vectors of 1,000 nodes", lambda engine, src, _: engine.vectors(src))
COMMIT_ONE, COMMIT_MANY = (
    Work(f"push {count:,} and commit", partial(_commit, count), RECOMMEND) for count in (1, BATCH)
)
WORKS = [
    NUMPY,
    *(Work(f"push {name}", partial(_push, convert), NUMPY) for name, convert in FORMS.items()),
    Work(f"push numpy, {BATCH:,} at a time", partial(_push, _numpy, rows=BATCH), NUMPY),
    Work("push single events", _push_singly, NUMPY),
    Work(
        "Engine.replay of a data frame",
        lambda data: once(Engine.replay, data.log, window="1d", model="recency", progress=False),
        PLAIN,
    ),
    COMMIT_ONE,
    COMMIT_MANY,
    Work("catalog.update of all", _load_catalog, floors.reading("catalog.csv")),
    RETROFIT,
    FACTORS,
    RECOMMEND,
    recommend(" exclude_seen", RECOMMEND, exclude_seen=True),
    recommend(" where", RECOMMEND, where={"aisle": 7}),
    recommend(" where in a range", RECOMMEND, where={"price": {"<": 50}}),
    recommend(" max_per", RECOMMEND, max_per={"aisle": 1}),
    recommend(" max_repeats", RECOMMEND, max_repeats=0.3),
    ask("recommend basket", lambda engine, src, dst: engine.recommend(basket=[src, dst]), RECOMMEND),
    hub("recommend for the hub", lambda engine: engine.recommend(HUB_SOURCE), RECOMMEND),
    hub(
        "recommend exclude_seen for the hub",
        lambda engine: engine.recommend(HUB_SOURCE, exclude_seen=True),
        RECOMMEND,
    ),
    hub("explain for the hub", lambda engine: engine.explain(HUB_SOURCE, [HUB_DESTINATION]), RECOMMEND),
    RANK,
    batch("score 1,000 pairs", Engine.score),
    VECTORS,
    SIMILAR,
    AUDIENCE,
    many("recommend_many", Engine.recommend_many, RETROFIT, "retrofit"),
    many("recommend_many", Engine.recommend_many, FACTORS, "factors"),
    MANY,
    many("recommend_many exclude_seen", partial(Engine.recommend_many, exclude_seen=True), MANY),
    many("recommend_many where", partial(Engine.recommend_many, where={"aisle": 7}), MANY),
    many("recommend_many max_per", partial(Engine.recommend_many, max_per={"aisle": 1}), MANY),
    many("recommendation_table explain", partial(Engine.recommendation_table, explain=True), MANY),
    change("retract", Engine.retract),
    change("merge", lambda engine, src, dst: engine.merge(f"visitor-{dst}", into=src)),
    change("block", lambda engine, _, dst: engine.catalog.block(dst)),
    change(
        "catalog.update of one", lambda engine, src, dst: engine.catalog.update({"id": [dst], "price": [src]})
    ),
    change_many("retract", Engine.retract),
    change_many("merge", lambda engine, src, _: engine.merge([f"visitor-{i}" for i in range(len(src))], src)),
    change_many("merge of known nodes", Engine.merge),
    change_many("block", lambda engine, _, dst: engine.catalog.block(dst)),
    Work("forget a node", _forget, PLAIN),
]
