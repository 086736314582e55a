"""The contract of a static embedding method."""

from abc import ABC, abstractmethod

from pydantic import BaseModel, ConfigDict, Field

from streamtemp.kernels.graph import Graph
from streamtemp.kernels.jit import Array


class Embedder(BaseModel, ABC):
    """One graph in, vectors out. The fields are the method's settings; it keeps nothing between fits."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    dim: int = Field(64, ge=2, le=1024)

    @abstractmethod
    def fit(self, graph: Graph, start: Array | None = None, seed: int = 0) -> Array:
        """Return a finite float32 matrix with a row of `dim` numbers for each node.

        `start` holds earlier vectors to continue from, with zeros for nodes that have none. A method may
        ignore it, and must not change it. The same arguments give the same bits on any number of threads.
        """
