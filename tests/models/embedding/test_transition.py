from itertools import pairwise

import numpy as np
import pytest

from streamtemp.models.embedding.transition import Heterogeneous, Homogeneous, least_squares

DIM = 6
SMOOTHINGS = ["avg", "linear", "exp", "wct"]


def streamed(estimator, steps):
    sums = estimator.empty(DIM)
    for step, (old, new) in enumerate(steps, 1):
        sums = estimator.after(sums, step, old.T @ old, old.T @ new)
    assert sums.shape == estimator.empty(DIM).shape
    return estimator.matrix(sums, len(steps))


def random_steps(count):
    return np.random.default_rng(0).normal(size=(count, 2, 20, DIM))


def test_the_streamed_homogeneous_map_is_the_batch_solution():
    steps = random_steps(30)
    batch = np.linalg.lstsq(np.vstack(steps[:, 0]), np.vstack(steps[:, 1]))[0]
    assert streamed(Homogeneous(ridge=0), steps) == pytest.approx(batch, abs=1e-12)


@pytest.mark.parametrize("count", [1, 2, 200])
@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_the_streamed_heterogeneous_map_is_the_papers_weighted_sum(smoothing, normalise, count):
    steps, t = random_steps(count), np.arange(1, count + 1)
    weights = {
        "avg": np.ones(count) / count,
        "linear": t / count,
        "exp": np.exp(t / count),
        "wct": 0.7 ** (count - t),
    }[smoothing]
    maps = [np.linalg.lstsq(old, new)[0] for old, new in steps]
    batch = np.tensordot(weights / (weights.sum() if normalise else 1), maps, 1)
    assert streamed(Heterogeneous(0, smoothing, 0.3, normalise), steps) == pytest.approx(batch, abs=1e-10)


@pytest.mark.parametrize("estimator", [Homogeneous(1), *(Heterogeneous(1, s, 0.3, True) for s in SMOOTHINGS)])
def test_a_planted_drift_is_recovered_through_noise(estimator):
    rng = np.random.default_rng(1)
    drift, vectors = np.linalg.qr(rng.normal(size=(DIM, DIM)))[0], [rng.normal(size=(500, DIM))]
    for _ in range(20):
        vectors.append(vectors[-1] @ drift + 0.1 * rng.normal(size=(500, DIM)))
    assert streamed(estimator, list(pairwise(vectors))) == pytest.approx(drift, abs=0.015)
    assert np.array_equal(streamed(estimator, []), np.eye(DIM))


@pytest.mark.parametrize("ridge", [0, 1])
def test_a_direction_that_no_node_shows_stays_as_it_is(ridge):
    old, new = np.eye(3)[:1], np.eye(3)[1:2]
    matrix = least_squares(old.T @ old, old.T @ new, ridge)
    assert matrix[1:] == pytest.approx(np.eye(3)[1:])
    assert matrix[:1] == pytest.approx((new + ridge * old) / (1 + ridge))
