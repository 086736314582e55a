"""What the rivals share: a fixed node set, the last few snapshots, a training loop, and layers n wide."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy.sparse import csr_array, diags_array
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag

from streamtemp import Model, Settings, Snapshot
from streamtemp.errors import SettingsError
from streamtemp.numeric.jit import Array

_BLOCK = 8192  # Pairs scored, or nodes encoded, at once.
_COLUMNS = 1024


class RivalSettings(Settings):
    nodes: int = Field(2000, ge=2, le=1_000_000, description="The size of the fixed node set.")
    dim: int = Field(64, ge=2, le=1024)
    history: int = Field(12, ge=1, le=64, description="The snapshots kept.")
    steps: int = Field(50, ge=0, description="Adam's steps in a window, from the last window's weights.")
    rate: float = Field(0.005, gt=0, le=1)
    weight_decay: float = Field(0, ge=0)


class Rival(Model, nn.Module):
    """A network trained on `graphs`, the last snapshots as symmetric n × n matrices of ones, oldest first.

    To train once, as the papers do, learn every snapshot but the last with `train=False`.
    """

    def __init__(self, network: Any, settings: Any = None, name: str = "rival") -> None:
        nn.Module.__init__(self)
        Model.__init__(self, network, settings, name)
        self.embedding = self.table("vectors", (self.settings.dim,))
        self.graphs: list[csr_array] = []
        with _repeatable(network.seed):
            self.build()

    @abstractmethod
    def build(self) -> None:
        """Make the layers."""

    @abstractmethod
    def losses(self, rng: Generator) -> Iterator[Tensor]:
        """One batch's loss after another without end, or none if there is nothing to learn from yet."""

    @abstractmethod
    def embed(self) -> Tensor:
        """The vectors of the first `size` nodes."""

    @abstractmethod
    def link(self, sources: Tensor, targets: Tensor, dst: Array) -> Tensor:
        """The paper's own score of some pairs, from the vectors of their ends and the targets' rows."""

    @property
    def size(self) -> int:
        return self.network.nodes.size

    def remember(self, snapshot: Snapshot) -> None:
        self.graphs = [*self.graphs, self.contacts(snapshot).sign()][-self.settings.history :]

    def contacts(self, snapshot: Snapshot) -> csr_array:
        graph, rows = snapshot.graph, snapshot.nodes
        ends = rows.repeat(graph.degrees), rows[graph.indices]
        return csr_array((graph.weights, ends), (self.settings.nodes,) * 2)

    def learn(self, snapshot: Snapshot, train: bool = True) -> None:
        settings, key = self.settings, self.key(snapshot, "training")
        if self.size > settings.nodes:
            raise SettingsError(
                f"{type(self).__name__} needs a fixed node set, and has room for {settings.nodes:,} nodes, but "
                f"window {snapshot.number} brings them to {self.size:,}. Start again with --set nodes=N, "
                "where N is the number of nodes in the whole log."
            )
        self.remember(snapshot)
        with _repeatable(key):
            if train:
                self._descend(self.losses(np.random.default_rng(key)))
            self._write_vectors()

    def _descend(self, losses: Iterator[Tensor]) -> None:
        settings, weights = self.settings, list(self.train().parameters())
        adam = torch.optim.Adam(weights, settings.rate, weight_decay=settings.weight_decay, fused=True)
        for tensor in weights:  # Sparse gradients add into these, so no step allocates a layer n wide.
            tensor.grad = torch.zeros_like(tensor)
        for loss in islice(losses, settings.steps):
            loss.backward()
            adam.step()
            adam.zero_grad(set_to_none=False)
        adam.zero_grad()

    @torch.no_grad()
    def _write_vectors(self) -> None:
        self.embedding.write(np.arange(self.size), self.eval().embed().numpy())

    def vectors(self, nodes: Array) -> Array:
        return self.embedding.read(nodes)

    @torch.no_grad()
    def score(self, src: Array, dst: Array) -> Array:
        """The mean of both orders, since the graphs are undirected. A pair with an unknown node scores 0."""
        scores = np.zeros(len(src))
        for block in blocks(np.flatnonzero((src >= 0) & (dst >= 0))):
            u, v = (torch.from_numpy(self.vectors(rows[block])) for rows in (src, dst))
            scores[block] = (self.link(u, v, dst[block]) + self.link(v, u, src[block])).numpy() / 2
        return scores

    def candidates(self, src: int, k: int) -> Array:
        pool = self.network.pool
        return pool[np.argsort(-self.score(np.full(len(pool), src, np.int32), pool))[:k]]

    def drop(self, gone: Array) -> None:
        """Weights hold what they learned of a node and cannot give it up, so training starts again."""
        kept = diags_array(~np.pad(gone, (0, self.settings.nodes - len(gone))), dtype=np.float32)
        self.graphs = [(kept @ graph @ kept).tocsr().sorted_indices() for graph in self.graphs]
        with _repeatable(self.network.seed):
            self.build()
            self._write_vectors()

    def state(self) -> dict[str, Any]:
        graphs = [{"data": g.data, "indices": g.indices, "indptr": g.indptr} for g in self.graphs]
        return {
            "weights": {name: tensor.numpy().copy() for name, tensor in self.state_dict().items()},
            "graphs": {str(place): graph for place, graph in enumerate(graphs)},
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in state["weights"].items()})
        graphs, shape = (
            [state["graphs"][str(t)] for t in range(len(state["graphs"]))],
            (self.settings.nodes,) * 2,
        )
        self.graphs = [csr_array((g["data"], g["indices"], g["indptr"]), shape) for g in graphs]


class FromRows(nn.Module):
    """A linear layer on sparse adjacency rows."""

    def __init__(self, nodes: int, width: int) -> None:
        super().__init__()
        # Scaled for the few ones that a row holds. The usual 1/√n would leave all rows looking alike.
        self.weight = nn.Parameter(0.1 * torch.randn(nodes, width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, rows: csr_array) -> Tensor:
        ones, starts = long(rows.indices), long(rows.indptr[:-1])
        return embedding_bag(ones, self.weight, starts, mode="sum", sparse=True) + self.bias


class ToRows(nn.Module):
    """A layer that gives adjacency rows â, of which only the entries asked for are ever worked out."""

    def __init__(self, width: int, nodes: int, activation: Callable[[Tensor], Tensor], bias: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.01 * torch.randn(nodes, width))
        self.bias = nn.Parameter(torch.full((nodes,), bias))
        self.activation = activation

    def forward(self, hidden: Tensor, columns: Array) -> Tensor:
        """One entry of each row, before the activation."""
        return (hidden * take(self.weight, columns, sparse=True)).sum(1) + self._biases(columns)

    def error(self, hidden: Tensor, rows: csr_array, beta: float, size: int, rng: Generator) -> Tensor:
        """‖(â − a) ⊙ b‖², with b = β on links and 1 elsewhere, over the first `size` columns.

        That is ‖â‖² with a correction for each link. Past 1,024 columns a sample estimates ‖â‖², without bias.
        """
        columns = rng.choice(size, min(size, _COLUMNS), replace=False)
        sampled = self.activation(hidden @ take(self.weight, columns, sparse=True).T + self._biases(columns))
        owners, linked = rows.nonzero()
        links = self.activation(self(take(hidden, owners), linked))
        return sampled.square().sum() * size / len(columns) + (beta**2 * (links - 1) ** 2 - links**2).sum()

    def _biases(self, columns: Array) -> Tensor:
        return self.bias.index_select(0, long(columns))


def active(graph: csr_array) -> Array:
    """The rows that have a link."""
    return np.flatnonzero(np.diff(graph.indptr))


def batches(items: Array, size: int, rng: Generator) -> Iterator[Array]:
    """Epoch after epoch, each shuffled."""
    while len(items):
        yield from np.array_split(rng.permutation(items), -(-len(items) // size))


def blocks(items: Array) -> list[Array]:
    return [items[first : first + _BLOCK] for first in range(0, len(items), _BLOCK)]


def long(array: Array) -> Tensor:
    return torch.tensor(array, dtype=torch.int64)


def take(matrix: Tensor, rows: Array, sparse: bool = False) -> Tensor:
    """Some rows. The gradient of plain indexing is summed in an order that varies between runs."""
    return embedding(long(rows), matrix, sparse=sparse)


def product(symmetric: csr_array, dense: Tensor) -> Tensor:
    """A symmetric sparse matrix times a dense one."""
    return _Product.apply(symmetric, dense)


class _Product(torch.autograd.Function):
    """torch's own sparse product transposes and sorts the matrix on every backward pass."""

    @staticmethod
    def forward(context: Any, symmetric: csr_array, dense: Tensor) -> Tensor:
        context.symmetric = symmetric
        return torch.from_numpy(symmetric @ dense.detach().numpy())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.symmetric @ gradient.numpy())


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """One thread and a generator of its own. Decayed weights become denormal, which slows a CPU many times."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
