"""The contract of a static embedding method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Parts, Share

Solution: TypeAlias = Callable[[slice, Array], Array]
"""Gives the vectors of some of a patch's nodes, times a rotation."""


@dataclass
class Patch:
    """One shard's nodes of a graph, with their edges. Their neighbours may be rows of any shard."""

    share: Share
    graph: Graph
    start: Array | None  # Earlier vectors to continue from.
    room: Array  # Where the vectors will go. A block of it is scratch space until its vectors are asked for.

    def __len__(self) -> int:
        return self.graph.nodes


class Embedder(BaseModel, ABC):
    """A static embedding method: one graph in, a vector for each node out.

    To write one, declare its settings as pydantic fields and implement `fit`. An embedder is frozen, and keeps nothing
    between fits. Once it is listed in `streamtemp.embedders.EMBEDDERS`, models take it as `base=NAME` and its
    settings as `base.FIELD`.

    Parameters
    ----------
    dim : int, default 64
        The length of a vector.

    Examples
    --------
    >>> class Smoothed(Embedder):
    ...     rounds: int = 2
    ...
    ...     def fit(self, graph, start=None, seed=0):
    ...         vectors = np.random.default_rng(seed).standard_normal((graph.nodes, self.dim), np.float32)
    ...         for _ in range(self.rounds):
    ...             vectors = unit_rows(graph.to_scipy() @ vectors)
    ...         return vectors
    >>> Smoothed(dim=8, rounds=3).fit(Graph.from_edges(3, [0, 1], [1, 2])).shape
    (3, 8)
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    shardable: ClassVar[bool] = False  # Whether `solve` takes several patches.

    dim: int = Field(64, ge=2, le=1024)

    @abstractmethod
    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        """Embed a graph. The same arguments give the same bits on any number of threads.

        Parameters
        ----------
        graph : Graph
            An undirected weighted graph in compressed sparse rows. Some nodes may have no edge.
        start : array of shape (graph.nodes, dim), optional
            Earlier vectors to continue from, with zeros for nodes that have none. A method may ignore them, and
            must not change them.
        seed : int
            The seed of every random draw.

        Returns
        -------
        array of shape (graph.nodes, dim)
            Finite float32 vectors, with zeros for the nodes without an edge.

        Raises
        ------
        SettingsError
            If the fit would need more memory than is free.
        """

    def quick(self) -> "Embedder":
        """The method with the least effort that serves for a fit from a good `start`. By default it is unchanged."""
        return self

    def solve(self, patches: Parts[Patch], seed: int) -> Parts[Solution]:
        """Fit a graph that is split over shards. Only a `shardable` method needs to override this."""
        whole = patches.whole()
        vectors = self.fit(whole.graph, whole.start, seed)
        return Parts(lambda rows, rotation: vectors[rows] @ rotation)


def unit_rows(vectors: Array) -> Array:
    """A copy in which each row has length 1, or stays zero."""
    lengths: Array = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
