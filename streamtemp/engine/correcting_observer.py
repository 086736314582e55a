"""Lets queries see the retractions and merges since the last window, and ask by an alias.

Like the observed events, all this is taken back when a window closes, and is never saved.
"""

from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.engine.observer import Observer
from streamtemp.engine.settling import Reading
from streamtemp.graph.network import Network
from streamtemp.graph.nodes import DST, SRC
from streamtemp.graph.recent_edits import move_events, retract_events
from streamtemp.graph.row_edits import RowEdits
from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.jit import Array
from streamtemp.windows.buffer import EventBuffer
from streamtemp.windows.corrections import MERGE, RETRACT, Correction


class CorrectingObserver(Observer):
    """Observes events and corrections in the order of their arrival.

    A node that a known one is merged into may have no row yet. It is then *filed* under the alias's id until the next
    window gives that row its new id.
    """

    def __init__(self, network: Network, buffer: EventBuffer) -> None:
        self._corrections = buffer.corrections
        self._settled: Reading | None = None
        self._applied = 0  # How many of the corrections have been observed or settled.
        self.generation = 0  # Rises whenever an id may have got another row.
        super().__init__(network, buffer)
        self._forget_corrections()

    @property
    def is_plain(self) -> bool:
        """Whether every id is its own node's, and no correction waits."""
        return not (self._corrections.items or len(self._network.aliases))

    def catch_up(self) -> None:
        if self.is_plain or self._paused:
            super().catch_up()
            return
        buffer, corrections, due = self._buffer, self._corrections, []
        self._asked = True
        if self._epoch != buffer.epoch:
            self._start_again(np.empty(0, np.int32))
        if self._applied < len(corrections.items):
            new, self._applied = corrections.items[self._applied : corrections.due], corrections.due
            due = [item for item in new if item.kind in (RETRACT, MERGE) and buffer.validator.id_type]
        if due or self._observed < buffer.accepted_count:
            events, serials, first = buffer.accepted(self._observed), buffer.serials(self._observed), 0
            for (kind, serial), group in groupby(due, attrgetter("kind", "serial")):
                stop = int(serials.searchsorted(serial))
                self._observe_corrected(events.slice(first, stop), serials[first:stop])
                (self._retract if kind == RETRACT else self._merge)(list(group))
                first = stop
            self._observe_corrected(events.slice(first, len(events)) if first else events, serials[first:])

    def resume(self) -> None:
        super().resume()
        self.generation += 1

    def renew(self) -> None:
        """Observe anew, since corrections have been settled."""
        self._forget_corrections()
        if self._paused:
            self.pause()
        else:
            self.resume()

    def filed(self, ids: pa.Array, end: int) -> pa.Array:
        """The ids under which the rows of some nodes or aliases are filed."""
        if self.is_plain or not self._buffer.validator.id_type:
            return ids
        self.catch_up()
        return self._filed(self._reading.merges[end].resolve(ids), end)

    def find(self, ids: pa.Array, end: int) -> Array:
        return super().find(self.filed(ids, end), end)

    def names(self, rows: Array) -> pa.Array:
        names = super().names(rows)
        if not self._names:
            return names
        return pa.array(list(map(self._names.get, rows.tolist(), names.to_pylist())), names.type)

    def merged_rows(self, end: int) -> Array:
        """The rows that no answer may name, since their nodes have been merged into others."""
        if self._corrections.items:
            self.catch_up()
        return self._merged[self._network.nodes.side(end)]

    @property
    def _reading(self) -> Reading:
        """Of the settled corrections. The later merges are added to it as they are observed."""
        if self._settled is None:
            items, kind = self._corrections.items[: self._corrections.settled], self._buffer.validator.id_type
            self._settled = Reading(self._network, items, len(items), kind)
        return self._settled

    def _forget_corrections(self) -> None:
        self._settled, self.generation = None, self.generation + 1
        self._applied, self._network.seen.edits = self._corrections.settled, None
        self._files: list[dict[Any, Any]] = [{}, {}]  # By side, the id under which a node is filed.
        self._names: dict[int, Any] = {}  # The ids of those rows' nodes.
        self._merged = [np.empty(0, np.int32)] * 2

    def _start_again(self, newcomers: Array) -> None:
        super()._start_again(newcomers)
        self._forget_corrections()

    def _observe_open(self, events: EventBatch, serials: Array) -> None:
        if self.is_plain:
            self._observe(events)
        else:
            self._observe_corrected(events, serials)

    def _observe_corrected(self, events: EventBatch, serials: Array) -> None:
        if not len(events):
            return
        left, kept = self._reading.corrected(events, serials)
        left = left if kept.all() else left.take(np.flatnonzero(kept))
        if len(left):
            self._observe(
                EventBatch(self._filed(left.src, SRC), self._filed(left.dst, DST), left.time, left.weight)
            )
        self._observed += len(events) - len(left)

    def _filed(self, nodes: pa.Array, end: int) -> pa.Array:
        if not (files := self._files[self._network.nodes.side(end)]):
            return nodes
        return pa.array([files.get(node, node) for node in nodes.to_pylist()], nodes.type)

    def _rows(self, nodes: pa.Array, end: int) -> Array:
        return super().find(self._filed(nodes, end), end)

    def _edits(self) -> RowEdits:
        seen = self._network.seen
        seen.edits = seen.edits or RowEdits()
        return seen.edits

    def _retract(self, items: list[Correction]) -> None:
        src, dst = (
            self._rows(merges.resolve(merges.column([item.terms[end] for item in items])), end)
            for end, merges in enumerate(self._reading.merges)
        )
        if self._network.undirected:
            src, dst = np.append(src, dst), np.append(dst, src)
        retract_events(self._network.recent, src, dst)
        if (known := np.minimum(*map(self._network.nodes.learned, (src, dst))) >= 0).any():
            self._edits().retract(src[known], dst[known])

    def _merge(self, items: list[Correction]) -> None:
        for side, run in groupby(items, lambda item: item.terms[2]):
            if moves := self._reading.merges[side].add([(item.terms[0], item.terms[1], 0) for item in run]):
                self._move(moves, side)

    def _move(self, moves: list[tuple[Any, Any]], side: int) -> None:
        """Give each alias's history to its node, in order."""
        network, files = self._network, self._files[side]
        ids = [files.get(name, name) for move in moves for name in move]
        rows = super().find(self._reading.merges[side].column(ids), side)
        found = dict(zip(ids, rows.tolist(), strict=True))
        known = set(rows[network.nodes.learned(rows) >= 0].tolist())
        in_lists, gone, joined = side == network.nodes.side(DST), [], []
        self.generation += in_lists
        for alias, node in moves:
            row, holder = (found[files.get(name, name)] for name in (alias, node))
            if row >= 0 and (holder < 0 or (row in known and holder not in known)):
                files[node], self._names[row], row, holder = files.get(alias, alias), node, holder, row
            if row >= 0:
                move_events(network.recent, row, holder)
                gone.append(row)
            if row in known:
                joined.append((row, holder))
        self._merged[side] = np.append(self._merged[side], np.array(gone, np.int32))
        holders: dict[int, int] = {}
        for row, holder in reversed(joined):  # A holder may have moved on in its turn.
            holders[row] = holders.get(holder, holder)
        if holders:
            moved, into = np.array(list(holders.items()), np.int32).T
            self._edits().merge(moved, into, in_lists)
