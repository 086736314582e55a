"""Retrofitting: each window moves its nodes toward their neighbours, and no further than their past allows.

    φₜ(v) ← (α_v·φₜ₋₁(v) + Σ_u β_vu·φₜ(u)) / (α_v + Σ_u β_vu),    β_vu = weight(v, u) / degree(v)

This is equation 2 of Saha, Williams, Hasan, Joty and Varberg, "Models for Capturing Temporal Smoothness in
Evolving Networks for Learning Latent Representation of Nodes" (2018). It only ever averages, so on a long
stream all vectors merge. The base embedding is therefore refitted from a decayed memory of pairs whenever
enough links are new, and rotated onto the old vectors so that the space stays put.
"""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from streamtemp.kernels.dense import BLOCK, rotation_onto, times
from streamtemp.kernels.graph import Graph
from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks
from streamtemp.kernels.retrofit import blend_neighbours, seed_newcomers
from streamtemp.models.memory import PairMemory
from streamtemp.models.model import Apply
from streamtemp.models.settings import BaseSettings
from streamtemp.models.vector import VectorModel
from streamtemp.stream.network import Network
from streamtemp.stream.snapshot import Snapshot
from streamtemp.stream.state import State

_ANCHORS = 50_000  # A rotation is fitted on at most so many nodes.


class RetrofitSettings(BaseSettings):
    alpha: Annotated[float, Field(gt=0, le=1e9)] | Literal["auto"] = "auto"
    sweeps: int = Field(3, ge=1, le=10_000)
    tolerance: float = Field(0, ge=0)
    refit: Annotated[float, Field(ge=0)] | Literal["never"] = 0.3
    half_life: float = Field(32, gt=0)


def retrofit(graph: Graph, prior: Array, alpha: Array, sweeps: int, tolerance: float = 0) -> Array:
    """Jacobi sweeps of equation 2, stopped early once no coordinate changes by more than the tolerance."""
    own = (alpha / (alpha + 1)).astype(np.float32)
    share = (1 - own) / graph.strengths
    vectors, spare = prior, None
    for _ in range(sweeps):
        out = np.empty_like(prior) if spare is None else spare
        sweep = partial(blend_neighbours, *graph, vectors, share, prior, own, out)
        over_blocks(sweep, graph.nodes, BLOCK)
        if tolerance and np.abs(out - vectors).max() <= tolerance:
            return out
        vectors, spare = out, None if vectors is prior else vectors
    return vectors


def _patience(pairs: float) -> float:
    """A refit of a large memory outweighs all other work, so it waits longer: 2.5 times at a million pairs."""
    return min(max(pairs / 160_000, 1), 9) ** 0.5  # type: ignore[no-any-return]


class Retrofit(VectorModel):
    schema = RetrofitSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "retrofit") -> None:
        super().__init__(network, settings, name)
        self._base = self.settings.embedder()
        self._memory = PairMemory(self.settings.half_life)
        self._degree = self.table("degree", (2,), np.float64)  # Decayed, and the memory's age at that time.

    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        memory, refit = self._memory, self.settings.refit
        if refit != "never" or snapshot.number == 1:
            memory.add(snapshot, self.network.nodes.count)
        else:
            memory.age += snapshot.elapsed / self.settings.half_life
        alpha = self._alpha(snapshot)
        if snapshot.number == 1 or (
            refit != "never" and memory.fresh >= refit * _patience(memory.pairs) * memory.pairs
        ):
            return self._refit(snapshot)

        prior = self.embedding.read(snapshot.nodes)
        seed_newcomers(*snapshot.links, prior, snapshot.new, self.key(snapshot, "newcomers") >> 1)
        vectors = retrofit(snapshot.links, prior, alpha, self.settings.sweeps, self.settings.tolerance)
        return lambda: self.embedding.write(snapshot.nodes, vectors)

    def _alpha(self, snapshot: Snapshot) -> Array:
        """How firmly each node holds to its past. A newcomer has none, and takes its neighbours' mean."""
        degree, record = snapshot.links.strengths, self._degree.values.take(snapshot.nodes, axis=0)
        past = record[:, 0] * np.exp2(record[:, 1] - self._memory.age)
        self._degree.values[snapshot.nodes, 0] = past + degree
        self._degree.values[snapshot.nodes, 1] = self._memory.age
        alpha = np.clip(past / degree, 0.1, 10) if self.settings.alpha == "auto" else self.settings.alpha
        return np.where(snapshot.new, 0, alpha)

    def _refit(self, snapshot: Snapshot) -> Apply:
        graph = self._memory.consolidate(self.network.nodes.size)
        old, degrees = self.embedding.values[: graph.nodes], graph.degrees
        vectors = self._base.fit(
            graph, old if snapshot.number > 1 else None, self.key(snapshot, "refit") >> 1
        )
        rotation, step = np.eye(self.settings.dim), graph.nodes // _ANCHORS + 1
        if snapshot.number > 1:
            firmness = np.sqrt(degrees[::step, None], dtype=np.float32)
            rotation = rotation_onto(vectors[::step], old[::step] * firmness)
        table = np.zeros(self.embedding.values.shape, np.float32)
        times(vectors, rotation, out=table[: graph.nodes])
        forgotten = np.flatnonzero(degrees == 0)
        table[forgotten] = old[forgotten]
        return self.embedding.replacement(table, changed=degrees > 0)

    def drop(self, gone: Array) -> None:
        self._memory.drop(gone)

    def state(self) -> State:
        return super().state() | {"memory": self._memory.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._memory.restore(state["memory"])
