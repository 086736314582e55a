"""What one worker holds: the usual tables, ids and seen pairs, for its own share of the rows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.cluster.calls import Call, OpenFilter, Ref, RemoteRows
from streamtemp.cluster.division import divided
from streamtemp.graph.ids import IdMap
from streamtemp.graph.nodes import Nodes
from streamtemp.graph.seen import SeenPairs
from streamtemp.numeric.arrays import State, distinct
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Part, Share
from streamtemp.numeric.threads import serial_blas
from streamtemp.store.pieces import Piece


class Shard:
    """One worker's nodes.

    Arrays here are indexed by place, which is a row's index within the shard. A value that names a node, such as
    a neighbour, is a row of the whole network.
    """

    def __init__(
        self, share: Share, bipartite: bool, ask: Callable[[dict[int, Call]], dict[int, Any]]
    ) -> None:
        """`ask` has some other shards, given by number, each perform a call."""
        self.share, self._ask = share, ask
        self.nodes = Nodes(bipartite, share)
        self.seen = SeenPairs(self.nodes)
        self._parts: dict[tuple[str, str], Any] = {}
        self._objects: dict[int, Any] = {0: self}

    def perform(self, call: Call) -> Any:
        """Run a call. Its result is returned, or stored if the call has a `keep` key."""
        self.nodes.window = call.window or self.nodes.window
        for key in call.released:
            self._objects.pop(key, None)
        with serial_blas():
            result = call.function(*map(self._resolved, call.arguments))
        if call.keep is None:
            return result
        self._objects[call.keep] = result
        return None

    def part(self, model: str, key: str, kind: Callable[[Share], Part]) -> Part:
        """This shard's part of a model's partitioned object, which it saves and loads with its tables."""
        self._parts[model, key] = part = kind(self.share)
        return part

    def find(self, ids: pa.Array, side: int) -> Array:
        places = self.nodes.ids.find(ids, side)
        return np.where(places < 0, -1, self.share.rows(places))

    def admit(self, places: Array, ids: pa.Array, side: int) -> None:
        if len(places):
            self.nodes.ids.add(ids, side, places)
            self.nodes.resize(max(self.nodes.size, int(places.max()) + 1))
            self.nodes.sides.values[places] = side

    def drop(self, places: Array) -> None:
        if len(places):
            self.nodes.clear(places)

    def save(self, folder: Path, name: str) -> Piece:
        """Write this shard's file, in the shape of a whole checkpoint."""
        network = {"nodes": self.nodes.state(), "seen": self.seen.state()}
        models: State = {}
        for (model, key), part in self._parts.items():
            models.setdefault(model, {})[key] = part.state()
        return Piece.write(folder, f"{name}-{self.share.shard}.arrow", {"network": network, "models": models})

    def verify(self, folder: Path, pieces: list[Piece]) -> None:
        """Check this shard's turn of the files' checksums, so that each file is read by one worker."""
        for piece in pieces[self.share.shard :: self.share.shards]:
            piece.verify(folder)

    def load(self, folder: Path, pieces: list[Piece]) -> None:
        kinds = {name: type(part) for name, part in self._parts.items()}
        state = divided([piece.view(folder) for piece in pieces], self.share, kinds)
        self.nodes.ids = IdMap()  # A load is tried again if another shard finds its files gone.
        self.nodes.restore(state["network"]["nodes"])
        self.seen.restore(state["network"]["seen"])
        for (model, key), part in self._parts.items():
            part.restore(state["models"][model][key])

    def _resolved(self, argument: Any) -> Any:
        match argument:
            case Ref(key):
                return self._objects[key]
            case RemoteRows():
                return partial(self._fetch_rows, argument)
            case OpenFilter(side, filters):
                return filters._replace(pool=self.nodes.members(side))
        return argument

    def _fetch_rows(self, remote: RemoteRows, rows: Array) -> tuple[tuple[Array, ...], Array]:
        """Fetch each distinct row once, straight from the shard that has it."""
        wanted, own, shards = distinct(rows), self.share.shard, self.share.shards
        groups = [wanted[Share(shard, shards).holds(wanted)] for shard in range(shards)]
        calls = {
            shard: Call(_read_rows, (Ref(remote.key), remote.arrays, Share(shard, shards).places(group)))
            for shard, group in enumerate(groups)
            if len(group) or shard == own
        }
        fetched = {own: self.perform(calls.pop(own))} | self._ask(calls)
        arrays = tuple(map(np.concatenate, zip(*(fetched[shard] for shard in sorted(fetched)), strict=True)))
        positions = np.empty(wanted.max(initial=0) + 1, np.int32)
        positions[np.concatenate(groups)] = np.arange(len(wanted), dtype=np.int32)
        return arrays, positions[rows]


def _read_rows(part: Any, arrays: Callable[[Any], tuple[Array, ...]], places: Array) -> list[Array]:
    return [array[places] for array in arrays(part)]
