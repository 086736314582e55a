"""The pair scorer of Saha et al. (2018): logistic regression on the element-wise product of two vectors.

The paper fits it on half of the very snapshot that it predicts. Here it is fitted on how the vectors before
one window told that window's links from random pairs, and applied to the next window.
"""

from collections.abc import Callable

import numpy as np

from streamtemp.numeric.arrays import distinct_pairs
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot

_FEWEST, _MOST = 16, 2000  # Links to fit on.


def fit_hadamard(
    snapshot: Snapshot, pool: Array, vectors: Callable[[Array], Array], key: int
) -> Array | None:
    """The weight of each coordinate, or None if the window has too few links between known nodes."""
    from sklearn.linear_model import LogisticRegression

    known = snapshot.known
    links = distinct_pairs(snapshot.src[known], snapshot.dst[known])
    if len(links) < _FEWEST:
        return None
    random = np.random.default_rng(key)
    links = random.permutation(links)[:_MOST]
    sources = vectors((links >> 32).astype(np.int32))
    targets = [links.astype(np.int32), random.choice(pool, len(links))]
    features = np.concatenate([sources * vectors(rows) for rows in targets]).astype(np.float64)
    # Vectors may be tiny, and the regularisation must not depend on that.
    scale = features.std() or 1.0
    labels = np.arange(len(features)) < len(links)
    weights: Array = LogisticRegression(max_iter=500).fit(features / scale, labels).coef_[0] / scale
    return np.clip(weights, -1e30, 1e30).astype(np.float32)
