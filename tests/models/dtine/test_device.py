"""The steps that a GPU takes in torch, run on the CPU and set against the host's kernels."""

import networkx as nx
import numpy as np
import pytest
import torch

from streamtemp.embedders.node2vec import Node2Vec
from streamtemp.models.dtine import DTINESettings, device_aggregation
from streamtemp.models.dtine.aggregation import advance, chances
from streamtemp.models.dtine.device_aggregation import DeviceGraph
from streamtemp.models.dtine.device_skipgram import DeviceWalks
from streamtemp.models.dtine.recent_pairs import Past
from streamtemp.numeric.csr import Graph
from tests.models.dtine.test_equations import graph_of
from tests.streams import planted, separation


def on_device(graph, new=None):
    past = Past(np.zeros(len(graph.indices)), np.zeros(len(graph.indices), bool) if new is None else new)
    return DeviceGraph(graph, past, torch.from_numpy, key=0)


@pytest.mark.parametrize("cells", [1 << 24, 100])
def test_with_whole_samples_the_features_are_the_hosts(cells, monkeypatch):
    monkeypatch.setattr(device_aggregation, "_CELLS", cells)
    rng, edges = np.random.default_rng(0), [*nx.karate_club_graph().edges, (34, 35)]
    graph, features = (
        graph_of(edges, rng.integers(1, 9, len(edges))),
        rng.normal(size=(36, 5)).astype(np.float32),
    )
    past = Past(rng.random(2 * len(edges)), rng.random(2 * len(edges)) < 0.5)
    settings = DTINESettings(beta0=0.6, eta=0.3, one_hop=36, two_hop=36)
    moved = DeviceGraph(graph, past, torch.from_numpy, 0).advance(torch.from_numpy(features), settings)
    np.testing.assert_allclose(moved, advance(features, graph, past, settings, key=0), atol=1e-5)


def test_edges_are_drawn_by_the_chances_of_equation_7():
    stars = graph_of([(5 * star, 5 * star + leaf) for star in range(5000) for leaf in range(1, 5)])
    new = np.tile([True] + [False] * 7, 5000)
    one, three = (on_device(stars, new).one_hop(most, 0.5).numpy().reshape(-1, 8) for most in (1, 3))
    np.testing.assert_allclose(one.mean(0), chances(stars, new, 0.5)[:8], atol=0.02)
    assert (three[:, :4].sum(1) == 3).all()


@pytest.mark.parametrize("most", [2, 150])
def test_two_hop_samples_are_distinct_and_at_distance_two(most):
    network = nx.barabasi_albert_graph(150, 3, seed=0)
    ends, found = on_device(graph_of(network.edges)).two_hops(most)
    for node in network:
        sample, eligible = ends[node, found[node]].tolist(), nx.descendants_at_distance(network, node, 2)
        assert len(set(sample)) == len(sample) > 0 and set(sample) <= eligible
        assert most == 2 or set(sample) == eligible


@pytest.mark.parametrize("method", [Node2Vec(dim=16, length=20, subsample=0.01), Node2Vec(dim=16).quick()])
def test_skipgram_finds_communities_as_well_as_the_host_does(method):
    src, dst, _, community = planted(drift=0)
    graph = Graph.from_edges(120, src, dst)
    own = DeviceWalks(method=method, device=torch.device("cpu")).fit(graph)
    assert separation(own, community) > separation(method.fit(graph), community) - 0.03


def test_a_hub_does_not_make_it_diverge_and_a_lone_node_gets_zeros():
    star = Graph.from_edges(2002, np.zeros(2000), np.arange(1, 2001))
    vectors = DeviceWalks(
        method=Node2Vec(dim=8, walks=2, length=20, rate=0.5), device=torch.device("cpu")
    ).fit(star)
    assert np.abs(vectors).max() < 20 and not vectors[-1].any()
