"""The attributes of nodes: their values as they were given, and as tokens for the models."""

from collections.abc import Mapping
from copy import copy
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.graph.attributes import tokenise
from streamtemp.graph.ids import IdMap
from streamtemp.graph.nodes import DST, Nodes
from streamtemp.graph.tokens import LEADERS, Tokens, fill_leaders
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot

WHOLE = r"^(0|-?[1-9]\d{0,18})$", r"^(0|[1-9]\d{0,19})$"
"""An integer id as text, with a sign and without."""

Cells: TypeAlias = Mapping[str, Mapping[int, str]]
"""New texts for some cells, by column and entry."""

_HALF_LIFE = 8  # Of the links, in windows.
_ENTRIES_AN_EVENT = 8  # A refresh is a pass over the catalog, so it waits for enough events.
_NO_TEXT = pa.array([], pa.string())


class Catalog:
    """Listed nodes and their attributes. Models read it as `self.network.catalog`.

    Once a window has been learned, a listed node has a row even if no event has touched it. It is not *known* until
    one has, so it is in no count of nodes and not in the network's pool.

    Attributes
    ----------
    ids, sides, columns
        For each entry its id as text, its side, and by column its value as text, which is empty where it has none.
    rows : array of int32
        Each entry's row, or -1.
    tokens : Tokens
        As of the last refresh.
    edits : int
        How often the entries have changed.
    """

    def __init__(self, nodes: Nodes) -> None:
        self._nodes, self.edits = nodes, 0
        self.ids, self.sides, self.rows = _NO_TEXT, np.empty(0, np.int8), np.empty(0, np.int32)
        self.columns: dict[str, pa.Array] = {}
        self._links = np.empty(0, np.float32)  # Of each entry, fading at each refresh.
        self._pairs: tuple[Array, ...] = ()  # Entries and their tokens, and then each token's rarity.
        self._events, self._elapsed = 0, 0.0  # Since the last refresh.
        self._lookup: IdMap | None = None  # From ids to entries. It is made when it is first needed.
        self._tokenise()
        self.refresh()

    def __len__(self) -> int:
        return len(self.ids)

    def entries(self, ids: pa.Array, end: int) -> Array:
        """The entry of each id, or -1."""
        if (lookup := self._lookup) is None:
            lookup = IdMap()
            for side in np.unique(self.sides).tolist():
                own = np.flatnonzero(self.sides == side).astype(np.int32)
                lookup.add(self.ids.take(own), side, own)
            self._lookup = lookup
        return lookup.find(ids.cast(pa.string()), self._nodes.side(end))

    def holds(self, rows: Array) -> Array:
        """Whether the node of each row is listed."""
        listed = self.tokens.listed
        held: Array = listed.take(rows, mode="clip") & (rows >= 0) & (rows < len(listed))
        return held

    def untouched(self, end: int | None = None) -> Array:
        """The rows of the listed nodes that no closed window has held, on one side or on both."""
        rows = self.rows[(self.rows >= 0) & (end is None or self.sides == self._nodes.side(end))]
        untouched: Array = rows[self._nodes.last_active.values[rows] == 0]
        return untouched

    def find(self, ids: pa.Array, end: int) -> Array:
        """The row of each id, or -1 if it is neither known nor listed."""
        rows = self._nodes.find(ids, end)
        if len(self) and len(absent := np.flatnonzero(rows < 0)):
            found = self._nodes.ids.find(ids.take(absent), self._nodes.side(end))
            rows[absent] = np.where(self.holds(found), found, -1)
        return rows

    def with_cells(self, cells: Cells) -> dict[str, pa.Array]:
        """The columns, with some of their cells replaced."""
        return self.columns | {
            name: _replaced(
                self.columns[name], np.array(list(own)), pa.array(list(own.values()), pa.string())
            )
            for name, own in cells.items()
        }

    def draft(
        self,
        cells: Cells,
        ids: pa.Array = _NO_TEXT,
        end: int = DST,
        columns: Mapping[str, pa.Array] | None = None,
    ) -> "Catalog | None":
        """A copy with some cells replaced, and then some columns set for distinct ids. None if that changes nothing.

        Queries may go on meanwhile, and during the draft's `refresh`. Before that comes its `find_rows`, and after it
        this catalog's `become`.
        """
        entries, size = self.entries(ids, end), len(self)
        new = np.flatnonzero(entries < 0)
        entries[new] = size + np.arange(len(new))
        blank = pa.repeat("", size + len(new))
        changed = {
            name: pa.concat_arrays([own, blank[size:]]) for name, own in self.with_cells(cells).items()
        }
        changed |= {
            name: _replaced(changed.get(name, blank), entries, own) for name, own in (columns or {}).items()
        }
        if not len(new) and changed == self.columns:
            return None
        draft = copy(self)
        draft.ids, draft.columns, draft.edits = (
            pa.concat_arrays([self.ids, ids.take(new)]),
            changed,
            self.edits + 1,
        )
        draft.sides = np.pad(self.sides, (0, len(new)), constant_values=self._nodes.side(end))
        draft.rows, draft._links = (
            np.pad(self.rows, (0, len(new)), constant_values=-1),
            np.pad(self._links, (0, len(new))),
        )
        draft._lookup = None if len(new) else self._lookup
        draft._tokenise()
        return draft

    def become(self, draft: "Catalog") -> None:
        vars(self).update(vars(draft))

    def remove(self, ids: pa.Array, end: int) -> bool:
        """Take some ids off the list, and say whether any was on it. The caller drops their rows."""
        kept = np.flatnonzero(~np.isin(np.arange(len(self)), self.entries(ids, end)))
        if len(kept) == len(self):
            return False
        self.ids, self.columns = (
            self.ids.take(kept),
            {name: cells.take(kept) for name, cells in self.columns.items()},
        )
        self.sides, self.rows, self._links = self.sides[kept], self.rows[kept], self._links[kept]
        self.edits, self._lookup = self.edits + 1, None
        self._tokenise()
        self.refresh()
        return True

    def absorb(self, snapshot: Snapshot) -> bool:
        """Count a learned window's links. Says whether `tokens` has been refreshed."""
        if not len(self):
            return False
        if snapshot.number == 1:
            self.find_rows(admit=True)
            self.refresh()
        held = self.holds(snapshot.nodes)
        self._links[self._entries[snapshot.nodes[held]]] += snapshot.graph.degrees[held]
        self._events, self._elapsed = self._events + len(snapshot.src), self._elapsed + snapshot.elapsed
        if self._events * _ENTRIES_AN_EVENT < len(self) and snapshot.number > 1:
            return False
        self._links *= np.float32(0.5 ** min(self._elapsed / _HALF_LIFE, 1))
        self._links[self._links < 1e-9] = 0
        self._events, self._elapsed = 0, 0.0
        self.find_rows(admit=False)
        self.refresh()
        return True

    def drop(self, gone: Array) -> None:
        """Let go of some rows. Their entries stay, and get a row again at their next event or the next update."""
        if (lost := (self.rows >= 0) & gone[self.rows]).any():
            self.rows, self._links = np.where(lost, np.int32(-1), self.rows), self._links * ~lost
            self.refresh()

    def refresh(self) -> None:
        """Work out `tokens` anew, from the entries' rows and links."""
        self._index()
        (places, tokens, rarity), links = self._pairs, self._links + np.float32(0.01)
        shares = np.bincount(
            tokens, (links / np.bincount(self.sides, links)[self.sides])[places], len(rarity)
        )
        offered = np.flatnonzero((self.rows >= 0) & (self.sides == self._nodes.side(DST)))[::-1]
        known, leaders = (
            self._nodes.last_active.values[self.rows[offered]] > 0,
            np.full((len(rarity), LEADERS), -1),
        )
        busiest = offered[known][np.argsort(-links[offered[known]], kind="stable")]
        self.tokens = self._arranged(shares.astype(np.float32), leaders.astype(np.int32))
        if len(offered):
            fill_leaders(self.tokens, self.rows[busiest], 1, LEADERS)
            fill_leaders(self.tokens, self.rows[offered[~known]], 0, 1)

    def state(self) -> State | None:
        if not self.edits:
            return None
        rows = [self.untouched(side) for side in range(1 + self._nodes.bipartite)]
        return {
            "entries": {"ids": self.ids, "sides": self.sides, "rows": self.rows, "links": self._links},
            "names": list(self.columns),
            "columns": {str(place): cells for place, cells in enumerate(self.columns.values())},
            "untouched": {
                str(side): {"rows": own} | self._nodes.ids.state(own) for side, own in enumerate(rows)
            },
            "pairs": {str(place): array for place, array in enumerate(self._pairs)},
            "tokens": {"shares": self.tokens.shares, "leaders": self.tokens.leaders},
            "counts": [self.edits, self._events, self._elapsed],
        }

    def restore(self, state: State | None) -> None:
        """The nodes must have been restored."""
        if state:
            self.ids, self.sides, self.rows, self._links = state["entries"].values()
            self.columns = dict(zip(state["names"], state["columns"].values(), strict=True))
            self._pairs, (self.edits, self._events, self._elapsed) = (
                tuple(state["pairs"].values()),
                state["counts"],
            )
            for side, saved in enumerate(state["untouched"].values()):
                self._nodes.ids.restore(saved, side)
            self._lookup = None
            self._index()
            self.tokens = self._arranged(**state["tokens"])

    def _tokenise(self) -> None:
        parts, used = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))], 0
        for side in np.unique(self.sides):
            own = np.flatnonzero(self.sides == side).astype(np.int32)
            places, tokens, counts = tokenise(
                {name: cells.take(own) for name, cells in self.columns.items()}, len(own)
            )
            parts.append((own[places], tokens + used, np.log(len(own) / counts).astype(np.float32)))
            used += len(counts)
        self._pairs = tuple(map(np.concatenate, zip(*parts, strict=True)))

    def find_rows(self, admit: bool) -> None:
        """Look up the entries that have no row, and with `admit` give them one. The first window sets the ids' type."""
        nodes = self._nodes
        for side in range(1 + nodes.bipartite if nodes.window else 0):
            entries = np.flatnonzero((self.rows < 0) & (self.sides == side))
            fitting, ids = typed_ids(self.ids.take(entries), nodes.names(self.rows[:0]).type)
            entries = entries[fitting]
            rows = nodes.ids.find(ids, side)
            self.rows[entries] = nodes.admit(ids, rows, side) if admit else rows

    def _index(self) -> None:
        bound = np.flatnonzero(self.rows >= 0)
        self._entries = np.full(self.rows.max(initial=0) + 1, -1, np.int32)  # Of each row.
        self._entries[self.rows[bound]] = bound

    def _arranged(self, shares: Array, leaders: Array) -> Tokens:
        """The tokens in the order of the rows."""
        places, tokens, rarity = self._pairs
        rows = self.rows[places]
        order = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
        offsets = rows[order].searchsorted(np.arange(len(self._entries) + 1, dtype=np.int32))
        return Tokens(self._entries >= 0, offsets, tokens[order], rarity, shares, leaders)


def typed_ids(texts: pa.Array, kind: pa.DataType) -> tuple[Array, pa.Array]:
    """The places of the texts that can be ids of a stream's type, and those ids."""
    if kind == pa.string():
        return np.arange(len(texts)), texts
    whole = pc.match_substring_regex(texts, WHOLE[kind == pa.uint64()]).to_numpy(zero_copy_only=False)
    numbers = texts.filter(whole).cast(pa.decimal128(20))
    fits = pc.equal(numbers.cast(kind, safe=False).cast(numbers.type), numbers)
    return np.flatnonzero(whole)[fits.to_numpy(zero_copy_only=False)], numbers.filter(fits).cast(kind)


def _replaced(cells: pa.Array, entries: Array, texts: pa.Array) -> pa.Array:
    order = np.arange(len(cells))
    order[entries] = len(cells) + np.arange(len(entries))
    return pa.concat_arrays([cells, texts]).take(order)
