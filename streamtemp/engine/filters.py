"""A query's filters, as the sieve that retrieval applies."""

import numpy as np

from streamtemp.kernels.jit import Array
from streamtemp.models.sieve import Sieve
from streamtemp.stream.nodes import Nodes
from streamtemp.stream.snapshot import pair_keys

_NO_MASK = np.empty(0, bool)
_LISTED = 256  # Up to so many bans cost less as a list for each source than as a mask over a large pool.


def build_sieve(
    nodes: Nodes,
    end: int,
    sources: Array,
    allowed: Array | None,
    banned: Array,
    seen: list[tuple[Array, Array]],
) -> Sieve:
    """Let each source have the allowed nodes of one side, but not the banned ones, itself or what it has seen.

    `seen` pairs places in `sources` with rows.
    """
    pool, mask = nodes.members(end) if allowed is None else allowed, _NO_MASK
    places = np.arange(len(sources) + 1)
    if allowed is not None or len(banned) > min(_LISTED, len(pool) // 64):
        mask = np.zeros(nodes.size, bool)
        mask[pool], mask[banned] = True, False
        pool = pool[mask[pool]]
    elif len(banned):
        seen = [*seen, (places[:-1].repeat(len(banned)), np.tile(banned, len(sources)))]
    if not seen and sources.min(initial=0) >= 0:
        return Sieve(pool, mask, places, sources)
    keys = np.concatenate([pair_keys(*pairs) for pairs in [(places[:-1], sources), *seen]])
    keys = np.sort(keys[keys >= 0])  # The row of an unknown node makes a key of -1.
    return Sieve(pool, mask, keys.searchsorted(places << 32), keys.astype(np.int32))
