"""The contract of a static embedding method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Parts, Share

Solution: TypeAlias = Callable[[slice, Array], Array]
"""Gives the vectors of some of a patch's nodes, times a rotation."""


@dataclass
class Patch:
    """One shard's nodes of a graph. Their neighbours are rows of any shard."""

    share: Share
    graph: Graph
    start: Array | None
    room: (
        Array  # Where the vectors will go. A block of it is the method's own until its vectors are asked for.
    )

    def __len__(self) -> int:
        return self.graph.nodes


class Embedder(BaseModel, ABC):
    """One graph in, vectors out. The fields are the method's settings; it keeps nothing between fits."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    shardable: ClassVar[bool] = False  # Whether `solve` takes several patches.

    dim: int = Field(64, ge=2, le=1024)

    @abstractmethod
    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        """Return a finite float32 matrix with a row of `dim` numbers for each node.

        `start` holds earlier vectors to continue from, with zeros for nodes that have none. A method may
        ignore it, and must not change it. The same arguments give the same bits on any number of threads.
        """

    def solve(self, patches: Parts[Patch], seed: int) -> Parts[Solution]:
        """Fit a graph that is given in patches."""
        whole = patches.whole()
        vectors = self.fit(whole.graph, whole.start, seed)
        return Parts(lambda rows, rotation: vectors[rows] @ rotation)
