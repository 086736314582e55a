import itertools
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.models.blend.features import FEATURES, NAMES
from streamtemp.models.blend.ranker import Ranker
from streamtemp.models.contacts.contact_lists import BACK, EVER, LATELY
from streamtemp.sample import DAY
from tests.models.blend.live_reference import live_features
from tests.models.blend.reference import attribute_features, closed_features
from tests.streams import learned, planted

NODES = 25


@cache
def closed():
    """The product's features of every pair, by source and candidate, and the reference's."""
    src, dst, time, _ = planted(nodes=NODES, events=300, days=5)
    engine = learned(src, dst, time, "blend")
    rows, model = engine._rows(range(NODES), 0), engine._learner.model
    ours = np.stack([model._builder.features(model.network.at_close(row), rows) for row in rows[:, None]])
    return ours, closed_features(src, dst, time, engine.vectors(range(NODES)).astype(float))


@cache
def live():
    """The same in the middle of a window, for a log with shared timestamps. Every fifth source holds a basket."""
    random = np.random.default_rng(0)
    src, hops = random.integers(0, NODES, 170), random.integers(1, 7, 255)
    time = np.sort(random.integers(0, 5 * 72, 170)) * 1200 + np.arange(170) * 7
    twice = np.arange(170).repeat(1 + np.arange(170) % 2)
    src, dst, time = src[twice], (src[twice] + hops) % NODES, time[twice]
    engine, now, ours, reference = Engine("1d"), time[-1] + 600, [], []
    engine.push(src, dst, time)
    retriever, rows, vectors = (
        engine._retriever(),
        engine._rows(range(NODES), 0),
        engine.vectors(range(NODES)),
    )
    for source in range(NODES):
        basket = [] if source % 5 else [(source + 3) % NODES, (source + 9) % NODES]
        question = engine._holding(retriever, engine._ids([source]), *engine._weighed(basket[::-1]), now)
        ours.append(retriever._builder.features(question, rows))
        reference.append(live_features(src, dst, time, vectors, source, now, time[-1] // DAY * DAY, basket))
    return np.stack(ours), {
        name: np.stack([own[name] + np.zeros(NODES) for own in reference]) for name in reference[0]
    }


@cache
def catalogued():
    """The same with a catalog of all nodes but the last. Each source holds a basket of one."""
    src, dst, time, _ = planted(nodes=NODES, events=300, days=5)
    engine, listed = Engine("1d"), np.arange(NODES - 1)
    engine.catalog.update({"id": listed, "kind": listed % 3, "make": listed // 4})
    engine.push(src, dst, time)
    engine.flush()
    retriever, rows, ours = engine._retriever(), engine._rows(range(NODES), 0), []
    held = np.roll(np.eye(NODES), 3, axis=1)
    for source in range(NODES):
        basket = engine._weighed([(source + 3) % NODES])
        ours.append(
            retriever._builder.features(
                engine._holding(retriever, engine._ids([source]), *basket, None), rows
            )
        )
    offsets, others, counts = engine._learner.model._contacts.of(rows)
    contacts = np.zeros((NODES, NODES))
    events = counts[:, [LATELY, EVER, BACK + LATELY, BACK + EVER]].sum(axis=1)
    contacts[np.arange(NODES).repeat(np.diff(offsets)), rows.argsort()[others]] = np.sqrt(events / 2)
    has = np.vstack([np.hstack([np.eye(6)[listed // 4], np.eye(3)[listed % 3]]), np.zeros(9)])
    links = np.append(engine._learner.network.catalog._links + 0.01, 0)
    return np.stack(ours), attribute_features(has, links, contacts + held, held)


@pytest.mark.parametrize("name", NAMES)
def test_a_feature_agrees_with_plain_numpy(name):
    ours, reference = closed() if name in closed()[1] else live() if name in live()[1] else catalogued()
    assert name in reference, f"Add {name} to reference.py or live_reference.py."
    expected = np.broadcast_to(np.log2(1 + reference[name]), ours.shape[:2])
    assert expected.any()
    np.testing.assert_allclose(ours[..., NAMES.index(name)], expected, atol=0.01)


@pytest.mark.parametrize("bipartite", [False, True])
def test_every_feature_is_finite_and_not_negative_whatever_is_asked(bipartite):
    src, dst, time, _ = planted(nodes=NODES, events=300, days=5)
    engine, weights = (
        Engine("1d", bipartite=bipartite),
        np.random.default_rng(0).choice([0, 1e-9, 1, 1e9], len(src)),
    )
    engine.push(src, dst, time, weights)
    retriever, rows = engine._retriever(), engine._rows(range(NODES + 1), 1)
    for source, at in itertools.product([0, 7, 99], [-(10**9), 0, None, 4 * 10**9]):
        features = retriever._builder.features(engine._questions(engine._rows([source], 0), at), rows)
        wrong = ((features < 0) | ~(features < 31)).any(axis=0) & (
            np.array(NAMES) != ("since_close" if at else "")
        )
        assert not wrong.any(), np.array(NAMES)[wrong]


def test_the_manual_lists_every_feature_with_its_meaning():
    manual = (Path(__file__).parents[3] / "docs" / "blend.md").read_text("utf-8")
    section = manual.partition("## Features")[2].partition("\n## ")[0]
    rows = [f"| `{feature.name}` | {feature.meaning} |" for feature in FEATURES]
    assert re.findall(r"^\| `.*", section, re.MULTILINE) == rows and len(set(NAMES)) == len(NAMES)


def test_a_saved_ranker_is_matched_by_name_and_a_new_feature_starts_at_weight_zero():
    trained = learned(*planted()[:3], "blend")._learner.model._ranker
    state, kept = trained.state(), list(range(len(NAMES)))[:0:-1]  # Reversed, and without the first feature.
    state |= {"names": [NAMES[column] for column in kept], "moments": state["moments"][:, kept]}
    state |= {"layers": state["layers"][:, [*kept, -2, -1]], "served": state["served"][[*kept, -2, -1]]}
    restored = Ranker(0)
    restored.restore(state | {"features": state["features"][..., kept]})
    features = live()[0][3]
    scores = restored.score(features)
    np.testing.assert_array_equal(scores, trained.score(features * (np.arange(len(NAMES)) > 0)))
    assert (scores != trained.score(features)).any()
