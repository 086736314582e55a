import numpy as np
import pytest

from streamtemp.models.blend.mlp import GROUP, LABEL, UNSEEN, add_gradient, forward, loss_gradient
from streamtemp.numeric.simd import LANES


def network(features, weights):
    hidden = features @ weights[:-2] + weights[-2]
    hidden[:, 1:] = np.maximum(hidden[:, 1:], 0)
    return hidden @ weights[-1]


def group(width=6):
    random, marks = np.random.default_rng(0), np.zeros((3, GROUP), np.float32)
    marks[LABEL, [0, 20]], marks[UNSEEN, 16:] = 1, 1
    return (
        random.standard_normal((GROUP, width), "f"),
        marks,
        random.standard_normal((width + 2, LANES), "f") / 4,
    )


def test_scores_agree_with_dense_numpy_and_have_the_same_bits_in_any_batch():
    features, _, weights = group()
    scores = forward(features, weights)
    np.testing.assert_allclose(scores, network(features, weights), atol=1e-5)
    assert [forward(features[i : i + 1], weights)[0] for i in range(GROUP)] == scores.tolist()


def test_the_loss_gradient_is_that_of_two_softmaxes_of_which_the_first_is_weighted():
    features, marks, _ = group()
    scores, slopes = features[:, 0] - np.log(np.exp(features[:, 0]).sum()), np.empty(GROUP, np.float32)
    unseen = np.exp(scores) * marks[UNSEEN]
    over_all = 3 * 2**0.5 * (np.exp(scores) - marks[LABEL] / 2)
    marks[LABEL] *= 3
    loss_gradient(scores, marks, slopes)
    expected = over_all + unseen / unseen.sum() - np.eye(GROUP)[20]
    np.testing.assert_allclose(slopes, expected, atol=1e-5)


@pytest.mark.parametrize("width", [5, 6])
def test_the_gradient_of_the_weights_agrees_with_finite_differences(width):
    features, marks, weights = group(width)
    gradient, work = np.zeros_like(weights), np.empty((2, GROUP), np.float32)
    add_gradient(features, marks, weights, gradient, np.empty((GROUP, LANES), np.float32), work)
    nudges = np.eye(weights.size).reshape(-1, *weights.shape) * 1e-7
    slopes = [
        (network(features, weights + nudge) - network(features, weights - nudge)) / 2e-7 for nudge in nudges
    ]
    np.testing.assert_allclose(gradient.ravel(), np.array(slopes) @ work[1], atol=1e-4)
