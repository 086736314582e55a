"""Weighted random walks of first and second order, in memory proportional to the edges."""

import numpy as np

from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.random import below, draw, uniform
from streamtemp.numeric.threads import over_blocks


class Walker:
    """node2vec's walks. After a step s → v, the next node x is drawn in proportion to w(v, x) times a bias.

    The bias is 1/p if x is s, 1 if x is a neighbour of s, and 1/q otherwise. With p = q = 1 the walk has no
    memory, as in DeepWalk. A walk from a node without edges stays there.

    >>> path = Graph.from_edges(3, np.array([0, 1]), np.array([1, 2]))
    >>> Walker(path).walks(np.array([0, 2]), length=2, key=0).tolist()
    [[0, 1], [2, 1]]
    """

    def __init__(self, graph: Graph, p: float = 1.0, q: float = 1.0) -> None:
        self._tables = (*graph, graph.strengths, *_alias_tables(graph.indptr, graph.weights))
        self._biases = 1 / p, 1 / q

    def walks(self, starts: Array, length: int, key: int) -> Array:
        """One row of `length` nodes for each start. A row depends on its start, its place and the key."""
        walks = np.empty((len(starts), length), np.int32)
        walks[:, 0] = starts
        over_blocks(lambda i, j: _extend(walks, i, j, key, *self._biases, self._tables), len(walks), 1024)
        return walks


@kernel
def _alias_tables(indptr: Array, weights: Array) -> tuple[Array, Array]:
    """Vose's alias tables, with an entry for each edge. Draw an edge uniformly: keep it with its chance, or
    else take its alias.
    """
    chances, aliases = np.empty(len(weights), np.float32), np.empty(len(weights), np.int32)
    order = np.empty(len(weights), np.int64)
    for row in range(len(indptr) - 1):
        first, last, total = indptr[row], indptr[row + 1], 0.0
        for edge in range(first, last):
            total += weights[edge]
        light, heavy = first, last
        for edge in range(first, last):
            chances[edge] = weights[edge] * (last - first) / total if total > 0 else 1.0
            aliases[edge] = edge - first
            if chances[edge] < 1:
                order[light] = edge
                light += 1
            else:
                heavy -= 1
                order[heavy] = edge
        # The heavy edges stand behind the light ones, so one that has given enough joins them in place.
        for place in range(first, last):
            if place < heavy < last:
                aliases[order[place]] = order[heavy] - first
                chances[order[heavy]] -= 1 - chances[order[place]]
                heavy += chances[order[heavy]] < 1
    return chances, aliases


@inline
def _adjacent(indptr: Array, indices: Array, node: int, other: int) -> bool:
    place, size = indptr[node], indptr[node + 1] - indptr[node]
    while size > 1:
        half = size >> 1
        place += half * (indices[place + half] <= other)
        size -= half
    return indices[place] == other  # type: ignore[no-any-return]


@kernel
def _extend(
    walks: Array, first: int, last: int, key: int, back: float, away: float, tables: tuple[Array, ...]
) -> None:
    """Write rows `first` to `last` of `walks` (walks, length), whose first column holds the starts.

    An edge is proposed by its weight and accepted by its bias, so no table for each pair of edges is needed.
    The way back is proposed apart from the rest, or a small p would have nearly every proposal rejected.
    All walks advance together, which lets their cache misses overlap.
    """
    indptr, indices, weights, strengths, chances, aliases = tables
    most, least = max(1.0, away), min(1.0, away)
    came_by = np.empty(last - first, np.float32)
    for step in range(1, walks.shape[1]):
        for walk in range(first, last):
            node, before = walks[walk, step - 1], walks[walk, max(step - 2, 0)]
            start, degree = indptr[node], indptr[node + 1] - indptr[node]
            plain = step == 1 or degree == 1 or back == away == 1
            returning = 0.0 if plain else came_by[walk - first] * back
            step_key, onward = walk * walks.shape[1] + step, node
            while degree:
                step_key = draw(key, step_key)
                if not plain and uniform(step_key, 0) * (returning + strengths[node] * most) < returning:
                    onward = before
                    break
                edge = start + below(step_key, 1, degree)
                if uniform(step_key, 2) >= chances[edge]:
                    edge = start + aliases[edge]
                onward, bar = indices[edge], uniform(step_key, 3) * most
                if plain or (
                    onward != before
                    and (bar < least or bar < (1.0 if _adjacent(indptr, indices, before, onward) else away))
                ):
                    came_by[walk - first] = weights[edge]
                    break
            walks[walk, step] = onward
