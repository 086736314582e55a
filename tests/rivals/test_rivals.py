"""Each of DTINE's rivals learns a planted pattern, and all of them keep the Model contract."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

from benchmarks.rivals.ctgcn import CTGCN, _frame
from benchmarks.rivals.dyngraph2vec import AE, AERNN
from benchmarks.rivals.evolvegcn import EvolveGCNH, EvolveGCNO
from benchmarks.rivals.rival import ToRows, product
from benchmarks.rivals.sdne import SDNE
from benchmarks.rivals.tnodeembed import TNodeEmbed
from streamtemp import Engine
from tests.streams import outcome

NODES = np.arange(60)
RNG = np.random.default_rng(0)


def apart(distance):
    return np.array([NODES, (NODES + distance) % 60])


def communities():
    """Nodes meet within their remainder by 3, though never at the distance that is asked about."""
    windows = [np.array([NODES, (NODES + 3 * RNG.integers(1, 9, 60)) % 60]) for _ in range(4)]
    return [np.hstack(windows)] * 2, apart(30), apart(29)


def seesaw():
    """Partners alternate, so the last window's are the wrong ones, and counting cannot tell the two apart."""
    return [apart(1), apart(7)] * 3, apart(1), apart(7)


def ranks():
    """Nodes of degree 2 meet only each other, as do those of degree 6."""
    few, many = (np.array([np.arange(30), (np.arange(30) + 1) % 30]), np.arange(30).repeat(3))
    window = np.hstack([few, 30 + np.array([many, (many + np.tile([1, 2, 3], 30)) % 30])])
    return [window] * 3, np.array([NODES, NODES // 30 * 30 + (NODES + 15) % 30]), apart(30)


def ring():
    """A walk reaches a node five places on, while the two neighbourhoods that diffusion reads do not touch."""
    return [apart(1)] * 2, apart(5), apart(25)


PLANTED = {
    SDNE: (communities(), {"steps": 30, "dim": 4, "rate": 0.03}),
    AE: (seesaw(), {"steps": 30, "rate": 0.005}),
    AERNN: (seesaw(), {"steps": 30, "rate": 0.005, "wide": 64, "narrow": 64}),
    EvolveGCNO: (ranks(), {"steps": 40, "dim": 8, "hidden": 8, "degrees": 8, "batch": 32, "rate": 0.02}),
    EvolveGCNH: (ranks(), {"steps": 40, "dim": 8, "hidden": 8, "degrees": 8, "batch": 32, "rate": 0.02}),
    CTGCN: (ring(), {"steps": 80, "dim": 8, "hidden": 8, "history": 2, "rate": 0.01}),
    TNodeEmbed: (communities(), {"steps": 80, "dim": 16, "history": 2, "length": 20, "rate": 0.02}),
}
each_rival = pytest.mark.parametrize("rival", PLANTED)


def engine_of(rival, state=None, **changes):
    return Engine("1", rival, settings={"nodes": 64} | PLANTED[rival][1] | changes, state=state)


def fed(engine, windows, first=0):
    for step, (src, dst) in enumerate(windows, first):
        engine.push(src, dst, step)
        engine.advance(step + 1)
    return engine


@each_rival
def test_it_learns_a_pattern_that_it_misses_untrained(rival):
    windows, links, others = PLANTED[rival][0]

    def auc(engine):
        return roc_auc_score(np.arange(120) < 60, fed(engine, windows).score(*np.hstack([links, others])))

    assert auc(engine_of(rival)) > 0.9
    assert auc(engine_of(rival, steps=0)) < 0.75


@each_rival
def test_a_restart_changes_nothing(rival, tmp_path):
    windows, random = [apart(1)[:, :20], apart(2), apart(3), apart(1)], torch.get_rng_state()
    fed(engine := engine_of(rival, tmp_path, steps=2), windows[:3]).checkpoint()
    engine.close()
    with engine_of(rival, tmp_path, steps=2) as engine:
        assert outcome(fed(engine, windows[3:], 3)) == outcome(fed(engine_of(rival, steps=2), windows))
    assert torch.equal(torch.get_rng_state(), random)


@each_rival
def test_unknown_and_forgotten_nodes_leave_scores_finite(rival):
    engine = fed(engine_of(rival, steps=1), [apart(1), ([0], [1])])
    assert engine.forget(0)
    assert np.isfinite(fed(engine, [([99], [2])], 2).score([0, 99, 1000], [1, 2, 2])).all()
    assert len(engine.recommend(99, 5)) == 5


def test_the_command_says_when_the_node_set_is_exceeded(tmp_path):
    (log := tmp_path / "log.csv").write_text("src,dst,time\na,b,1\nb,c,1\nc,d,1\n")
    words = f"replay {log} --window 1 --model benchmarks.rivals.sdne:SDNE --set nodes=3".split()
    command = Path(sys.executable).with_name("streamtemp")
    done = subprocess.run([command, *words], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode and "Traceback" not in done.stderr
    assert "room for 3 nodes, but window 1 brings them to 4" in " ".join(done.stderr.split())


@pytest.mark.parametrize("size", [50, 3000])
def test_the_error_of_sparse_rows_is_that_of_dense_ones(size):
    layer, hidden, rng = ToRows(4, size, torch.tanh, 0.1), torch.ones(6, 4), np.random.default_rng(0)
    rows = torch.tensor(rng.random((6, size)) < 4 / size).float()
    dense = ((torch.tanh(hidden @ layer.weight.T + 0.1) - rows) * (1 + rows)).square().sum()
    errors = [layer.error(hidden, csr_array(rows.numpy()), 2, size, rng).item() for _ in range(20)]
    assert np.mean(errors) == pytest.approx(dense.item(), rel=0.01)


def test_the_sparse_product_has_the_right_gradient():
    matrix, dense = csr_array([[0.0, 2], [2, 1]]), torch.ones(2, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda dense: product(matrix, dense), dense)


def test_cores_run_from_the_innermost_outward():
    tailed_triangle = csr_array(np.float32([[0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]]))
    assert [core.nnz for core in _frame(tailed_triangle, 9).cores] == [6, 8]
    assert [core.nnz for core in _frame(tailed_triangle, 1).cores] == [8]


def test_a_self_loop_puts_no_node_in_a_core():
    assert [
        core.nnz for core in _frame(csr_array(np.float32([[1, 1, 0], [1, 0, 0], [0, 0, 1]])), 9).cores
    ] == [3, 4]
