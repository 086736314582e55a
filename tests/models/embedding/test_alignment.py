import networkx as nx
import numpy as np
import pytest
from scipy.stats import ortho_group

from streamtemp.embedders.embedder import Embedder
from streamtemp.models.embedding.alignment import embed_next
from streamtemp.numeric.csr import Graph

TRUTH = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
RING = Graph.from_edges(40, *np.array(nx.cycle_graph(40).edges).T)


class Turning(Embedder):
    """The same vectors every time, in a basis of the seed's choosing."""

    def fit(self, graph, start=None, seed=0):
        return (TRUTH @ ortho_group.rvs(6, random_state=seed)).astype(np.float32)


def test_alignment_on_the_returning_nodes_turns_the_newcomers_too():
    last = TRUTH * (np.arange(40) < 15)[:, None]
    aligned, loose = (
        embed_next(Turning(), RING, last, 1, warm=False, unit=False, align=a) for a in (True, False)
    )
    assert aligned == pytest.approx(TRUTH, abs=1e-4)
    assert np.abs(loose - TRUTH).max() > 1


@pytest.mark.parametrize("returning", [0, 1, 3])
def test_alignment_on_few_nodes_keeps_every_angle(returning):
    last = TRUTH * (np.arange(40) < returning)[:, None]
    vectors = embed_next(Turning(), RING, last, 1, warm=False, unit=True, align=True)
    unit = TRUTH / np.linalg.norm(TRUTH, axis=1, keepdims=True)
    assert vectors @ vectors.T == pytest.approx(unit @ unit.T, abs=1e-5)
