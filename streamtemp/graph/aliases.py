"""Ids that stand for another node since a merge, such as a visitor's cookie for a customer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.graph.ids import IdMap
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array


class Aliases:
    """The merges that have been settled. Each alias and each of their nodes has an entry, the oldest first."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._ids, self._sides = IdMap(), np.empty(0, np.int8)
        self._targets = np.empty(
            0, np.int32
        )  # The entry of the node that each stands for, which is a node's own.

    def __len__(self) -> int:
        return len(self._targets)

    @property
    def nbytes(self) -> int:
        return 64 * len(self) + self._ids.text_bytes

    def resolve(self, ids: pa.Array, side: int) -> pa.Array:
        """The ids, with each alias replaced by its node's."""
        if not len(self):
            return ids
        entries = self._ids.find(ids, side)
        targets = self._targets[entries]
        if not (merged := (entries >= 0) & (targets != entries)).any():
            return ids
        return pc.replace_with_mask(ids, pa.array(merged), self._ids.names(targets[merged]))

    def of(self, ids: pa.Array, side: int) -> list[Any]:
        """The aliases of some nodes."""
        entries = np.flatnonzero(np.isin(self._targets, self._ids.find(ids, side)))
        return list(self._ids.names(entries[self._targets[entries] != entries]).to_pylist())

    def add(self, aliases: pa.Array, nodes: pa.Array, former: pa.Array, side: int) -> None:
        """Point distinct aliases at nodes. Those that were nodes until now take their own aliases to `former`."""
        own, targets, heirs = (self._entries(ids, side) for ids in (aliases, nodes, former))
        moves, were_nodes = np.arange(len(self), dtype=np.int32), self._targets[own] == own
        moves[own[were_nodes]] = heirs[were_nodes]
        self._targets = moves[self._targets]
        self._targets[own] = targets

    def drop(self, ids: pa.Array, side: int) -> None:
        """Remove the aliases of some nodes."""
        if len(self) and (gone := np.isin(self._targets, self._ids.find(ids, side))).any():
            self._keep(~gone)

    def forget(self, ids: pa.Array, side: int) -> None:
        """Remove some ids, whether they are aliases or nodes, and the aliases of those that are nodes."""
        entries = self._ids.find(ids, side)
        if (entries >= 0).any():
            self._keep(~(np.isin(self._targets, entries) | np.isin(np.arange(len(self)), entries)))

    def trim(self, most: int) -> None:
        """Past this many entries, remove the oldest quarter of the aliases."""
        if len(self) > most:
            kept = self._targets != np.arange(len(self))
            kept[np.flatnonzero(kept)[: np.count_nonzero(kept) // 4]] = False
            kept[self._targets[kept]] = True
            self._keep(kept)

    def state(self) -> State | None:
        if not len(self):
            return None
        return {"ids": self._ids.names(np.arange(len(self))), "sides": self._sides, "targets": self._targets}

    def restore(self, state: State | None) -> None:
        self._clear()
        if state:
            self._sides, self._targets = state["sides"], state["targets"]
            for side in np.unique(self._sides).tolist():
                entries = np.flatnonzero(self._sides == side).astype(np.int32)
                self._ids.add(state["ids"].take(entries), side, entries)

    def _entries(self, ids: pa.Array, side: int) -> Array:
        spare = np.arange(len(self), len(self) + len(ids), dtype=np.int32)
        entries, taken = self._ids.add(ids, side, spare)
        self._targets = np.append(self._targets, spare[:taken])
        self._sides = np.pad(self._sides, (0, taken), constant_values=side)
        return entries

    def _keep(self, kept: Array) -> None:
        entries, numbers = np.flatnonzero(kept), kept.cumsum(dtype=np.int32) - np.int32(1)
        ids, targets = self._ids.names(entries), numbers[self._targets[entries]]
        self.restore({"ids": ids, "sides": self._sides[entries], "targets": targets})


class Merges:
    """The merges of one side that are not yet settled, on top of those that are.

    An alias can be merged again, as when a second customer logs in on one browser. Only its later events then go to
    the new node, since its history has left it already.
    """

    def __init__(self, aliases: Aliases, side: int, kind: pa.DataType) -> None:
        self._aliases, self._side, self._kind = aliases, side, kind
        self._points: dict[Any, Any] = {}  # For each alias, the node that it was last merged into.
        self.moved: dict[Any, Any] = {}  # For each alias that was a node, where its history went.
        self._earlier: list[
            tuple[Any, float, Any]
        ] = []  # An alias, when it was merged again, and its node till then.

    def add(self, merges: Sequence[tuple[Any, Any, float]]) -> list[tuple[Any, Any]]:
        """Take in some merges: an alias, a node and a moment. Returns each alias whose history moves, and where to."""
        ids = [name for merge in merges for name in merge[:2]]
        settled = dict(zip(ids, self._aliases.resolve(self.column(ids), self._side).to_pylist(), strict=True))
        moves = []
        for alias, into, moment in merges:
            before, target = (self.holder(self._points.get(name, settled[name])) for name in (alias, into))
            if target == before:
                continue
            self._points[alias] = target
            if before == alias:
                self.moved[alias] = target
                moves.append((alias, target))
            else:
                self._earlier.append((alias, moment, before))
        return moves

    def resolve(self, ids: pa.Array, moments: Array | None = None) -> pa.Array:
        """The node that each id stands for now, or that has what was done under it at some moment."""
        nodes = self._aliases.resolve(ids, self._side)
        if not self._points:
            return nodes
        given = ids.to_pylist()
        found = list(map(self._points.get, given, given if nodes is ids else nodes.to_pylist()))
        if moments is not None and self._earlier:
            changes: dict[Any, list[tuple[float, Any]]] = {}
            for alias, until, node in self._earlier:
                changes.setdefault(alias, []).append((until, node))
            for place, alias in enumerate(given):
                if alias in changes:
                    found[place] = next(
                        (n for until, n in changes[alias] if moments[place] < until), found[place]
                    )
        found = [self.holder(node) if node in self.moved else node for node in found]
        return ids if found == given else self.column(found)

    def holder(self, node: Any) -> Any:
        """The node that now has this one's history."""
        while node in self.moved:
            node = self.moved[node]
        return node

    def settle(self) -> None:
        """Write these merges to the table of aliases."""
        if aliases := list(self._points):
            nodes = [self.holder(self._points[alias]) for alias in aliases]
            former = [
                self.holder(self.moved.get(alias, node)) for alias, node in zip(aliases, nodes, strict=True)
            ]
            self._aliases.add(self.column(aliases), self.column(nodes), self.column(former), self._side)

    def column(self, ids: Sequence[Any]) -> pa.Array:
        return pa.array(ids, self._kind)
