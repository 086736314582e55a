"""The coordinate after a node's taste, which says how little is known of it.

A node with one contact has just that contact's taste, and would be the nearest neighbour of many that are better known.
So a taste from n links is shortened to √(n / (n + 2)), and the doubt makes up the rest of the unit length.
"""

import numpy as np
from numpy import float32

from streamtemp.numeric.jit import Array, kernel

_UNSURE = float32(2)
LISTED, UNLISTED = (
    float32(8),
    float32(0.5),
)  # Added to a node's links, if it has attributes and if it has none.


@kernel
def add_doubt(vectors: Array, links: Array, width: int) -> None:
    """Rescale the tastes in the first `width` columns of `vectors`, and write the next column."""
    for i in range(len(vectors)):
        square = float32(1e-20)
        for column in range(width):
            square += vectors[i, column] ** 2
        scale = np.sqrt(links[i] / (links[i] + _UNSURE) / square)
        for column in range(width):
            vectors[i, column] *= scale
        vectors[i, width] = np.sqrt(_UNSURE / (links[i] + _UNSURE))
