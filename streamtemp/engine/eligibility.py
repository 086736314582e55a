"""Which nodes a query may give: those that meet its `where`, and are neither blocked nor merged into another."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.engine.correcting_observer import CorrectingObserver
from streamtemp.engine.listing import Listing
from streamtemp.errors import InputError
from streamtemp.graph.catalog import typed_ids
from streamtemp.graph.network import Network
from streamtemp.graph.nodes import SRC
from streamtemp.ingest.validator import Validator
from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.conditions import Condition
from streamtemp.retrieval.filters import NARROW, NO_MASK

_KEPT, _KEPT_ROWS = (
    256,
    1 << 23,
)  # The most filters whose pools are kept, and the most rows in all their masks.
_SPARE = 4096  # Rows past the last, so that new visitors do not outgrow the masks at once.


class Eligibility:
    """Keeps the pools of the latest filters. No answer depends on what it has kept. Use it with the learner's lock."""

    def __init__(
        self,
        network: Network,
        observer: CorrectingObserver,
        listing: Listing,
        validator: Validator,
        popularity: Model,
    ) -> None:
        self.network, self.observer, self.listing = network, observer, listing
        self.validator, self.popularity = validator, popularity
        self._pools: dict[tuple[str, int], Pool] = {}

    def narrowed(
        self, kind: str, rows: Array, end: int, conditions: Sequence[Condition]
    ) -> tuple[Array, Array]:
        """The eligible ones of some rows, and their mask, which is empty if nothing narrows them. See `pool`."""
        blocked = self.listing.catch_up().blocklist.sides[self.network.nodes.side(end)]
        if not (conditions or blocked or len(self.observer.merged_rows(end))):
            return rows, NO_MASK
        return self.pool(kind, rows, end).meeting(tuple(conditions))

    def pool(self, kind: str, rows: Array, end: int) -> "Pool":
        """What is known of some rows of one side. `kind` names a set of rows that only grows within a window."""
        self.observer.merged_rows(end)  # Which observes any merges, before the generation is read.
        stamp = self.observer.generation, self.listing.catch_up().version
        pool = self._pools.get((kind, end))
        if not (kind and pool and pool.stamp == stamp and pool.size >= self.observer.size):
            pool = self._pools[kind, end] = Pool(self, end, stamp)
        pool.grow(rows)
        return pool

    def passing(self, ids: pa.Array, end: int, conditions: Sequence[Condition]) -> pa.Array:
        """The eligible ones of some ids, which need not be known."""
        side, listing = self.network.nodes.side(end), self.listing.catch_up()
        if blocked := listing.blocklist.sides[side]:
            rows = self.observer.find(ids, end)
            named = np.array([text in blocked for text in ids.cast(pa.string()).to_pylist()], bool)
            ids = ids.filter(
                ~(named | np.isin(rows, self.rows_of(pa.array(list(blocked)), end)) & (rows >= 0))
            )
        if conditions:
            entries = self.network.catalog.entries(ids, end)
            ids = ids.filter(np.isin(entries, self.entries(conditions, entries[entries >= 0])))
        return ids

    def entries(self, conditions: Sequence[Condition], among: Array | None = None) -> Any:
        """The catalog's entries that meet some conditions."""
        for condition in conditions:
            among = condition.entries(self.listing.index(condition.column), among)
        return among

    def rows_of(self, texts: pa.Array, end: int) -> Array:
        """The row of each id that is given as text, or -1."""
        rows, (places, ids) = (
            np.full(len(texts), -1, np.int32),
            typed_ids(texts, self.validator.id_type or pa.string()),
        )
        rows[places] = self.observer.find(ids, end)
        return rows


class Pool:
    """Some rows of one side, without those that are blocked or merged, and their entries in the catalog."""

    def __init__(self, owner: Eligibility, end: int, stamp: tuple[int, int]) -> None:
        self._owner, self._end, self.stamp = owner, end, stamp
        self._blocked = pa.array(
            list(owner.listing.blocklist.sides[owner.network.nodes.side(end)]), pa.string()
        )
        self.size = owner.observer.size + _SPARE
        self._mask = np.zeros(self.size + 1, bool)  # The last stands for row -1.
        self._rows, self._given = np.empty(0, np.int32), 0
        self._kept: OrderedDict[tuple[Condition, ...], tuple[list[int], Array, Array]] = OrderedDict()

    def grow(self, rows: Array) -> None:
        """Take in those of some rows that follow the ones given before."""
        if len(rows) > self._given:
            new, self._given, owner = rows[self._given :], len(rows), self._owner
            self._mask[new] = True
            self._mask[owner.rows_of(self._blocked, self._end)] = False
            self._mask[owner.observer.merged_rows(self._end)] = False
            self._rows = np.append(self._rows, new[self._mask[new]])
            self._kept.pop((), None)
            if (owner.network.catalog.entries(owner.observer.names(new[-_SPARE:]), self._end) >= 0).any():
                self._kept.clear()
                for name in ("rows", "entries"):
                    vars(self).pop(name, None)

    @cached_property
    def rows(self) -> Array:
        """The row of each of the catalog's entries, or -1."""
        catalog = self._owner.network.catalog
        own, rows = catalog.sides == self._owner.network.nodes.side(self._end), catalog.rows.copy()
        absent = np.flatnonzero(own & (rows < 0))  # Before the first window, or after being dropped as idle.
        rows[absent], rows[~own] = self._owner.rows_of(catalog.ids.take(absent), self._end), -1
        return rows

    @cached_property
    def entries(self) -> Array:
        """The catalog's entry of each row, or -1."""
        entries = np.full(self.size + 1, -1, np.int32)
        entries[self.rows] = np.arange(len(self.rows))
        return entries[:-1]

    def meeting(self, conditions: tuple[Condition, ...]) -> tuple[Array, Array]:
        """The rows that meet some conditions, and their mask."""
        versions = [self._owner.listing.index(condition.column).version for condition in conditions]
        if (kept := self._kept.pop(conditions, None)) is None or kept[0] != versions:
            kept = versions, *self._found(conditions)
        if len(self._kept) >= min(_KEPT, max(_KEPT_ROWS // self.size, 2)):
            self._kept.popitem(last=False)
        self._kept[conditions] = kept
        return kept[1:]

    def _found(self, conditions: tuple[Condition, ...]) -> tuple[Array, Array]:
        owner, rows, mask, is_ordered = self._owner, self._rows, self._mask, False
        if conditions:
            # Where only the stock keeps changing, what the other conditions leave is kept too.
            changing = tuple(own for own in conditions if owner.listing.index(own.column).version)
            if changing and (others := tuple(own for own in conditions if own not in changing)):
                rows = self.meeting(others)[0]
                entries, is_ordered = owner.entries(changing, self.entries.take(rows)), len(rows) <= NARROW
            else:
                entries = owner.entries(conditions)
            rows, mask = self.rows.take(entries), np.zeros(len(mask), bool)
            rows = rows[self._mask.take(rows)]
            mask[rows] = True
            for condition in () if len(rows) else conditions:
                self._refuse_other_side(condition.column)
        if len(rows) <= NARROW and not is_ordered:
            known = owner.network.nodes.learned(rows)
            rows = rows[np.argsort(-owner.popularity.score(known, known), kind="stable")]
        return rows, mask

    def _refuse_other_side(self, column: str) -> None:
        """An empty list would hide that a product's attribute was asked of customers, or the reverse."""
        index, network = self._owner.listing.index(column), self._owner.network
        sides = network.catalog.sides[index.having(index.equal_to([""]), wanted=False)]
        if len(sides) and network.nodes.side(self._end) not in sides:
            roles = ("sources", "destinations") if self._end == SRC else ("destinations", "sources")
            raise InputError(
                f"This query gives {roles[0]}, but {column!r} is an attribute of the {roles[1]}."
            )
