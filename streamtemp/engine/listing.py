"""The catalog and the blocklist as queries see them: with the small changes since the last window."""

from collections.abc import Sequence

import pyarrow as pa

from streamtemp.errors import InputError
from streamtemp.graph.blocklist import Blocklist
from streamtemp.graph.column_index import ColumnIndex
from streamtemp.graph.network import Network
from streamtemp.windows.corrections import BLOCK, SET, Correction, Corrections


class Listing:
    """Call `catch_up` before reading it, with the learner's lock held. Nothing here is saved."""

    def __init__(self, network: Network, corrections: Corrections) -> None:
        self._network, self._corrections = network, corrections
        self._items: list[Correction] | None = None
        self._applied = self._edits = 0
        self.version = 0  # Rises with every change but that of a cell, which its column's index counts.
        self.blocklist = Blocklist()
        self.cells: dict[str, dict[int, str]] = {}  # Those that the catalog has yet to take in.
        self._indexes: dict[str, ColumnIndex] = {}

    def catch_up(self) -> "Listing":
        corrections, catalog = self._corrections, self._network.catalog
        if self._items is not corrections.items or self._edits != catalog.edits:
            self._items, self._edits, self._applied = corrections.items, catalog.edits, corrections.settled
            self.blocklist, self.cells, self._indexes = self._network.blocklist.copy(), {}, {}
            self.version += 1
        if self._applied < len(self._items):
            new, self._applied = self._items[self._applied :], len(self._items)
            self.blocklist.change(item.terms for item in new if item.kind == BLOCK)
            self.version += any(item.kind == BLOCK for item in new)
            for name, own in changed_cells(self._network, new).items():
                self.cells.setdefault(name, {}).update(own)
                for entry, text in own.items() if name in self._indexes else ():
                    self._indexes[name].set(entry, text)
        return self

    def index(self, name: str) -> ColumnIndex:
        """One of the catalog's columns."""
        if name not in self._indexes:
            self.require(name)
            cells = self._network.catalog.with_cells({name: self.cells[name]} if name in self.cells else {})
            self._indexes[name] = ColumnIndex(cells[name])
        return self._indexes[name]

    def values(self, ids: pa.Array, end: int, name: str) -> list[str | None]:
        """One attribute of some nodes, with None where there is no value."""
        self.require(name)
        catalog, changed = self._network.catalog, self.cells.get(name, {})
        entries = catalog.entries(ids, end)
        saved = catalog.columns[name].take(pa.array(entries, mask=entries < 0)).to_pylist()
        return [changed.get(entry, text) or None for entry, text in zip(entries.tolist(), saved, strict=True)]

    def require(self, name: str) -> None:
        if name not in (columns := self._network.catalog.columns):
            raise InputError(
                f"The catalog has no attribute {name!r}. It has: {', '.join(columns) or 'none'}."
            )


def changed_cells(network: Network, items: Sequence[Correction]) -> dict[str, dict[int, str]]:
    """The cells that some corrections set, by column and entry."""
    cells: dict[str, dict[int, str]] = {}
    for side in range(2):
        if terms := [item.terms for item in items if item.kind == SET and item.terms[1] == side]:
            entries = network.catalog.entries(pa.array([own[0] for own in terms]), side).tolist()
            for entry, (_, _, name, text) in zip(entries, terms, strict=True):
                if entry >= 0:
                    cells.setdefault(name, {})[entry] = text
    return cells
