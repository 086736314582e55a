from types import SimpleNamespace

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.kernels.contacts import LONGEST
from streamtemp.kernels.features import PAIR, WALK
from streamtemp.kernels.ranker import GROUP, LABEL, UNSEEN, loss_gradient
from streamtemp.models.blend.drift import DriftWatch
from streamtemp.models.registry import MODELS, model_class
from streamtemp.models.vector import VectorModel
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


def test_counts_and_walks_agree_with_dense_numpy():
    src, dst, time, _ = planted(nodes=25, events=300, days=5)
    view = inside(learned(src, dst, time, "blend"))
    ages, counts = (time[-1] // DAY + 1) - time / DAY, np.zeros((4, 25, 25))
    for speed, half_life in enumerate([0.25, 2, 16, 256]):
        np.add.at(counts[speed], (src, dst), 0.5 ** (ages / half_life))
    both = counts + counts.transpose(0, 2, 1)
    steps = np.sqrt(both[2] + 0.02 * both[3])
    steps /= steps.sum(axis=1, keepdims=True)
    pairs = view.blend._surveyor.pairs(view.rows([3]), (np.array([0, 25]), view.rows(range(25))))
    features = np.expm1(pairs.features)
    np.testing.assert_allclose(
        features[:, PAIR : PAIR + 8] / 4, np.vstack([counts[:, 3], counts[:, :, 3]]).T, atol=1e-4
    )
    np.testing.assert_allclose(features[:, WALK] / 500, (steps @ steps)[3], atol=1e-3)


def test_a_hub_keeps_only_its_strongest_contacts_yet_all_count_as_seen():
    fans = np.append(np.arange(1, 2001), [1500] * 3)
    engine = learned(0, fans, 0, "blend")
    view = inside(engine)
    _, contacts, _ = view.blend._contacts.of(view.rows([0]))
    assert len(contacts) == LONGEST and contacts[0] == view.rows([1500])[0]
    assert engine.recommend(0, exclude_seen=True) == []


def test_the_loss_gradient_is_that_of_two_softmaxes():
    random = np.random.default_rng(0)
    scores, marks = random.normal(size=GROUP).astype(np.float32), np.zeros((GROUP, 3), np.float32)
    scores -= np.log(np.exp(scores).sum())
    marks[[0, 40], LABEL], marks[32:, UNSEEN] = 1, 1
    unseen = np.exp(scores) * marks[:, UNSEEN]
    expected = np.exp(scores) - marks[:, LABEL] / 2 + unseen / unseen.sum() - np.eye(GROUP)[40]
    np.testing.assert_allclose(loss_gradient(scores[None], marks[None])[0], expected, atol=1e-5)


def test_a_drift_is_reported_when_habits_break_and_not_before():
    random, users = np.random.default_rng(0), np.tile(np.arange(150), 24)
    days = np.arange(24).repeat(150)
    items = np.where(days < 16, users % 50, random.integers(3000, size=len(users)) % 400)
    engine = Engine("1d", "blend", bipartite=True)
    engine.push(0, np.arange(400), 0)
    drifts = [report.window for report in engine.push(users, items, days * DAY) if report.drift]
    assert drifts[0] == 17 and engine.status()["drifts"] == len(drifts)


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
