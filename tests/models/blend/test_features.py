import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from streamtemp.models.blend.features import FEATURES, NAMES
from streamtemp.models.blend.ranker import Ranker
from tests.models.blend.reference import closed_features
from tests.streams import learned, planted

NODES = 25


@cache
def computed():
    """The product's features of every pair, by source and candidate, and the reference's."""
    src, dst, time, _ = planted(nodes=NODES, events=300, days=5)
    engine = learned(src, dst, time, "blend")
    rows, builder = engine._rows(range(NODES), 0), engine._learner.model._builder
    ours = np.stack([builder.features(source, rows) for source in rows])
    return ours, closed_features(src, dst, time, engine.vectors(range(NODES)).astype(float))


@pytest.mark.parametrize("name", NAMES)
def test_a_feature_agrees_with_plain_numpy(name):
    ours, reference = computed()
    assert name in reference, f"Add {name} to tests/models/blend/reference.py."
    expected = np.broadcast_to(np.log2(1 + reference[name]), ours.shape[:2])
    assert expected.any()
    np.testing.assert_allclose(ours[..., NAMES.index(name)], expected, atol=0.01)


def test_the_manual_lists_every_feature_with_its_meaning():
    manual = (Path(__file__).parents[3] / "docs" / "blend.md").read_text("utf-8")
    section = manual.partition("## Features")[2].partition("\n## ")[0]
    rows = [f"| `{feature.name}` | {feature.meaning} |" for feature in FEATURES]
    assert re.findall(r"^\| `.*", section, re.MULTILINE) == rows and len(set(NAMES)) == len(NAMES)


def test_a_saved_ranker_is_matched_by_name_and_a_new_feature_starts_at_weight_zero():
    trained = learned(*planted()[:3], "blend")._learner.model._ranker
    state, kept = trained.state(), list(range(len(NAMES)))[:0:-1]  # Reversed, and without the first feature.
    state |= {"names": [NAMES[column] for column in kept], "powers": state["powers"][:, kept]}
    state |= {"layers": state["layers"][:, [*kept, -2, -1]], "served": state["served"][[*kept, -2, -1]]}
    restored = Ranker(0)
    restored.restore(state | {"features": state["features"][..., kept]})
    features = computed()[0][3]
    scores = restored.score(features)
    np.testing.assert_array_equal(scores, trained.score(features * (np.arange(len(NAMES)) > 0)))
    assert (scores != trained.score(features)).any()
