"""Applies retractions and merges to what has been learned, and to the events that were pending when they came.

This is done just before a window is learned, once for all the corrections that came before it closed. So a call of
`retract` or `merge` costs next to nothing, and the result depends on the order of the stream alone.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.engine.listing import changed_cells
from streamtemp.graph.aliases import Merges
from streamtemp.graph.network import Network
from streamtemp.graph.nodes import DST, SRC
from streamtemp.graph.recent import RecentEvents
from streamtemp.graph.row_edits import RowEdits
from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.arrays import distinct_pairs, pair_keys
from streamtemp.numeric.jit import Array
from streamtemp.windows.corrections import BLOCK, MERGE, RETRACT, Correction
from streamtemp.windows.windower import Window

if TYPE_CHECKING:
    from streamtemp.engine.learner import Learner

_ALIASES_A_NODE, _FEWEST_ALIASES = 8, 100_000  # Past both, the oldest aliases are let go.


class Reading:
    """What some corrections mean for ids and events. The first `settled` of them are in the network already."""

    def __init__(
        self, network: Network, items: Sequence[Correction], settled: int, kind: pa.DataType
    ) -> None:
        self._network = network
        sides = [Merges(network.aliases, side, kind) for side in range(1 + network.bipartite)]
        self.merges = sides[0], sides[-1]  # For sources, and for destinations.
        # Each lies between the serial numbers of the events before and after it, and they keep their own order.
        moments = np.array([item.serial - 1 + (i + 1) / (len(items) + 1) for i, item in enumerate(items)])
        new = [
            (*item.terms, moment)
            for item, moment in zip(items[settled:], moments[settled:], strict=True)
            if item.kind == MERGE
        ]
        for end, run in groupby(new, itemgetter(2)):
            self.merges[end].add([(alias, into, moment) for alias, into, _, moment in run])
        places = np.array([i for i, item in enumerate(items) if item.kind == RETRACT], np.int64)
        self._moments, self.unsettled = moments[places], places >= settled
        self.retracted = [
            merges.resolve(merges.column([items[i].terms[end] for i in places.tolist()]), self._moments)
            for end, merges in enumerate(self.merges)
        ]

    def corrected(self, events: EventBatch, serials: Array) -> tuple[EventBatch, Array]:
        """The events under their nodes' own ids, and which of them are left."""
        src, dst = (
            self.merges[SRC].resolve(events.src, serials),
            self.merges[DST].resolve(events.dst, serials),
        )
        kept = ~self.cancels(src, dst, serials)
        if not self._network.bipartite and (src is not events.src or dst is not events.dst):
            kept &= pc.not_equal(src, dst).to_numpy(zero_copy_only=False)
        return replace(events, src=src, dst=dst), kept

    def cancels(self, src: pa.Array, dst: pa.Array, serials: Array) -> Array:
        """Whether a later retraction has named each event's pair."""
        if not len(self._moments) or not len(serials) or serials.min() > self._moments[-1]:
            return np.zeros(len(serials), bool)
        named = pa.concat_arrays(self.retracted).dictionary_encode()
        ends, moments = named.indices.to_numpy().reshape(2, -1), self._moments
        if self._network.undirected:
            ends, moments = np.hstack([ends, ends[::-1]]), np.tile(moments, 2)
        order = np.lexsort((moments, keys := pair_keys(*ends)))
        own = pair_keys(*(pc.index_in(ids, named.dictionary).fill_null(-1).to_numpy() for ids in (src, dst)))
        latest = order[keys[order].searchsorted(own, "right") - 1]
        cancelled: Array = (keys[latest] == own) & (serials < moments[latest])
        return cancelled


def settle(learner: "Learner", window: Window) -> Window:
    """Apply the corrections that came before a window closed, and return what they leave of that window."""
    network, corrections = learner.network, learner.buffer.corrections
    if not (due := corrections.due) and not len(network.aliases):
        return window
    assert window.serials is not None
    reading = Reading(network, corrections.items[:due], corrections.settled, window.events.src.type)
    events, kept = reading.corrected(window.events, window.serials)
    if items := corrections.items[corrections.settled : due]:
        if (cells := changed_cells(network, items)) and (draft := network.catalog.draft(cells)):
            learner.take_catalog(draft)
        plan = _Plan(network, reading)
        with learner.lock:
            network.blocklist.change(item.terms for item in items if item.kind == BLOCK)
            plan.apply(learner)
            corrections.settled = due
            learner.observer.renew()
    if not kept.all():
        events = events.take(np.flatnonzero(kept))
    return replace(window, events=events, late=int(kept[: window.late].sum()), serials=window.serials[kept])


class _Plan:
    """The rows that some corrections concern, and the log of recent events after them. Making it changes nothing."""

    def __init__(self, network: Network, reading: Reading) -> None:
        self._network, self._merges = network, reading.merges[: 1 + network.bipartite]
        self._renamed: list[dict[Any, int]] = []  # By side: the unknown nodes that take over an alias's row.
        self._aliases, self._into = map(
            np.concatenate, zip(*map(self._moves, range(len(self._merges))), strict=True)
        )
        src, dst = (
            self._rows(ids.filter(reading.unsettled), end) for end, ids in enumerate(reading.retracted)
        )
        known = (src >= 0) & (dst >= 0)
        keys = distinct_pairs(src[known], dst[known], network.undirected)
        self._src, self._dst = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        self._edits = RowEdits().merge(self._aliases, self._into).retract(self._src, self._dst)
        self._recent = self._corrected_log()

    def apply(self, learner: "Learner") -> None:
        network, models, seen = self._network, learner.models.values(), self._network.seen
        network.recent, seen.edits = self._recent or network.recent, None
        for merges in self._merges:
            merges.settle()
        network.aliases.trim(max(_ALIASES_A_NODE * network.nodes.count, _FEWEST_ALIASES))
        if len(self._aliases):
            self._merge_pairs()
            for model in models:
                model.merge_nodes(self._aliases, self._into)
        self._give_ids(learner)
        if (met := seen.holds(self._src, self._dst)).any():
            seen.remove(self._src[met], self._dst[met])
            for model in models:
                model.retract_pairs(self._src[met], self._dst[met])

    def _moves(self, side: int) -> tuple[Array, Array]:
        """The rows of one side's known aliases, and those that they move into."""
        merges, nodes, renamed = self._merges[side], self._network.nodes, dict[Any, int]()
        holders = list(map(merges.holder, merges.moved))
        rows, into = (nodes.find(merges.column(list(ids)), side) for ids in (merges.moved, holders))
        for i in np.flatnonzero((rows >= 0) & (into < 0)).tolist():
            into[i] = renamed.setdefault(holders[i], int(rows[i]))
        self._renamed.append(renamed)
        moving = (rows >= 0) & (rows != into)
        return rows[moving], into[moving]

    def _rows(self, ids: pa.Array, end: int) -> Array:
        rows, renamed = self._network.nodes.find(ids, end), self._renamed[self._network.nodes.side(end)]
        return np.array(list(map(renamed.get, ids.to_pylist(), rows)), np.int32) if renamed else rows

    def _corrected_log(self) -> RecentEvents | None:
        recent, size = self._network.recent, self._network.nodes.size
        src, dst = recent.arrays.src[: recent.closed], recent.arrays.dst[: recent.closed]
        kept, retracting = np.ones(len(src), bool), np.zeros(size, bool)
        if len(self._aliases):
            holders = self._edits.holders(np.arange(size, dtype=np.int32))
            src, dst = holders[src], holders[dst]
            kept = src != dst
        retracting[self._src] = True
        suspects = np.flatnonzero(retracting[src])
        kept[suspects[self._edits.retracted(src[suspects], dst[suspects])]] = False
        return (
            recent.corrected(src, dst, kept)
            if len(self._aliases) or recent.edited or not kept.all()
            else None
        )

    def _merge_pairs(self) -> None:
        seen, merged = self._network.seen, np.zeros(self._network.nodes.size, bool)
        merged[self._aliases] = True
        src, dst, time = seen.touching(merged)
        seen.remove(src, dst)
        src, dst = self._edits.holders(src), self._edits.holders(dst)
        order = np.lexsort((dst, src, time))
        order = order[src[order] != dst[order]]
        seen.add(src[order], dst[order], time[order])

    def _give_ids(self, learner: "Learner") -> None:
        """Drop the rows that have moved, and give the others their new ids. An alias leaves the catalog."""
        nodes, catalog, gone, is_listed = self._network.nodes, self._network.catalog, [self._aliases], False
        for side, (merges, renamed) in enumerate(zip(self._merges, self._renamed, strict=True)):
            aliases, heirs = merges.column(list(merges.moved)), merges.column(list(renamed))
            if len(aliases) and len(catalog):
                rows = catalog.find(pa.concat_arrays([aliases, heirs]), side)
                gone.append(rows[(rows >= 0) & (nodes.learned(rows) < 0)])
                is_listed |= catalog.remove(aliases, side) | bool((catalog.entries(heirs, side) >= 0).any())
        if len(rows := np.concatenate(gone)):
            learner.drop(rows, merged=True)
        for side, (merges, renamed) in enumerate(zip(self._merges, self._renamed, strict=True)):
            nodes.rename(np.array(list(renamed.values()), np.int32), merges.column(list(renamed)), side)
        if is_listed:
            catalog.find_rows(admit=False)
            catalog.refresh()
            learner.catalog_changed()
