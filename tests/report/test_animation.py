import numpy as np
import pytest
from scipy.stats import special_ortho_group
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from streamtemp.cli import main
from streamtemp.cli.options import reader
from streamtemp.report.affinities import affinities
from streamtemp.report.animation import Frame, frames_of, lay_out

SIZE = 160
GROUPS = np.arange(SIZE) % 4


def frame(window, groups, nodes=slice(None)):
    """Noisy vectors around one axis for each group, in a space that has been turned at random."""
    vectors = np.eye(8)[groups] + np.random.default_rng(0).normal(0, 0.1, (SIZE, 8))
    vectors = (vectors @ special_ortho_group.rvs(8, random_state=window)).astype(np.float32)
    return Frame(window, window, np.arange(SIZE)[nodes], np.ones(SIZE, bool)[nodes], vectors[nodes])


def agreement(places, groups):
    nearest = NearestNeighbors(n_neighbors=5).fit(places).kneighbors(return_distance=False)
    return (groups[nearest] == groups[:, None]).mean(axis=1)


@pytest.fixture(scope="module")
def defection():
    """Node 0 changes its group half way."""
    later = np.concatenate([[1], GROUPS[1:]])
    return [frame(window, GROUPS if window < 5 else later) for window in range(1, 9)], later


def test_a_node_has_as_many_neighbours_as_the_perplexity_says():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False, dtype=np.float32)
    shares = affinities(np.stack([np.cos(angles), np.sin(angles)], axis=1))[[0]].data
    assert shares.sum() == pytest.approx(1, abs=1e-3)
    assert np.exp(-(shares * np.log(shares)).sum()) == pytest.approx(20, rel=0.02)


def test_only_the_node_that_changes_its_group_travels(defection):
    frames, later = defection
    places, _ = lay_out(frames, SIZE)
    assert agreement(places[0], GROUPS).min() == agreement(places[-1], later).min() == 1
    travel = np.linalg.norm(places[-1] - places[0], axis=1) / np.ptp(places[-1])
    assert travel[0] > 0.2
    assert np.median(travel) < 0.02


def test_communities_keep_their_numbers(defection):
    _, groups = lay_out(defection[0], SIZE)
    assert adjusted_rand_score(groups[0], GROUPS) == 1
    assert np.flatnonzero(groups[0] != groups[-1]).tolist() == [0]


def test_a_community_that_splits_keeps_its_number_in_one_part():
    _, (merged, split) = lay_out([frame(1, np.minimum(GROUPS, 2)), frame(2, GROUPS)], SIZE)
    assert (len(set(merged)), len(set(split))) == (3, 4)
    assert (merged == split).mean() == 0.75


def test_nodes_may_come_and_go():
    casts = [slice(0, 1), slice(1, 100), slice(60, 160)]
    places, _ = lay_out([frame(window, GROUPS, cast) for window, cast in enumerate(casts)], SIZE)
    assert [len(layout) for layout in places] == [1, 99, 100]
    assert agreement(places[1], GROUPS[1:100]).mean() > 0.95


@pytest.mark.parametrize("value", [0, 1])
def test_a_collapsed_embedding_is_still_laid_out(value):
    collapsed = frame(1, GROUPS)._replace(vectors=np.full((SIZE, 8), value, np.float32))
    places, _ = lay_out([collapsed, collapsed], SIZE)
    assert len(np.unique(places[0], axis=0)) == SIZE


def test_the_classes_of_a_primary_school_are_plain_to_see(data, tmp_path):
    log, flags = (
        data / "primary_school.csv.gz",
        "--time 1 --src 2 --dst 3 --undirected --window 2h --model retrofit",
    )
    with pytest.raises(SystemExit, match="0"):
        main(["replay", str(log), *flags.split(), "--state", str(tmp_path)])
    rows = np.loadtxt(log, str)
    classes = dict(rows[:, [1, 3]].tolist() + rows[:, [2, 4]].tolist())
    nodes, frames = frames_of(reader(tmp_path).trajectories())
    places, groups = lay_out(frames, len(nodes))
    truth = np.array([classes[nodes[node].id] for node in frames[-1].nodes])
    pupils = truth != "Teachers"
    assert agreement(places[-1][pupils], truth[pupils]).mean() > 0.95
    assert adjusted_rand_score(groups[-1][pupils], truth[pupils]) > 0.85
