"""What sets each base apart."""

from types import SimpleNamespace

import networkx as nx
import numpy as np
import psutil
import pytest
from scipy.spatial.distance import pdist
from sklearn import decomposition
from sklearn.preprocessing import normalize

from streamtemp.embedders import EMBEDDERS, embedder_class
from streamtemp.errors import SettingsError
from streamtemp.numeric.csr import Graph


def fit(name, network, start=None, seed=0, **settings):
    graph = Graph.from_edges(len(network), *np.array(network.edges).T)
    return embedder_class(name)(**settings).fit(graph, start, seed)


def cosine(left, right):
    return (normalize(left) * normalize(right)).sum(axis=1).mean()


CLUSTERS = nx.planted_partition_graph(5, 20, 0.6, 0.02, seed=1)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("pca", decomposition.PCA(4, svd_solver="full")),
        ("tsvd", decomposition.TruncatedSVD(4, algorithm="arpack")),
    ],
)
def test_a_factorisation_matches_the_exact_one(name, exact):
    ours, theirs = fit(name, CLUSTERS, dim=4), exact.fit_transform(nx.to_numpy_array(CLUSTERS))
    assert ours @ ours.T == pytest.approx(theirs @ theirs.T, abs=0.05)


@pytest.mark.parametrize("name", ["pca", "tsvd"])
@pytest.mark.parametrize("weight", [1e-30, 1e15])
def test_a_factorisation_ignores_the_unit_of_the_weights(name, weight):
    src, dst = np.array(CLUSTERS.edges).T
    graph = Graph.from_edges(100, src, dst, np.full(len(src), weight))
    assert np.array_equal(embedder_class(name)(dim=4).fit(graph), fit(name, CLUSTERS, dim=4))


def test_a_start_chooses_the_signs_of_a_decomposition():
    flipped = fit("tsvd", CLUSTERS, dim=4) * np.float32([1, -1, -1, 1])
    assert np.array_equal(fit("tsvd", CLUSTERS, flipped, dim=4), flipped)


def test_isomap_lays_a_path_out_along_a_line():
    assert pdist(fit("isomap", nx.path_graph(9), dim=2)) == pytest.approx(pdist(np.c_[:9]), abs=1e-4)


@pytest.mark.parametrize("name", ["deepwalk", "node2vec", "line"])
def test_a_warm_start_stays_in_its_space_and_a_cold_one_does_not(name):
    first = fit(name, CLUSTERS, dim=32)
    assert cosine(first, fit(name, CLUSTERS, first, seed=1, dim=32)) > 0.9
    assert cosine(first, fit(name, CLUSTERS, seed=1, dim=32)) < 0.5


def test_node2vec_without_bias_is_deepwalk():
    plain = fit("deepwalk", CLUSTERS, length=10, window=3)
    assert np.array_equal(fit("node2vec", CLUSTERS, length=10, window=3), plain)
    assert not np.array_equal(fit("node2vec", CLUSTERS, length=10, window=3, q=2), plain)


def test_first_order_line_joins_neighbours_and_second_order_joins_their_likes():
    stars = nx.disjoint_union_all([nx.complete_bipartite_graph(3, 3)] * 12)
    first, second = (fit("line", stars, order=order, samples=400, dim=16) for order in ("first", "second"))
    assert cosine(first[0::6], first[3::6]) > 0.9
    assert cosine(second[0::6], second[1::6]) > 0.9 > 0.6 > cosine(second[0::6], second[3::6])


def test_subsampling_spares_rare_nodes():
    cycle, star = nx.cycle_graph(50), nx.star_graph(50)
    assert np.array_equal(fit("deepwalk", cycle, subsample=0.05), fit("deepwalk", cycle))
    assert not np.array_equal(fit("deepwalk", star, subsample=0.05), fit("deepwalk", star))


@pytest.mark.parametrize("dim", [2, 512])
def test_the_widest_window_does_not_diverge_on_a_star(dim):
    vectors = fit("deepwalk", nx.star_graph(5), dim=dim, window=50, negatives=20, length=100)
    assert np.linalg.norm(vectors, axis=1).max() < 10


@pytest.mark.parametrize("name", EMBEDDERS)
def test_a_graph_too_large_for_memory_is_refused_at_once(name, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8, total=10**12))
    path = Graph.from_edges(500_000, np.arange(499_999), np.arange(1, 500_000))
    with pytest.raises(SettingsError, match=r"needs about .* GB for a graph of 500,000 nodes, and 0.1 GB"):
        embedder_class(name)().fit(path)
