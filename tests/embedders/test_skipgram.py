import numpy as np
import pytest
from scipy.special import expit

from streamtemp.embedders.skipgram import descend, lane_matrix, quantiles


def random_rows(seed, dim):
    matrix = lane_matrix(3, dim)
    matrix[:, :dim] = np.random.default_rng(seed).normal(size=(3, dim)) / dim**0.25
    return matrix


@pytest.mark.parametrize("dim", [5, 32, 100])
def test_a_walk_takes_the_gradient_steps_of_dense_numpy(dim):
    vectors, contexts, walk, rate = random_rows(0, dim), random_rows(1, dim), [0, 1, 0, 1], 0.02
    x, c = vectors.astype(float), contexts.astype(float)
    for place, centre in enumerate(walk):
        near = [walk[other] for other in (place - 1, place + 1) if 0 <= other < len(walk)]
        pulls, pushes = 1 - expit(c[near] @ x[centre]), [-len(near) * expit(c[2] @ x[centre])] * 5
        before = x[centre].copy()
        for row, gradient in zip(near + [2] * 5, [*pulls, *pushes], strict=True):
            x[centre] += rate * gradient * c[row]
            c[row] += rate * gradient * before

    noise = np.array([2], np.int32)
    descend(vectors, contexts, np.array([walk], np.int32), np.array([rate]), noise, np.ones(3), 1, 5, 0)
    assert vectors == pytest.approx(x, abs=1e-3)
    assert contexts == pytest.approx(c, abs=1e-3)
    assert not vectors[:, dim:].any()


def test_a_node_that_is_never_kept_is_not_trained():
    vectors, contexts, before = random_rows(0, 8), random_rows(1, 8), random_rows(0, 8)
    walks, noise = np.array([[0, 1, 2, 1, 0]], np.int32), np.array([0], np.int32)
    descend(vectors, contexts, walks, np.array([0.02]), noise, np.array([1.0, 0, 1]), 1, 5, 0)
    assert (vectors != before).any(axis=1).tolist() == [True, False, True]


def test_quantiles_repeat_each_node_by_its_share():
    assert quantiles(np.array([1.0, 0, 3]), 8).tolist() == [0, 0, 2, 2, 2, 2, 2, 2]
