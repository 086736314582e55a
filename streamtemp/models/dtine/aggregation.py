"""Moves each node's features U toward a sample S of its neighbours, and a sample S² of the nodes two hops away.

    (1) s_ij = common(i, j)/degree(i) + λ_ij·(1 + C(i, j)/t)      (2) λ_ij = L(i, j) / Σ_k L(i, k)
    (3) α_ij = softmax of s_ij over j in S(i)
    (4) m₁(i) = Σ_j α_ij·(U(j) − U(i))                            (5) m₂(i) = mean over S²(i) of U(k) − U(i)
    (6) U(i) ← U(i) + η·(β₀·m₁(i) + (1 − β₀)·m₂(i))
    (7) p_ij = 1/degree(i) + φ₀ for a new edge, and 1/degree(i) − φ₁ for an old one

L counts a pair's contacts in this window, and C the earlier snapshots, out of t, that held it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamtemp.models.dtine.neighbourhood import common_neighbours, sample_edges, sample_two_hops
from streamtemp.models.dtine.recent_pairs import Past
from streamtemp.models.dtine.settings import DTINESettings
from streamtemp.models.embedding.retrofit import mix
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for


class Edges(NamedTuple):
    """The terms of equation 1, for each sampled edge from i to j."""

    common: Array
    degree: Array
    influence: Array  # λ_ij
    persistence: Array  # C(i, j)/t


def strength(edges: Edges) -> Array:
    """Equation 1."""
    strengths: Array = edges.common / edges.degree + edges.influence * (1 + edges.persistence)
    return strengths


def chances(graph: Graph, new: Array, novelty: float) -> Array:
    """Equation 7 with φ₁ = novelty/degree, and the φ₀ that makes each node's chances sum to 1."""
    owners = np.arange(graph.nodes).repeat(graph.degrees)
    degree, fresh = graph.degrees[owners], np.bincount(owners, new)[owners]
    taken = np.where(fresh > 0, novelty / degree, 0)
    shares: Array = 1 / degree + np.where(new, taken * (degree - fresh) / np.maximum(fresh, 1), -taken)
    return shares


def advance(
    features: Array,
    graph: Graph,
    past: Past,
    settings: DTINESettings,
    key: int,
    strength: Callable[[Edges], Array] = strength,
) -> Array:
    """The new features of a window's nodes, by equations 2 to 6. Every node of the graph must have an edge."""
    degrees = graph.degrees
    odds = chances(graph, past.new, settings.novelty)
    sampled = np.flatnonzero(sample_edges(graph.indptr, odds, settings.one_hop, key_for(key, "one hop")))
    src, dst = np.arange(graph.nodes, dtype=np.int32).repeat(degrees)[sampled], graph.indices[sampled]
    common = common_neighbours(graph.indptr, graph.indices, src, dst)
    influence = graph.weights[sampled] / np.maximum(graph.strengths[src], np.finfo(np.float32).tiny)
    strengths = strength(Edges(common, degrees[src], influence, past.share[sampled]))

    starts = np.append(0, np.minimum(degrees, settings.one_hop).cumsum())
    attention = np.exp(strengths - np.maximum.reduceat(strengths, starts[:-1])[src])
    near = Graph(starts, dst, attention.astype(np.float32))

    starts, found = sample_two_hops(graph.indptr, graph.indices, settings.two_hop, key_for(key, "two hops"))
    far = Graph(starts, found, np.ones(len(found), np.float32))

    # Equation 6, as a weighted mean of a node's own features and those of its two samples.
    first, second = settings.eta * settings.beta0, settings.eta * (1 - settings.beta0) * (far.degrees > 0)
    moved = np.empty_like(features)
    mix(near, features, first / near.strengths, features, 1 - first - second, moved)
    mix(far, features, second / np.maximum(far.degrees, 1), moved, np.ones(graph.nodes), moved)
    return moved
