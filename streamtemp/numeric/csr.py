"""An undirected weighted graph in compressed sparse rows, and the kernels that build one."""

from typing import Any, NamedTuple

import numpy as np

from streamtemp.numeric.jit import Array, kernel


class Graph(NamedTuple):
    """Compressed sparse rows. Every edge stands in both its rows, and each row's neighbours ascend."""

    indptr: Array  # int64
    indices: Array  # int32
    weights: Array  # float32

    @property
    def nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def edges(self) -> int:
        return len(self.indices) // 2

    @property
    def degrees(self) -> Array:
        """Each node's number of neighbours."""
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def strengths(self) -> Array:
        """Each node's total edge weight."""
        return _row_sums(self.indptr, self.weights)

    def unweighted(self) -> "Graph":
        return self._replace(weights=np.ones_like(self.weights))

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.weights, self.indices, self.indptr), shape=(self.nodes, self.nodes))

    @staticmethod
    def from_edges(nodes: int, src: Array, dst: Array, weights: Array | None = None) -> "Graph":
        """Join `src[i]` and `dst[i]`. The weights of a repeated pair add up."""
        weights = np.ones(len(src), np.float32) if weights is None else weights
        ends = np.ascontiguousarray(src, np.int32), np.ascontiguousarray(dst, np.int32)
        return Graph(*_symmetric(nodes, *ends, np.ascontiguousarray(weights, np.float32)))


@kernel
def _row_sums(indptr: Array, weights: Array) -> Array:
    sums = np.zeros(len(indptr) - 1, np.float32)
    for row in range(len(sums)):
        total = 0.0
        for edge in range(indptr[row], indptr[row + 1]):
            total += weights[edge]
        sums[row] = total
    return sums


@kernel
def _symmetric(nodes: int, src: Array, dst: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Group by node, then transpose: that sorts each row, and brings repeats together, in linear time."""
    starts = np.zeros(nodes + 1, np.int64)
    for i in range(len(src)):
        starts[src[i] + 1] += 1
        starts[dst[i] + 1] += 1
    for node in range(nodes):
        starts[node + 1] += starts[node]

    ends = starts[:-1].copy()
    loose, loose_weights = np.empty(2 * len(src), np.int32), np.empty(2 * len(src), np.float32)
    for i in range(len(src)):
        for node, other in ((src[i], dst[i]), (dst[i], src[i])):
            loose[ends[node]], loose_weights[ends[node]] = other, weights[i]
            ends[node] += 1

    ends = starts[:-1].copy()
    indices, sums = np.empty_like(loose), np.empty_like(loose_weights)
    for other in range(nodes):
        for edge in range(starts[other], starts[other + 1]):
            node = loose[edge]
            if ends[node] > starts[node] and indices[ends[node] - 1] == other:
                sums[ends[node] - 1] += loose_weights[edge]
            else:
                indices[ends[node]], sums[ends[node]] = other, loose_weights[edge]
                ends[node] += 1

    indptr, size = np.zeros(nodes + 1, np.int64), 0
    for node in range(nodes):
        for edge in range(starts[node], ends[node]):
            indices[size], sums[size] = indices[edge], sums[edge]
            size += 1
        indptr[node + 1] = size
    return indptr, indices[:size], sums[:size]
