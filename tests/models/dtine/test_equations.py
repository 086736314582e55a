"""Each of DTINE's equations, against a few lines of dense numpy."""

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.special import expit, log_expit, softmax

from streamtemp.models.dtine import DTINESettings
from streamtemp.models.dtine.aggregation import advance, chances
from streamtemp.models.dtine.encoder import Encoder
from streamtemp.models.dtine.loss import walk_loss
from streamtemp.models.dtine.neighbourhood import found_among, sample_edges, sample_two_hops
from streamtemp.models.dtine.recent_pairs import Past
from streamtemp.numeric.csr import Graph


def graph_of(edges, weights=None):
    src, dst = np.array(edges).T
    return Graph.from_edges(max(src.max(), dst.max()) + 1, src, dst, weights)


def test_features_follow_equations_1_to_6():
    rng = np.random.default_rng(0)
    edges = [*nx.karate_club_graph().edges, (34, 35)]  # The last pair has nobody at two hops.
    graph = graph_of(edges, rng.integers(1, 9, len(edges)))
    contacts, features = graph.to_scipy().toarray(), rng.normal(size=(36, 5)).astype(np.float32)
    linked, share = contacts > 0, rng.random((36, 36))

    common = linked.astype(int) @ linked
    strength = common / linked.sum(1)[:, None] + contacts / contacts.sum(1)[:, None] * (1 + share)
    attention = softmax(np.where(linked, strength, -np.inf), axis=1)
    second = (common > 0) & ~linked & ~np.eye(36, dtype=bool)
    weights = 0.6 * attention + 0.4 * second / np.maximum(second.sum(1), 1)[:, None]
    expected = features + 0.3 * (weights[:, :, None] * (features[None] - features[:, None])).sum(1)

    settings = DTINESettings(beta0=0.6, eta=0.3, one_hop=36, two_hop=36)
    moved = advance(features, graph, Past(share[linked], share[linked] < 0.5), settings, key=0)
    np.testing.assert_allclose(moved, expected, atol=1e-5)


def test_chances_follow_equation_7():
    star = graph_of([(0, 1), (0, 2), (0, 3), (0, 4)])
    one_new, none_new = np.array([1, 0, 0, 0] * 2, bool), np.zeros(8, bool)
    np.testing.assert_allclose(chances(star, one_new, 0.5), [5 / 8, 1 / 8, 1 / 8, 1 / 8, 1, 1, 1, 1])
    np.testing.assert_allclose(chances(star, none_new, 0.5)[:4], 1 / 4)
    np.testing.assert_allclose(chances(star, ~none_new, 0.5)[:4], 1 / 4)


def test_edges_are_drawn_by_their_chances_without_replacement():
    odds, indptr = np.array([0.5, 0.3, 0.2, 0]), np.arange(0, 40_001, 4)
    one, two, three = (
        sample_edges(indptr, np.tile(odds, 10_000), most, 1).reshape(-1, 4) for most in (1, 2, 3)
    )
    np.testing.assert_allclose(one.mean(0), odds, atol=0.015)
    second = odds * ((odds / (1 - odds)).sum() - odds / (1 - odds))
    np.testing.assert_allclose(two.mean(0), odds + second, atol=0.015)
    assert (three == [True, True, True, False]).all()


def test_a_sample_of_one_neighbour_favours_the_new_edge():
    graph = graph_of([(0, 1), (0, 2), (0, 3)])
    past, settings = Past(np.zeros(6), np.array([0, 1, 0] * 2, bool)), DTINESettings(one_hop=1, novelty=1)
    for key in range(10):
        moved = advance(np.eye(4, dtype=np.float32), graph, past, settings, key)
        np.testing.assert_allclose(moved[0], [0.65, 0, 0.35, 0], atol=1e-6)


@pytest.mark.parametrize("most", [2, 50])
def test_two_hop_samples_are_distinct_and_at_distance_two(most):
    network = nx.barabasi_albert_graph(150, 3, seed=0)
    graph = graph_of(network.edges)
    offsets, found = sample_two_hops(graph.indptr, graph.indices, most, 0)
    for node in network:
        sample, eligible = (
            found[offsets[node] : offsets[node + 1]],
            nx.descendants_at_distance(network, node, 2),
        )
        assert set(sample) <= eligible and len(set(sample)) == len(sample) == min(most, len(eligible))


def test_two_hop_samples_are_uniform_however_many_paths_lead_to_a_node():
    graph = graph_of([(0, 1), (0, 2), (0, 3), (1, 4), (2, 4), (3, 4), (3, 5), (3, 6)])
    drawn = [sample_two_hops(graph.indptr, graph.indices, 1, key)[1][0] for key in range(3000)]
    np.testing.assert_allclose(np.bincount(drawn)[4:] / 3000, 1 / 3, atol=0.03)


@pytest.mark.parametrize("sizes", [(0, 5), (5, 0), (40, 60), (90, 3)])
def test_keys_are_found_among_earlier_ones(sizes):
    keys, earlier = (np.sort(np.random.default_rng(size).permutation(100)[:size]) for size in sizes)
    np.testing.assert_array_equal(found_among(keys, earlier), np.isin(keys, earlier))


def test_the_encoder_follows_equations_8_to_10_and_ignores_padding():
    rng, encoder = np.random.default_rng(0), Encoder(4, 6, 0.3, torch.device("cpu"))
    weights = {name: rng.normal(size=tensor.shape) for name, tensor in encoder.state_dict().items()}
    encoder.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    w1, w2, from_input, from_hidden, *biases = weights.values()

    def dense(sequence):
        hidden, cell = [np.zeros(4)], np.zeros(4)
        for features in sequence * 0.3 * 4**0.5:
            enter, keep, candidate, out = np.split(
                from_input @ features + from_hidden @ hidden[-1] + sum(biases), 4
            )
            cell = expit(keep) * cell + expit(enter) * np.tanh(candidate)
            hidden.append(expit(out) * np.tanh(cell))
        by_lag, lags = np.array(hidden[:0:-1]), np.arange(len(sequence))
        return softmax(np.tanh(by_lag @ w1 + w2[lags] @ by_lag[0]) - 0.3 * lags) @ by_lag

    features, lengths = rng.normal(size=(3, 5, 4)).astype(np.float32), [5, 1, 3]
    vectors = encoder(torch.tensor(features), torch.tensor(lengths)).detach()
    expected = [dense(sequence[:length]) for sequence, length in zip(features, lengths, strict=True)]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


@pytest.mark.parametrize("cosine", [False, True])
def test_the_loss_follows_equation_11(cosine):
    rng = np.random.default_rng(0)
    walks, noise = rng.normal(size=(6, 3, 4)), rng.normal(size=(7, 4))

    def z(u, v):
        return 8 * (u @ v) / np.sqrt((u @ u) * (v @ v)) - 5 if cosine else u @ v

    expected = sum(
        -log_expit(z(start, visited)) - 5 * np.mean([log_expit(-z(start, other)) for other in noise])
        for start, *rest in walks
        for visited in rest
    )
    assert walk_loss(torch.tensor(walks), torch.tensor(noise), 5, cosine).item() == pytest.approx(expected)
