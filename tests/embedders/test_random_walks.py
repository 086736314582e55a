import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtemp.embedders.random_walks import Walker, _alias_tables
from streamtemp.numeric.csr import Graph

# A triangle, a square on one of its sides, a leaf, and node 6 alone.
KITE = Graph.from_edges(
    7, np.array([0, 0, 1, 1, 2, 3, 4]), np.array([1, 2, 2, 3, 4, 4, 5]), np.array([1, 3, 2, 0.5, 1, 4, 2])
)


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (0.01, 1), (100, 100)])
def test_steps_follow_the_exact_second_order_law(p, q):
    weights = KITE.to_scipy().toarray()[:6, :6]
    walks = Walker(KITE, p, q).walks(np.repeat(np.arange(6), 20_000), 6, key=1)
    counts = np.zeros((6, 6, 6))
    np.add.at(counts, (walks[:, :-2], walks[:, 1:-1], walks[:, 2:]), 1)

    for before, node in zip(*np.nonzero(weights), strict=True):
        bias = np.where(weights[before] > 0, 1, 1 / q)
        bias[before] = 1 / p
        law, total = weights[node] * bias / (weights[node] @ bias), counts[before, node].sum()
        assert total > 1000
        assert np.all(
            np.abs(counts[before, node] - law * total) <= 4.5 * np.sqrt(law * (1 - law) * total) + 1
        )
    assert counts[weights == 0].sum() == 0


def test_the_first_step_goes_by_weight_alone():
    steps = Walker(KITE, 0.1, 10).walks(np.full(50_000, 1), 2, key=2)[:, 1]
    assert np.bincount(steps) / len(steps) == pytest.approx(np.array([1, 0, 2, 0.5]) / 3.5, abs=0.01)


def test_a_walk_from_a_node_without_edges_stays_there():
    assert Walker(KITE, 0.5, 2).walks(np.array([6]), 4, key=0).tolist() == [[6, 6, 6, 6]]


def test_walks_depend_on_the_key_and_not_on_the_threads(monkeypatch):
    def walks(threads, key):
        monkeypatch.setenv("STREAMTEMP_THREADS", threads)
        return Walker(KITE, 0.5, 2).walks(np.arange(5000) % 7, 8, key)

    assert np.array_equal(walks("1", 3), walks("3", 3))
    assert not np.array_equal(walks("1", 3), walks("1", 4))


@given(st.lists(st.sampled_from([0, 1e-6, 0.1, 1, 1, 3, 1e6]), min_size=1, max_size=30).filter(any))
def test_alias_tables_give_each_edge_its_share(weights):
    weights = np.array(weights, np.float32)
    chances, aliases = _alias_tables(np.array([0, len(weights)]), weights)
    chances = chances.clip(0, 1)
    shares = (chances + np.bincount(aliases, 1 - chances, len(weights))) / len(weights)
    assert shares == pytest.approx(weights / weights.sum(), abs=1e-5)
