import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.models.embedding import bcgd
from tests.streams import learned, planted

SRC, DST, TIME, _ = planted(nodes=300)


def test_rows_are_non_negative_and_of_unit_length():
    engine = learned(SRC, DST, TIME, "bcgd")
    vectors = engine.vectors(engine.nodes())
    assert vectors.min() >= 0
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)


def test_a_window_is_fitted_against_exactly_the_other_nodes_that_remain(monkeypatch):
    engine, given = Engine("1d", "bcgd", max_nodes=150), []
    engine.push(SRC, DST, TIME)
    engine.flush()
    assert engine.forget(engine.nodes()[0]) and engine.status()["dropped_nodes"]
    src, dst, *others = engine.nodes()
    vectors = engine.vectors(others).astype(float)
    monkeypatch.setattr(bcgd, "descend", lambda graph, z, prior, rest, nodes, *_: given.extend([rest, nodes]))
    engine.push(src, dst, int(TIME[-1]) + 86_400)
    engine.flush()
    assert given == [pytest.approx(vectors.T @ vectors, abs=1e-9), len(others) + 2]
