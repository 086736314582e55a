"""Trains the encoder a few steps a window, on random walks through that window's graph."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding
from torch.optim.adam import adam

from streamtemp.errors import SettingsError
from streamtemp.kernels.jit import Array
from streamtemp.kernels.walks import Walker
from streamtemp.models.dtine.encoder import Encoder
from streamtemp.models.dtine.history import History
from streamtemp.models.dtine.loss import walk_loss
from streamtemp.models.dtine.settings import DTINESettings
from streamtemp.stream.snapshot import Snapshot
from streamtemp.stream.state import State

_NOISE = 64  # Nodes drawn for a step, and shared by all its walks.
_BLOCK = 512


class Trainer:
    """The encoder's weights, and Adam's moments for each."""

    def __init__(self, settings: DTINESettings, history: History) -> None:
        self._settings, self._history, self._device = settings, history, _available(settings.device)
        with _own_mode(gradients=False):
            self._encoder = Encoder(settings.dim, settings.history, settings.recency, self._device)
            self._weights: dict[str, Tensor] = dict(self._encoder.named_parameters())
            self._means = {name: torch.zeros_like(weights) for name, weights in self._weights.items()}
            self._squares = {name: torch.zeros_like(weights) for name, weights in self._weights.items()}
        self._steps = 0

    def train(self, snapshot: Snapshot, key: int) -> None:
        """Walk once from each node that has a history, or from as many as the limit on steps allows."""
        settings, graph, rng = self._settings, snapshot.links, np.random.default_rng(key)
        known = self._history.lengths(snapshot.nodes) > 0
        starts = rng.permutation(np.flatnonzero(known))[: settings.steps * settings.batch]
        walks = Walker(graph).walks(starts, 1 + settings.walk, key)
        walks = walks[known[walks].all(axis=1)]
        if not len(walks):
            return
        shares, firsts = known * graph.degrees**0.75, range(0, len(walks), settings.batch)
        noises = rng.choice(graph.nodes, (len(firsts), _NOISE), p=shares / shares.sum())
        with _own_mode(gradients=True):
            for first, noise in zip(firsts, noises, strict=True):
                self._step(snapshot.nodes[walks[first : first + settings.batch]], snapshot.nodes[noise])

    def _step(self, walks: Array, noise: Array) -> None:
        rows, places = np.unique(np.concatenate([walks.ravel(), noise]), return_inverse=True)
        # The gradient of plain indexing is summed in an order that varies between runs.
        vectors = embedding(self._tensor(places), self._forward(rows))
        along = vectors[: walks.size].reshape(*walks.shape, -1)
        loss = walk_loss(along, vectors[walks.size :], self._settings.negatives, self._settings.forecasting)
        self._descend(list(torch.autograd.grad(loss, list(self._weights.values()))))

    def encode(self, rows: Array) -> Array:
        """The vectors of some nodes under the present weights."""
        vectors = np.empty((len(rows), self._settings.dim), np.float32)
        order = np.argsort(self._history.lengths(rows), kind="stable")  # Like lengths need little padding.
        with _own_mode(gradients=False):
            for first in range(0, len(rows), _BLOCK):
                block = order[first : first + _BLOCK]
                vectors[block] = self._forward(rows[block]).cpu().numpy()
        return vectors

    def state(self) -> State:
        arrays = {
            part: {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
            for part, tensors in self._parts().items()
        }
        return {"steps": self._steps, **arrays}

    def restore(self, state: State) -> None:
        self._steps = state["steps"]
        with _own_mode(gradients=False):
            for part, tensors in self._parts().items():
                for name, tensor in tensors.items():
                    tensor.copy_(self._tensor(state[part][name]))

    def _descend(self, gradients: list[Tensor]) -> None:
        """Adam as a function: its class takes seconds to import torch's compiler, and hides the moments."""
        weights, means, squares = (list(tensors.values()) for tensors in self._parts().values())
        steps = [torch.tensor(self._steps, dtype=torch.float64, device="cpu") for _ in weights]
        with torch.no_grad():
            adam(
                *(weights, gradients, means, squares, [], steps),
                lr=self._settings.rate,
                weight_decay=2 * self._settings.weight_decay,  # The gradient of ν·‖W‖².
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
        self._steps += 1

    def _parts(self) -> dict[str, dict[str, Tensor]]:
        return {"weights": self._weights, "means": self._means, "squares": self._squares}

    def _forward(self, rows: Array) -> Tensor:
        vectors: Tensor = self._encoder(*map(self._tensor, self._history.sequences(rows)))
        return vectors

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self._device)


def _available(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        found = f"finds {count or 'no'} CUDA device{'' if count == 1 else 's'}"
        cause = found if torch.version.cuda else "was built without CUDA"
        raise SettingsError(f"The device {name} is not available: this torch {cause}. Use --device cpu.")
    return device


@contextmanager
def _own_mode(gradients: bool) -> Iterator[None]:
    """Work on one thread, where sums are repeatable, whatever mode the caller has put torch in."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.set_grad_enabled(gradients):
            yield
    finally:
        torch.set_num_threads(threads)
