"""Trains the encoder a few steps a window, on random walks through that window's graph.

A copy to or from a GPU waits for all the work before it. So a window's batches are sent together, and its
vectors fetched together.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding
from torch.optim.adam import adam

from streamtemp.embedders.deepwalk import DeepWalk
from streamtemp.embedders.random_walks import Walker
from streamtemp.errors import SettingsError
from streamtemp.models.dtine.device_aggregation import DeviceGraph
from streamtemp.models.dtine.device_history import DeviceHistory
from streamtemp.models.dtine.device_skipgram import DeviceWalks
from streamtemp.models.dtine.encoder import Encoder
from streamtemp.models.dtine.history import History
from streamtemp.models.dtine.loss import walk_loss
from streamtemp.models.dtine.recent_pairs import Past
from streamtemp.models.dtine.settings import DTINESettings
from streamtemp.models.dtine.torch_mode import own_mode
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks
from streamtemp.windows.snapshot import Snapshot

_NOISE = 64  # Nodes drawn for a step, and shared by all its walks.
_CPU_BLOCK, _GPU_BLOCK = 512, 32_768  # Nodes encoded at once: what a cache holds, and what fills a GPU.


class Trainer:
    """Holds the encoder and Adam's moments, trains it, and encodes nodes with it."""

    def __init__(self, settings: DTINESettings, history: History) -> None:
        self._settings, self._history, self._device = settings, history, _available(settings.device)
        self.inputs = DeviceHistory(history, self._device)
        with own_mode(gradients=False):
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
        parts, shapes = [], []
        for first, noise in zip(firsts, noises, strict=True):
            batch = walks[first : first + settings.batch]
            nodes = snapshot.nodes[np.concatenate([batch.ravel(), noise])]
            rows, places = np.unique(nodes, return_inverse=True)
            parts += [rows, places]
            shapes.append((len(batch), int(self._history.lengths(rows).max())))
        with own_mode(gradients=True):
            joined = self.inputs.send(np.concatenate(parts, dtype=np.int64))
            sent = torch.split(joined, [len(part) for part in parts])
            for step, (count, longest) in enumerate(shapes):
                self._step(sent[2 * step], sent[2 * step + 1], count, longest)

    def _step(self, rows: Tensor, places: Tensor, walks: int, longest: int) -> None:
        """One step of Adam. `places` indexes `rows`: first the nodes along the walks, then the noise nodes."""
        # The gradient of plain indexing is summed in an order that varies between runs.
        vectors = embedding(places, self._forward(rows, longest))
        along, noise = vectors[:-_NOISE].view(walks, -1, vectors.shape[1]), vectors[-_NOISE:]
        loss = walk_loss(along, noise, self._settings.negatives, self._settings.forecasting)
        self._descend(list(torch.autograd.grad(loss, list(self._weights.values()))))

    def encode(self, rows: Array) -> Array:
        """The vectors of some nodes under the present weights."""
        lengths = self._history.lengths(rows).astype(np.uint8)
        order = np.argsort(lengths, kind="stable")  # Like lengths need little padding.
        with own_mode(gradients=False):
            sent, places = self.inputs.send(np.stack([rows[order], order], dtype=np.int64))
            vectors = torch.empty(len(rows), self._settings.dim, dtype=torch.float32, device=self._device)

            def block(first: int, last: int) -> None:
                with torch.no_grad():  # Each thread has its own mode.
                    encoded = self._forward(sent[first:last], int(lengths[order[last - 1]]))
                    vectors.index_copy_(0, places[first:last], encoded)

            if self._device.type == "cpu":
                over_blocks(block, len(rows), _CPU_BLOCK)
            else:
                for first in range(0, len(rows), _GPU_BLOCK):
                    block(first, min(first + _GPU_BLOCK, len(rows)))
            return vectors.cpu().numpy()

    def advance(self, snapshot: Snapshot, past: Past, key: int, refitted: bool) -> None:
        """Move the features of a window's nodes on the device, and add them to the history."""
        with own_mode(gradients=False):
            graph = DeviceGraph(snapshot.graph, past, self.inputs.send, key)
            move = partial(graph.advance, settings=self._settings)
            self.inputs.append(snapshot.nodes, refitted, move, self._settings.anchor)

    def on_device(self, method: DeepWalk) -> DeviceWalks:
        """The same base, trained on this device."""
        return DeviceWalks(dim=method.dim, method=method, device=self._device)

    def follow(self, rows: Array, refitted: bool) -> None:
        """Note that the history of these rows has gained a step, and whether all base vectors are new."""
        with own_mode(gradients=False):
            self.inputs.follow(rows, refitted)

    def state(self) -> State:
        arrays = {
            part: {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
            for part, tensors in self._parts().items()
        }
        return {"steps": self._steps, **arrays}

    def restore(self, state: State) -> None:
        self._steps = state["steps"]
        with own_mode(gradients=False):
            for part, tensors in self._parts().items():
                for name, tensor in tensors.items():
                    tensor.copy_(torch.tensor(state[part][name], device="cpu"))

    def _descend(self, gradients: list[Tensor]) -> None:
        """Update the weights. torch's Adam class takes seconds to import and hides the moments, so use its function."""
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

    def _forward(self, rows: Tensor, longest: int) -> Tensor:
        vectors: Tensor = self._encoder(*self.inputs.sequences(rows, longest))
        return vectors


def _available(name: str) -> torch.device:
    """The device of that name, or a `SettingsError` that says why torch cannot use it."""
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        found = f"finds {count or 'no'} CUDA device{'' if count == 1 else 's'}"
        cause = found if torch.version.cuda else "was built without CUDA"
        raise SettingsError(f"The device {name} is not available: this torch {cause}. Use --device cpu.")
    return device
