import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

from streamtemp import Engine
from streamtemp.embedders.spectral import Spectral
from streamtemp.models.embedding.retrofit import retrofit
from streamtemp.numeric.csr import Graph
from tests.streams import learned, outcome, planted, separation

PAPER = {"refit": "never", "alpha": 1, "sweeps": 20}


def random_graph(nodes=60, edges=200):
    random = np.random.default_rng(0)
    src = np.arange(edges) % nodes
    dst = (src + random.integers(1, nodes, edges)) % nodes
    return Graph.from_edges(nodes, src, dst, random.uniform(0.5, 2, edges))


@pytest.mark.parametrize("alpha", [0.1, 1, 10, np.linspace(0, 5, 60)])
def test_sweeps_converge_on_the_exact_sparse_solve(alpha):
    graph, alpha = random_graph(), np.broadcast_to(alpha, 60).astype(float)
    prior, adjacency = np.random.default_rng(1).normal(size=(60, 8)).astype(np.float32), graph.to_scipy()
    degrees = adjacency.sum(axis=1)
    system = sparse.diags_array((alpha + 1) * degrees) - adjacency
    exact = spsolve(system.tocsc(), (alpha * degrees)[:, None] * prior)
    np.testing.assert_allclose(retrofit(graph, prior, alpha, 1000, tolerance=1e-7), exact, atol=1e-5)


def test_the_papers_settings_give_twenty_jacobi_sweeps_and_move_only_the_windows_nodes():
    engine = learned(*planted(days=1)[:3], settings=PAPER)
    nodes, src, dst = sorted(engine.nodes()), [0, 0, 1, 3, 0], [1, 2, 2, 4, 1]
    prior = engine.vectors(nodes)
    engine.push(src, dst, 2 * 10**9)
    engine.flush()
    adjacency = np.zeros((5, 5))
    adjacency[src, dst] = adjacency[dst, src] = 1
    expected = prior.copy()
    for _ in range(20):
        expected[:5] = (prior[:5] + adjacency @ expected[:5] / adjacency.sum(1, keepdims=True)) / 2
    np.testing.assert_allclose(engine.vectors(nodes), expected, atol=1e-6)
    assert engine.vector_table(changed_since=1)["node"].sort().to_pylist() == [0, 1, 2, 3, 4]


def test_a_newcomer_takes_its_neighbours_mean():
    engine = learned(*planted(days=1)[:3])
    engine.push([1000, 1000, 2000], [1, 2, 2001], 2 * 10**9)
    engine.flush()
    np.testing.assert_allclose(engine.vectors(1000), engine.vectors([1, 2]).mean(axis=0), atol=1e-3)
    assert engine.score(2000, 2001)[0] == pytest.approx(1)


def test_a_newcomer_whose_link_is_too_faint_to_remember_still_gets_a_vector():
    src, dst, time, _ = planted()
    engine = Engine("1d", "retrofit", settings={"refit": 0})
    engine.push(src, dst, time, 50.0)
    engine.push(999, 5, time[-1], 0.01)
    engine.flush()
    assert engine.score(999, 5)[0] > 0.99


def test_weights_pull_harder():
    engine = learned(*planted(days=1)[:3])
    engine.push(1000, [1, 2], 2 * 10**9, weight=[9, 1])
    engine.flush()
    np.testing.assert_allclose(engine.vectors(1000), [0.9, 0.1] @ engine.vectors([1, 2]), atol=1e-2)


def test_the_spectral_base_agrees_with_a_dense_eigendecomposition():
    graph = random_graph()
    links = np.sqrt(graph.to_scipy().toarray())
    q = (links.sum(1) + links.sum(1).mean()) ** -0.5
    values, vectors = np.linalg.eigh(q[:, None] * links * q)
    exact = (vectors * values**2)[:, -2:-10:-1]
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    ours = Spectral(dim=8, iterations=200).fit(graph)
    np.testing.assert_allclose(ours @ ours.T, exact @ exact.T, atol=0.01)  # The basis has 8 significant bits.


def test_after_2000_windows_the_vectors_still_separate_communities_unlike_the_papers():
    src, dst, time, community = planted(events=120_000, days=2000, drift=0.0005)
    ours, papers = (learned(src, dst, time, settings={"dim": 16} | extra) for extra in ({}, PAPER))
    assert separation(ours.vectors(range(120)), community) > 0.9
    assert (
        papers.vectors(range(120)).var(axis=0).sum() < 1e-6 < 0.1 < ours.vectors(range(120)).var(axis=0).sum()
    )


def test_a_refit_leaves_established_nodes_where_they_were():
    src, dst, time, _ = planted(nodes=400, events=30_000, days=30, communities=8)
    engine, medians, before = Engine("1d", "retrofit"), [], None
    for day in np.array_split(np.arange(len(time)), 30):
        engine.push(src[day], dst[day], time[day])
        (report,) = engine.flush()
        if report.window > 10:
            after = engine.vectors(range(400))
            after /= np.linalg.norm(after, axis=1, keepdims=True)
            if before is not None and len(engine.vector_table(report.window - 1)) == 400:
                medians.append(np.median((before * after).sum(axis=1)))
            before = after
    assert medians and min(medians) > 0.9


@pytest.mark.parametrize("model", ["retrofit", "blend"])
def test_the_thread_count_changes_no_bit(model, monkeypatch):
    stream, outcomes = planted(nodes=30_000, events=90_000, days=6)[:3], []
    for threads in ("1", "3"):
        monkeypatch.setenv("STREAMTEMP_THREADS", threads)
        outcomes.append(outcome(learned(*stream, model)))
    assert outcomes[0] == outcomes[1]


def test_learning_goes_on_when_every_remembered_pair_has_faded():
    engine, (src, dst) = Engine(window=1, model="retrofit"), np.triu_indices(80, 1)
    engine.push(src, dst, 0, 1.0)
    engine.push(src[:500], dst[:500], 1, 1.0)
    for window in range(250):
        engine.push(src[window : window + 2], dst[window : window + 2], 5 + 4 * window, 1e-4)
    assert np.linalg.norm(engine.vectors(range(80)), axis=1).min() > 0
