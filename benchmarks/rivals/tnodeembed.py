"""tNodeEmbed (Singer, Guy and Radinsky, 2019): an LSTM over aligned node2vec vectors of the growing graph.

    Q_t = node2vec of all contacts up to t, with repeats as weights
    Q̃_t = Q_t·U·Vᵀ, where Q_tᵀ·Q̃_t−1 = U·Σ·Vᵀ
    f(v) = the last state of LSTM(Q̃₁(v), …, Q̃_T(v)), with zeros before v first appears
    p(u, v) = σ(w·ReLU(W·[f(u), f(v)] + b) + c)

It is trained by cross-entropy on the links so far, and on as many random pairs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import softplus

from benchmarks.rivals.rival import Rival, RivalSettings, batches, blocks, take
from streamtemp import Snapshot
from streamtemp.embedders.node2vec import Node2Vec
from streamtemp.models.embedding.alignment import embed_next
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array


class TNodeEmbedSettings(RivalSettings):
    walks: int = Field(10, ge=1, le=1000, description="node2vec's walks from each node.")
    length: int = Field(80, ge=2, le=1000, description="Nodes in each of them.")
    batch: int = Field(256, ge=1, description="Links in a step, each beside a random pair.")


class TNodeEmbed(Rival):
    """Its one graph holds all contacts so far, and `history` bounds the LSTM's input."""

    schema = TNodeEmbedSettings

    def __init__(self, network: Any, settings: Any = None, name: str = "tnodeembed") -> None:
        super().__init__(network, settings, name)
        self.aligned = self.table("aligned", (self.settings.history, self.settings.dim))

    def build(self) -> None:
        dim = self.settings.dim
        self.lstm = nn.LSTM(dim, dim, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * dim, dim), nn.ReLU(), nn.Linear(dim, 1))

    def remember(self, snapshot: Snapshot) -> None:
        self.graphs = [sum(self.graphs, self.contacts(snapshot))]
        known, past = self.graphs[0][: self.size], self.aligned.values[: self.size]
        graph = Graph(known.indptr.astype(np.int64), known.indices.astype(np.int32), known.data)
        base = Node2Vec(**self.settings.model_dump(include={"dim", "walks", "length"}))
        seed = self.key(snapshot, "node2vec") >> 1
        vectors = embed_next(base, graph, past[:, -1], seed, warm=False, unit=False, align=True)
        self.aligned.write(np.arange(self.size), np.concatenate([past[:, 1:], vectors[:, None]], 1))

    def encode(self, rows: Array) -> Tensor:
        return self.lstm(torch.from_numpy(self.aligned.values[rows]))[0][:, -1]

    def losses(self, rng: Generator) -> Iterator[Tensor]:
        (graph,) = self.graphs
        for links in batches(np.transpose(graph.nonzero()), self.settings.batch, rng):
            pairs = np.concatenate([links, rng.integers(self.size, size=links.shape)])
            rows, places = np.unique(pairs, return_inverse=True)
            ends, (src, dst) = take(self.encode(rows), places.reshape(pairs.shape)), pairs.T
            logits = self.link(ends[:, 0], ends[:, 1], dst)
            yield softplus(logits * torch.from_numpy(1 - 2 * np.sign(graph[src, dst]))).mean()

    def embed(self) -> Tensor:
        return torch.cat([self.encode(block) for block in blocks(np.arange(self.size))])

    def link(self, sources: Tensor, targets: Tensor, dst: Array) -> Tensor:
        return self.head(torch.cat([sources, targets], 1))[:, 0]
