"""t-SNE for a series of frames, in which a node stays put unless its neighbours change.

Each frame minimises KL(P‖Q) + λ·Σ‖y − y′‖², where y′ is the node's place in the frame laid out before. The
penalty is that of Rauber, Falcão and Telea's dynamic t-SNE (2016). scikit-learn's TSNE has no such term.
Two weak forces keep it legible: a pull to the centre, and a push between dots that would hide each other.
"""

import numpy as np
from scipy import sparse

from streamtemp.numeric.jit import Array, kernel
from streamtemp.report.affinities import unit_rows

_ANCHOR = 0.01
_GRAVITY = (2e-4, 8e-4)  # Across and down: the picture is wider than it is high.
_COLLISION = 0.3  # How hard overlapping dots push each other.


def first_layout(affinity: sparse.csr_array, vectors: Array) -> Array:
    """Positions (n, 2) for the first frame. They start from the principal components, to keep the overall shape."""
    centred = unit_rows(vectors) - unit_rows(vectors).mean(axis=0)
    components = np.linalg.svd(centred, full_matrices=False)[0][:, :2]
    places = _jitter(len(vectors))
    places[:, : components.shape[1]] += components
    free = np.zeros(len(places))
    places = _optimise(affinity, places, places, free, exaggeration=6, steps=150)
    return _optimise(affinity, places, places, free, exaggeration=1, steps=400)


def next_layout(affinity: sparse.csr_array, before: Array) -> Array:
    """Positions (n, 2) for a further frame. `before` has those of the previous one, or NaN for absent nodes."""
    known = ~np.isnan(before[:, 0])
    places = np.where(known[:, None], before, before[known].mean(axis=0))

    # Attraction fades with distance, so a node whose neighbours are far away is carried to one of them.
    pulls, everyone = affinity @ sparse.diags_array(known, dtype=np.float32), np.arange(len(places))
    across, down = (np.subtract.outer(axis, axis) for axis in places.T.astype(np.float32))
    costs = pulls @ np.log(1 + across**2 + down**2)  # [i, j]: the cost of putting node i at j's position.
    best = np.where(known, costs, np.inf).argmin(axis=1)
    carried = ~known | (costs[everyone, everyone] - costs[everyone, best] > pulls.sum(axis=1))
    places[carried] = places[best[carried]] + _jitter(int(carried.sum()))
    return _optimise(affinity, places, places, _ANCHOR * ~carried, exaggeration=1, steps=60)


def _jitter(count: int) -> Array:
    return np.random.default_rng(0).normal(0, 0.01, (count, 2))


def _optimise(
    affinity: sparse.csr_array, places: Array, anchors: Array, holds: Array, exaggeration: float, steps: int
) -> Array:
    x, y = np.array(places.T, np.float32, order="C")
    pulls = (affinity.data * exaggeration).astype(np.float32)
    graph = affinity.indptr.astype(np.int64), affinity.indices.astype(np.int64), pulls
    _descend(*graph, x, y, np.array(anchors, np.float64, order="C"), holds, 1 / exaggeration, steps)
    return np.stack([x, y], axis=1)


@kernel
def _descend(
    starts: Array,
    neighbours: Array,
    pulls: Array,
    x: Array,
    y: Array,
    anchors: Array,
    holds: Array,
    rate: float,
    steps: int,
) -> None:
    """Gradient descent with momentum, which updates the positions `x` and `y` (n,) in place.

    The first three arrays are the affinities as CSR. `holds` (n,) is how strongly each node is tied to its row of
    `anchors` (n, 2). At a thousand nodes, exact repulsion is quick enough.
    """
    size, one = len(x), np.float32(1)
    push, speed = np.zeros((size, 4)), np.zeros((size, 2))
    for _ in range(steps):
        total = 1e-9
        for i in range(size):
            near = push_x = push_y = bump_x = bump_y = np.float32(0)
            for j in range(size):
                dx, dy = x[i] - x[j], y[i] - y[j]
                q = one / (one + dx * dx + dy * dy)
                near += q
                push_x += q * q * dx
                push_y += q * q * dy
                overlap = max(one - dx * dx - dy * dy, np.float32(0))
                bump_x += overlap * dx
                bump_y += overlap * dy
            total += max(float(near) - 1, 0.0)
            push[i, 0], push[i, 1], push[i, 2], push[i, 3] = push_x, push_y, bump_x, bump_y
        for i in range(size):
            force_x = push[i, 0] * size / total + _COLLISION * push[i, 2] - _GRAVITY[0] * x[i]
            force_y = push[i, 1] * size / total + _COLLISION * push[i, 3] - _GRAVITY[1] * y[i]
            force_x += holds[i] * (anchors[i, 0] - x[i])
            force_y += holds[i] * (anchors[i, 1] - y[i])
            stiffness = 0.0
            for edge in range(starts[i], starts[i + 1]):
                dx, dy = x[i] - x[neighbours[edge]], y[i] - y[neighbours[edge]]
                pull = pulls[edge] / (one + dx * dx + dy * dy)
                force_x -= pull * dx
                force_y -= pull * dy
                stiffness += pull
            step = min(rate, 1 / (stiffness + 1e-9))  # A hub would overshoot.
            speed[i, 0] = 0.8 * speed[i, 0] + step * force_x
            speed[i, 1] = 0.8 * speed[i, 1] + step * force_y
        for i in range(size):
            x[i] += speed[i, 0]
            y[i] += speed[i, 1]
