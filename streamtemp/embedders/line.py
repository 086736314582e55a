"""LINE (Tang et al., 2015)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from streamtemp.embedders.embedder import Embedder
from streamtemp.embedders.free_memory import require_memory
from streamtemp.embedders.random_walks import Walker
from streamtemp.embedders.skipgram import BATCH, quantiles, skipgram, skipgram_bytes
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.numeric.threads import over_blocks


class LINE(Embedder):
    """Draw edges by weight, and maximise log σ(x_u·c_v) + Σ_k log σ(−x_u·c_k) over noise nodes k.

    In the first order c is x, so neighbours come close. In the second it is a separate context vector, so
    nodes with the same neighbours do. `both` joins the two at unit length, in half of the dimensions each.
    """

    order: Literal["first", "second", "both"] = "both"
    samples: int = Field(
        100, ge=1, le=100_000, description="Draws for each edge, each used in both directions."
    )
    negatives: int = Field(5, ge=1, le=20, description="Noise nodes for each draw.")

    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        require_memory(self, graph.nodes, skipgram_bytes(graph, self.dim))
        start = np.zeros((graph.nodes, self.dim), np.float32) if start is None else start
        if self.order != "both":
            return self._train(graph, start, self.order == "first", seed)

        def half(which: int, _: int) -> Array:
            vectors = self._train(graph, np.array_split(start, 2, axis=1)[which], which == 0, seed)
            lengths: Array = np.linalg.norm(vectors, axis=1, keepdims=True)
            return vectors / np.where(lengths > 0, lengths, 1)

        return np.hstack(over_blocks(half, 2, 1))

    def _train(self, graph: Graph, start: Array, tied: bool, seed: int) -> Array:
        rng, draws = np.random.default_rng(key_for(seed, "line", tied)), self.samples * graph.edges

        def edges() -> Iterator[Array]:
            # An end drawn by its strength and one step from there make an edge drawn by its weight.
            walker, ends = Walker(graph), quantiles(graph.strengths, 8 * graph.edges)
            for done in range(0, draws, BATCH):
                yield walker.walks(rng.choice(ends, min(BATCH, draws - done)), 2, int(rng.integers(2**63)))

        return skipgram(graph, edges(), draws, start, rng, window=1, negatives=self.negatives, tied=tied)
