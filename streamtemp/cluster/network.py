"""The network as models know it, with its tables, ids and seen pairs on the shards.

This process still hands out the rows, and notes each one's side and last window. Every random draw is
therefore the same as without shards.
"""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from streamtemp.cluster.calls import Call, Column, Kept, Loan, OpenFilter, Places
from streamtemp.cluster.shard import Shard
from streamtemp.cluster.shards import SHARD, Shards
from streamtemp.errors import SettingsError
from streamtemp.graph.ids import IdMap
from streamtemp.graph.network import Network
from streamtemp.graph.node_table import NodeTable
from streamtemp.graph.nodes import Nodes
from streamtemp.graph.seen import NEVER, SeenPairs
from streamtemp.numeric.arrays import State, distinct
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Part, Parts, Result, Share
from streamtemp.retrieval.filters import CandidateFilter


class ShardedParts(Parts[Part]):
    def __init__(self, nodes: "ShardedNodes", kept: Kept) -> None:
        self._nodes, self._shards, self.kept = nodes, nodes.shards, kept

    def whole(self) -> Part:
        raise TypeError("An object that is spread over shards cannot be had whole.")

    def each(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return self._shards.change(self._call(function, arguments))

    def ask(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [result for _, result in self._shards.ask(self._call(function, arguments))]

    def make(self, function: Callable[..., Result], *arguments: Any) -> "ShardedParts[Result]":
        key = next(self._shards.keys)
        self._shards.change(self._call(function, arguments)._replace(keep=key))
        made: ShardedParts[Result] = ShardedParts(self._nodes, Kept(key))
        weakref.finalize(made, self._shards.released.append, key)
        return made

    def send(
        self, function: Callable[..., None], ends: tuple[Array, ...], columns: tuple[Array, ...], *plain: Any
    ) -> None:
        self._shards.change(Call(function, (self.kept, *map(Column, ends + columns), *plain), ends))

    def lender(self, arrays: Callable[[Part], tuple[Array, ...]]) -> Any:
        return Loan(self.kept.key, arrays)

    def change_rows(self, function: Callable[..., None], rows: Array, *arguments: Any) -> None:
        """Call `function(part, places, *arguments)` where the rows live."""
        self._shards.change(Call(function, (self.kept, Places(rows), *arguments), (rows,)))

    def ask_rows(
        self, function: Callable[..., Result], rows: Array, *arguments: Any
    ) -> list[tuple[Array, Result]]:
        """The same for a question. Gives which of the rows each shard had, and its answer."""
        return self._shards.ask(Call(function, (self.kept, Places(rows), *arguments), (rows,)))

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """The shards save and load their own."""

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Call:
        return Call(function, (self.kept, *map(self._for_sending, arguments)))

    def _for_sending(self, argument: Any) -> Any:
        if isinstance(argument, CandidateFilter) and len(argument.pool) and not len(argument.allowed):
            side = int(self._nodes.sides.values[argument.pool[0]])
            return OpenFilter(side, argument._replace(pool=argument.pool[:0]))
        return argument.kept if isinstance(argument, ShardedParts) else argument


class ShardedTable(NodeTable):
    """It has no `values`: a model that shards reads and writes rows, or sends its work to the `parts`."""

    def __init__(self, nodes: "ShardedNodes", name: str, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.nodes, self._shape, self._dtype = nodes, shape, dtype
        self._parts = nodes.root.make(Shard.table, name, shape, dtype)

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
        return _filled(out, self._parts.ask_rows(NodeTable.read, rows))

    def view(self, *columns: Array) -> tuple[Array, ...]:
        rows = distinct(np.concatenate(columns))
        return self.read(rows), *(rows.searchsorted(column).astype(np.int32) for column in columns)

    def last_changed(self, rows: Array) -> Array:
        return _filled(np.zeros(len(rows), np.int32), self._parts.ask_rows(NodeTable.last_changed, rows))

    def write(self, rows: Array, values: Array) -> None:
        self._parts.change_rows(NodeTable.write, rows, Column(values))

    def raise_to(self, rows: Array, values: Array) -> None:
        self._parts.change_rows(NodeTable.raise_to, rows, Column(values))


class ShardedIds(IdMap):
    """An id lives with its row, so every shard is asked for it."""

    def __init__(self, root: ShardedParts[Shard]) -> None:
        self._root = root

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
            return self._root.ask(Shard.names, rows)[0]
        picks, names = zip(*self._root.ask_rows(Shard.names, rows), strict=True)
        return pa.concat_arrays(names).take(np.argsort(np.concatenate(picks)))

    def drop(self, rows: Array) -> None:
        """Each shard clears its tables too."""
        self._root.change_rows(Shard.drop, rows)

    def state(self, rows: Array) -> State:
        return {}

    def restore(self, state: State, side: int) -> None:
        """The shards save and load their own."""


class ShardedNodes(Nodes):
    def __init__(self, bipartite: bool, shards: Shards) -> None:
        super().__init__(bipartite)
        self.shards, shards.window = shards, lambda: self.window
        self.root: ShardedParts[Shard] = ShardedParts(self, SHARD)
        self.ids = ShardedIds(self.root)

    def table(self, name: str, shape: tuple[int, ...] = (), dtype: DTypeLike = np.float32) -> NodeTable:
        return ShardedTable(self, name, shape, dtype)

    def mark_active(self, rows: Array) -> None:
        self.root.change_rows(Shard.mark_active, rows[self.last_active.values[rows] == 0])
        super().mark_active(rows)


class ShardedPairs(SeenPairs):
    """A pair lives with its source."""

    def __init__(self, nodes: ShardedNodes) -> None:
        self._parts = nodes.root.make(Shard.pairs)

    def last_contact(self, src: Array, dst: Array) -> Array:
        return _filled(
            np.full(len(src), NEVER), self._parts.ask_rows(SeenPairs.last_contact, src, Column(dst))
        )

    def destinations(self, sources: Array, limit: int = 2**31) -> tuple[Array, Array]:
        answers = self._parts.ask_rows(SeenPairs.destinations, sources, limit)
        owners = np.concatenate(
            [np.empty(0, int), *(picked.repeat(np.diff(own[0])) for picked, own in answers)]
        )
        rows = np.concatenate([np.empty(0, np.int32), *(own[1] for _, own in answers)])
        order = np.argsort(owners, kind="stable")
        return owners[order].searchsorted(np.arange(len(sources) + 1)), rows[order]

    def reserve(self, extra: int) -> None:
        """Each shard makes room as it adds."""

    def add(self, src: Array, dst: Array, time: Array) -> None:
        self._parts.change_rows(SeenPairs.add, src, Column(dst), Column(time))

    def drop(self, gone: Array) -> None:
        self._parts.each(SeenPairs.drop, gone)

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """The shards save and load their own."""


class ShardedNetwork(Network):
    nodes: ShardedNodes

    def __init__(self, bipartite: bool, undirected: bool, seed: int, shards: Shards) -> None:
        super().__init__(bipartite, undirected, seed)
        self.nodes = ShardedNodes(bipartite, shards)
        self.seen = ShardedPairs(self.nodes)

    def memory(self, model: str, kind: Callable[[Share], Part]) -> Parts[Part]:
        return self.nodes.root.make(Shard.memory, model, kind)


def _filled(out: Array, answers: list[tuple[Array, Array]]) -> Array:
    for picked, values in answers:
        out[picked] = values
    return out
