"""One window's step of the features U, from a sample S of each node's neighbours and S² of theirs.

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
from scipy.sparse import csr_array

from streamtemp.kernels.graph import Graph
from streamtemp.kernels.jit import Array
from streamtemp.kernels.keys import key_for
from streamtemp.kernels.neighbourhood import common_neighbours, sample_edges, sample_two_hops
from streamtemp.models.dtine.contacts import Past
from streamtemp.models.dtine.settings import DTINESettings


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
    """Equations 2 to 6, on a graph in which every node has an edge."""
    shape, degrees = (graph.nodes, graph.nodes), graph.degrees
    odds = chances(graph, past.new, settings.novelty)
    sampled = sample_edges(graph.indptr, odds, settings.one_hop, key_for(key, "one hop"))
    src, dst = np.arange(graph.nodes, dtype=np.int32).repeat(degrees)[sampled], graph.indices[sampled]
    common = common_neighbours(graph.indptr, graph.indices, src, dst)
    influence = graph.weights[sampled] / np.maximum(graph.strengths[src], np.finfo(np.float32).tiny)
    strengths = strength(Edges(common, degrees[src], influence, past.share[sampled]))

    starts = np.searchsorted(src, np.arange(graph.nodes + 1))
    attention = np.exp(strengths - np.maximum.reduceat(strengths, starts[:-1])[src])
    attention /= np.bincount(src, attention)[src]
    near = csr_array((attention.astype(np.float32), dst, starts), shape) @ features - features

    starts, found = sample_two_hops(graph.indptr, graph.indices, settings.two_hop, key_for(key, "two hops"))
    counts = np.diff(starts)
    mean = csr_array((1 / counts.repeat(counts).astype(np.float32), found, starts), shape)
    far = mean @ features - features * (counts > 0)[:, None]

    moved: Array = features + settings.eta * (settings.beta0 * near + (1 - settings.beta0) * far)
    return moved
