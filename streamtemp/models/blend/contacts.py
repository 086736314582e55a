"""What `blend` remembers of each node: its strongest contacts, and how active and popular it is."""

from typing import TypeAlias

import numpy as np

from streamtemp.ingest.times import SECOND
from streamtemp.models.blend import contact_lists, contact_updates
from streamtemp.models.blend.contact_lists import COUNTS, DEGREE, LONGEST, SPEEDS, TOTALS, ContactArrays
from streamtemp.models.model import Apply, Model
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks
from streamtemp.windows.snapshot import Snapshot

# Each half-life lasts so many windows, but at least until there have been so many events for each seen pair.
_WINDOWS = np.array([1 / 4, 2, 16, 256])
_EVENTS_A_PAIR = np.array([1 / 1024, 1 / 64, 1 / 4, 8])
_TRENDING = 1024
_NONE = np.empty(0, bool)
_Lists: TypeAlias = tuple[Array, Array, Array]


class Contacts:
    """Owns the arrays of `contact_lists`, and updates them when a window closes."""

    def __init__(self, model: Model) -> None:
        self._network = model.network
        self._spans = model.table("spans", (3,), np.int64)
        self._totals = model.table("totals", (TOTALS,))
        self._stamps = model.table("stamps", (SPEEDS + 1,), np.float64)
        self._lists, self._used = _empty_lists(0), 0
        self._weights = [0.0, 0]  # Their sum and number, so that the usual event can count as 1.
        self.now = np.zeros(SPEEDS + 1)  # The half-lives gone by at each speed, and the time in seconds.
        self.trending = np.empty(0, np.int32)  # The most popular destinations, best first.

    @property
    def arrays(self) -> ContactArrays:
        tables = self._spans.values, self._totals.values, self._stamps.values
        return ContactArrays(self._lists[0], self._lists[2], *tables, self.now)

    def of(self, rows: Array) -> tuple[Array, Array, Array]:
        """Some nodes' contacts with their present counts: offsets, rows and counts."""
        return contact_lists.lists_now(self._lists, self._spans.values, self._stamps.values, self.now, rows)

    def any_cut(self, rows: Array) -> bool:
        """Whether any of these nodes may have had more contacts than its list can hold."""
        return bool((self._totals.values[rows[rows >= 0], DEGREE] > LONGEST).any())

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
        needed = int(rooms.sum())
        repack = self._repacking(needed, _NONE) if self._used + needed > len(self._lists[0]) else None

        def update(i: int, j: int) -> tuple[Array, Array]:
            spans, tables = self._spans.values, (self._totals.values, self._stamps.values, now)
            part = rows[i:j], offsets[i : j + 1], ends
            contact_updates.update(self._lists, spans, *tables, *part, events, snapshot.undirected)
            return contact_lists.contenders(rows[i:j], rows[:0], *tables)

        def apply() -> None:
            if repack:
                repack()
            self._used = self._move(self._spans.values, tight, rooms, self._used, self._lists, _NONE)
            # Only a node of this window can overtake one that was trending.
            idle = contact_lists.contenders(
                self.trending, rows, self._totals.values, self._stamps.values, now
            )
            contenders = zip(idle, *over_blocks(update, len(rows), 1024), strict=True)
            self.now, self.trending = now, _hottest(*map(np.concatenate, contenders))

        return apply

    def drop(self, gone: Array) -> None:
        self._spans.values[np.flatnonzero(gone)] = 0
        self._repacking(0, gone)()
        self.trending = self.trending[~gone[self.trending]]

    def state(self) -> State:
        lists = {str(i): array[: self._used] for i, array in enumerate(self._lists)}
        return {"lists": lists, "weights": self._weights, "now": self.now, "trending": self.trending}

    def restore(self, state: State) -> None:
        self._lists, self._weights = tuple(state["lists"].values()), state["weights"]
        self._used, self.now, self.trending = len(self._lists[0]), state["now"], state["trending"]

    def _weigh(self, snapshot: Snapshot) -> Array:
        if snapshot.weight is None:
            return np.ones(len(snapshot.src), np.float32)
        total = self._weights[0] + float(snapshot.weight.sum(dtype=float))
        count = self._weights[1] + len(snapshot.src)
        self._weights = [total, count]
        return snapshot.weight * np.float32(count / total)

    def _repacking(self, extra: int, gone: Array) -> Apply:
        """Copy the lists aside, without the holes that moved ones have left. The result swaps them in."""
        spans = self._spans.values.copy()
        rows = np.arange(self._network.nodes.size, dtype=np.int32)
        rooms = spans[rows, 2]
        lists = _empty_lists(2 * int(rooms.sum()) + extra)
        used = self._move(spans, rows, rooms, 0, lists, gone)

        def swap() -> None:
            self._spans.values, self._lists, self._used = spans, lists, used

        return swap

    def _move(self, spans: Array, rows: Array, rooms: Array, start: int, into: _Lists, gone: Array) -> int:
        """Copy some lists to consecutive rooms, and return where the last one ends."""
        starts = start + rooms.cumsum() - rooms

        def move(i: int, j: int) -> None:
            contact_lists.move_lists(spans, rows[i:j], rooms[i:j], starts[i:j], self._lists, into, gone)

        over_blocks(move, len(rows), 4096)
        return start + int(rooms.sum())


def _hottest(rows: Array, heat: Array) -> Array:
    if len(rows) > 2 * _TRENDING:
        hot = heat >= np.partition(heat, -_TRENDING)[-_TRENDING]
        rows, heat = rows[hot], heat[hot]
    return rows[np.argsort(-heat, kind="stable")[:_TRENDING]]


def _empty_lists(size: int) -> _Lists:
    return np.zeros(size, np.int32), np.zeros((size, COUNTS), np.float32), np.zeros(size, np.float32)
