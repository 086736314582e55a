"""Skip-gram with negative sampling, which DeepWalk, node2vec and LINE share.

A centre x and the m nodes around it give the objective Σ log σ(x·c) + m·K·E log σ(−x·c'), with c' drawn from
the noise. word2vec estimates the second term from m·K draws. Here a quarter as many weigh four times as much,
which is the same gradient in expectation. With m = 1, as in LINE, the step is exactly word2vec's.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamtemp.numeric.arrays import aligned_zeros
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.random import below, draw, uniform
from streamtemp.numeric.simd import as_rows, load, store, total

RATE = 0.025
BATCH = 1 << 20  # Walks are made and used in batches of about this many nodes, and never all held at once.

LANES = 32
_SIGMOID = (1 / (1 + np.exp(-np.linspace(-8, 8, 1025)))).astype(np.float32)
_AHEAD = 16
MOST_MOVED = np.float32(0.75)


class Lesson(NamedTuple):
    """A batch of walks, and the further arguments of `_descend`."""

    walks: Array
    rates: Array
    noise: Array
    kept: Array
    window: int
    negatives: int
    key: int


Descent: TypeAlias = Callable[[Array, Array, Iterable[Lesson]], None]
"""Trains vectors and contexts on some lessons, and leaves the result in the vectors."""


def descend_on_host(vectors: Array, contexts: Array, lessons: Iterable[Lesson]) -> None:
    for lesson in lessons:
        descend(vectors, contexts, *lesson)


def skipgram_bytes(graph: Graph, dim: int) -> float:
    """The memory that `skipgram` needs for a graph."""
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
    rate: float = RATE,
    tied: bool = False,
    descent: Descent = descend_on_host,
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

    def lessons() -> Iterable[Lesson]:
        done = 0
        for batch in batches:
            rates = rate * (1 - (done + np.arange(len(batch))) / walks)
            yield Lesson(batch, rates, noise, kept, window, negatives, int(rng.integers(2**63)))
            done += len(batch)

    descent(vectors, contexts, lessons())
    vectors[graph.degrees == 0] = 0
    return vectors[:, :dim].copy()


def lane_matrix(rows: int, dim: int) -> Array:
    """Zeros in the shape that `descend` needs: rows padded to a multiple of `LANES`."""
    return aligned_zeros((rows, -(-dim // LANES) * LANES), np.float32)


def quantiles(shares: Array, size: int) -> Array:
    """A table in which each node appears in proportion to its share, so that a draw is one look-up."""
    ends = np.cumsum(shares, dtype=np.float64)
    counts = np.diff(np.rint(ends * (size / ends[-1])).astype(np.int64), prepend=0)
    return np.repeat(np.arange(len(shares), dtype=np.int32), counts)


def descend(vectors: Array, contexts: Array, *arguments: Any) -> None:
    """Train two lane matrices, which may be the same one. The further arguments are those of `_descend`."""
    width = vectors.shape[1] // LANES
    _descend(as_rows(vectors.reshape(-1, LANES)), as_rows(contexts.reshape(-1, LANES)), width, *arguments)


@kernel
def _descend(
    vectors: Array,
    contexts: Array,
    width: int,
    walks: Array,
    rates: Array,
    noise: Array,
    kept: Array,
    window: int,
    negatives: int,
    key: int,
) -> None:
    """Train on each walk in turn, at that walk's rate. A node has `width` chunks of `LANES` numbers.

    Writes `vectors` and `contexts`, which have `width` records for each node. `walks` is (walks, length),
    `noise` is a table of quantiles, and `kept` holds each node's chance of staying in a walk.
    """
    most = 2 * window * (negatives + 1)
    path = np.empty(walks.shape[1], np.int64)
    rows, steps = np.empty(most, np.int64), np.empty(most, np.float32)
    noise_key, reach_key, keep_key = draw(key, 0), draw(key, 1), draw(key, 2)
    # Negatives are drawn a little before they are used, so that their rows have time to arrive.
    coming, drawn = np.empty(_AHEAD, np.int64), _AHEAD
    for i in range(_AHEAD):
        coming[i] = noise[below(noise_key, i, len(noise))] * width

    for walk in range(len(walks)):
        rate, length = np.float32(rates[walk]), 0
        for place in range(len(path)):
            path[length] = walks[walk, place] * width
            length += uniform(keep_key, walk * len(path) + place) < kept[walks[walk, place]]
            later = walks[min(walk + 1, len(walks) - 1), place] * width
            for column in range(width):
                prefetch(vectors, later + column)
                prefetch(contexts, later + column)

        for place in range(length):
            centre, reach, near = path[place], 1 + below(reach_key, walk * len(path) + place, window), 0
            for other in range(max(place - reach, 0), min(place + reach + 1, length)):
                rows[near] = path[other]
                near += other != place
            far = max(negatives, (near * negatives + 3) >> 2)
            for i in range(near, near + far):
                fresh = noise[below(noise_key, drawn, len(noise))] * width
                for column in range(width):
                    prefetch(contexts, fresh + column)
                rows[i], coming[drawn & (_AHEAD - 1)] = coming[drawn & (_AHEAD - 1)], fresh
                drawn += 1

            push, moved = -rate * np.float32(near * negatives / far), np.float32(0)
            for i in range(near + far):
                terms = load(vectors, centre) * load(contexts, rows[i])
                for column in range(1, width):
                    terms = terms + load(vectors, centre + column) * load(contexts, rows[i] + column)
                score = min(np.float32(8), max(np.float32(-8), total(terms)))
                chance = _SIGMOID[np.uint32(score * np.float32(64) + np.float32(512.5))]
                steps[i] = rate - rate * chance if i < near else push * chance
                moved += abs(steps[i])
            # Around a hub many of the steps fall on one row. Were their sum to pass 1, it would diverge.
            if moved > MOST_MOVED:
                for i in range(near + far):
                    steps[i] *= MOST_MOVED / moved

            for column in range(width):
                before = after = load(vectors, centre + column)
                for i in range(near + far):
                    context = load(contexts, rows[i] + column)
                    after = after + context * steps[i]
                    store(contexts, rows[i] + column, context + before * steps[i])
                store(vectors, centre + column, after)
