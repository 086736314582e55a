"""dyngraph2vec (Goyal, Chhetri and Canedo, 2020): from a node's last l adjacency rows, predict its next.

    AE:     y = dense layers on the l rows side by side:    l·n → wide → narrow → d
    AERNN:  y = the last state of LSTMs (wide, then d) over f₁(aᵗ⁻ˡ⁺¹), …, f_l(aᵗ), each f n → wide → narrow → d
    âᵗ⁺¹ = dense layers on y:    d → narrow → wide → n
    loss = Σ_u Σ_t ‖(â_uᵗ⁺¹ − a_uᵗ⁺¹) ⊙ b‖² + ν·‖W‖²/2, with b = β on links and 1 elsewhere

y is the embedding, and â scores a link.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn

from benchmarks.rivals.rival import FromRows, Rival, RivalSettings, ToRows, active, batches, blocks
from streamtemp.numeric.jit import Array


class DynGraphSettings(RivalSettings):
    lookback: int = Field(2, ge=1, le=16, description="l.")
    wide: int = Field(128, ge=1, le=4096)
    narrow: int = Field(96, ge=1, le=4096)
    beta: float = Field(5, ge=1)
    batch: int = Field(100, ge=1)
    rate: float = Field(0.002, gt=0, le=1)
    weight_decay: float = Field(2e-6, ge=0)


class AE(Rival):
    schema = DynGraphSettings

    def build(self) -> None:
        settings = self.settings
        self.lags = nn.ModuleList(FromRows(settings.nodes, settings.wide) for _ in range(settings.lookback))
        self.build_encoder()
        self.decoder = _dense(settings.dim, settings.narrow, settings.wide)
        self.output = ToRows(settings.wide, settings.nodes, nn.LeakyReLU(0.3), bias=0.0)

    def build_encoder(self) -> None:
        self.encoder = _dense(self.settings.wide, self.settings.narrow, self.settings.dim)

    def encode(self, rows: list[csr_array]) -> Tensor:
        """A layer on rows side by side is the sum of a layer on each."""
        return self.encoder(_leaky(sum(layer(row) for layer, row in zip(self.lags, rows, strict=True))))

    def losses(self, rng: Generator) -> Iterator[Tensor]:
        settings, (stack, lags) = self.settings, self._stacked()
        ends = active(sum(stack[lag : stack.shape[0] - lags[-1] + lag] for lag in lags))
        for samples in batches(ends[ends < (len(self.graphs) - 1) * settings.nodes], settings.batch, rng):
            hidden = self.decoder(self.encode([stack[samples + lag] for lag in lags]))
            following = stack[samples + lags[-1] + settings.nodes]
            yield self.output.error(hidden, following, settings.beta, self.size, rng) / len(samples)

    def embed(self) -> Tensor:
        stack, lags = self._stacked()
        samples = (len(self.graphs) - 1) * self.settings.nodes + np.arange(self.size)
        return torch.cat([self.encode([stack[block + lag] for lag in lags]) for block in blocks(samples)])

    def link(self, sources: Tensor, targets: Tensor, dst: Array) -> Tensor:
        return self.output(self.decoder(sources), dst)

    def _stacked(self) -> tuple[csr_array, Array]:
        """All snapshots below l − 1 empty ones. Node u's rows up to time t are t·n + u + each of the lags."""
        nodes, lookback = self.settings.nodes, self.settings.lookback
        empty = csr_array(((lookback - 1) * nodes, nodes), dtype=np.float32)
        return vstack([empty, *self.graphs], "csr"), nodes * np.arange(lookback)


class AERNN(AE):
    def build_encoder(self) -> None:
        wide, narrow, dim = self.settings.wide, self.settings.narrow, self.settings.dim
        self.encoders = nn.ModuleList(_dense(wide, narrow, dim) for _ in self.lags)
        self.lower, self.upper = _lstm(dim, wide), _lstm(wide, dim)

    def encode(self, rows: list[csr_array]) -> Tensor:
        steps = [f(_leaky(layer(row))) for layer, f, row in zip(self.lags, self.encoders, rows, strict=True)]
        return self.upper(self.lower(torch.stack(steps))[0])[0][-1]


def _leaky(values: Tensor) -> Tensor:
    return nn.functional.leaky_relu(values, 0.3)


def _dense(first: int, middle: int, last: int) -> nn.Module:
    layers = nn.Linear(first, middle), nn.Linear(middle, last)
    for layer in layers:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.LeakyReLU(0.3), layers[1], nn.LeakyReLU(0.3))


def _lstm(before: int, after: int) -> nn.LSTM:
    """With torch's own start, the little that a sparse row says is lost on the way through two of these."""
    lstm = nn.LSTM(before, after)
    nn.init.normal_(lstm.weight_ih_l0, std=2 / before**0.5)
    nn.init.zeros_(lstm.bias_hh_l0)
    lstm.bias_ih_l0.data = torch.tensor([1.0, 1.0, 0.0, 1.0]).repeat_interleave(after)  # All gates ajar.
    return lstm
