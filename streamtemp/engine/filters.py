"""A query's filters, as the sieve that retrieval applies."""

import numpy as np

from streamtemp.kernels.jit import Array
from streamtemp.models.sieve import Sieve
from streamtemp.stream.nodes import Nodes
from streamtemp.stream.snapshot import pair_keys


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
    pool, mask = nodes.members(end) if allowed is None else allowed, np.empty(0, bool)
    if allowed is not None or len(banned):
        mask = np.zeros(nodes.size, bool)
        mask[pool], mask[banned] = True, False
        pool = pool[mask[pool]]
    pairs = [(np.arange(len(sources)), sources), *seen]
    keys = np.sort(np.concatenate([pair_keys(places[rows >= 0], rows[rows >= 0]) for places, rows in pairs]))
    return Sieve(pool, mask, np.searchsorted(keys, np.arange(len(sources) + 1) << 32), keys.astype(np.int32))
