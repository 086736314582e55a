"""DTINE on a stream: each window moves its nodes' features, trains the encoder a little, and encodes them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from streamtemp.embedders.deepwalk import DeepWalk
from streamtemp.errors import require
from streamtemp.graph.network import Network
from streamtemp.models.dtine.aggregation import Edges, advance, strength
from streamtemp.models.dtine.history import History
from streamtemp.models.dtine.recent_pairs import RecentPairs
from streamtemp.models.dtine.settings import DTINESettings
from streamtemp.models.embedding.alignment import embed_next
from streamtemp.models.embedding.newcomers import seed_newcomers
from streamtemp.models.embedding.pair_memory import PairMemory
from streamtemp.models.embedding.refit import remember_window
from streamtemp.models.embedding.vector_model import VectorModel
from streamtemp.models.model import Apply
from streamtemp.numeric.arrays import State, distinct
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot

_FEW_NODES = 2000  # Up to this many, a refit at full effort takes under a second.
_REFRESHED = 256  # A window encodes at least this many rows anew, beside its own.

if TYPE_CHECKING:
    from streamtemp.models.dtine.trainer import Trainer


class DTINE(VectorModel):
    """Features that follow each node's neighbourhood, and an LSTM with attention over their history.

    Each window moves the features U of its nodes toward their neighbours' at one hop, weighted by attention, and at
    two hops. A node's vector is read from its last T features, and the reader is trained on random walks::

        U(i) ← U(i) + η·(β₀·Σ_j α_ij·(U(j) − U(i)) + (1 − β₀)·mean_k (U(k) − U(i)))
        vector(i) = attention(LSTM(U¹(i), …, Uᵀ(i)))

    The paper embeds its first snapshot once. Here that base is refitted whenever enough links are new, as in
    `Retrofit`. The equations are reconstructed from a summary of the paper; docs/dtine.md says how sure each is.

    Settings
    --------
    dim, scorer, base, refit, half_life
        As for `Retrofit`, but the base is `node2vec`.
    quick_refits
        Whether refits of over 2,000 nodes, which start from the last vectors, take less effort than the first fit.
    eta, beta0, anchor, novelty, one_hop, two_hop
        How the features move.
    temporal, history, recency
        The LSTM, which needs torch, and what it reads.
    objective, steps, batch, walk, negatives, rate, weight_decay, device
        Its training. `DTINESettings` gives each setting's default and meaning.

    References
    ----------
    Gong, Ji, Xie, Gao and Qin, "Exploring Temporal Information for Dynamic Network Embedding", IEEE TKDE, 2020.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "dtine", settings={"dim": 4, "temporal": False})
    >>> _ = engine.push(list("abcabd"), list("bcacda"), [0, 1, 2, 3600, 3601, 3602]) + engine.flush()
    >>> engine.vectors(["a", "d"]).shape
    (2, 4)
    """

    schema = DTINESettings

    def __init__(self, network: Network, settings: Any = None, name: str = "dtine") -> None:
        super().__init__(network, settings, name)
        settings = self.settings
        self.history = History(self, settings.history if settings.temporal else 1, settings.dim)
        self._base = settings.embedder()
        self._memory = PairMemory(settings.half_life)
        self._contacts = RecentPairs(settings.history)
        self._next_refreshed = 0
        self._trainer: Trainer | None = None
        if settings.temporal:
            require("torch", "torch")
            from streamtemp.models.dtine import trainer

            self._trainer = trainer.Trainer(settings, self.history)

    def strength(self, edges: Edges) -> Array:
        """The strength of each sampled edge, by equation 1: common/degree + influence·(1 + persistence).

        This is the least certain part of the reconstruction. Override it to try another reading of the paper.
        """
        return strength(edges)

    def embed(self, snapshot: Snapshot, train: bool) -> Apply:
        settings, history, trainer, rows = self.settings, self.history, self._trainer, snapshot.nodes
        if trainer and train and settings.forecasting:
            trainer.train(snapshot, self.key(snapshot, "walks"))
        refitted = self._update_base(snapshot)
        past, key = self._contacts.add(snapshot), self.key(snapshot, "samples")
        # Another edge strength is written for numpy, and so stays on the host.
        if trainer and trainer.inputs.is_copy and type(self).strength is DTINE.strength:
            trainer.advance(snapshot, past, key, refitted)
        else:
            features = advance(history.latest(rows), snapshot.graph, past, settings, key, self.strength)
            history.append(rows, features, settings.anchor)
            if trainer:
                trainer.follow(rows, refitted)
        if trainer and train and not settings.forecasting:
            trainer.train(snapshot, self.key(snapshot, "walks"))

        encode = trainer.encode if trainer else history.latest
        if refitted:
            table = np.zeros(self.embedding.values.shape, np.float32)
            known = history.lengths(np.arange(self.network.nodes.size)) > 0
            table[np.flatnonzero(known)] = encode(np.flatnonzero(known))
            return self.embedding.replacement(table, changed=known)
        if trainer and train:
            rows = distinct(np.concatenate([rows, self._stale(max(len(rows), _REFRESHED))]))
        vectors = encode(rows)
        return lambda: self.embedding.write(rows, vectors)

    def _update_base(self, snapshot: Snapshot) -> bool:
        """Give every node of the window a base vector. Says whether those of all nodes were refitted."""
        memory, nodes, base = self._memory, self.network.nodes, self.history.base
        if due := remember_window(memory, snapshot, nodes.count, self.settings):
            memory.fold(nodes.size)
            graph = memory.lists.whole().graph
            old, seed = base.values[: graph.nodes], self.key(snapshot, "refit") >> 1
            remembered, method = np.flatnonzero(graph.degrees), self._base
            if self.settings.quick_refits and len(remembered) > _FEW_NODES and old.any():
                method = method.quick()
            if self._trainer and self._trainer.inputs.is_copy and isinstance(method, DeepWalk):
                method = self._trainer.on_device(method)
            vectors = embed_next(method, graph, old, seed, warm=True, unit=True, align=True)
            base.write(remembered, vectors[remembered])

        vectors = base.read(snapshot.nodes)
        missing = vectors[:, 0] == 0  # One column rules out most rows, far faster than all would.
        missing[missing] = ~vectors[missing].any(axis=1)
        if missing.any():
            seed_newcomers(*snapshot.links, vectors, missing, self.key(snapshot, "newcomers") >> 1)
            normalise(seeded := vectors[missing])
            base.write(snapshot.nodes[missing], seeded)
        return due

    def _stale(self, count: int) -> Array:
        """The next known nodes in rotation, to be encoded again: their vectors were made by older weights."""
        size = self.network.nodes.size
        rows = ((self._next_refreshed + np.arange(min(count, size))) % size).astype(np.int32)
        self._next_refreshed = (self._next_refreshed + len(rows)) % size
        known: Array = rows[self.history.lengths(rows) > 0]
        return known

    def drop(self, gone: Array) -> None:
        self._memory.drop(gone)
        self._contacts.drop(gone)
        if self._trainer:
            self._trainer.inputs.expire()

    def drop_pairs(self) -> None:
        self._memory.keep(self.network.seen.joins)

    def merge_nodes(self, aliases: Array, into: Array) -> None:
        self._memory.merge_nodes(aliases, into, self.network.nodes.size)

    def state(self) -> State:
        return super().state() | {
            "memory": self._memory.state(),
            "contacts": self._contacts.state(),
            "next_refreshed": self._next_refreshed,
            "encoder": self._trainer.state() if self._trainer else None,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._memory.restore(state["memory"])
        self._contacts.restore(state["contacts"])
        self._next_refreshed = state["next_refreshed"]
        if self._trainer:
            self._trainer.restore(state["encoder"])
