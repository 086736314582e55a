from types import SimpleNamespace

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.models.blend.drift import DriftWatch
from streamtemp.models.contacts.contact_lists import EVER, LATELY, LONGEST
from streamtemp.models.embedding.vector_model import VectorModel
from streamtemp.models.registry import MODELS, model_class
from streamtemp.sample import DAY
from tests.streams import learned, outcome, planted


def inside(engine):
    learner = engine._learner
    return SimpleNamespace(blend=learner.model, rows=lambda ids: engine._rows(ids, 0))


def test_it_beats_every_baseline_on_all_links_and_on_new_ones():
    metrics = learned(*planted(nodes=600, events=20_000, days=20)[:3], "blend").status()["metrics"]
    ours = metrics.pop("blend")
    for name in ("auc", "mrr", "new_auc", "new_mrr"):
        assert ours[name] > max(baseline[name] for baseline in metrics.values())


def test_it_learns_from_the_stream_whether_pairs_repeat():
    random, preferences = np.random.default_rng(0), []
    users, days = np.tile(np.arange(200), 30), np.arange(30).repeat(200)
    favourite = random.integers(60, size=200)[users]
    for items in (favourite, (favourite + days * (1 + users % 2)) % 61):
        engine = learned(users, items, days * DAY, "blend", bipartite=True)
        preferences.append(
            np.mean([engine.recommend(user, 1)[0][0] in items[users == user] for user in range(50)])
        )
    assert preferences[0] > 0.9 and preferences[1] < 0.1


def test_tiny_windows_do_not_shorten_its_memory():
    src, dst, time, _ = planted(nodes=100, events=1200, days=5)
    view = inside(
        learned(np.append(500, src), np.append(501, dst), np.append(0, time), "blend", window="2events")
    )
    _, _, counts = view.blend._contacts.of(view.rows([500]))
    assert counts[0, LATELY] > 1e3 * 0.5 ** (600 / 16) and counts[0, EVER] > 3 * 0.5 ** (600 / 256)


def test_it_learns_what_newcomers_like():
    days = np.arange(40).repeat(60)
    regular = np.tile(np.arange(60) < 45, 40)
    users = np.where(regular, np.arange(len(days)) % 60, 100 + np.arange(len(days)))
    items = np.where(regular, users % 2, 2 + np.arange(len(days)) % 3)
    engine = learned(users, items, days * DAY, "blend", bipartite=True)
    scores = engine.score([99] * 5, range(5))
    assert scores[2:].min() > scores[:2].max()


def test_a_window_of_stragglers_leaves_the_trends_standing():
    src, dst, time, _ = planted()
    engine = learned(src, dst, time, "blend")
    trending = set(inside(engine).blend._contacts.trending)
    engine.push(src[0], dst[0], time[-1])
    engine.flush()
    assert set(inside(engine).blend._contacts.trending) == trending


def test_a_hub_keeps_only_its_strongest_contacts_yet_all_count_as_seen():
    fans = np.append(np.arange(1, 2001), [1500] * 3)
    engine = learned(0, fans, 0, "blend")
    view = inside(engine)
    _, contacts, _ = view.blend._contacts.of(view.rows([0]))
    assert len(contacts) == LONGEST and contacts[0] == view.rows([1500])[0]
    assert engine.recommend(0, exclude_seen=True) == []


def test_a_drift_is_reported_when_habits_break_and_not_before():
    random, users = np.random.default_rng(0), np.tile(np.arange(150), 24)
    days = np.arange(24).repeat(150)
    items = np.where(days < 16, users % 50, random.integers(3000, size=len(users)) % 400)
    engine = Engine("1d", "blend", bipartite=True)
    engine.push(0, np.arange(400), 0)
    drifts = [report.window for report in engine.push(users, items, days * DAY) if report.drift]
    assert drifts[0] in (17, 18) and engine.status()["drifts"] == len(drifts)


def test_the_drift_watch_is_the_same_after_a_restart():
    hits, steady, alarms = (
        np.random.default_rng(0).random((400, 100)) < np.linspace(0.6, 0.3, 400)[:, None],
        DriftWatch(),
        [],
    )
    restarted = DriftWatch()
    for number, window in enumerate(hits):
        if number % 37 == 0:
            state, restarted = restarted.state(), DriftWatch()
            restarted.restore(state)
        alarms.append((steady.update(window), restarted.update(window)))
    assert set(alarms) == {(False, False), (True, True)}


@pytest.mark.parametrize("embedding", [name for name in MODELS if issubclass(model_class(name), VectorModel)])
def test_any_vector_model_can_be_the_embedding(embedding, tmp_path):
    stream, settings = planted(events=900, days=3)[:3], {"embedding": embedding, "embedding.dim": 8}
    with Engine("1d", "blend", settings=settings, state=tmp_path) as engine:
        engine.push(*stream)
        engine.checkpoint()
        engine.flush()
    with Engine.open(tmp_path) as resumed:
        resumed.flush()
        assert outcome(resumed) == outcome(engine)
    alone = learned(*stream, embedding, settings={"dim": 8})
    np.testing.assert_array_equal(engine.vectors(engine.nodes()), alone.vectors(engine.nodes()))
