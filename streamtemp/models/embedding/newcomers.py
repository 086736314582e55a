"""Gives new nodes a first vector, from those of their neighbours."""

import numpy as np

from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.random import uniform


@kernel
def seed_newcomers(
    indptr: Array, indices: Array, weights: Array, vectors: Array, new: Array, key: int
) -> None:
    """Start each newcomer at the mean of its neighbours that have a vector, breadth first from the known nodes.

    `vectors` is (nodes, dim). Its rows marked in `new` must be zero, and are written. A group of newcomers with no
    link to a known node shares one random direction.
    """
    placed, queued = ~new, ~new
    queue, head, tail = np.empty(len(new), np.int32), 0, 0
    for node in range(len(new)):
        if new[node]:
            for edge in range(indptr[node], indptr[node + 1]):
                if not new[indices[edge]]:
                    queue[tail], queued[node] = node, True
                    tail += 1
                    break
    for root in range(len(new) + 1):
        while head < tail:
            node, total = queue[head], np.float32(0)
            head += 1
            for edge in range(indptr[node], indptr[node + 1]):
                other = indices[edge]
                if placed[other]:
                    total += weights[edge]
                    for column in range(vectors.shape[1]):
                        vectors[node, column] += weights[edge] * vectors[other, column]
                elif not queued[other]:
                    queue[tail], queued[other] = other, True
                    tail += 1
            for column in range(vectors.shape[1]):
                if total > 0:
                    vectors[node, column] /= total
                else:
                    vectors[node, column] = (uniform(key + node, column) - 0.5) * 0.1
            placed[node] = True
        if root < len(new) and not queued[root]:
            queue[tail], queued[root] = root, True
            tail += 1
