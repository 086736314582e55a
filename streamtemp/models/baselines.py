"""Three rules that only count. They are scored beside every model, on the same samples."""

from typing import Any

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.graph.node_table import NodeTable
from streamtemp.graph.nodes import DST
from streamtemp.graph.seen import NEVER
from streamtemp.ingest.times import SECOND
from streamtemp.models.model import Apply, Model, StagedModel
from streamtemp.numeric.jit import Array, kernel
from streamtemp.windows.snapshot import Snapshot


class EdgeBank(Model):
    """Scores 1 for a pair that has been seen before, and 0 for any other. It has no settings.

    References
    ----------
    Poursafaei, Huang, Pelrine and Rabbany, "Towards Better Evaluation for Dynamic Link Prediction", NeurIPS 2022.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "edgebank")
    >>> _ = engine.push(["ann", "bob", "cy", "ann"], ["x", "y", "y", "z"], [0, 1, 2, 3]) + engine.flush()
    >>> engine.score(["ann", "ann"], ["x", "y"]).tolist()
    [1.0, 0.0]
    """

    shardable = True

    def learn(self, snapshot: Snapshot, train: bool = True) -> None:
        """The engine's own set of seen pairs is all that this needs."""

    def score(self, src: Array, dst: Array) -> Array:
        return self.network.seen.holds(src, dst).astype(np.float64)

    def candidates(self, src: int, k: int) -> Array:
        return np.concatenate([_past(self.network, src), self.network.pool[:k]])


class Recency(Model):
    """Ranks a source's own past destinations first, latest first, and then all others by their latest event.

    With `age` the seconds since the pair's last contact, or else since anyone reached the destination::

        score = (1 if the pair has been seen, else 0) + 1 / (2 + log(1 + age))

    It has no settings.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "recency")
    >>> _ = engine.push(["ann", "bob", "cy", "ann"], ["x", "y", "y", "z"], [0, 1, 2, 3]) + engine.flush()
    >>> [node for node, score in engine.recommend("ann", 3)]
    ['z', 'x', 'y']
    """

    shardable = True

    def __init__(self, network: Network, settings: Any = None, name: str = "recency") -> None:
        super().__init__(network, settings, name)
        self._reached = self.table("reached", (), np.int64)  # Microseconds since _LONG_AGO; 0 means never.

    def learn(self, snapshot: Snapshot, train: bool = True) -> None:
        self._reached.raise_to(snapshot.arcs.dst, snapshot.arcs.time - _LONG_AGO, snapshot.end - _LONG_AGO)

    def score(self, src: Array, dst: Array) -> Array:
        contact = self.network.seen.last_contact(src, dst)
        seen = contact != NEVER
        last = np.where(seen, contact, self._reached.read(dst) + _LONG_AGO)
        scores: Array = seen + 1 / (2 + np.log1p(np.abs(self.network.now - last) / SECOND))
        return scores

    def candidates(self, src: int, k: int) -> Array:
        return np.concatenate([_past(self.network, src), _highest(self._reached, k)])

    def merge_nodes(self, aliases: Array, into: Array) -> None:
        self._reached.raise_to(into, self._reached.read(aliases))


class Popularity(StagedModel):
    """Ranks destinations by how much they have been reached lately, the same for every source.

    Every engine uses it for sources that it does not know. It has no settings. Each event casts its weight as votes,
    which halve every two windows::

        score(v) = Σ over the events that reached v of votes · 2^(−windows since / 2)

    No one source can decide the result. In a window, a pair's events count as two at most, and a source's votes are
    scaled down to at most 16 times those of the median source.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "popularity")
    >>> _ = engine.push(["ann", "bob", "cy", "ann"], ["x", "y", "y", "z"], [0, 1, 2, 3]) + engine.flush()
    >>> engine.recommend("a stranger", 1)
    [('y', 2.0)]
    """

    shardable = True
    HALF_LIFE = 2

    def __init__(self, network: Network, settings: Any = None, name: str = "popularity") -> None:
        super().__init__(network, settings, name)
        # log₂ of the count, plus the half-lives so far, plus _HEADROOM. So a count fades without being written.
        self._level = self.table("level", (), np.float64)
        self._leaders: dict[int, Array] = {}  # The top destinations by list size, until the next window.

    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        counts = _votes(snapshot)
        reached = counts > 0
        rows = snapshot.nodes[reached]
        levels = np.log2(counts[reached] + self._counts(rows, snapshot.clock)) + self._zero(snapshot.clock)

        def apply() -> None:
            self._level.write(rows, levels)
            self._leaders = {}

        return apply

    def score(self, src: Array, dst: Array) -> Array:
        return self._counts(dst, self.network.clock)

    def candidates(self, src: int, k: int) -> Array:
        size = 1 << k.bit_length()  # Rounded up, so that few lists are kept.
        if size not in self._leaders:
            self._leaders[size] = _highest(self._level, size)
        return self._leaders[size]

    def merge_nodes(self, aliases: Array, into: Array) -> None:
        rows, places = np.unique(into, return_inverse=True)
        counts = np.bincount(places, self._counts(aliases, clock := self.network.clock)) + self._counts(
            rows, clock
        )
        self._level.write(rows[counts > 0], np.log2(counts[counts > 0]) + self._zero(clock))

    def drop(self, gone: Array) -> None:
        self._leaders = {}

    def _zero(self, clock: float) -> float:
        return clock / self.HALF_LIFE + _HEADROOM

    def _counts(self, rows: Array, clock: float) -> Array:
        levels = self._level.read(rows)
        counts: Array = np.exp2(np.maximum(levels - self._zero(clock), -1000)) * (levels > 0)
        return counts


_MOST_A_PAIR, _MOST_A_SOURCE = 2, 16
_LONG_AGO = -(2**60)
_HEADROOM = 256  # Keeps the level of the smallest weight above 0, which means never reached.


def _votes(snapshot: Snapshot) -> Array:
    """The votes that a window casts for each of its nodes."""
    src, dst, nodes, copies = (
        snapshot.local_src,
        snapshot.local_dst,
        len(snapshot.nodes),
        1 + snapshot.undirected,
    )
    if snapshot.undirected:
        src, dst = np.concatenate([src, dst]), np.concatenate([dst, src])
    votes = _repeat_shares(nodes, src, dst)
    if snapshot.weight is not None:
        votes *= np.tile(snapshot.weight, copies)
    cast = np.bincount(src, votes, nodes)
    voters = cast[cast > 0]
    voters.partition(middle := (len(voters) - 1) // 2)
    if voters.max() > (most := _MOST_A_SOURCE * voters[middle]):
        votes *= (most / np.maximum(cast, most)).take(src)
    if snapshot.time[0] < snapshot.start:  # A late event has faded already.
        windows = np.maximum(snapshot.start - snapshot.time, 0) / (snapshot.end - snapshot.start)
        votes *= np.tile(np.exp2(-np.minimum(windows / Popularity.HALF_LIFE, 64)), copies)
    return np.bincount(dst, votes, nodes)


@kernel
def _repeat_shares(nodes: int, src: Array, dst: Array) -> Array:
    """For each event, the share that counts: less than 1 if its pair has more than `_MOST_A_PAIR` events."""
    heads, links = (
        np.full(nodes, -1, np.int32),
        np.empty(len(src), np.int32),
    )  # A list of each source's events.
    for event in range(len(src)):
        links[event], heads[src[event]] = heads[src[event]], event
    shares, repeats, own = np.ones(len(src)), np.zeros(nodes, np.int32), np.empty(len(src), np.int32)
    for source in range(nodes):
        event, size = heads[source], 0
        while event >= 0:
            own[size], event, size = event, links[event], size + 1
        if size > _MOST_A_PAIR:
            for i in range(size):
                repeats[dst[own[i]]] += 1
            for i in range(size):
                shares[own[i]] = min(_MOST_A_PAIR / repeats[dst[own[i]]], 1.0)
            for i in range(size):
                repeats[dst[own[i]]] = 0
    return shares


def _past(network: Network, source: int) -> Array:
    return network.seen.destinations(np.array([source], np.int32))[1]


def _highest(table: NodeTable, k: int) -> Array:
    """The k destinations with the highest values. Among equals the lower row wins, on any number of shards."""
    rows, values = map(np.concatenate, zip(*table.parts.ask(_highest_here, k), strict=True))
    best: Array = rows[np.lexsort((rows, -values))[:k]]
    return best


def _highest_here(table: NodeTable, k: int) -> tuple[Array, Array]:
    pool = table.nodes.members(DST)
    if k < len(pool):
        values = table.values[pool]
        least = np.partition(values, -k)[-k]
        pool = np.concatenate([pool[values > least], np.sort(pool[values == least])[:k]])
    return table.nodes.share.rows(pool), table.values[pool]
