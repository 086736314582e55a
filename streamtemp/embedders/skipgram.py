"""What DeepWalk, node2vec and LINE share: vectors trained to tell a walk's neighbours from noise."""

from collections.abc import Iterable

import numpy as np

from streamtemp.kernels.graph import Graph
from streamtemp.kernels.jit import Array
from streamtemp.kernels.skipgram import LANES, descend, lane_matrix, quantiles

RATE = 0.025
BATCH = 1 << 20  # Walks are made and used in batches of about this many nodes, and never all held at once.


def skipgram_bytes(graph: Graph, dim: int) -> float:
    return graph.nodes * (16.0 * (dim + LANES) + 100) + 32.0 * len(graph.indices)


def skipgram(
    graph: Graph,
    batches: Iterable[Array],
    walks: int,
    start: Array,
    rng: np.random.Generator,
    *,
    window: int,
    negatives: int,
    subsample: float = 0.0,
    tied: bool = False,
) -> Array:
    """Train on `walks` walks, at a rate that falls linearly to zero. Nodes without an edge get zeros.

    Rows of `start` that are not zero give their direction. With `tied`, a node's context is its own vector.
    """
    (nodes, dim), strengths = start.shape, graph.strengths.astype(np.float64)
    if not strengths.any():
        return np.zeros((nodes, dim), np.float32)
    vectors = lane_matrix(nodes, dim)
    contexts = vectors if tied else lane_matrix(nodes, dim)
    vectors[:, :dim] = (rng.random((nodes, dim), np.float32) - 0.5) / dim
    # Only directions carry over: lengths would grow from one warm start to the next.
    lengths = np.linalg.norm(start, axis=1, keepdims=True)
    np.divide(start, lengths, out=vectors[:, :dim], where=lengths > 0)

    noise = quantiles(strengths**0.75, 16 * nodes)
    kept = np.ones(nodes)
    if subsample:
        rarity = subsample * strengths.sum() / np.where(strengths > 0, strengths, 1)
        kept = np.sqrt(rarity) + rarity

    done = 0
    for batch in batches:
        rates = RATE * (1 - (done + np.arange(len(batch))) / walks)
        descend(vectors, contexts, batch, rates, noise, kept, window, negatives, int(rng.integers(2**63)))
        done += len(batch)
    vectors[graph.degrees == 0] = 0
    return vectors[:, :dim].copy()
