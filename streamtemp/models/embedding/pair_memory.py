"""A weighted graph of all recent links, in which old ones fade. The base embedding is refitted from it."""

from collections.abc import Callable

import numpy as np

from streamtemp.numeric.arrays import State, distinct_pairs, pair_keys, spans, with_room
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.dense import BLOCK
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.parts import Parts, Share, total
from streamtemp.numeric.primitives import prefetch, sort
from streamtemp.numeric.threads import over_blocks
from streamtemp.windows.snapshot import Snapshot

_FAINT = 2.0**-10  # A pair that has faded to this share of the usual link is forgotten.
_PAIRS_A_NODE = 128  # Beyond this average, the weakest pairs are forgotten.
_GRAIN = 19  # Histograms ignore this many low bits of a weight, which leaves 16 bins for each doubling.
_LINK = {"src": np.int32, "dst": np.int32, "weight": np.float32, "age": np.float64}
_AHEAD = 16


class NeighbourLists:
    """One shard's part of the memory: its nodes' sorted neighbour lists, and new links that wait to join them."""

    def __init__(self, share: Share) -> None:
        self.share = share
        self.graph = Graph(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
        self._links: dict[str, Array] = {name: np.zeros(0, kind) for name, kind in _LINK.items()}
        self._waiting = 0

    def __len__(self) -> int:
        return self.graph.nodes

    def add(self, src: Array, dst: Array, weight: Array, age: float) -> None:
        start, self._waiting = self._waiting, self._waiting + len(src)
        for name, values in zip(_LINK, (src, dst, weight, age), strict=True):
            self._links[name] = with_room(self._links[name], self._waiting)
            self._links[name][start : self._waiting] = values

    def fresh_weights(self) -> Array:
        """The histogram of the waiting links, each counted in one shard alone."""
        links = self.state()["links"]
        return _histogram(links["weight"][self.share.places(links["src"]) >= 0])

    def weights(self) -> Array:
        """The histogram of the weights in the lists."""
        return _histogram(self.graph.weights)

    def fold(self, size: int, age: float, fade: float, floor: float) -> int:
        """Fade the lists, add the waiting links as they stand at this age, and return the number of entries."""
        links, nodes, old = self.state()["links"], self.share.size(size), self.graph
        faded = links["weight"] * np.exp2(links["age"] - age, dtype=np.float32)
        ends = np.stack([links["src"], links["dst"]])
        starts, keys = group(nodes, self.share.places(ends), ends[::-1], faded)
        indptr = np.pad(old.indptr, (0, nodes - old.nodes), "edge")

        def block(i: int, j: int) -> tuple[Array, Array, Array]:
            return merge(indptr[i : j + 1], old.indices, old.weights, fade, starts[i : j + 1], keys, floor)

        degrees, indices, weights = map(np.concatenate, zip(*over_blocks(block, nodes, BLOCK), strict=True))
        np.cumsum(degrees, out=indptr[1:])
        self.graph, self._waiting = Graph(indptr, indices, weights), 0
        self._links = {name: column[:0].copy() for name, column in links.items()}
        return len(indices)

    def mass(self, usual: float, start: int, stop: int) -> float:
        """The total weight of the lists from `start` to `stop`, counting no edge as more than `usual`."""
        weights = self.graph.weights[self.graph.indptr[start] : self.graph.indptr[stop]]
        return float(np.minimum(weights, usual).sum(dtype=np.float64))

    def drop(self, gone: Array) -> None:
        self.keep(lambda src, dst: ~(gone[src] | gone[dst]))

    def remove(self, keys: Array) -> None:
        """Remove the pairs with these keys, which has each both ways. In the lists they weigh 0 until the next fold."""
        self._keep_waiting(lambda src, dst: ~np.isin(pair_keys(src, dst), keys))
        src, entries = self._entries_of(np.unique(keys >> 32))
        self.graph.weights[entries[np.isin(pair_keys(src, self.graph.indices[entries]), keys)]] = 0

    def touching(self, marked: Array, age: float) -> tuple[Array, ...]:
        """The links with a row that is true in `marked`, each from one shard alone. The lists are of this age."""
        links, (src, entries) = self.state()["links"], self._entries_of(np.flatnonzero(marked))
        dst = self.graph.indices[entries]
        listed = src, dst, self.graph.weights[entries], np.full(len(src), age)
        once = ~marked[dst] | (src < dst)
        waiting = (marked[links["src"]] | marked[links["dst"]]) & self.share.holds(links["src"])
        return tuple(
            np.append(own[once], links[name][waiting]) for own, name in zip(listed, _LINK, strict=True)
        )

    def _entries_of(self, rows: Array) -> tuple[Array, Array]:
        """The entries in the lists of those rows that this shard has, each with its row."""
        places = self.share.places(rows)
        own = (places >= 0) & (places < self.graph.nodes)
        owners, entries = spans(self.graph.indptr[places[own]], self.graph.indptr[places[own] + 1])
        return rows[own][owners].astype(np.int32), entries

    def _keep_waiting(self, chooses: Callable[[Array, Array], Array]) -> None:
        links = self.state()["links"]
        staying = chooses(links["src"], links["dst"])
        self._links = {name: column[staying] for name, column in links.items()}
        self._waiting = int(staying.sum())

    def keep(self, chooses: Callable[[Array, Array], Array]) -> None:
        """Keep only the pairs that a function of their two ends marks."""
        self._keep_waiting(chooses)
        graph = self.graph
        kept = chooses(
            self.share.rows(np.arange(graph.nodes, dtype=np.int32)).repeat(graph.degrees), graph.indices
        )
        indptr = np.concatenate([[0], np.cumsum(kept)])[graph.indptr]
        self.graph = Graph(indptr, graph.indices[kept], graph.weights[kept])

    def state(self) -> State:
        links = {name: column[: self._waiting] for name, column in self._links.items()}
        return {"graph": self.graph._asdict(), "links": links}

    def restore(self, state: State) -> None:
        self.graph, self._links = Graph(**state["graph"]), dict(state["links"])
        self._waiting = len(self._links["src"])

    @staticmethod
    def divided(states: list[State], share: Share) -> State:
        """One share's state, from the states that any number of shards saved."""
        graphs, degrees = [state["graph"] for state in states], []
        lists = {name: [graphs[0][name][:0]] for name in ("indices", "weights")}
        for shard, i, j in share.saved_blocks([len(graph["indptr"]) - 1 for graph in graphs]):
            bounds = graphs[shard]["indptr"][i : j + 1]
            degrees.append(np.diff(bounds))
            for name, blocks in lists.items():
                blocks.append(graphs[shard][name][bounds[0] : bounds[-1]])
        links = []
        for shard, waiting in enumerate(state["links"] for state in states):
            src, dst = waiting["src"], waiting["dst"]
            # A link is saved by the shards of both its ends, and is taken from its source's.
            wanted = Share(shard, len(states)).holds(src) & (share.holds(src) | share.holds(dst))
            links.append({name: column[wanted] for name, column in waiting.items()})
        graph = {name: np.concatenate(blocks) for name, blocks in lists.items()}
        return {
            "graph": {"indptr": np.concatenate([[0], *degrees]).cumsum()} | graph,
            "links": {name: np.concatenate([own[name] for own in links]) for name in links[0]},
        }


class PairMemory:
    """Undirected pairs with weights that fade. Each window adds 1 to each of its pairs, or the pair's weight.

    `add` only appends a window's links. `fold` merges them into the neighbour lists, which takes a pass over the
    whole memory, so it is done just before a refit.
    """

    def __init__(self, half_life: float, lists: Parts[NeighbourLists] | None = None) -> None:
        self._half_life = half_life
        self.lists = lists or Parts(NeighbourLists(Share()))
        self.age = 0.0  # In half-lives.
        self.fresh = 0  # Links since the last `fold`.
        self.pairs = 0.0  # At the last `fold`. A pair that has faded to a tenth counts as a tenth.
        self._graph_age = 0.0

    def add(self, snapshot: Snapshot, nodes: int) -> None:
        src, dst, weight = upper_edges(*snapshot.links, snapshot.nodes)
        # However short the windows, a half-life lasts until there has been a link for every two nodes.
        self.age += snapshot.elapsed * min(1 / self._half_life, 2 * len(src) / max(nodes, 1))
        self.lists.send(NeighbourLists.add, (src, dst), (weight,), self.age)
        self.fresh += len(src)

    def fold(self, size: int) -> None:
        """Bring the lists up to date, for the rows below `size`."""
        lists = self.lists
        usual = _quantile(lists.each(NeighbourLists.fresh_weights), self.fresh // 2) if self.fresh else 1.0
        fade = 2 ** (self._graph_age - self.age)
        entries = sum(lists.each(NeighbourLists.fold, size, self.age, fade, _FAINT * usual))
        if (excess := entries - 2 * _PAIRS_A_NODE * max(size, 1000)) > 0:
            floor = _quantile(lists.each(NeighbourLists.weights), excess)
            lists.each(NeighbourLists.fold, size, self.age, 1.0, floor)
        self.pairs = float(total(lists.blocks(NeighbourLists.mass, usual))) / usual / 2
        self._graph_age, self.fresh = self.age, 0

    def drop(self, gone: Array) -> None:
        self.lists.each(NeighbourLists.drop, gone)
        self._count_fresh()

    def remove(self, src: Array, dst: Array) -> None:
        self.lists.each(NeighbourLists.remove, distinct_pairs(src, dst, mirrored=True))
        self._count_fresh()

    def merge_nodes(self, aliases: Array, into: Array, size: int) -> None:
        """Copy some nodes' links to others, among the rows below `size`. `drop` then removes the originals."""
        holders = np.arange(size, dtype=np.int32)
        holders[aliases] = into
        parts = self.lists.ask(NeighbourLists.touching, holders != np.arange(size), self._graph_age)
        src, dst, weight, age = map(np.concatenate, zip(*parts, strict=True))
        src, dst, weight = holders[src], holders[dst], weight * np.exp2(age - self.age, dtype=np.float32)
        kept = np.flatnonzero((src != dst) & (weight > 0))
        kept = kept[
            np.lexsort((weight[kept], dst[kept], src[kept]))
        ]  # The same order on any number of shards.
        self.lists.send(NeighbourLists.add, (src[kept], dst[kept]), (weight[kept],), self.age)

    def keep(self, chooses: Callable[[Array, Array], Array]) -> None:
        """Keep only the pairs that a function of their two ends marks. The memory must not be sharded."""
        self.lists.whole().keep(chooses)
        self._count_fresh()

    def state(self) -> State:
        return {"age": self.age, "graph_age": self._graph_age, "pairs": self.pairs} | self.lists.state()

    def restore(self, state: State) -> None:
        self.age, self._graph_age, self.pairs = state["age"], state["graph_age"], state["pairs"]
        self.lists.restore(state)
        self._count_fresh()

    def _count_fresh(self) -> None:
        self.fresh = int(np.sum(self.lists.each(NeighbourLists.fresh_weights)))


def _histogram(weights: Array) -> Array:
    return np.bincount(weights.view(np.int32) >> _GRAIN, minlength=2 ** (31 - _GRAIN))


def _quantile(histograms: list[Array], rank: int) -> float:
    """The weight of the given rank, rounded down to its bin. Shards' histograms can be added; medians cannot."""
    step = np.searchsorted(np.cumsum(np.sum(histograms, axis=0)), rank, side="right")
    return float(np.int32(max(int(step), 1) << _GRAIN).view(np.float32))


@kernel
def upper_edges(indptr: Array, indices: Array, weights: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Each edge of a graph once, without loops: sources, destinations and weights. Node i is named `rows[i]`."""
    size, count = len(indices) // 2, 0
    src, dst, weight = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32)
    for node in range(len(rows)):
        for edge in range(indptr[node], indptr[node + 1]):
            if indices[edge] > node:
                src[count], dst[count], weight[count] = rows[node], rows[indices[edge]], weights[edge]
                count += 1
    return src[:count], dst[:count], weight[:count]


@kernel
def group(nodes: int, places: Array, others: Array, weights: Array) -> tuple[Array, Array]:
    """Sort links by node. Node v's arcs are `keys[starts[v] : starts[v + 1]]`, each `neighbour << 32 | weight`.

    `places` and `others` are (2, links): an arc's node and its neighbour, in both directions. Arcs whose place is
    -1 belong to another shard and are left out. Returns `starts` and `keys`.
    """
    starts, bits = np.zeros(nodes + 2, np.int64), weights.view(np.uint32)
    for place in places.ravel():
        starts[place + 2] += place >= 0
    for node in range(nodes):
        starts[node + 2] += starts[node + 1]
    keys, last = np.empty(starts[-1], np.int64), len(weights) - 1
    for way in range(2):
        for i in range(len(weights)):
            prefetch(starts, places[way, min(i + 2 * _AHEAD, last)] + 1)
            prefetch(keys, starts[places[way, min(i + _AHEAD, last)] + 1])
            place = places[way, i]
            if place >= 0:
                keys[starts[place + 1]] = np.int64(others[way, i]) << 32 | bits[i]
                starts[place + 1] += 1
    return starts[:-1], keys


@kernel
def merge(
    indptr: Array, indices: Array, weights: Array, fade: float, starts: Array, keys: Array, floor: float
) -> tuple[Array, Array, Array]:
    """Merge some nodes' lists, times `fade`, with their new arcs from `group`, and leave out weights below `floor`.

    Returns the new degrees, neighbours and weights. Sorts each node's `keys` in place.
    """
    room = indptr[-1] - indptr[0] + starts[-1] - starts[0]
    degrees, size = np.empty(len(starts) - 1, np.int64), 0
    merged, sums = np.empty(room, np.int32), np.empty(room, np.float32)
    for node in range(len(degrees)):
        old, new, before = indptr[node], starts[node], size
        old_end, new_end = indptr[node + 1], starts[node + 1]
        sort(keys, new, new_end)
        while old < old_end or new < new_end:
            other, weight = keys[new] >> 32 if new < new_end else 2**31, 0.0
            if old < old_end and indices[old] <= other:
                other, weight = indices[old], fade * weights[old]
                old += 1
            while new < new_end and keys[new] >> 32 == other:
                weight += float(np.uint32(keys[new]).view(np.float32))
                new += 1
            merged[size], sums[size] = other, weight
            size += sums[size] >= floor
        degrees[node] = size - before
    return degrees, merged[:size], sums[:size]
