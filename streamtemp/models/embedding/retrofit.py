"""Retrofitting: each window moves the vectors of its own nodes toward those of their neighbours."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from streamtemp.graph.network import Network
from streamtemp.models.embedding.newcomers import seed_newcomers
from streamtemp.models.embedding.pair_memory import NeighbourLists, PairMemory
from streamtemp.models.embedding.refit import RefitSettings, refitted, remember_window
from streamtemp.models.embedding.vector_model import VectorModel
from streamtemp.models.model import Apply
from streamtemp.numeric.arrays import State, with_room
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.dense import BLOCK
from streamtemp.numeric.jit import Array
from streamtemp.numeric.sparse import blend_neighbours
from streamtemp.numeric.threads import over_blocks
from streamtemp.windows.snapshot import Snapshot


class RetrofitSettings(RefitSettings):
    """The settings that `Retrofit` describes."""

    alpha: Annotated[float, Field(gt=0, le=1e9)] | Literal["auto"] = "auto"
    sweeps: int = Field(3, ge=1, le=10_000)
    tolerance: float = Field(0, ge=0)


def mix(graph: Graph, vectors: Array, share: Array, prior: Array, own: Array, out: Array) -> None:
    """Set out[v] = own[v]·prior[v] + share[v]·Σ_u weight(v, u)·vectors[u], on all threads."""
    (indptr, ends, weights), share, own = graph, np.asarray(share, np.float32), np.asarray(own, np.float32)

    def block(i: int, j: int) -> None:
        blend_neighbours(
            indptr[i : j + 1], ends, weights, vectors, share[i:j], prior[i:j], own[i:j], out[i:j]
        )

    over_blocks(block, len(out), 4 * BLOCK)


def retrofit(
    graph: Graph, prior: Array, alpha: Array, sweeps: int, tolerance: float = 0, room: Array | None = None
) -> Array:
    """Jacobi sweeps of the equation in `Retrofit`, from the vectors `prior`, with an `alpha` for each node.

    They stop early once no coordinate changes by more than the tolerance. `room` is optional scratch space: two
    matrices like the prior, one of which is returned.
    """
    own = (alpha / (alpha + 1)).astype(np.float32)
    share = (1 - own) / graph.strengths
    room = np.empty((2, *prior.shape), np.float32) if room is None else room
    vectors = prior
    for turn in range(sweeps):
        before, vectors = vectors, room[turn % 2]
        mix(graph, before, share, prior, own, vectors)
        if tolerance and np.abs(vectors - before).max() <= tolerance:
            break
    return vectors


def _patience(pairs: float) -> float:
    """How much longer a large memory waits for its costly refit: from 1 at 160,000 pairs up to 3."""
    return min(max(pairs / 160_000, 1), 9) ** 0.5  # type: ignore[no-any-return]


class Retrofit(VectorModel):
    """Node vectors that move toward their neighbours in each window, and are refitted now and then.

    A window's nodes take a few sweeps of equation 2 of the paper, which weighs a node's past against the mean of
    its neighbours::

        φₜ(v) ← (α_v·φₜ₋₁(v) + Σ_u β_vu·φₜ(u)) / (α_v + Σ_u β_vu),    β_vu = weight(v, u) / degree(v)

    That only ever averages, so on a long stream all vectors would merge. The base embedding is therefore refitted
    from a decayed memory of pairs whenever enough links are new, and rotated onto the old vectors.

    Settings
    --------
    dim, scorer, base
        The length of a vector (64); `cosine` or `hadamard`; and the static method (`spectral`).
    alpha : float or "auto"
        α. By default it is the node's decayed past degree over its degree in this window, within [0.1, 10].
    sweeps, tolerance
        The sweeps in a window (3), which stop early if no coordinate moves by more than the tolerance (0).
    refit : float or "never"
        Refit when the links since the last fit reach this share of the memory (0.3).
    half_life : float
        The memory's half-life in windows (32).

    References
    ----------
    Saha, Williams, Hasan, Joty and Varberg, "Models for Capturing Temporal Smoothness in Evolving Networks for
    Learning Latent Representation of Nodes", 2018.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "retrofit", settings={"dim": 4})
    >>> _ = engine.push(list("abcabd"), list("bcacda"), [0, 1, 2, 3600, 3601, 3602]) + engine.flush()
    >>> engine.vectors(["a", "d"]).shape
    (2, 4)
    """

    schema = RetrofitSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "retrofit") -> None:
        super().__init__(network, settings, name)
        self._base = self.settings.embedder()
        lists = network.partitioned(name, "memory", NeighbourLists)
        self._memory = PairMemory(self.settings.half_life, lists)
        self._room = np.zeros((0, self.settings.dim), np.float32)  # Reused, since new pages are slow.
        self._degree = self.table("degree", (2,), np.float64)  # Decayed degree, and the age it dates from.

    @property
    def shardable(self) -> bool:
        return bool(self._base.shardable)

    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        memory, patience = self._memory, _patience(self._memory.pairs)
        due = remember_window(memory, snapshot, self.network.nodes.count, self.settings, patience)
        alpha = self._alpha(snapshot)
        if due and memory.fresh:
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
        """Update the decayed degrees, and return each node's α. A newcomer's is 0, since it has no past."""
        degree, record = snapshot.links.strengths, self._degree.read(snapshot.nodes)
        past = record[:, 0] * np.exp2(record[:, 1] - self._memory.age)
        record[:, 0], record[:, 1] = past + degree, self._memory.age
        self._degree.write(snapshot.nodes, record)
        alpha = np.clip(past / degree, 0.1, 10) if self.settings.alpha == "auto" else self.settings.alpha
        return np.where(snapshot.new, 0, alpha)

    def drop(self, gone: Array) -> None:
        self._memory.drop(gone)

    def drop_pairs(self) -> None:
        self._memory.keep(self.network.seen.joins)

    def retract_pairs(self, src: Array, dst: Array) -> None:
        apart = ~self.network.seen.holds(dst, src)
        self._memory.remove(src[apart], dst[apart])

    def merge_nodes(self, aliases: Array, into: Array) -> None:
        self._memory.merge_nodes(aliases, into, self.network.nodes.size)

    def state(self) -> State:
        return super().state() | {"memory": self._memory.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._memory.restore(state["memory"])
