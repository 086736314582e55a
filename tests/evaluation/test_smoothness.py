import networkx as nx
import numpy as np
import pytest

from streamtemp.errors import InputError
from streamtemp.evaluation.smoothness import Task, cut, hadamard, snapshots_of


def communities(seed):
    return np.array(nx.planted_partition_graph(6, 15, 0.4, 0.002, seed=seed).edges)


def pairs_of(sample, linked):
    return {tuple(pair) for pair in sample.pairs[sample.linked == linked].tolist()}


def test_the_cut_counts_distinct_timestamps_and_gives_the_rest_to_the_last():
    assert cut(np.array([9, 1, 1, 1, 2, 3, 5, 7, 8]), 3).tolist() == [2, 0, 0, 0, 0, 1, 1, 2, 2]
    with pytest.raises(InputError, match="distinct timestamps"):
        cut(np.array([1, 1, 2]), 3)


@pytest.mark.parametrize(
    ("name", "count", "interactions"),
    [("CollegeMsg.txt.gz", 10, 18_127), ("email-Eu-core-temporal.txt.gz", 30, 81_147)],
)
def test_the_snapshots_hold_the_interactions_of_the_papers_table_1(data, name, count, interactions):
    src, dst, time = np.loadtxt(data / name, dtype=int).T
    assert sum(map(len, snapshots_of(src, dst, cut(time, count)))) == interactions


def test_edges_are_split_once_and_non_edges_are_drawn_anew():
    target = communities(1)[:200]
    first, second = Task(90, [communities(0), target], draws=2).draws
    edges = {tuple(pair) for pair in target.tolist()}
    assert [len(pairs_of(part, True)) for part in first] == [100, 60, 40]
    assert set().union(*(pairs_of(part, True) for part in first)) == edges
    non_edges = set().union(*(pairs_of(part, False) for part in first))
    assert len(non_edges - edges) == 200
    assert all(u < v for u, v in non_edges)
    for one, other in zip(first, second, strict=True):
        assert pairs_of(one, True) == pairs_of(other, True)
        assert pairs_of(one, False) != pairs_of(other, False)


def test_informed_vectors_score_high_at_any_scale_and_others_at_chance():
    task = Task(90, [communities(0), communities(1)], draws=3)
    informed, noise = np.eye(6).repeat(15, axis=0), np.random.default_rng(0).normal(size=(90, 6))
    assert np.min(task.test(hadamard(informed))) > 0.8
    assert task.validate(hadamard(informed / 1024)) == task.validate(hadamard(informed))
    assert np.mean(task.test(hadamard(noise)), axis=0)[0] == pytest.approx(0.5, abs=0.1)
    assert task.validate(hadamard(0 * noise)) == 0.5


def test_the_trivial_scores_read_only_the_history():
    task = Task(90, [np.array([[0, 1]]), np.array([[0, 1], [0, 2], [2, 3]]), communities(1)])
    pairs = np.array([[0, 1], [0, 2], [1, 2], [0, 4]])
    assert task.past_count(None, pairs).tolist() == [2, 1, 0, 0]
    assert task.degree_product(None, pairs).tolist() == [2, 4, 2, 0]


def test_a_target_with_too_few_non_edges_is_refused():
    clique = np.array(nx.complete_graph(8).edges)
    with pytest.raises(InputError, match="non-edges"):
        Task(8, [clique, clique])
