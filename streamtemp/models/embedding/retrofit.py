"""Retrofitting: each window moves its nodes toward their neighbours, and no further than their past allows.

    φₜ(v) ← (α_v·φₜ₋₁(v) + Σ_u β_vu·φₜ(u)) / (α_v + Σ_u β_vu),    β_vu = weight(v, u) / degree(v)

This is equation 2 of Saha, Williams, Hasan, Joty and Varberg, "Models for Capturing Temporal Smoothness in
Evolving Networks for Learning Latent Representation of Nodes" (2018). It only ever averages, so on a long
stream all vectors merge. The base embedding is therefore refitted from a decayed memory of pairs whenever
enough links are new, and rotated onto the old vectors so that the space stays put.
"""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from streamtemp.graph.network import Network
from streamtemp.models.embedding.newcomers import seed_newcomers
from streamtemp.models.embedding.pair_memory import NeighbourLists, PairMemory
from streamtemp.models.embedding.refit import refitted
from streamtemp.models.embedding.vector_model import VectorModel
from streamtemp.models.model import Apply
from streamtemp.models.settings import BaseSettings
from streamtemp.numeric.arrays import State, with_room
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.dense import BLOCK
from streamtemp.numeric.jit import Array
from streamtemp.numeric.sparse import blend_neighbours
from streamtemp.numeric.threads import over_blocks
from streamtemp.windows.snapshot import Snapshot


class RetrofitSettings(BaseSettings):
    alpha: Annotated[float, Field(gt=0, le=1e9)] | Literal["auto"] = "auto"
    sweeps: int = Field(3, ge=1, le=10_000)
    tolerance: float = Field(0, ge=0)
    refit: Annotated[float, Field(ge=0)] | Literal["never"] = 0.3
    half_life: float = Field(32, gt=0)


def retrofit(
    graph: Graph, prior: Array, alpha: Array, sweeps: int, tolerance: float = 0, room: Array | None = None
) -> Array:
    """Jacobi sweeps of equation 2, stopped early once no coordinate changes by more than the tolerance.

    The sweeps take turns in `room`, two matrices like the prior.
    """
    own = (alpha / (alpha + 1)).astype(np.float32)
    share = (1 - own) / graph.strengths
    room = np.empty((2, *prior.shape), np.float32) if room is None else room
    vectors = prior

    def sweep(i: int, j: int) -> None:
        blend_neighbours(
            graph.indptr[i : j + 1], *graph[1:], before, share[i:j], prior[i:j], own[i:j], vectors[i:j]
        )

    for turn in range(sweeps):
        before, vectors = vectors, room[turn % 2]
        over_blocks(sweep, graph.nodes, BLOCK)
        if tolerance and np.abs(vectors - before).max() <= tolerance:
            break
    return vectors


def _patience(pairs: float) -> float:
    """A refit of a large memory outweighs all other work, so it waits longer: 2.5 times at a million pairs."""
    return min(max(pairs / 160_000, 1), 9) ** 0.5  # type: ignore[no-any-return]


class Retrofit(VectorModel):
    schema = RetrofitSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "retrofit") -> None:
        super().__init__(network, settings, name)
        self._base = self.settings.embedder()
        self._memory = PairMemory(self.settings.half_life, network.memory(name, NeighbourLists))
        self._room = np.zeros((0, self.settings.dim), np.float32)  # Kept, because fresh pages are slow.
        self._degree = self.table("degree", (2,), np.float64)  # Decayed, and the memory's age at that time.

    @property
    def shardable(self) -> bool:
        return bool(self._base.shardable)

    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        memory, refit = self._memory, self.settings.refit
        if refit != "never" or snapshot.number == 1:
            memory.add(snapshot, self.network.nodes.count)
        else:
            memory.age += snapshot.elapsed / self.settings.half_life
        alpha = self._alpha(snapshot)
        due = refit != "never" and memory.fresh >= refit * _patience(memory.pairs) * memory.pairs
        if memory.fresh and (due or snapshot.number == 1):
            memory.fold(self.network.nodes.size)
            if memory.pairs:  # All of them may have faded.
                return self._refit(snapshot)

        nodes, links = snapshot.nodes, snapshot.links
        self._room = with_room(self._room, 3 * len(nodes))
        room = self._room[: 3 * len(nodes)].reshape(3, len(nodes), -1)
        prior = self.embedding.read(nodes, out=room[2])
        seed_newcomers(*links, prior, snapshot.new, self.key(snapshot, "newcomers") >> 1)
        vectors = retrofit(links, prior, alpha, self.settings.sweeps, self.settings.tolerance, room)
        return lambda: self.embedding.write(nodes, vectors)

    def _refit(self, snapshot: Snapshot) -> Apply:
        key = self.key(snapshot, "refit") >> 1
        swap = refitted(self.embedding, self._base, self._memory.lists, snapshot.number > 1, key)
        if snapshot.weight is None or not snapshot.new.any():
            return swap

        def apply() -> None:
            """A newcomer's links may all be too light for the memory, which leaves it without a vector."""
            swap()
            vectors = self.embedding.read(snapshot.nodes)
            if (blank := snapshot.new & ~vectors.any(axis=1)).any():
                seed_newcomers(*snapshot.links, vectors, blank, key)
                self.embedding.write(snapshot.nodes[blank], vectors[blank])

        return apply

    def _alpha(self, snapshot: Snapshot) -> Array:
        """How firmly each node holds to its past. A newcomer has none, and takes its neighbours' mean."""
        degree, record = snapshot.links.strengths, self._degree.read(snapshot.nodes)
        past = record[:, 0] * np.exp2(record[:, 1] - self._memory.age)
        record[:, 0], record[:, 1] = past + degree, self._memory.age
        self._degree.write(snapshot.nodes, record)
        alpha = np.clip(past / degree, 0.1, 10) if self.settings.alpha == "auto" else self.settings.alpha
        return np.where(snapshot.new, 0, alpha)

    def drop(self, gone: Array) -> None:
        self._memory.drop(gone)

    def state(self) -> State:
        return super().state() | {"memory": self._memory.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._memory.restore(state["memory"])
