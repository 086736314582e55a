"""The network as models know it, with its tables, ids and seen pairs on the shards.

The client process still hands out the rows, and keeps each one's side and last window. Every random draw is
therefore the same as without shards.
"""

import weakref
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from streamtemp.cluster.calls import Call, Column, OpenFilter, Places, Ref, RemoteRows
from streamtemp.cluster.shard import Shard
from streamtemp.cluster.shards import SHARD, Shards
from streamtemp.errors import SettingsError
from streamtemp.graph.catalog import Catalog
from streamtemp.graph.ids import IdMap
from streamtemp.graph.network import Network
from streamtemp.graph.node_table import NodeTable
from streamtemp.graph.nodes import Nodes
from streamtemp.graph.seen import NEVER, SeenPairs
from streamtemp.ingest.times import LATEST
from streamtemp.numeric.arrays import State, distinct
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Part, Parts, Result, Share
from streamtemp.retrieval.filters import CandidateFilter


class ShardedParts(Parts[Part]):
    """An object with a part on each worker. Its methods become calls to the shards."""

    def __init__(self, nodes: "ShardedNodes", ref: Ref) -> None:
        self._nodes, self._shards, self.ref = nodes, nodes.shards, ref

    def whole(self) -> Part:
        raise TypeError("An object that is spread over shards cannot be had whole.")

    def each(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return self._shards.change(self._call(function, arguments))

    def ask(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [result for _, result in self._shards.ask(self._call(function, arguments))]

    def make(self, function: Callable[..., Result], *arguments: Any) -> "ShardedParts[Result]":
        key = next(self._shards.keys)
        self._shards.change(self._call(function, arguments)._replace(keep=key))
        made: ShardedParts[Result] = ShardedParts(self._nodes, Ref(key))
        weakref.finalize(made, self._shards.released.append, key)
        return made

    def send(
        self, function: Callable[..., None], ends: tuple[Array, ...], columns: tuple[Array, ...], *plain: Any
    ) -> None:
        self._shards.change(Call(function, (self.ref, *map(Column, ends + columns), *plain), ends))

    def lender(self, arrays: Callable[[Part], tuple[Array, ...]]) -> Any:
        return RemoteRows(self.ref.key, arrays)

    def change_rows(self, function: Callable[..., None], rows: Array, *arguments: Any) -> None:
        """Call `function(part, places, *arguments)` where the rows live."""
        self._shards.change(Call(function, (self.ref, Places(rows), *arguments), (rows,)))

    def ask_rows(
        self, function: Callable[..., Result], rows: Array, *arguments: Any
    ) -> list[tuple[Array, Result]]:
        """Like `change_rows`, but changes nothing. Gives each shard's indices into `rows`, and its result."""
        return self._shards.ask(Call(function, (self.ref, Places(rows), *arguments), (rows,)))

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """The shards save and load their own."""

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Call:
        return Call(function, (self.ref, *map(self._for_sending, arguments)))

    def _for_sending(self, argument: Any) -> Any:
        if isinstance(argument, CandidateFilter) and len(argument.pool) and not len(argument.allowed):
            side = int(self._nodes.sides.values[argument.pool[0]])
            return OpenFilter(side, argument._replace(pool=argument.pool[:0]))
        return argument.ref if isinstance(argument, ShardedParts) else argument


class ShardedTable(NodeTable):
    """A node table on the workers. It has no `values`: a model reads and writes rows, or works on `parts`."""

    def __init__(self, nodes: "ShardedNodes", name: str, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.nodes, self._shape, self._dtype = nodes, shape, dtype
        self._parts = nodes.remote.make(Nodes.table, name, shape, dtype)

    def __getattr__(self, name: str) -> Any:
        if name in ("values", "changed"):
            raise SettingsError(f"The model uses a table's `{name}`, so it cannot be spread over a cluster.")
        raise AttributeError(name)

    @property
    def parts(self) -> Parts[NodeTable]:
        return self._parts

    def read(self, rows: Array, out: Array | None = None) -> Array:
        out = np.empty((len(rows), *self._shape), self._dtype) if out is None else out
        out[rows < 0] = 0
        return _scatter(out, self._parts.ask_rows(NodeTable.read, rows))

    def view(self, *columns: Array) -> tuple[Array, ...]:
        rows = distinct(np.concatenate(columns))
        return self.read(rows), *(rows.searchsorted(column).astype(np.int32) for column in columns)

    def last_changed(self, rows: Array) -> Array:
        return _scatter(np.zeros(len(rows), np.int32), self._parts.ask_rows(NodeTable.last_changed, rows))

    def write(self, rows: Array, values: Array) -> None:
        self._parts.change_rows(NodeTable.write, rows, Column(values))

    def raise_to(self, rows: Array, values: Array, ceiling: float = np.inf) -> None:
        self._parts.change_rows(NodeTable.raise_to, rows, Column(values), ceiling)


class ShardedIds(IdMap):
    """The map from ids to rows. An id is stored with its row, so a lookup asks every shard."""

    def __init__(self, root: ShardedParts[Shard], nodes: ShardedParts[Nodes]) -> None:
        self._root, self._nodes = root, nodes

    def find(self, ids: pa.Array, side: int) -> Array:
        # A slice would bring its whole buffers along.
        rows: Array = np.max(self._root.ask(Shard.find, pa.concat_arrays([ids]), side), axis=0)
        return rows

    def add(self, ids: pa.Array, side: int, spare: Array) -> tuple[Array, int]:
        rows = self.find(ids, side)
        absent = ids.filter(rows < 0).dictionary_encode()
        rows[rows < 0], taken = spare[absent.indices.to_numpy()], len(absent.dictionary)
        self._root.change_rows(Shard.admit, spare[:taken], Column(absent.dictionary), side)
        return rows, taken

    def names(self, rows: Array) -> pa.Array:
        if not len(rows):
            return self._nodes.ask(Nodes.names, rows)[0]
        picks, names = zip(*self._nodes.ask_rows(Nodes.names, rows), strict=True)
        return pa.concat_arrays(names).take(np.argsort(np.concatenate(picks)))

    def drop(self, rows: Array) -> None:
        """Each shard clears its tables too."""
        self._root.change_rows(Shard.drop, rows)

    def state(self, rows: Array) -> State:
        return {}

    def restore(self, state: State, side: int) -> None:
        """The shards save and load their own."""


class ShardedNodes(Nodes):
    """Hands out rows in the client, and makes new tables on the workers."""

    def __init__(self, bipartite: bool, shards: Shards) -> None:
        super().__init__(bipartite)
        self.shards, shards.window = shards, lambda: self.window
        self.root: ShardedParts[Shard] = ShardedParts(self, SHARD)
        self.remote: ShardedParts[Nodes] = self.root.make(attrgetter("nodes"))
        self.ids = ShardedIds(self.root, self.remote)

    def table(self, name: str, shape: tuple[int, ...] = (), dtype: DTypeLike = np.float32) -> NodeTable:
        return ShardedTable(self, name, shape, dtype)

    def rename(self, rows: Array, ids: pa.Array, end: int) -> None:
        self.remote.change_rows(Nodes.rename, rows, Column(ids), end)

    def mark_active(self, rows: Array) -> None:
        self.remote.change_rows(Nodes.mark_active, rows[self.last_active.values[rows] == 0])
        super().mark_active(rows)


class ShardedPairs(SeenPairs):
    """The seen pairs, each stored in its source's shard."""

    def __init__(self, nodes: ShardedNodes) -> None:
        self._parts = nodes.root.make(attrgetter("seen"))

    def _last_contact(self, src: Array, dst: Array) -> Array:
        answers = self._parts.ask_rows(SeenPairs.last_contact, src, Column(dst))
        return _scatter(np.full(len(src), NEVER), answers)

    def _destinations(self, sources: Array, limit: int = 2**31) -> tuple[Array, Array]:
        answers = self._parts.ask_rows(SeenPairs.destinations, sources, limit)
        repeated = (picked.repeat(np.diff(offsets)) for picked, (offsets, _) in answers)
        owners = np.concatenate([np.empty(0, int), *repeated])
        rows = np.concatenate([np.empty(0, np.int32), *(own[1] for _, own in answers)])
        order = np.argsort(owners, kind="stable")
        return owners[order].searchsorted(np.arange(len(sources) + 1)), rows[order]

    def reserve(self, extra: int) -> None:
        """Each shard makes room as it adds."""

    def add(self, src: Array, dst: Array, time: Array, now: int = LATEST) -> None:
        self._parts.change_rows(SeenPairs.add, src, Column(dst), Column(time), now)

    def touching(self, marked: Array) -> tuple[Array, Array, Array]:
        src, dst, time = map(np.concatenate, zip(*self._parts.ask(SeenPairs.touching, marked), strict=True))
        return src, dst, time

    def remove(self, src: Array, dst: Array) -> None:
        self._parts.change_rows(SeenPairs.remove, src, Column(dst))

    def drop(self, gone: Array) -> None:
        self._parts.each(SeenPairs.drop, gone)

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """The shards save and load their own."""


class ShardedNetwork(Network):
    """A `Network` whose nodes and seen pairs are on a cluster."""

    nodes: ShardedNodes

    def __init__(self, bipartite: bool, undirected: bool, seed: int, shards: Shards) -> None:
        super().__init__(bipartite, undirected, seed)
        self.nodes = ShardedNodes(bipartite, shards)
        self.seen, self.catalog = ShardedPairs(self.nodes), Catalog(self.nodes)

    def _make_parts(self, model: str, key: str, kind: Callable[[Share], Part]) -> Parts[Part]:
        return self.nodes.root.make(Shard.part, model, key, kind)


def _scatter(out: Array, answers: list[tuple[Array, Array]]) -> Array:
    """Write each shard's answers to their indices in `out`."""
    for picked, values in answers:
        out[picked] = values
    return out
