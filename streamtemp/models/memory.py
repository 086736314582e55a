"""The decayed memory of who has met whom, from which a base embedding is refitted."""

from typing import Any

import numpy as np

from streamtemp.kernels.graph import Graph
from streamtemp.kernels.jit import Array
from streamtemp.kernels.retrofit import upper_edges
from streamtemp.stream.snapshot import Snapshot
from streamtemp.stream.state import State, with_room

_FAINT = 2.0**-10  # A pair that has faded to this share of the usual link is forgotten.
_PAIRS_A_NODE = 128


class PairMemory:
    """Each window adds 1, or its weight, to each of its undirected pairs, and all of them fade.

    A window's links are only appended. `consolidate` folds them in, at a cost in proportion to the whole
    memory, so it is called when they have come to a fixed share of it.
    """

    def __init__(self, half_life: float) -> None:
        self._half_life = half_life
        self.age = 0.0  # In half-lives.
        self.fresh = 0  # Links since the last consolidation.
        self.pairs = 0.0  # At the last consolidation. A pair that has faded to a tenth counts as a tenth.
        self._graph = Graph.from_edges(0, np.empty(0, np.int32), np.empty(0, np.int32))
        self._graph_age = 0.0
        self._links = np.zeros(
            0, [("src", np.int32), ("dst", np.int32), ("weight", np.float32), ("age", float)]
        )

    def add(self, snapshot: Snapshot, nodes: int) -> None:
        src, dst, weight = upper_edges(*snapshot.links, snapshot.nodes)
        # However short the windows, half a life lasts until there have been a link for every two nodes.
        self.age += snapshot.elapsed * min(1 / self._half_life, 2 * len(src) / max(nodes, 1))
        self._links = with_room(self._links, self.fresh + len(src))
        added = self._links[self.fresh : self.fresh + len(src)]
        added["src"], added["dst"], added["weight"], added["age"] = src, dst, weight, self.age
        self.fresh += len(src)

    def consolidate(self, size: int) -> Graph:
        """The whole memory, as a graph on rows below `size`."""
        links = self._links[: self.fresh]
        faded = links["weight"] * np.exp2(links["age"] - self.age)
        old = self._graph.to_scipy()
        old.resize((size, size))
        old = old * np.float32(2 ** (self._graph_age - self.age))
        total = old + Graph.from_edges(size, links["src"], links["dst"], faded).to_scipy()
        usual = np.median(links["weight"][-10_000:])
        floor = _FAINT * usual
        if (excess := total.nnz - 2 * _PAIRS_A_NODE * max(size, 1000)) > 0:
            floor = max(floor, np.partition(total.data, excess)[excess])
        total.data[total.data < floor] = 0
        self._set(total)
        self.pairs = float(np.minimum(total.data, usual).sum(dtype=np.float64) / usual / 2)
        self._graph_age, self.fresh = self.age, 0
        return self._graph

    def drop(self, gone: Array) -> None:
        links = self._links[: self.fresh]
        self._links = links[~(gone[links["src"]] | gone[links["dst"]])]
        self.fresh = len(self._links)
        matrix = self._graph.to_scipy().copy()
        matrix.data[gone[matrix.indices] | gone[: self._graph.nodes].repeat(self._graph.degrees)] = 0
        self._set(matrix)

    def state(self) -> State:
        links = {name: self._links[name][: self.fresh] for name in self._links.dtype.names or ()}
        plain = {"age": self.age, "graph_age": self._graph_age, "pairs": self.pairs}
        return plain | {"graph": self._graph._asdict(), "links": links}

    def restore(self, state: State) -> None:
        self.age, self._graph_age, self._graph = state["age"], state["graph_age"], Graph(**state["graph"])
        self.pairs, self.fresh = state["pairs"], len(state["links"]["src"])
        self._links = np.zeros(self.fresh, self._links.dtype)
        for name, column in state["links"].items():
            self._links[name] = column

    def _set(self, matrix: Any) -> None:
        matrix.eliminate_zeros()
        self._graph = Graph(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
        )
