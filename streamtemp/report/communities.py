"""Communities of nearby nodes, which keep their number from one frame to the next."""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from streamtemp.numeric.jit import Array

_WEAKEST = 0.02  # Fainter affinities are most of the edges, and Louvain's time goes by edges.
_RESOLUTION = 0.5  # At 1, modularity cuts a neighbour graph's large even groups into arbitrary parts.
_STICKINESS = 0.2  # A node's tie to its old community, beside affinities that sum to 1.


def communities(affinity: sparse.csr_array, before: Array, unused: int) -> Array:
    """Each node's community by the Louvain method, given those in the frame before (-1: it had none).

    A stand-in node for each old community draws its members together, so that near ties do not flicker.
    """
    size, edges = len(before), sparse.triu(affinity, format="coo")
    graph, strong = nx.empty_graph(size), edges.data >= _WEAKEST
    columns = (column[strong].tolist() for column in (*edges.coords, edges.data))
    graph.add_weighted_edges_from(zip(*columns, strict=True))
    graph.add_weighted_edges_from(
        (node, size + old, _STICKINESS) for node, old in enumerate(before.tolist()) if old >= 0
    )
    found = nx.community.louvain_communities(graph, resolution=_RESOLUTION, threshold=1e-3, seed=0)
    groups = np.empty(size + unused, np.int64)
    for number, members in enumerate(sorted(found, key=len, reverse=True)):
        groups[list(members)] = number
    return _renumbered(groups[:size], before, unused)


def _renumbered(groups: Array, before: Array, unused: int) -> Array:
    """Give each group the number of the old one that it best continues, or else an unused number."""
    known = before >= 0
    overlap = np.zeros((groups.max() + 1, unused))
    np.add.at(overlap, (groups[known], before[known]), 1)
    numbers = np.full(len(overlap), -1)
    for group, number in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
        numbers[group] = number if overlap[group, number] else -1
    numbers[numbers < 0] = unused + np.arange(np.count_nonzero(numbers < 0))
    continued: Array = numbers[groups]
    return continued
