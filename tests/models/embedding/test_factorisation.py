import networkx as nx
import numpy as np
import pytest
from sklearn.preprocessing import normalize

from streamtemp.models.embedding.factorisation import descend, restart
from streamtemp.numeric.csr import Graph

NETWORK = nx.connected_caveman_graph(4, 6)
GRAPH, A = Graph.from_edges(24, *np.array(NETWORK.edges).T), nx.to_numpy_array(NETWORK, range(24))
PRIOR, OTHERS = np.split(normalize(np.random.default_rng(0).random((30, 8)) ** 4).astype(np.float32), [24])


def after(sweeps, smoothness=0.5):
    z = restart(GRAPH, PRIOR, 0)
    descend(GRAPH, z, PRIOR, (OTHERS.T @ OTHERS).astype(float), 30, smoothness, sweeps)
    return z


def test_a_sweep_is_the_projected_gradient_step_on_all_nodes():
    z = normalize(A @ PRIOR)
    gram, step = z.T @ z + OTHERS.T @ OTHERS, 1 / (2 * np.sqrt(30 * 28 + 8))
    for u in range(24):
        gradient = 2 * z[u] + 2 * A[u] @ z - 2 * z[u] @ gram + 0.5 * PRIOR[u]
        z[u] = normalize([np.maximum(z[u] + step * gradient, 0)])[0]
    assert after(1) == pytest.approx(z, abs=1e-5)


def test_sweeps_lower_the_objective_and_keep_the_constraints():
    def objective(z):
        rows = np.vstack([z, OTHERS])
        return np.square(np.pad(A, (0, 6)) - rows @ rows.T).sum() + 0.5 * (1 - (z * PRIOR).sum(axis=1)).sum()

    z = after(300)
    assert objective(after(0)) > objective(after(5)) > objective(z)
    assert z.min() >= 0
    assert np.linalg.norm(z, axis=1) == pytest.approx(1, abs=1e-5)


def test_smoothness_holds_rows_near_their_prior():
    assert (
        (after(300, 100) * PRIOR).sum(axis=1).mean() > 0.99 > 0.8 > (after(300, 0) * PRIOR).sum(axis=1).mean()
    )


def test_newcomers_without_a_known_neighbour_start_in_a_corner():
    prior = np.float32([[0.6, 0.8], [0, 0], [0, 0], [0, 0]])
    z = restart(Graph.from_edges(4, np.array([0, 2]), np.array([1, 3])), prior, 0)
    assert z[:2] == pytest.approx(prior[[0, 0]])
    assert np.sort(z[2:]).tolist() == [[0, 1], [0, 1]]
