"""LINE (Tang et al., 2015)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from streamtemp.embedders.embedder import Embedder, unit_rows
from streamtemp.embedders.free_memory import require_memory
from streamtemp.embedders.random_walks import Walker
from streamtemp.embedders.skipgram import BATCH, quantiles, skipgram, skipgram_bytes
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.numeric.threads import over_blocks


class LINE(Embedder):
    """Skip-gram on edges that are drawn by weight.

    For each drawn edge (u, v) and noise nodes k, it maximises::

        log σ(x_u·c_v) + Σ_k log σ(−x_u·c_k)

    Parameters
    ----------
    dim : int, default 64
        The length of a vector.
    order : {"both", "first", "second"}
        In the first order c is x, so neighbours come close. In the second, c is a separate context vector, so nodes
        with the same neighbours do. `both` joins the two at unit length, in half of the dimensions each.
    samples : int, default 100
        Draws for each edge.
    negatives : int, default 5
        Noise nodes for each draw.

    References
    ----------
    Tang, Qu, Wang, Zhang, Yan and Mei, "LINE: Large-scale Information Network Embedding", WWW 2015.

    Examples
    --------
    >>> from streamtemp.numeric.csr import Graph
    >>> ring = Graph.from_edges(6, [0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0])
    >>> LINE(dim=4, order="first").fit(ring).shape
    (6, 4)
    """

    order: Literal["first", "second", "both"] = "both"
    samples: int = Field(100, ge=1, le=100_000, description="Draws for each edge, used in both directions.")
    negatives: int = Field(5, ge=1, le=20, description="Noise nodes for each draw.")

    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        require_memory(self, graph.nodes, skipgram_bytes(graph, self.dim))
        start = np.zeros((graph.nodes, self.dim), np.float32) if start is None else start
        if self.order != "both":
            return self._train(graph, start, self.order == "first", seed)

        def half(which: int, _: int) -> Array:
            return unit_rows(self._train(graph, np.array_split(start, 2, axis=1)[which], which == 0, seed))

        return np.hstack(over_blocks(half, 2, 1))

    def _train(self, graph: Graph, start: Array, tied: bool, seed: int) -> Array:
        rng, draws = np.random.default_rng(key_for(seed, "line", tied)), self.samples * graph.edges

        def edges() -> Iterator[Array]:
            # An end drawn by its strength and one step from there make an edge drawn by its weight.
            walker, ends = Walker(graph), quantiles(graph.strengths, 8 * graph.edges)
            for done in range(0, draws, BATCH):
                yield walker.walks(rng.choice(ends, min(BATCH, draws - done)), 2, int(rng.integers(2**63)))

        return skipgram(graph, edges(), draws, start, rng, window=1, negatives=self.negatives, tied=tied)
