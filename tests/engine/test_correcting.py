"""Retractions and merges count at once, last, and depend on the order of the stream alone."""

import copy
from itertools import groupby

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

from streamtemp import Engine, InputError, StreamtempError
from streamtemp.models.baselines import EdgeBank, Popularity
from streamtemp.models.contacts.contact_lists import AGE, EVER, NEVER
from streamtemp.service.replica import Replica
from streamtemp.sweep.event_file import EventFile
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay
from tests.streams import outcome

HOUR = 3600
SHAPES = [{"bipartite": True}, {}, {"undirected": True}]


def names(ranking):
    return [node for node, _ in ranking]


def steps(seed, bipartite=False, size=260, **_):
    """Events, retractions and merges among few nodes, some of them late, over eight hours."""
    random = np.random.default_rng(seed)
    for i in range(size):
        src, other = (f"u{n}" for n in random.integers(max(i // 12 - 8, 0), 6 + i // 12, 2))
        dst = f"i{random.integers(6 + i // 30)}" if bipartite else other
        time, luck = int(i * 8 * HOUR / size) - 700 * (random.random() < 0.1), random.random()
        if luck < 0.05:
            yield "merge", src, other, "src"
        elif luck < 0.06 and bipartite:
            yield "merge", dst, f"i{random.integers(16)}", "dst"
        else:
            yield "return" if luck < 0.22 else "buy", src, dst, 10**9 + time


def perform(engine, some, batched=False):
    for is_merge, group in groupby(some, lambda step: step[0] == "merge"):
        run = list(group)
        if batched and not is_merge:
            kind, *columns = zip(*run, strict=True)
            engine.push(*columns, kind=kind)
            continue
        for kind, src, dst, last in run:
            if is_merge:
                engine.merge(src, into=dst, side=last)
            elif kind == "buy":
                engine.push(src, dst, last)
            else:
                engine.push(src, dst, last, kind=kind)


def answers(engine):
    askers = [f"u{n}" for n in range(28)]
    return engine.recommend_many(askers, 6), engine.recommend_many(askers, 40, exclude_seen=True)


def seen_by(engine, node, pool):
    return set(pool) - set(names(engine.recommend(node, 100, exclude_seen=True))) - {node}


class Reference:
    """Who has met whom, worked out in the plainest way."""

    def __init__(self, undirected=False, **_):
        self.pairs, self.nodes, self.undirected = set(), {}, undirected

    def take(self, kind, src, dst, _):
        left, right = self.nodes.get(src, src), self.nodes.get(dst, dst)
        both = {(left, right), (right, left)} if self.undirected else {(left, right)}
        if kind == "merge" and left == src:
            self.nodes = {alias: right if node == src else node for alias, node in self.nodes.items()}
            self.pairs = {tuple(right if end == src else end for end in pair) for pair in self.pairs}
        if kind == "merge":
            self.nodes[src] = right
        else:
            self.pairs = self.pairs | both if kind == "buy" else self.pairs - both
        self.pairs = {(a, b) for a, b in self.pairs if a != b}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(3))
def test_what_is_seen_follows_the_plain_rules_at_every_step(shape, seed):
    engine, reference = Engine("1h", "blend", settings={"embedding": "none"}, **shape), Reference(**shape)
    some = list(steps(seed, **shape))
    # A retraction also covers what a later merge in its window brings to the pair, so windows close before merges.
    for number, step in enumerate(some):
        if step[0] == "merge":
            engine.flush()
        perform(engine, [step])
        reference.take(*step)
        if step[0] != "buy" or number % 7 == 0:
            asker = step[1] if step[1][0] == "u" else "u3"
            node = reference.nodes.get(asker, asker)
            pool = names(engine.recommend(None, 100))
            assert not any(reference.nodes.get(item, item) != item for item in pool)
            assert seen_by(engine, node, pool) == {b for a, b in reference.pairs if a == node}
    engine.push("u98", "i0" if "bipartite" in shape else "u99", 10**9 + 9 * HOUR)
    reference.take("buy", "u98", "i0" if "bipartite" in shape else "u99", 0)
    engine.flush()
    network = engine._learner.network
    rows = network.nodes.known()
    ids = dict(zip(rows.tolist(), network.nodes.names(rows).to_pylist(), strict=True))
    offsets, reached = network.seen.destinations(rows)
    log, (bounds, contacts, counts) = network.recent, engine._learner.model._contacts.of(rows)
    sends = (
        counts[:, AGE] < NEVER / 2 if "bipartite" not in shape else network.nodes.sides.values[contacts] == 1
    )
    for src, dst in (
        (rows.repeat(np.diff(offsets)), reached),
        (log.arrays.src[: log.size], log.arrays.dst[: log.size]),
        (rows.repeat(np.diff(bounds))[sends], contacts[sends]),
    ):
        assert {(ids[a], ids[b]) for a, b in zip(src.tolist(), dst.tolist(), strict=True)} == reference.pairs
    assert network.seen.count == len(reference.pairs)


@pytest.mark.parametrize(
    ("model", "shape", "window"),
    [
        *(("blend", shape, "1h") for shape in SHAPES),
        ("factors", SHAPES[0], "30events"),
        ("retrofit", SHAPES[1], "1h"),
        ("recency", SHAPES[0], "1h"),
    ],
)
def test_batches_queries_restarts_and_replicas_change_no_bit(tmp_path, model, shape, window):
    options = shape | ({"lateness": "10min"} if window == "1h" else {})
    some, plain = list(steps(7, **shape)), Engine(window, model, **options)
    busy = Engine(window, model, state=tmp_path, **options)
    busy.checkpoint()
    replica = Replica(tmp_path)
    for start in range(0, len(some), 65):
        perform(plain, some[start : start + 65], batched=True)
        for number, step in enumerate(some[start : start + 65]):
            perform(busy, [step])
            busy.recommend(step[1], exclude_seen=True)
            if number % 4 == 0:
                busy.checkpoint()
                replica.refresh()
                replica.engine.recommend(step[1], exclude_seen=True)
        assert answers(busy) == answers(replica.engine) == answers(copy.deepcopy(plain))
        busy.close()
        busy = Engine.open(tmp_path)
        counts = busy.status()["events"]
        assert counts["read"] == sum(counts[fate] for fate in ("learned", "pending", "skipped", "rejected"))
    plain.flush(), busy.flush()
    assert outcome(busy) == outcome(plain) and plain.status()["merges"] and plain.status()["retractions"]
    busy.close(commit=False)


def shop(model="blend", **options):
    """Each customer buys two items of its own again and again, for ten hours."""
    engine, random = Engine("1h", model, bipartite=True, **options), np.random.default_rng(0)
    users = random.integers(40, size=2000)
    items = 2 * users + random.integers(2, size=2000)
    engine.push([f"u{n}" for n in users], [f"i{n}" for n in items], np.arange(2000) * 18)
    engine.flush()
    return engine


@pytest.mark.parametrize("model", ["blend", "factors", "recency", "edgebank"])
def test_a_retracted_pair_is_no_liking_until_its_next_event(model):
    engine = shop(model)
    (liked,) = engine.score("u1", "i2")
    engine.retract("u1", "i2")
    assert engine.score("u1", "i2") < liked
    for _ in range(2):  # At once, and after the next window.
        assert engine.score("u1", "i2") < engine.score("u1", "i3")
        assert seen_by(engine, "u1", engine.nodes("dst")) == {"i3"}
        assert engine.explain("u1", ["i2"])[0] not in ("seen before", "due again")
        engine.push("u9", "i18", 10 * HOUR), engine.flush()
    engine.push("u1", "i2", 11 * HOUR), engine.flush()
    assert "i2" in names(engine.recommend("u1", 2))
    assert seen_by(engine, "u1", engine.nodes("dst")) == {"i2", "i3"}


def test_a_purchase_after_a_return_counts_alone():
    engine = shop()
    engine.push("u1", "i2", 10 * HOUR + np.arange(3), kind=["buy", "Return", "buy"])
    assert [report.events for report in engine.flush()] == [1] and engine.status()["events"]["skipped"] == 2
    _, contacts, counts = engine._learner.model._contacts.of(engine._rows("u1", 0))
    assert counts[contacts == engine._rows("i2", 1)[0], EVER] == pytest.approx(1, abs=0.02)


def test_a_window_of_which_nothing_is_left_is_no_window(tmp_path):
    with shop("recency", state=tmp_path) as engine:
        engine.checkpoint(), engine.push("u1", "i2", 10 * HOUR), engine.checkpoint()
        engine.retract("u1", ["i2", "i3"])
        assert engine.flush() == []
        engine.checkpoint()
    engine = Engine.open(tmp_path, read_only=True)
    assert engine.status()["windows"] == 10 and engine.status()["events"]["skipped"] == 1
    assert not seen_by(engine, "u1", engine.nodes("dst"))


@pytest.mark.parametrize("model", ["blend", "factors", "recency"])
@pytest.mark.parametrize("into", ["u2", "newcomer"])
def test_a_merge_moves_the_history_and_the_later_events(model, into):
    engine = shop(model)
    engine.merge("u1", into=into)
    had = {"i2", "i3"} | ({"i4", "i5"} if into == "u2" else set())
    for _ in range(2):
        assert had <= set(names(engine.recommend(into, len(had) + 2)))
        assert engine.recommend("u1") == engine.recommend(into) and not engine.recommend(into).fallback
        assert into in engine.nodes("src") and "u1" not in engine.nodes("src") and engine.knows("u1")
        engine.push("u1", "i70", 10 * HOUR)
        assert seen_by(engine, into, engine.nodes("dst")) == had | {"i70"}
        engine.flush()


@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_column_of_merges_is_those_merges_one_by_one(seed, bipartite):
    random = np.random.default_rng(seed)
    # The ids up to 30 are known, those up to 45 only pending, and the rest have had no event.
    closed, pending, merges = (random.integers(top, size=(2, 50)).tolist() for top in (30, 45, 60))
    answers = []
    for step in (1, 50):
        engine = Engine("1h", "recency", bipartite=bipartite)
        engine.push(*closed, range(50))
        engine.push(*pending, range(3600, 3650))
        for start in range(0, 50, step):
            engine.merge(*(ids[start : start + step] for ids in merges))
            engine.recommend(0)
        before = engine.recommend_many(range(60), exclude_seen=True), engine.audience(1), engine.nodes()
        engine.flush()
        answers.append((before, engine.recommend_many(range(60), exclude_seen=True)))
    assert answers[0] == answers[1]


def test_a_column_of_retractions_is_those_retractions_one_by_one():
    src, dst = np.random.default_rng(0).integers(20, size=(2, 300)).tolist()
    answers = []
    for step in (1, 60):
        engine = Engine("1h", bipartite=True)
        engine.push(src, dst, range(0, 6000, 20))
        untouched = engine.recommend_many(range(20))
        for start in range(150, 210, step):
            engine.retract(src[start : start + step], dst[start : start + step])
            engine.recommend(0)
        answers.append(engine.recommend_many(range(20)))
    assert answers[0] == answers[1] != untouched


def test_a_second_customer_on_one_device_gets_nothing_of_the_first():
    engine = shop("recency")
    for closes in (False, True):
        first, second, cookie = f"a{closes}", f"b{closes}", f"c{closes}"
        (
            engine.push(cookie, "i1", 10 * HOUR),
            engine.merge(cookie, into=first),
            engine.push(cookie, "i2", 10 * HOUR),
        )
        engine.flush() if closes else None
        engine.merge(cookie, into=second), engine.push(cookie, "i3", 10 * HOUR)
        for _ in range(2):
            pool = engine.nodes("dst")
            assert (seen_by(engine, first, pool), seen_by(engine, second, pool)) == ({"i1", "i2"}, {"i3"})
            engine.flush()


def test_a_listed_customer_without_events_takes_over_a_visitor():
    engine = shop()
    engine.catalog.update(
        {"id": ["ann", "u1", "u2", "u3"], "city": ["Oslo", "Rome", "Oslo", "Rome"]}, side="src"
    )
    engine.merge("u1", into="ann")
    for _ in range(2):
        assert set(names(engine.recommend("ann", 2))) == {"i2", "i3"}
        engine.push("u9", "i18", 10 * HOUR), engine.flush()
    assert engine.catalog.table("src")["node"].to_pylist() == ["ann", "u2", "u3"]
    assert answers(copy.deepcopy(engine)) == answers(engine)


def test_retrofit_refits_from_the_corrected_pairs():
    engine = shop("retrofit", settings={"dim": 8})
    (
        engine.merge("u1", into="u2"),
        engine.retract("u2", "i5"),
        engine.push("u9", "i18", 10 * HOUR),
        engine.flush(),
    )
    memory, nodes = engine._learner.model._memory, engine._learner.network.nodes
    memory.fold(nodes.size)
    graph, (row,) = memory.lists.whole().graph, engine._rows("u2", 0)
    assert sorted(nodes.names(graph.indices[slice(*graph.indptr[row : row + 2])]).to_pylist()) == [
        "i2",
        "i3",
        "i4",
    ]


def test_corrections_hold_while_their_window_is_being_learned():
    found = []

    class Asking(Popularity):
        def prepare(self, snapshot, train=True):
            if snapshot.number > 10:
                found.append(seen_by(engine, "ann", engine.nodes("dst")))
            return super().prepare(snapshot, train)

    engine = shop(Asking, lateness="10min")
    engine.push("u9", "i18", 10 * HOUR + 5), engine.push("u1", ["i8", "i9"], 11 * HOUR + 5)
    engine.merge("u1", into="ann"), engine.retract("ann", ["i2", "i9"]), engine.knows("ann", pending=True)
    engine.advance(11 * HOUR)
    assert found == [{"i3", "i8"}]


class Counting(EdgeBank):
    """A model that knows nothing of corrections."""

    def __init__(self, network, settings=None, name="counting"):
        super().__init__(network, settings, name)
        self.sent = self.table("sent")

    def learn(self, snapshot, train=True):
        np.add.at(self.sent.values, snapshot.src, 1)

    def score(self, src, dst):
        return self.sent.read(src) * super().score(src, dst)


def test_a_model_without_the_optional_methods_keeps_a_renamed_row_and_sees_the_pairs():
    engine = shop(Counting)
    (before,) = engine.score("u1", "i2")
    engine.merge("u1", into="ann"), engine.retract("u1", "i3")
    for _ in range(2):
        assert engine.score("ann", ["i2", "i3"]).tolist() == [before, 0]
        engine.push("u9", "i18", 10 * HOUR), engine.flush()


@pytest.mark.parametrize("asked", ["secret-customer", "secret-cookie"])
@pytest.mark.parametrize("closes", [False, True])
def test_forget_reaches_the_aliases(tmp_path, asked, closes):
    with shop("recency", state=tmp_path) as engine:
        engine.push("secret-cookie", "i1", 10 * HOUR), engine.flush()
        engine.merge(["secret-cookie", "secret-phone"], into="secret-customer")
        engine.push("secret-phone", ["i2", None], 11 * HOUR), engine.retract("secret-phone", "i1")
        engine.merge("u1", into="u2")
        engine.flush() if closes else None
        engine.checkpoint()
        assert engine.forget(asked) and not engine.forget("secret-phone")
        assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())
        assert engine.recommend("secret-customer").fallback and engine.recommend("u1") == engine.recommend(
            "u2"
        )


def test_a_merge_may_come_before_the_first_event(tmp_path):
    with Engine("1h", "recency", bipartite=True, state=tmp_path) as engine:
        engine.checkpoint(), engine.merge(["7", "cookie"], into="8"), engine.checkpoint()
        assert engine.recommend(7) == []
        engine.push(7, 1, 0), engine.checkpoint()
    with Engine.open(tmp_path) as engine:
        engine.flush()
        assert engine.nodes("src") == [8]


@pytest.mark.parametrize(
    ("left", "right"), [(None, "u1"), ("u1", ""), ("NULL", "u1"), (["a", "b"], ["c"]), (1.5, "u1")]
)
def test_bad_ids_are_refused_and_change_nothing(left, right):
    engine = Engine("1h", "recency")
    engine.push("u1", "u2", 0)
    for call in (engine.retract, engine.merge):
        with pytest.raises(InputError):
            call(left, right)
    assert engine.status()["retractions"] == engine.status()["merges"] == 0


def test_a_retraction_of_an_old_event_changes_few_saved_bytes():
    engine = shop("recency")
    before = {name: column.copy() for name, column in engine._learner.network.recent.state().items()}
    for item, hour in (("i2", 10), ("i3", 11)):
        engine.retract("u1", item), engine.push("u9", "i18", hour * HOUR), engine.flush()
    after = engine._learner.network.recent.state()
    assert ((after["time"][:2000] != before["time"]) == (before["src"] == engine._rows("u1", 0)[0])).all()


@pytest.mark.parametrize("weights", [None, {"Buy": 2, "return": "retract"}])
def test_a_file_a_table_and_a_sweep_take_kinds_alike(tmp_path, weights):
    rows = sorted((step for step in steps(3, bipartite=True) if step[0] != "merge"), key=lambda step: step[3])
    table = pa.table(list(zip(*rows, strict=True)), ["type", "src", "dst", "time"])
    csv.write_csv(table, log := tmp_path / "log.csv")
    pushed, swept = (Engine("1h", "recency", bipartite=True) for _ in range(2))
    pushed.push_table(table, kind="type", weights=weights), pushed.flush()
    read = Engine.replay(log, window="1h", model="recency", bipartite=True, weights=weights, progress=False)
    with Replay([log], ReadOptions(weights=weights)) as source:
        for batch in EventFile.write(source, tmp_path / "events").batches():
            swept.feed(batch)
    swept.flush()
    assert outcome(pushed) == outcome(read) == outcome(swept) and read.status()["retractions"] > 20


def test_weights_need_kinds_and_a_sound_list():
    engine = Engine("1h", "recency")
    for given in (
        {"weights": "a=1"},
        {"kind": "a", "weights": "a=1", "weight": 2},
        {"kind": "a", "weights": {"a": -1}},
    ):
        with pytest.raises(StreamtempError):
            engine.push("ann", "bob", 0, **given)
    assert engine.status()["events"]["read"] == 0
