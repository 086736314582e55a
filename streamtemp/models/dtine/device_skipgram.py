"""Skip-gram on a GPU, for refits of a base of random walks. The objective is that of `embedders.skipgram`.

Many walks take one step together. All the pairs within a walk are one small matrix product, and its nodes share
their noise.
"""

from collections.abc import Iterable
from functools import partial

import torch
from pydantic import ConfigDict
from torch import Tensor

from streamtemp.embedders.deepwalk import DeepWalk
from streamtemp.embedders.embedder import Embedder
from streamtemp.embedders.skipgram import MOST_MOVED, Lesson
from streamtemp.models.dtine.device_aggregation import device_random
from streamtemp.models.dtine.torch_mode import own_mode
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array

_NOISE = 16  # Noise nodes for a walk.
_MOST_VISITS = 1 << 18  # In one step. It also has no more than half as many as the graph has nodes.


class DeviceWalks(Embedder):
    """A method of random walks, trained on a device. The host makes the walks, on all its cores."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    method: DeepWalk
    device: torch.device

    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        with own_mode(gradients=False):
            return self.method.fit_by(partial(_descend, self.device), graph, start, seed)


def _descend(device: torch.device, start: Array, _: Array, lessons: Iterable[Lesson]) -> None:
    def send(array: Array) -> Tensor:
        return torch.from_numpy(array).to(device, copy=True)

    vectors, noise = send(start), None
    contexts = torch.zeros_like(vectors)
    for lesson in lessons:
        if noise is None:
            noise, kept = send(lesson.noise), send(lesson.kept).float()
        random, length = device_random(device, lesson.key), lesson.walks.shape[1]
        # A context is within reach with a chance that falls with its distance.
        places = torch.arange(length, dtype=torch.float32, device=device)
        gaps = (places[:, None] - places).abs()
        reach = (1 - (gaps - 1) / lesson.window).clamp(min=0) * (gaps > 0)
        size = max(min(len(vectors) // 2, _MOST_VISITS) // length, 1)
        all_walks, all_rates = send(lesson.walks).long(), send(lesson.rates).float()
        for walks, rates in zip(torch.split(all_walks, size), torch.split(all_rates, size), strict=True):
            stays = (
                torch.rand(walks.shape, generator=random, dtype=torch.float32, device=device) < kept[walks]
            )
            drawn = noise[
                torch.randint(len(noise), (len(walks), _NOISE), generator=random, device=device)
            ].long()
            weights = rates[:, None, None] * reach * (stays[:, :, None] & stays[:, None, :])
            _step(vectors, contexts, walks, drawn, weights, lesson.negatives)
    start[:] = vectors.cpu().numpy()


def _step(
    vectors: Tensor, contexts: Tensor, walks: Tensor, noise: Tensor, weights: Tensor, negatives: int
) -> None:
    """One step on `walks` (walks, length) and `noise` (walks, 16). `weights` (walks, length, length) are the pairs'."""
    others, length = torch.cat([walks, noise], 1), walks.shape[1]
    centres, around = vectors[walks], contexts[others]
    chances = (centres @ around.mT).sigmoid()
    push = weights.sum(2, keepdim=True) * (negatives / _NOISE)
    steps = torch.cat([weights * (1 - chances[:, :, :length]), -push * chances[:, :, length:]], 2)
    for table, rows, own, directions in (
        (vectors, walks, steps, around),
        (contexts, others, steps.mT, centres),
    ):
        # Many steps fall on a hub at once. Were their sum to pass 1, it would diverge.
        moved = table.new_zeros(len(table)).index_add_(0, rows.ravel(), own.abs().sum(2).ravel())
        damping = (float(MOST_MOVED) / moved[rows]).clamp(max=1)
        table.index_add_(0, rows.ravel(), (own @ directions * damping[:, :, None]).flatten(0, 1))
