"""What is remembered of each node: its strongest contacts, and how active and popular it is."""

from collections.abc import Callable

import numpy as np

from streamtemp.errors import StateError
from streamtemp.graph.row_edits import RowEdits
from streamtemp.ingest.times import SECOND
from streamtemp.models.contacts import contact_lists, contact_updates
from streamtemp.models.contacts.contact_edits import edited_lists, edited_totals, pulls_of
from streamtemp.models.contacts.contact_lists import (
    AGE,
    BACK,
    COUNTS,
    MASS,
    NEVER,
    SPEEDS,
    STAMP,
    TOTALS,
    ContactArrays,
    Lists,
)
from streamtemp.models.model import Apply, Model
from streamtemp.numeric.arrays import State, distinct, spans, with_room
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks
from streamtemp.windows.snapshot import Snapshot

# Each half-life is given in windows, and has a minimum that is given in events for each seen pair.
_WINDOWS = np.array([1 / 4, 2, 16, 256])
_EVENTS_A_PAIR = np.array([1 / 1024, 1 / 64, 1 / 4, 8])
_TRENDING = 1024
_FILTERED = 8192  # Nodes whose lists are filtered at a time.


class Contacts:
    """Owns the arrays of `contact_lists`, and updates them when a window closes."""

    def __init__(self, model: Model) -> None:
        self._network = model.network
        self._spans = model.table("spans", (3,), np.int32)
        self._totals = model.table("totals", (TOTALS,))
        self._stamps, self._stamped, self._most_stamps = np.zeros((1, SPEEDS + 1)), 1, 1024
        self._width = BACK if model.network.bipartite or model.network.undirected else COUNTS
        self._lists, self._used = self._empty_lists(0), 0
        self._holes = 0  # Used entries that lists have moved out of.
        self._weights = [0.0, 0]  # Their sum and number, so that the usual event can count as 1.
        self.now = np.zeros(SPEEDS + 1)  # The half-lives gone by at each speed, and the time in seconds.
        self.trending = np.empty(0, np.int32)  # The most popular destinations, best first.

    @property
    def arrays(self) -> ContactArrays:
        tables = self._spans.values, self._totals.values, self._stamps
        return ContactArrays(self._lists[0], self._lists[2], *tables, self.now)

    def counts(self, sources: Array) -> Array:
        """What `lists_now` needs to give these sources' lists: the stored counts, unless corrections concern them."""
        if (edits := self._network.seen.edits) and edits.touch(sources):
            return contact_lists.as_given(*self.of(self._network.nodes.learned(sources)))
        return self._lists[1]

    def of(self, rows: Array) -> tuple[Array, Array, Array]:
        """Some nodes' contacts with their present counts: offsets, rows and counts."""
        if (edits := self._network.seen.edits) and edits.touch(rows):
            return edited_lists(rows, edits, self._stored)
        return self._stored(rows)

    def _stored(self, rows: Array) -> tuple[Array, Array, Array]:
        return contact_lists.lists_now(self.arrays, self._lists[1], rows)

    def prepare(self, snapshot: Snapshot) -> Apply:
        rows, seen = snapshot.nodes, self._network.seen
        most = len(snapshot.src) / max(seen.count, 1) / _EVENTS_A_PAIR
        now = np.append(
            self.now[:SPEEDS] + np.minimum(snapshot.elapsed / _WINDOWS, most), snapshot.end / SECOND
        )
        fades = contact_updates.fades_of(
            snapshot.time, snapshot.start, snapshot.end, np.minimum(1 / _WINDOWS, most)
        )
        unseen = ~seen.holds(snapshot.src, snapshot.dst)
        events = snapshot.src, snapshot.dst, fades, self._weigh(snapshot), unseen
        offsets, ends = contact_updates.group_by_node(len(rows), snapshot.local_src, snapshot.local_dst)
        tight, rooms = contact_lists.allot(self._spans.values, rows, snapshot.graph.degrees)
        make_room = self._making_room(int(rooms.sum()))

        def update(i: int, j: int) -> tuple[Array, Array]:
            tables = self._totals.values, self._stamps[: self._stamped]
            part = rows[i:j], offsets[i : j + 1], ends
            contact_updates.update(
                self._lists, self._spans.values, *tables, *part, events, snapshot.undirected
            )
            return contact_lists.trend_candidates(rows[i:j], rows[:0], *tables, now)

        def apply() -> None:
            make_room()
            self._add_stamp(now)
            if len(tight):
                self._holes += int(self._spans.values[tight, 2].sum())
                self._used = self._move(self._spans.values, tight, rooms, self._used, self._lists)
            # Only a node of this window can overtake one that was trending.
            idle = contact_lists.trend_candidates(self.trending, rows, self._totals.values, self._stamps, now)
            trend_candidates = zip(idle, *over_blocks(update, len(rows), 1024), strict=True)
            self.now, self.trending = now, _hottest(*map(np.concatenate, trend_candidates))

        return apply

    def drop(self, gone: Array) -> None:
        if self._spans.values[: len(gone), 1][gone].any() or len(self._holding(gone)):
            self._keep(lambda nodes, others: ~(gone[nodes] | gone[others]))
        else:  # As after a merge. Packing the lists anew would make the journal write them all.
            self._holes += int(self._spans.values[: len(gone), 2][gone].sum())
        self.trending = self.trending[~gone[self.trending]]

    def drop_pairs(self) -> None:
        self._keep(self._network.seen.joins)

    def retract_pairs(self, src: Array, dst: Array) -> None:
        self._rewrite(distinct(np.append(src, dst)), RowEdits().retract(src, dst))

    def merge_nodes(self, aliases: Array, into: Array) -> None:
        merged = np.zeros(self._network.nodes.size, bool)
        merged[aliases] = True
        rows = distinct(np.append(self._holding(merged), into))
        self._rewrite(rows[~merged[rows]], RowEdits().merge(aliases, into))
        self._spans.values[aliases, 1] = 0

    def state(self) -> State:
        lists = {str(i): array[: self._used] for i, array in enumerate(self._lists)}
        stamps = {"stamps": self._stamps[: self._stamped], "most_stamps": self._most_stamps}
        rest = {"holes": self._holes, "weights": self._weights, "now": self.now, "trending": self.trending}
        return {"lists": lists} | stamps | rest

    def restore(self, state: State) -> None:
        self._lists, self._weights = tuple(state["lists"].values()), state["weights"]
        self._used, self.now, self.trending = len(self._lists[0]), state["now"], state["trending"]
        self._stamps, self._stamped = state["stamps"], len(state["stamps"])
        self._most_stamps, self._holes = state["most_stamps"], state["holes"]

    def _add_stamp(self, now: Array) -> None:
        """Append a stamp. Now and then, first let go of those that no node has any longer."""
        if self._stamped >= self._most_stamps:
            column = self._totals.values[: self._network.nodes.size, STAMP]
            kept, places = np.unique(np.append(column.astype(np.int64), 0), return_inverse=True)
            column[:], self._stamps, self._stamped = places[:-1], self._stamps[kept], len(kept)
            self._most_stamps = 2 * len(kept) + max(len(column) // 16, 1024)
        self._stamps = with_room(self._stamps, self._stamped + 1)
        self._stamps[self._stamped] = now
        self._stamped += 1

    def _weigh(self, snapshot: Snapshot) -> Array:
        if snapshot.weight is None:
            return np.ones(len(snapshot.src), np.float32)
        total = self._weights[0] + float(snapshot.weight.sum(dtype=float))
        count = self._weights[1] + len(snapshot.src)
        self._weights = [total, count]
        return snapshot.weight * np.float32(count / total)

    def _holding(self, marked: Array) -> Array:
        """The nodes whose lists hold a row that is true in `marked`."""
        table, entries = (
            self._spans.values[: len(marked)],
            np.flatnonzero(marked[self._lists[0][: self._used]]),
        )
        first, last = entries.searchsorted(table[:, 0]), entries.searchsorted(table[:, 0] + table[:, 1])
        return np.flatnonzero(last > first).astype(np.int32)

    def _rewrite(self, rows: Array, edits: RowEdits) -> None:
        """Store some nodes' lists and totals as they read through the edits."""
        for block in np.array_split(rows, len(rows) // _FILTERED + 1):
            offsets, others, counts = edited_lists(block, edits, self._stored)
            totals = edited_totals(block, edits, self._totals.values, self._stamps[: self._stamped])
            sizes, pulls = np.diff(offsets), pulls_of(counts)
            tight = sizes > self._spans.values[block, 2]
            self._making_room(int(sizes[tight].sum()))()
            table = self._spans.values
            self._holes += int(table[block[tight], 2].sum())
            self._used = self._move(table, block[tight], sizes[tight], self._used, self._lists)
            owners, entries = spans(table[block, 0], table[block, 0] + sizes)
            if self._width < COUNTS:
                counts = np.where(counts[:, [AGE]] < NEVER / 2, counts[:, :BACK], counts[:, BACK:])
            for array, values in zip(self._lists, (others, counts, pulls), strict=True):
                array[entries] = values
            totals[:, MASS] = np.bincount(owners, pulls, len(block))
            table[block, 1], self._totals.values[block] = sizes, totals

    def _keep(self, chooses: Callable[[Array, Array], Array]) -> None:
        """Keep only the contacts that a function marks, given the nodes and their contacts."""
        table, size = self._spans.values, self._network.nodes.size
        for first in range(0, size, _FILTERED):
            rows = np.arange(first, min(first + _FILTERED, size), dtype=np.int32)
            owners, entries = spans(table[rows, 0], table[rows, 0] + table[rows, 1])
            kept = chooses(rows[owners], self._lists[0][entries])
            contact_lists.keep_contacts(table, self._totals.values, self._lists, rows, kept)
        table[:size, 2] = np.minimum(table[:size, 2], table[:size, 1] * 5 // 4)
        self._repacking(0)()

    def _making_room(self, extra: int) -> Apply:
        """Copy the lists aside if they need more room or have many holes. The result swaps the copy in."""
        if self._used + extra >= 2**31:
            raise StateError("blend cannot hold more than two billion contacts. Lower --max-memory.")
        if self._holes > (self._used + self._network.nodes.size) // 3:
            return self._repacking(extra)
        others, counts, pulls = (with_room(array, self._used + extra) for array in self._lists)
        return lambda: setattr(self, "_lists", (others, counts, pulls))

    def _repacking(self, extra: int) -> Apply:
        """Copy the lists aside, without the holes that moved ones have left. The result swaps them in."""
        size, table = self._network.nodes.size, np.zeros(self._spans.values.shape, np.int32)
        table[:size] = self._spans.values[:size]
        rooms = table[:size, 2].astype(np.int64)
        lists = self._empty_lists(2 * int(rooms.sum()) + extra)
        used = self._move(table, np.arange(size, dtype=np.int32), rooms, 0, lists)

        def swap() -> None:
            self._spans.values, self._lists, self._used, self._holes = table, lists, used, 0

        return swap

    def _move(self, table: Array, rows: Array, rooms: Array, start: int, into: Lists) -> int:
        """Copy some lists to consecutive rooms, and return where the last one ends."""
        starts = start + rooms.cumsum() - rooms

        def move(i: int, j: int) -> None:
            contact_lists.move_lists(table, rows[i:j], rooms[i:j], starts[i:j], self._lists, into)

        over_blocks(move, len(rows), 4096)
        return start + int(rooms.sum())

    def _empty_lists(self, size: int) -> Lists:
        return np.zeros(size, np.int32), np.zeros((size, self._width), np.float32), np.zeros(size, np.float32)


def _hottest(rows: Array, heat: Array) -> Array:
    if len(rows) > 2 * _TRENDING:
        hot = heat >= np.partition(heat, -_TRENDING)[-_TRENDING]
        rows, heat = rows[hot], heat[hot]
    return rows[np.argsort(-heat, kind="stable")[:_TRENDING]]
