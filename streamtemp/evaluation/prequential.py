"""Test, then train: a window is scored by models that have not yet learned it."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from streamtemp.errors import StreamtempError
from streamtemp.evaluation.metrics import UNSCORED, Metrics, measure
from streamtemp.evaluation.negatives import draw_sample
from streamtemp.graph.network import Network
from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.numeric.threads import side_by_side


def score_window(network: Network, models: Mapping[str, Model], src: Array, dst: Array) -> dict[str, Metrics]:
    """Score every model on one sample of the coming window's events, given as rows."""
    sample = draw_sample(network, src, dst, key_for(network.seed, network.windows + 1, "sample"))
    if sample is None:
        return {name: dict(UNSCORED) for name in models}
    jobs = [partial(model.score, sample.src, sample.dst) for model in models.values()]
    given, shape = side_by_side(jobs, len(sample.src)), sample.src.shape
    scores = np.array([own if np.shape(own) == shape else np.full(shape, np.nan) for own in given], float)
    if not np.isfinite(scores).all():
        name = list(models)[np.isfinite(scores).all(axis=1).argmin()]
        raise StreamtempError(f"The model {name} did not give one finite score for each pair.")
    return dict(zip(models, measure(sample, scores), strict=True))
