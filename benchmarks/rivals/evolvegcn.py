"""EvolveGCN (Pareja et al., 2020): two graph convolutions, whose weights are the state of a GRU over time.

    Â_t = D^(−1/2)·(A_t + I)·D^(−1/2),    H ← RReLU(Â_t·H·W_t), from one-hot degrees
    Z = σ(P_z·X + Q_z·W + B_z),    R = σ(P_r·X + Q_r·W + B_r),    W̃ = tanh(P_h·X + Q_h·(R ⊙ W) + B_h)
    W_t = (1 − Z) ⊙ W + Z ⊙ W̃, where W is W_t−1
    O: X = W_t−1        H: X = the rows of H with the highest y = H·p/‖p‖, each times tanh(y), transposed

A perceptron on two nodes' vectors tells the next snapshot's links from other pairs, by cross-entropy.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor, nn
from torch.nn.functional import one_hot, rrelu, softplus

from benchmarks.rivals.rival import Rival, RivalSettings, active, batches, long, product, take
from streamtemp.numeric.jit import Array

_NEGATIVES = 5  # For each link. The authors' 50, at a ninth of a link's weight, come to about as much.


class EvolveGCNSettings(RivalSettings):
    lookback: int = Field(3, ge=0, le=64, description="Snapshots that the GRU reads before the newest.")
    degrees: int = Field(32, ge=2, le=1024, description="One-hot places. Higher degrees share the last.")
    hidden: int = Field(100, ge=1, le=1024)
    batch: int = Field(256, ge=1, description="Links in a step.")


class Frame(NamedTuple):
    """A snapshot's active nodes, and after them one that stands for all the idle ones, which are alike."""

    adjacency: csr_array
    degrees: Tensor
    places: Array  # Of every row among those nodes.


class Evolving(nn.Module):
    """One layer's weights: W₀, and the GRU that moves them."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first = _uniform(before, after)
        self.p, self.q = _uniform(3, before, before), _uniform(3, before, before)
        self.b = nn.Parameter(torch.zeros(3, before, after))
        self.scorer = _uniform(before)

    def forward(self, w: Tensor, x: Tensor) -> Tensor:
        given = self.p @ x + self.b
        z, r = torch.sigmoid(given[:2] + self.q[:2] @ w)
        return (1 - z) * w + z * torch.tanh(given[2] + self.q[2] @ (r * w))

    def summary(self, h: Tensor) -> Tensor:
        direction, k = self.scorer / self.scorer.norm(), self.first.shape[1]
        best = (h.detach() @ direction.detach()).topk(min(k, len(h))).indices
        top = take(h, np.pad(best.numpy(), (0, k - len(best)), "edge"))
        return (top * torch.tanh(top @ direction)[:, None]).T


class EvolveGCNO(Rival):
    schema = EvolveGCNSettings
    reads_nodes = False

    def build(self) -> None:
        degrees, hidden, dim = self.settings.degrees, self.settings.hidden, self.settings.dim
        self.layers = nn.ModuleList([Evolving(degrees, hidden), Evolving(hidden, dim)])
        self.head = nn.Sequential(nn.Linear(2 * dim, 100), nn.ReLU(), nn.Linear(100, 1))

    def convolve(self, frames: list[Frame]) -> Tensor:
        """The last frame's vectors. Of the earlier frames, only what moves the weights is worked out."""
        weights, frames = [layer.first for layer in self.layers], frames[-1 - self.settings.lookback :]
        for frame in frames:
            h, last = frame.degrees, frame is frames[-1]
            for depth, layer in enumerate(self.layers):
                w = weights[depth] = layer(
                    weights[depth], layer.summary(h) if self.reads_nodes else weights[depth]
                )
                if last or (self.reads_nodes and depth == 0):
                    h = rrelu(product(frame.adjacency, h @ w))
        return h

    def losses(self, rng: Generator) -> Iterator[Tensor]:
        frames, links = [self._frame(graph) for graph in self.graphs], [g.nonzero() for g in self.graphs]
        lately = [
            active(sum(self.graphs[: t + 1][-1 - self.settings.lookback :])) for t in range(len(frames))
        ]
        for (t,) in batches(np.flatnonzero([graph.nnz for graph in self.graphs[1:]]), 1, rng):
            h, drawn = (
                self.convolve(frames[: t + 1]),
                rng.integers(len(links[t + 1][0]), size=self.settings.batch),
            )
            src, dst = (ends[drawn] for ends in links[t + 1])
            src = np.tile(src, 1 + _NEGATIVES)
            dst = np.concatenate([dst, rng.choice(np.union1d(lately[t], dst), _NEGATIVES * len(dst))])
            logits = self.link(take(h, frames[t].places[src]), take(h, frames[t].places[dst]), dst)
            yield softplus(logits * torch.from_numpy(1 - 2 * self.graphs[t + 1][src, dst])).mean()

    def embed(self) -> Tensor:
        frames = [self._frame(graph) for graph in self.graphs]
        return take(self.convolve(frames), frames[-1].places)

    def link(self, sources: Tensor, targets: Tensor, dst: Array) -> Tensor:
        return self.head(torch.cat([sources, targets], 1))[:, 0]

    def _frame(self, graph: csr_array) -> Frame:
        rows = active(graph)
        places = np.full(self.size, len(rows))
        places[rows] = np.arange(len(rows))
        among = graph[rows][:, rows]
        among.resize((len(rows) + 1,) * 2)
        degrees = np.diff(among.indptr)
        scale = diags_array((degrees + 1) ** -0.5)
        adjacency = (scale @ (among + eye_array(len(degrees))) @ scale).astype(np.float32).tocsr()
        width = self.settings.degrees
        return Frame(adjacency, one_hot(long(np.minimum(degrees, width - 1)), width).float(), places)


class EvolveGCNH(EvolveGCNO):
    reads_nodes = True


def _uniform(*shape: int) -> nn.Parameter:
    return nn.Parameter((2 * torch.rand(shape) - 1) / shape[-1] ** 0.5)
