"""The temporal part: from a node's sequence of features to its vector.

    (8) H = (h₁, …, h_T) = LSTM(U¹, …, Uᵀ)
    (9) a = softmax(tanh(w₁·Hᵀ + h_T·w₂ᵀ) − recency·lag)        (10) hˢ = a·H

w₂ has a row for each lag behind the newest step, so that sequences may differ in length. The paper has no
recency term, and then the newest step can outweigh the oldest by no more than e².
"""

import torch
from torch import Tensor, nn


class _BlankLSTM(nn.LSTM):
    def reset_parameters(self) -> None:
        """Do nothing: torch's initialisation would draw from the host program's global random generator."""


class Encoder(nn.Module):
    """The LSTM and its attention. It starts as a moving average, so that early windows get no random vectors."""

    def __init__(self, dim: int, steps: int, recency: float, device: torch.device) -> None:
        super().__init__()
        self.lstm = _BlankLSTM(dim, dim, batch_first=True, device=device, dtype=torch.float32)
        self.w1 = nn.Parameter(torch.empty(dim, device=device, dtype=torch.float32))
        self.w2 = nn.Parameter(torch.empty(steps, dim, device=device, dtype=torch.float32))
        self._recency = recency
        self._gain = 0.3 * dim**0.5  # Unit vectors get entries near 0.3, where tanh is still almost straight.
        for weights in self.parameters():
            nn.init.zeros_(weights)
        nn.init.eye_(self.get_parameter("lstm.weight_ih_l0")[2 * dim : 3 * dim])  # The cell's candidate.

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Turn features (nodes, steps, dim), padded beyond each node's length, into vectors (nodes, dim)."""
        hidden, _ = self.lstm(features * self._gain)
        lags = lengths[:, None] - 1 - torch.arange(features.shape[1], device=features.device)
        last = (hidden * (lags == 0)[:, :, None]).sum(1)
        scores = torch.tanh(hidden @ self.w1 + (last @ self.w2.T).gather(1, lags.clamp(min=0)))
        attention = (scores - self._recency * lags).masked_fill(lags < 0, -torch.inf).softmax(1)
        vectors: Tensor = (attention[:, :, None] * hidden).sum(1)
        return vectors
