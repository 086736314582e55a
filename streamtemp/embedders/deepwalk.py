"""DeepWalk (Perozzi, Al-Rfou and Skiena, 2014), with negative sampling."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from streamtemp.embedders.embedder import Embedder, unit_rows
from streamtemp.embedders.free_memory import require_memory
from streamtemp.embedders.random_walks import Walker
from streamtemp.embedders.skipgram import BATCH, RATE, Descent, descend_on_host, skipgram, skipgram_bytes
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array


class DeepWalk(Embedder):
    """Skip-gram on random walks, which gives similar vectors to nodes that appear near the same others.

    For each node u of a walk, each node v near it on that walk, and noise nodes k, it maximises::

        log σ(x_u·c_v) + Σ_k log σ(−x_u·c_k)

    Parameters
    ----------
    dim : int, default 64
        The length of a vector.
    walks, length : int, default 10 and 40
        The walks from each node, and the nodes in a walk.
    window : int, default 5
        The farthest that v lies from u.
    negatives : int, default 5
        Noise nodes for each v.
    subsample : float, default 0
        Thin out the nodes that take more than this share of all visits. 0 keeps all.
    rate : float, default 0.025
        The first learning rate, which falls linearly to zero.
    smoothing : float, default 0
        Add this much of the mean direction of its neighbours to each node's own, which evens out a short fit's noise.

    References
    ----------
    Perozzi, Al-Rfou and Skiena, "DeepWalk: Online Learning of Social Representations", KDD 2014.

    Examples
    --------
    >>> from streamtemp.numeric.csr import Graph
    >>> ring = Graph.from_edges(6, [0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0])
    >>> DeepWalk(dim=4, walks=2).fit(ring).shape
    (6, 4)
    """

    walks: int = Field(10, ge=1, le=1000, description="Walks from each node.")
    length: int = Field(40, ge=2, le=1000, description="Nodes in a walk.")
    window: int = Field(5, ge=1, le=50, description="The farthest that a context lies from its centre.")
    negatives: int = Field(5, ge=1, le=20, description="Noise nodes for each context.")
    subsample: float = Field(0.0, ge=0, le=1, description="Thin out nodes above this share of all visits.")

    rate: float = Field(RATE, gt=0, le=1, description="The first learning rate.")
    smoothing: float = Field(0.0, ge=0, le=10, description="The weight of the neighbours' mean direction.")

    def quick(self) -> "DeepWalk":
        """Half the walks, short ones with near contexts, and bold steps: a twentieth of node2vec's work."""
        effort = {"walks": -(-self.walks // 2), "length": min(self.length, 20), "window": min(self.window, 3)}
        return self.model_copy(
            update=effort | {"rate": max(self.rate, 0.1), "smoothing": max(self.smoothing, 0.5)}
        )

    def walker(self, graph: Graph) -> Walker:
        return Walker(graph)

    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        return self.fit_by(descend_on_host, graph, start, seed)

    def fit_by(self, descent: Descent, graph: Graph, start: Array | None, seed: int) -> Array:
        """The same with another optimiser, such as one on a GPU."""
        require_memory(self, graph.nodes, skipgram_bytes(graph, self.dim))
        rng, walker, linked = np.random.default_rng(seed), self.walker(graph), np.flatnonzero(graph.degrees)

        def batches() -> Iterator[Array]:
            for _ in range(self.walks):
                for starts in np.array_split(rng.permutation(linked), len(linked) * self.length // BATCH + 1):
                    yield walker.walks(starts, self.length, int(rng.integers(2**63)))

        start = np.zeros((graph.nodes, self.dim), np.float32) if start is None else start
        options = self.model_dump(include={"window", "negatives", "subsample", "rate"})
        vectors = skipgram(graph, batches(), self.walks * len(linked), start, rng, **options, descent=descent)
        if not self.smoothing:
            return vectors
        vectors = unit_rows(vectors)
        return vectors + np.float32(self.smoothing) * unit_rows(graph.to_scipy() @ vectors)
