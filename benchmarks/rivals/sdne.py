"""SDNE (Wang, Cui and Zhu, 2016): an autoencoder of adjacency rows, whose bottleneck y is the embedding.

    y_i = σ(W·… σ(W·a_i + b)… + b), and a mirrored decoder gives â_i
    L₂ = Σ_i ‖(â_i − a_i) ⊙ b_i‖², with b_ij = β on links and 1 elsewhere
    L₁ = Σ_ij a_ij·‖y_i − y_j‖², over the pairs within a batch
    loss = L₂ + α·L₁ + ν·‖W‖²/2

It knows no time: its graph is the union of the last `history` snapshots.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy.sparse import csr_array
from torch import Tensor, nn

from benchmarks.rivals.rival import FromRows, Rival, RivalSettings, ToRows, active, batches, take
from streamtemp.numeric.jit import Array


class SDNESettings(RivalSettings):
    hidden: int = Field(0, ge=0, le=4096, description="The width of a layer before the bottleneck, if any.")
    alpha: float = Field(0.01, ge=0)
    beta: float = Field(10, ge=1)
    batch: int = Field(256, ge=1)
    rate: float = Field(0.01, gt=0, le=1)
    weight_decay: float = Field(1, ge=0)


class Centred(nn.Sigmoid):
    """σ moved to (−1, 1), which the next layer's weights could do as well. Without it every unit saturates."""

    def forward(self, values: Tensor) -> Tensor:
        return 2 * super().forward(values) - 1


class SDNE(Rival):
    schema = SDNESettings

    def build(self) -> None:
        nodes, hidden, dim = self.settings.nodes, self.settings.hidden, self.settings.dim
        self.encoder = nn.Sequential(FromRows(nodes, hidden or dim), Centred())
        self.decoder = nn.Sequential()
        if hidden:
            self.encoder.extend([nn.Linear(hidden, dim), Centred()])
            self.decoder.extend([nn.Linear(dim, hidden), Centred()])
        # The bias starts near its best value for rows of five links.
        self.output = ToRows(hidden or dim, nodes, torch.sigmoid, bias=-float(np.log1p(nodes / 500)))

    def union(self) -> csr_array:
        return sum(self.graphs).sign()

    def losses(self, rng: Generator) -> Iterator[Tensor]:
        settings, graph = self.settings, self.union()
        for nodes in batches(active(graph), settings.batch, rng):
            rows = graph[nodes]
            y = self.encoder(rows)
            second = self.output.error(self.decoder(y), rows, settings.beta, self.size, rng)
            i, j = rows[:, nodes].nonzero()
            yield second + settings.alpha * (take(y, i) - take(y, j)).square().sum()

    def embed(self) -> Tensor:
        return self.encoder(self.union()[np.arange(self.size)])

    def link(self, sources: Tensor, targets: Tensor, dst: Array) -> Tensor:
        return self.output(self.decoder(sources), dst)
