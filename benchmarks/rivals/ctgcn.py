"""CTGCN-C (Liu, Xu, Yin, Wu and Song, 2020): diffusion over each snapshot's k-cores, then a GRU over time.

    A₁, …, A_K: a snapshot's distinct k-cores from the innermost outward, not normalised, with I added to A₁
    S_j = S_j−1 + A_j·X,    X ← LayerNorm(Σ_j GRU(ReLU(S₁), …, ReLU(S_K))_j),    twice, from X = I·W
    H¹, …, Hᵀ = LayerNorm(GRU(X¹, …, Xᵀ))
    loss = Σ_t mean_u [−E_v log σ(hᵗ_u·hᵗ_v) − Q·E_k log σ(−hᵗ_u·hᵗ_k)], for v on a walk from u and noise k

Each of the T = `history` snapshots has its own W and diffusion layers, which pass on to the next when it leaves.
"""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy.sparse import csr_array, diags_array, triu
from torch import Tensor, nn
from torch.nn.functional import softplus

from benchmarks.rivals.rival import Rival, RivalSettings, active, long, product, take
from streamtemp import Snapshot
from streamtemp.embedders.random_walks import Walker
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array

_WALK, _NOISE = 5, 20
_GAIN = 30  # On W. A rate that moves a node's own row far enough in 50 steps would wreck the shared layers.


class CTGCNSettings(RivalSettings):
    history: int = Field(4, ge=1, le=64)
    hidden: int = Field(64, ge=1, le=1024, description="The width of W.")
    cores: int = Field(2, ge=1, description="The highest k. Time and memory grow with it.")
    negatives: float = Field(1, gt=0, description="Q.")


class Frame(NamedTuple):
    """A snapshot's active rows, and the graph and its cores among them."""

    rows: Array
    graph: Graph
    cores: list[csr_array]


class Diffusion(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.gru, self.norm = nn.GRUCell(before, after), nn.LayerNorm(after)

    def forward(self, x: Tensor, cores: list[csr_array]) -> Tensor:
        spread, state, total = x, None, x.new_zeros(len(x), self.gru.hidden_size)
        for core in cores:
            spread = spread + product(core, x)
            state = self.gru(spread.relu(), state)
            total = total + state
        return self.norm(total)


class Slot(nn.Module):
    """The layers of one snapshot."""

    def __init__(self, nodes: int, hidden: int, dim: int) -> None:
        super().__init__()
        self.w = nn.Parameter(0.01 * torch.randn(nodes, hidden))
        self.first, self.second = Diffusion(hidden, dim), Diffusion(dim, dim)

    def forward(self, frame: Frame) -> Tensor:
        x = _GAIN * take(self.w, frame.rows, sparse=True)
        return self.second(self.first(x, frame.cores), frame.cores)


class CTGCN(Rival):
    schema = CTGCNSettings

    def build(self) -> None:
        nodes, hidden, dim = self.settings.nodes, self.settings.hidden, self.settings.dim
        self.slots = nn.ModuleList(Slot(nodes, hidden, dim) for _ in range(self.settings.history))
        self.gru, self.norm = nn.GRUCell(dim, dim), nn.LayerNorm(dim)
        nn.init.constant_(self.norm.weight, 2 / dim**0.5)  # At 1, products start near d and saturate σ.

    def remember(self, snapshot: Snapshot) -> None:
        if len(self.graphs) == len(self.slots):
            self.slots = nn.ModuleList([*self.slots[1:], self.slots[0]])
        super().remember(snapshot)

    def states(self, frames: list[Frame]) -> Iterator[Tensor]:
        """The GRU's state of all nodes after each snapshot. That of an idle node stands still."""
        state = torch.zeros(self.size, self.settings.dim)
        for slot, frame in zip(self.slots, frames, strict=False):
            state = state.index_copy(0, long(frame.rows), self.gru(slot(frame), take(state, frame.rows)))
            yield state

    def losses(self, rng: Generator) -> Iterator[Tensor]:
        frames = [_frame(graph, self.settings.cores) for graph in self.graphs]
        while any(len(frame.rows) for frame in frames):
            states = zip(self.states(frames), frames, strict=True)
            yield sum(self._walk_loss(state, frame, rng) for state, frame in states if len(frame.rows))

    def _walk_loss(self, state: Tensor, frame: Frame, rng: Generator) -> Tensor:
        h, graph, shares = self.norm(take(state, frame.rows)), frame.graph, frame.graph.degrees**0.75
        walks = Walker(graph).walks(np.arange(graph.nodes), 1 + _WALK, int(rng.integers(2**63)))
        near = (take(h, walks[:, 1:]) * h[:, None]).sum(2)
        far = h @ take(h, rng.choice(graph.nodes, _NOISE, p=shares / shares.sum())).T
        return softplus(-near).mean() + self.settings.negatives * softplus(far).mean()

    def embed(self) -> Tensor:
        *_, state = self.states([_frame(graph, self.settings.cores) for graph in self.graphs])
        return self.norm(state)

    def link(self, sources: Tensor, targets: Tensor, dst: Array) -> Tensor:
        return (sources * targets).sum(1)


def _frame(graph: csr_array, highest: int) -> Frame:
    rows = active(graph)
    among = graph[rows][:, rows].sorted_indices()
    numbers = nx.core_number(nx.Graph(np.transpose(triu(among, 1).nonzero()).tolist()))
    depth = np.array([min(numbers.get(node, 0), highest) for node in range(len(rows))])
    within = [diags_array(depth >= k, dtype=np.float32) for k in np.unique(depth)[::-1]]
    cores = [(kept @ among @ kept).tocsr() for kept in within]
    return Frame(
        rows, Graph(among.indptr.astype(np.int64), among.indices.astype(np.int32), among.data), cores
    )
