"""What every registered base must do."""

import networkx as nx
import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from streamtemp.embedders import EMBEDDERS, embedder_class
from streamtemp.numeric.csr import Graph


def graph_of(network, weights=None):
    return Graph.from_edges(len(network), *np.array(network.edges, int).reshape(-1, 2).T, weights)


COMMUNITIES = graph_of(nx.planted_partition_graph(4, 30, 0.4, 0.01, seed=0))
AWKWARD = {
    "no nodes": graph_of(nx.empty_graph(0)),
    "no edges": graph_of(nx.empty_graph(3)),
    "one edge": graph_of(nx.path_graph(2)),
    "triangle": graph_of(nx.complete_graph(3)),
    "clique": graph_of(nx.complete_graph(20)),
    "star": graph_of(nx.star_graph(90)),
    "separate pairs": graph_of(nx.disjoint_union_all([nx.path_graph(2)] * 45)),
    "mostly isolated": graph_of(nx.disjoint_union(nx.empty_graph(80), nx.path_graph(3))),
    "wild weights": graph_of(nx.cycle_graph(6), np.array([1e-12, 1e12, 1, 0, 1e-3, 1e6])),
}


@pytest.fixture(params=EMBEDDERS)
def method(request):
    return embedder_class(request.param)


def separation(vectors):
    """The AUC with which the cosine tells whether two nodes share a community."""
    unit, (left, right) = normalize(vectors), np.triu_indices(len(vectors), 1)
    return roc_auc_score(left // 30 == right // 30, (unit @ unit.T)[left, right])


def test_communities_come_apart(method):
    assert separation(method(dim=4).fit(COMMUNITIES)) > 0.9


def test_a_partial_start_is_left_unchanged_and_does_no_harm(method):
    start = method(dim=4).fit(COMMUNITIES)
    start[::3] = 0
    start.flags.writeable = False
    assert separation(method(dim=4).fit(COMMUNITIES, start, seed=1)) > 0.9


@pytest.mark.parametrize("dim", [2, 7, 64])
@pytest.mark.parametrize("shape", AWKWARD)
@pytest.mark.filterwarnings("error")
def test_any_graph_gets_a_finite_row_for_each_node(method, shape, dim):
    graph = AWKWARD[shape]
    cold = method(dim=dim).fit(graph)
    for vectors in cold, method(dim=dim).fit(graph, cold, seed=2**62):
        assert (vectors.shape, vectors.dtype) == ((graph.nodes, dim), np.float32)
        assert vectors.flags.c_contiguous
        assert np.isfinite(vectors).all()


def test_isolated_nodes_get_zeros(method):
    vectors = method(dim=8).fit(graph_of(nx.disjoint_union(nx.empty_graph(5), nx.karate_club_graph())))
    assert vectors.any(axis=1).tolist() == [False] * 5 + [True] * 34


def test_the_bits_are_the_same_on_any_number_of_threads(method, monkeypatch):
    # Large enough for every base to split its work.
    graph, fits = graph_of(nx.gnm_random_graph(1100, 2000, seed=0)), []
    quick = {name: 1 for name in ("walks", "samples") if name in method.model_fields}
    for threads in 1, 3:
        monkeypatch.setenv("STREAMTEMP_THREADS", str(threads))
        with threadpool_limits(min(threads, 2)):
            fits.append(method(dim=16, **quick).fit(graph, seed=5))
    assert fits[0].tobytes() == fits[1].tobytes()


def test_an_unknown_setting_is_refused(method):
    with pytest.raises(ValidationError, match="colour"):
        method(colour="red")
