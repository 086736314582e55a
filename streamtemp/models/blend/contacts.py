"""What `blend` remembers of each node: its strongest contacts, and how active and popular it is."""

import numpy as np

from streamtemp.kernels import contacts
from streamtemp.kernels.contacts import FRESH_IN, IN, LONGEST, TOTALS
from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks
from streamtemp.models.model import Apply, Model
from streamtemp.stream.snapshot import Snapshot
from streamtemp.stream.state import State, distinct

_TRENDING = 1024
_NONE = np.empty(0, bool)


class Contacts:
    def __init__(self, model: Model) -> None:
        self._network = model.network
        self._spans = model.table("spans", (3,), np.int64)
        self._totals = model.table("totals", (TOTALS,))
        self._clocks = model.table("clocks", (2,), np.float64)  # A node's last window, and its first.
        self._lists, self._used = _empty_lists(0), 0
        self._weights = [0.0, 0]  # Their sum and number, so that the usual event can count as 1.
        self.trending = np.empty(0, np.int32)  # The most popular destinations, best first.

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self._lists[0], self._lists[2], self._spans.values, self._totals.values, self._clocks.values

    def of(self, rows: Array) -> tuple[Array, Array, Array]:
        """Some nodes' contacts with their present counts: offsets, rows and counts."""
        return contacts.lists_now(
            self._lists, self._spans.values, self._clocks.values, self._network.clock, rows
        )

    def prepare(self, snapshot: Snapshot) -> Apply:
        rows, weights = snapshot.nodes, np.ones(len(snapshot.src), np.float32)
        if snapshot.weight is not None:
            self._weights = [
                self._weights[0] + float(snapshot.weight.sum(dtype=float)),
                self._weights[1] + len(weights),
            ]
            weights = snapshot.weight * np.float32(self._weights[1] / self._weights[0])
        fades = contacts.fades_of(snapshot.ages(snapshot.time))
        events = (
            snapshot.src,
            snapshot.dst,
            fades,
            weights,
            ~self._network.seen.holds(snapshot.src, snapshot.dst),
        )
        offsets, ends = contacts.group_by_node(len(rows), snapshot.local_src, snapshot.local_dst)

        def update(i: int, j: int) -> None:
            tables = self._spans.values, self._totals.values, self._clocks.values
            part = rows[i:j], offsets[i : j + 1], ends
            contacts.update(self._lists, *tables, snapshot.clock, *part, events, snapshot.undirected)

        def apply() -> None:
            self._make_room(rows, snapshot.graph.degrees)
            over_blocks(update, len(rows), 4096)
            self._follow_trends(snapshot)

        return apply

    def drop(self, gone: Array) -> None:
        self._spans.values[np.flatnonzero(gone)] = 0
        self._repack(0, gone)
        self.trending = self.trending[~gone[self.trending]]

    def state(self) -> State:
        lists = {str(i): array[: self._used] for i, array in enumerate(self._lists)}
        return {"lists": lists, "weights": self._weights, "trending": self.trending}

    def restore(self, state: State) -> None:
        self._lists, self._weights, self.trending = (
            tuple(state["lists"].values()),
            state["weights"],
            state["trending"],
        )
        self._used = len(self._lists[0])

    def _make_room(self, rows: Array, extra: Array) -> None:
        """Move each list that may outgrow its place to a larger one at the end."""
        spans = self._spans.values.take(rows, axis=0)
        needed = np.minimum(spans[:, 1] + extra, LONGEST)
        tight = np.flatnonzero(needed > spans[:, 2])
        rooms = np.minimum(needed[tight] * 3 // 2 + 1, LONGEST)
        if self._used + rooms.sum() > len(self._lists[0]):
            self._repack(int(rooms.sum()), _NONE)
        starts = self._used + np.cumsum(rooms) - rooms
        contacts.move_lists(self._spans.values, rows[tight], starts, self._lists, self._lists, _NONE)
        self._spans.values[rows[tight], 2] = rooms
        self._used += int(rooms.sum())

    def _repack(self, extra: int, gone: Array) -> None:
        rooms = self._spans.values[: self._network.nodes.size, 2]
        self._used = int(rooms.sum())
        lists, rows = _empty_lists(2 * self._used + extra), np.arange(len(rooms), dtype=np.int32)
        contacts.move_lists(self._spans.values, rows, np.cumsum(rooms) - rooms, self._lists, lists, gone)
        self._lists = lists

    def _follow_trends(self, snapshot: Snapshot) -> None:
        """Only a node of this window can have overtaken one that was trending."""
        rows = distinct(np.concatenate([self.trending, snapshot.arcs.dst]))
        totals, idle = self._totals.values.take(rows, axis=0), snapshot.clock - self._clocks.values[rows, 0]
        heat = (totals[:, IN + 1] + 2 * totals[:, FRESH_IN + 1]) * np.exp2(-idle / 2)
        heat += 0.1 * totals[:, FRESH_IN + 2] * np.exp2(-idle / 16)
        if len(rows) > _TRENDING:
            hot = heat >= np.partition(heat, -_TRENDING)[-_TRENDING]
            rows, heat = rows[hot], heat[hot]
        self.trending = rows[np.argsort(-heat, kind="stable")[:_TRENDING]]


def _empty_lists(size: int) -> tuple[Array, Array, Array]:
    return np.zeros(size, np.int32), np.zeros((size, 8), np.float32), np.zeros(size, np.float32)
