"""Tastes from attributes: a token's is the mean of its known nodes', and a node's is that of its tokens, by rarity."""

import numpy as np
from numpy import float32

from streamtemp.graph.tokens import Tokens, tokens_of
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array, kernel

_DOUBT = 2  # A mean counts this many further nodes with no taste, so that a token of few nodes says little.


@kernel
def token_tastes(tokens: Tokens, table: Array, last_active: Array, width: int) -> Array:
    """A row for each token, as wide as `table`, with zeros past the first `width` columns."""
    tastes, counts = (
        np.zeros((len(tokens.rarity), table.shape[1]), float32),
        np.zeros(len(tokens.rarity), float32),
    )
    for row in range(len(tokens.listed)):
        start, stop = tokens_of(tokens, row)
        for token in tokens.tokens[start : stop if last_active[row] else start]:
            counts[token] += 1
            for column in range(width):
                tastes[token, column] += table[row, column]
    for token in range(len(tastes)):
        tastes[token] *= tokens.rarity[token] / (counts[token] + _DOUBT)
    return tastes


def attribute_tastes(tokens: Tokens, tastes: Array, rows: Array) -> Array:
    """A unit taste for each row, from what `token_tastes` gave. It is zero where no token says anything."""
    if not len(rows):
        return tastes[:0]
    normalise(sums := _sums(tokens, tastes, rows))
    return sums


@kernel
def _sums(tokens: Tokens, tastes: Array, rows: Array) -> Array:
    sums = np.zeros((len(rows), tastes.shape[1]), float32)
    for i, row in enumerate(rows):
        start, stop = tokens_of(tokens, row)
        for token in tokens.tokens[start:stop]:
            for column in range(tastes.shape[1]):
                sums[i, column] += tastes[token, column]
    return sums
