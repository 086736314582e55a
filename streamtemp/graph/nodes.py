"""The known nodes, and the tables that hold a row for each of them."""

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from streamtemp.graph.ids import IdMap
from streamtemp.graph.node_table import NodeTable
from streamtemp.numeric.arrays import State, with_room
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Share

SRC, DST = 0, 1  # The sides of a bipartite network. In any other, every node is on side 0.


class Nodes:
    """Gives each id a row, reusing those of dropped nodes, and keeps every node table in step.

    A node gets its row when its first window has been scored, and is *known* once that window has been learned.
    """

    def __init__(self, bipartite: bool, share: Share | None = None) -> None:
        self.bipartite, self.share = bipartite, share or Share()
        self.window = 0  # The window being learned, or else the last one learned. The first is 1.
        self.size = 0  # Every row in use lies below this.
        self.count = 0  # Known nodes.
        self.capacity = 64
        self.ids = IdMap()
        self._free = np.empty(0, np.int32)
        self._tables: dict[str, NodeTable] = {}
        self._members = [np.empty(0, np.int32), np.empty(0, np.int32)]
        self._member_counts = [0, 0]
        self.sides = self.central_table("side", (), np.int8)
        self.last_active = self.central_table("last_active", (), np.int32)  # 0 for a row that is not known.

    def table(self, name: str, shape: tuple[int, ...] = (), dtype: DTypeLike = np.float32) -> NodeTable:
        """Add a table whose rows have the given shape."""
        return self.central_table(name, shape, dtype)

    def central_table(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NodeTable:
        """Add a table that stays in this process even if the others are in shards."""
        if name in self._tables:
            raise ValueError(f"There is already a node table called {name!r}.")
        self._tables[name] = NodeTable(self, shape, dtype)
        return self._tables[name]

    @property
    def row_bytes(self) -> int:
        """What one node takes in all the tables of this process."""
        return sum(table.values[0].nbytes for table in self._tables.values())

    def side(self, end: int) -> int:
        """The side on which sources (SRC) or destinations (DST) live."""
        return end if self.bipartite else 0

    def members(self, end: int) -> Array:
        """The rows of the known nodes that can be a source (SRC), or a destination (DST)."""
        return self._members[self.side(end)][: self._member_counts[self.side(end)]]

    def known(self) -> Array:
        """The rows of all known nodes, ascending."""
        return np.flatnonzero(self.last_active.values[: self.size]).astype(np.int32)

    def find(self, ids: pa.Array, end: int) -> Array:
        """The row of each id, or -1 if it is not known."""
        rows = self.ids.find(ids, self.side(end))
        if (
            self.count + len(self._free) < self.size
        ):  # Some rows belong to the window being learned, or to the catalog.
            rows[self.last_active.values[rows] == 0] = -1
        return rows

    def learned(self, rows: Array) -> Array:
        """The rows, with -1 for any that no closed window has held, such as a provisional one."""
        return np.where(
            (rows < self.size) & (self.last_active.values.take(rows, mode="clip") > 0), rows, np.int32(-1)
        )

    def names(self, rows: Array) -> pa.Array:
        """The ids of some rows, as the user gave them."""
        return self.ids.names(rows)

    def admit(self, ids: pa.Array, rows: Array, end: int) -> Array:
        """Give each new id a row. Takes the `rows` that `find` gave, and returns them without any -1."""
        if not len(absent := (rows < 0).nonzero()[0]):
            return rows
        reused = self._free[: len(absent)]
        fresh = np.arange(self.size, self.size + len(absent) - len(reused), dtype=np.int32)
        spare, rows = np.concatenate([reused, fresh]), rows.copy()
        rows[absent], taken = self.ids.add(ids.take(absent), self.side(end), spare)
        self._free = self._free[taken:]
        self.resize(self.size + max(taken - len(reused), 0))
        self.sides.values[spare[:taken]] = self.side(end)
        return rows

    def rename(self, rows: Array, ids: pa.Array, end: int) -> None:
        """Give some rows of one side other ids, which no row has."""
        if len(rows):
            self.ids.drop(rows)
            self.ids.add(ids, self.side(end), rows.astype(np.int32))

    def mark_active(self, rows: Array) -> None:
        """Note that these distinct nodes were in the current window, which makes newcomers known."""
        newcomers = rows[self.last_active.values[rows] == 0]
        self.last_active.values[rows] = self.window
        self.count += len(newcomers)
        for side in range(1 + self.bipartite if len(newcomers) else 0):
            joining, count = newcomers[self.sides.values[newcomers] == side], self._member_counts[side]
            self._members[side] = with_room(self._members[side], count + len(joining))
            self._members[side][count : count + len(joining)] = joining
            self._member_counts[side] += len(joining)

    def longest_idle(self, count: int) -> Array:
        """The rows of the known nodes whose last window is longest ago, ascending."""
        rows = self.known()
        return np.sort(rows[np.argsort(self.last_active.values[rows], kind="stable")[:count]])

    def drop(self, rows: Array) -> None:
        """Forget some nodes, and keep their rows for newcomers."""
        self.clear(rows)
        self._free = np.concatenate([self._free, rows.astype(np.int32)])

    def clear(self, rows: Array) -> None:
        """Forget some nodes, and clear their row in every table."""
        self.ids.drop(rows)
        self.count -= int(np.count_nonzero(self.last_active.values[rows]))
        for table in self._tables.values():
            table.clear(rows)
        for side in range(1 + self.bipartite):
            members = self.members(side)
            self._members[side] = members[self.last_active.values[members] > 0]
            self._member_counts[side] = len(self._members[side])

    def state(self) -> State:
        members = [self.members(side) for side in range(1 + self.bipartite)]
        return {
            "window": self.window,
            "size": self.size,
            "free": self._free,
            "sides": {str(side): {"rows": rows} | self.ids.state(rows) for side, rows in enumerate(members)},
            "tables": {
                name: {"values": table.values[: self.size], "changed": table.changed[: self.size]}
                for name, table in self._tables.items()
            },
        }

    def restore(self, state: State) -> None:
        self.window, self._free = state["window"], state["free"]
        if state["size"]:
            self.size = self.capacity = state["size"]
            for name, table in self._tables.items():
                table.values, table.changed = (state["tables"][name][part] for part in ("values", "changed"))
        for side, saved in enumerate(state["sides"].values()):
            self._members[side], self._member_counts[side] = saved["rows"], len(saved["rows"])
            if "index" not in state:
                self.ids.restore(saved, side)
        if "index" in state:
            self.ids.adopt(state["index"])
        self.count = sum(self._member_counts)

    def reserve(self, extra: int) -> None:
        """Grow the tables ahead of `admit`. Queries may run meanwhile: the old and new arrays hold the same."""
        if self.size + extra > self.capacity:
            for table in self._tables.values():
                table.grow(self.size + extra)
            self.capacity = len(self.sides.values)

    def resize(self, size: int) -> None:
        self.reserve(size - self.size)
        self.size = size
