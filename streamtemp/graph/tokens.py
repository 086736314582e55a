"""The catalog as kernels read it: each row's tokens, and each token's rarity, share and leaders."""

from typing import Any, NamedTuple

import numpy as np

from streamtemp.numeric.jit import Array, inline, kernel

LEADERS = 24


class Tokens(NamedTuple):
    """What kernels read. The node of row r has `tokens[offsets[r] : offsets[r + 1]]`, rarest first."""

    listed: Array  # (rows,) Whether the catalog has the node. Later rows are not listed.
    offsets: Array
    tokens: Array
    rarity: Array  # (tokens,) The logarithm of a side's listed nodes over those with the token.
    shares: Array  # (tokens,) The share of that side's recent links that its nodes had.
    leaders: Array  # (tokens, LEADERS) The last listed destination with no event, then the busiest; or -1.


@inline
def is_listed(tokens: Tokens, row: Any) -> bool:
    return 0 <= row < len(tokens.listed) and tokens.listed[row]  # type: ignore[no-any-return]


@inline
def tokens_of(tokens: Tokens, row: Any) -> tuple[int, int]:
    """The range of a row's tokens, which is empty for any row that is not listed."""
    return (tokens.offsets[row], tokens.offsets[row + 1]) if is_listed(tokens, row) else (0, 0)


@kernel
def fill_leaders(tokens: Tokens, rows: Array, first: int, last: int) -> None:
    """Write the first of some rows that have each token to the columns of `leaders` from `first` to `last`."""
    filled = np.full(len(tokens.leaders), first)
    for row in rows:
        for token in tokens.tokens[tokens.offsets[row] : tokens.offsets[row + 1]]:
            if filled[token] < last:
                tokens.leaders[token, filled[token]] = row
                filled[token] += 1
