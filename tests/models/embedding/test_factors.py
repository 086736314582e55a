import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest

from streamtemp import Engine, InputError, SettingsError
from streamtemp.models.contacts.contact_lists import AGE, BACK, HABIT, LATELY, NEVER
from streamtemp.models.embedding.factors import least_squares, popularity, profiles
from streamtemp.sample import DAY
from tests.streams import learned, outcome, planted, separation

SRC, DST, TIME, COMMUNITY = planted(nodes=600, events=6000, days=12)


@cache
def whole(model="factors"):
    return learned(SRC, DST, TIME, model)


def shop(repeats):
    """Customers who always buy their own three items again, or who never buy anything twice."""
    random = np.random.default_rng(0)
    orders = np.argsort(random.random((60, 50)), axis=1)
    items = orders[:, np.arange(15) % 3 if repeats else np.arange(15)]
    src, time = np.tile(np.arange(60), 15), np.arange(15).repeat(60) * DAY
    return learned(src, items.T.ravel(), time, "factors", bipartite=True), items


@pytest.mark.parametrize("repeats", [True, False])
def test_the_query_learns_to_pull_toward_or_to_push_away_what_the_source_has_had(repeats):
    engine, items = shop(repeats)
    scores = engine.vectors(range(60), query=True) @ engine.vectors(engine.nodes("dst"), "dst").T
    best = np.array(engine.nodes("dst"))[scores.argmax(axis=1)]
    had = (items == best[:, None]).any(axis=1).mean()
    assert had > 0.9 if repeats else had < 0.05  # By chance it would be 0.06 and 0.3.


def test_the_query_ranks_as_recommend_does():
    engine, node = whole(), int(SRC[0])
    others = [other for other in engine.nodes() if other != node]
    products = engine.vectors(others) @ engine.vectors(node, query=True)
    assert [others[i] for i in np.argsort(-products)[:10]] == [item for item, _ in engine.recommend(node)]


def test_many_lists_at_once_hold_the_best_scores_that_pass_the_filters():
    engine = learned(*planted(nodes=1500, events=9000, days=6)[:3], "factors")
    sources, items = engine.nodes("src")[:40], engine.nodes("dst")
    assert len(items) > 1100
    for source, ranking in zip(sources, engine.recommend_many(sources, exclude_seen=True), strict=True):
        assert ranking == engine.rank(source, set(items) - {source}, exclude_seen=True)[:10]


def test_blend_has_the_same_vectors():
    for query in (False, True):
        assert whole("blend").vector_table(query=query) == whole().vector_table(query=query)


def test_cosines_part_the_communities_and_ignore_popularity():
    nodes = whole().nodes()
    vectors = whole().vectors(nodes)
    nearest = np.argsort(-vectors @ vectors.T)[:, 1:6]
    assert (COMMUNITY[nodes][nearest] == COMMUNITY[nodes][:, None]).mean() > 0.65  # By chance, a third.
    np.testing.assert_allclose(vectors @ vectors.T, vectors[:, :59] @ vectors[:, :59].T, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_node_without_news_keeps_its_bits_and_is_left_out_of_a_delta():
    engine = learned(SRC, DST, TIME, "factors")
    before = engine.vector_table().to_pylist()
    engine.push(SRC[:30], DST[:30], TIME[-1] + DAY)
    engine.flush()
    moved = {
        row["node"] for row, new in zip(before, engine.vector_table().to_pylist(), strict=True) if row != new
    }
    assert moved == {*SRC[:30], *DST[:30]} == set(engine.vector_table(12)["node"].to_pylist())
    assert len(engine.vector_table(12, query=True)) == len(before) and not len(
        engine.vector_table(13, query=True)
    )


def test_an_idle_destination_falls_behind_though_its_vector_stays():
    src, day = np.tile(np.arange(40), 12), np.arange(12).repeat(40)
    engine = learned(src + 100 * day, np.where(day < 8, 0, 1 + src % 2), day * DAY, "factors", bipartite=True)
    idle, busy = engine.score(10**6, [0, 1])
    assert (
        idle < busy and 0 not in engine.vector_table(8).filter(pc.field("side") == "dst")["node"].to_pylist()
    )


def test_counting_half_lives_anew_changes_no_ranking(monkeypatch):
    monkeypatch.setattr(popularity, "HORIZON", 41)
    engine, nodes = learned(SRC, DST, TIME, "factors"), whole().nodes()
    assert engine._learner.model._origin.any() and len(engine.vector_table(9)) == len(nodes)
    np.testing.assert_allclose(engine.score(nodes[0], nodes), whole().score(nodes[0], nodes), atol=0.02)


def test_a_profile_is_the_ridge_regression_of_its_answers():
    model, source = whole()._learner.model, whole()._rows([int(np.bincount(SRC).argsort()[-20])], 0)
    lists = _, others, counts = model._contacts.of(source)
    units = model.vectors(others)[:, :58].astype(float)
    strengths = counts[:, [LATELY, HABIT, BACK + LATELY, BACK + HABIT]].sum(axis=1)
    system = np.linalg.inv(model._spread.inverse) + units.T * strengths @ units
    ours = profiles.profiles_of(model._table.values, source, lists, model._spread)[0, :, :58]
    answers = {
        "sent": counts[:, AGE] < NEVER / 2,
        "received_count": np.log2(1 + 4 * counts[:, BACK + LATELY]),
    }
    for name, own in answers.items():
        expected = np.linalg.solve(system, units.T @ (strengths * own))
        np.testing.assert_allclose(ours[list(profiles.PRIOR).index(name)], expected, atol=1e-3)


def test_enough_steps_reach_the_least_squares_solution(monkeypatch):
    monkeypatch.setattr(least_squares, "_effort", lambda snapshot: least_squares.Effort(1, 40, 0))
    src, dst = np.divmod(np.random.default_rng(0).choice(30 * 20, 150, replace=False), 20)
    engine = learned(src, dst, 0, "factors", bipartite=True, settings={"dim": 16})
    users, items = (engine.vectors(range(n), side)[:, :11] for n, side in ((30, "src"), (20, "dst")))
    users, items = (tastes / np.linalg.norm(tastes, axis=1, keepdims=True) for tastes in (users, items))
    others = users.T @ users * 60 * 11 / 30 + 20 * np.eye(11)
    for item, taste in enumerate(items):
        own = users[src[dst == item]]
        exact = np.linalg.solve(others + 5 * own.T @ own, own.sum(axis=0))
        np.testing.assert_allclose(taste, exact / np.linalg.norm(exact), atol=1e-3)


def test_an_item_with_one_buyer_is_not_the_nearest_to_one_with_many():
    src, dst = [*range(20), *range(16), 3], [0] * 20 + [1] * 16 + [2]
    engine = learned(np.array(src), np.array(dst), 0, "factors", bipartite=True)
    assert [item for item, _ in engine.similar(0, side="dst")] == [1, 2]
    doubts = engine.vectors([0, 2], "dst")[:, 58] ** 2
    np.testing.assert_allclose(doubts, [2 / 22.5, 2 / 3.5], atol=1e-5)


def test_tiny_windows_keep_a_larger_network_apart():
    src, dst, time, community = planted(nodes=400, events=6000, days=2000, communities=4, drift=0)
    engine = learned(src, dst, time, "factors", settings={"dim": 16})
    vectors = engine.vectors(engine.nodes())
    assert separation(vectors, community[engine.nodes()]) > 0.9 and (vectors @ vectors.T).mean() < 0.5


def test_threads_change_no_bit(monkeypatch):
    src, dst, time, _ = planted(nodes=20_000, events=24_000, days=3)
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("STREAMTEMP_THREADS", threads)
        engine = learned(src, dst, time, "factors")
        results.append((engine.vector_table(), engine.vector_table(query=True)))
    assert results[0] == results[1]


def test_only_a_source_has_a_query_vector():
    engine = shop(True)[0]
    assert set(engine.vector_table(query=True)["side"].to_pylist()) == {"src"}
    with pytest.raises(InputError, match="Only a source"):
        engine.vectors(3, "dst", query=True)


def test_a_model_of_the_papers_searches_with_its_forecast():
    engine = whole("retrofit")
    assert engine.vector_table(11, query=True) == engine.vector_table(11, forecast=True)


def test_a_setting_of_retrofit_still_chooses_it():
    assert Engine(settings={"embedding.alpha": 1})._learner.model.settings.embedding == "retrofit"
    with pytest.raises(SettingsError, match=r"no setting 'embedding\.alpha'"):
        Engine(settings={"embedding": "factors", "embedding.alpha": 1})


def test_a_stored_state_keeps_its_embedding_when_none_is_named(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "store" / "format-2" / "blend", tmp_path / "state")
    opened = Engine.open(folder, read_only=True)
    saved = opened.config
    own = {name: value for name, value in saved.settings.items() if name == "embedding.dim"}
    with Engine(saved.window, settings=own, state=folder) as engine:
        assert engine._learner.model.settings.embedding == "retrofit" and outcome(engine) == outcome(opened)
    with pytest.raises(SettingsError, match="embedding is retrofit in the state"):
        Engine(saved.window, settings=own | {"embedding": "factors"}, state=folder)
