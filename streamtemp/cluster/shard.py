"""What one worker holds: the usual tables, ids and seen pairs, for its own share of the rows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from streamtemp.cluster.calls import Call, Kept, Loan, OpenFilter
from streamtemp.cluster.division import gathered
from streamtemp.graph.ids import IdMap
from streamtemp.graph.node_table import NodeTable
from streamtemp.graph.nodes import Nodes
from streamtemp.graph.seen import SeenPairs
from streamtemp.numeric.arrays import distinct
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Part, Share
from streamtemp.numeric.threads import serial_blas
from streamtemp.store.pieces import Piece


class Shard:
    """Everything here is indexed by place. Where a value names a node, as a neighbour does, it is a row."""

    def __init__(
        self, share: Share, bipartite: bool, ask: Callable[[dict[int, Call]], dict[int, Any]]
    ) -> None:
        """`ask` has some other shards, given by number, each perform a call."""
        self.share, self._ask = share, ask
        self.nodes = Nodes(bipartite, share)
        self.seen = SeenPairs(self.nodes)
        self._memories: dict[str, Any] = {}
        self._kept: dict[int, Any] = {0: self}

    def perform(self, call: Call) -> Any:
        self.nodes.window = call.window or self.nodes.window
        for key in call.released:
            self._kept.pop(key, None)
        with serial_blas():
            result = call.function(*map(self._resolved, call.arguments))
        if call.keep is None:
            return result
        self._kept[call.keep] = result
        return None

    def table(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NodeTable:
        return self.nodes.table(name, shape, dtype)

    def memory(self, model: str, kind: Callable[[Share], Part]) -> Part:
        self._memories[model] = part = kind(self.share)
        return part

    def find(self, ids: pa.Array, side: int) -> Array:
        places = self.nodes.ids.find(ids, side)
        return np.where(places < 0, -1, self.share.rows(places))

    def admit(self, places: Array, ids: pa.Array, side: int) -> None:
        if len(places):
            self.nodes.ids.add(ids, side, places)
            self.nodes.resize(max(self.nodes.size, int(places.max()) + 1))
            self.nodes.sides.values[places] = side

    def names(self, places: Array) -> pa.Array:
        return self.nodes.names(places)

    def mark_active(self, places: Array) -> None:
        self.nodes.mark_active(places)

    def drop(self, places: Array) -> None:
        if len(places):
            self.nodes.clear(places)

    def pairs(self) -> SeenPairs:
        return self.seen

    def save(self, folder: Path, name: str) -> Piece:
        """In the shape of a whole checkpoint, which is therefore the case of one shard."""
        network = {"nodes": self.nodes.state(), "seen": self.seen.state()}
        models = {model: {"memory": part.state()} for model, part in self._memories.items()}
        return Piece.write(folder, f"{name}-{self.share.shard}.arrow", {"network": network, "models": models})

    def verify(self, folder: Path, pieces: list[Piece]) -> None:
        for piece in pieces[self.share.shard :: self.share.shards]:
            piece.verify(folder)

    def load(self, folder: Path, pieces: list[Piece]) -> None:
        state = gathered([piece.view(folder) for piece in pieces], self.share)
        self.nodes.ids = IdMap()  # A load is tried again if another shard finds its files gone.
        self.nodes.restore(state["network"]["nodes"])
        self.seen.restore(state["network"]["seen"])
        for model, part in self._memories.items():
            part.restore(state["models"][model]["memory"])

    def _resolved(self, argument: Any) -> Any:
        match argument:
            case Kept(key):
                return self._kept[key]
            case Loan():
                return partial(self._borrow, argument)
            case OpenFilter(side, filters):
                return filters._replace(pool=self.nodes.members(side))
        return argument

    def _borrow(self, loan: Loan, rows: Array) -> tuple[tuple[Array, ...], Array]:
        """Fetch each distinct row once, straight from the shard that has it."""
        wanted, own, shards = distinct(rows), self.share.shard, self.share.shards
        groups = [wanted[Share(shard, shards).holds(wanted)] for shard in range(shards)]
        calls = {
            shard: Call(_lend, (Kept(loan.key), loan.arrays, Share(shard, shards).places(group)))
            for shard, group in enumerate(groups)
            if len(group) or shard == own
        }
        lent = {own: self.perform(calls.pop(own))} | self._ask(calls)
        arrays = tuple(map(np.concatenate, zip(*(lent[shard] for shard in sorted(lent)), strict=True)))
        positions = np.empty(wanted.max(initial=0) + 1, np.int32)
        positions[np.concatenate(groups)] = np.arange(len(wanted), dtype=np.int32)
        return arrays, positions[rows]


def _lend(part: Any, arrays: Callable[[Any], tuple[Array, ...]], places: Array) -> list[Array]:
    return [array[places] for array in arrays(part)]
