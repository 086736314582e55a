"""`Engine.catalog`: how users give nodes attributes, and read them back."""

import logging
import os
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.engine.queries import Side, ends_of
from streamtemp.engine.writer import Writer
from streamtemp.errors import InputError, SettingsError
from streamtemp.graph.catalog import WHOLE
from streamtemp.ingest.columns import as_text, column, decoded, is_list, mask
from streamtemp.ingest.events import Faults
from streamtemp.ingest.id_parser import IdParser, id_column, is_missing
from streamtemp.windows.corrections import BLOCK, LISTED, SET

_log = logging.getLogger(__name__)
# A catalog of this many nodes leaves a change of that many cells for the next window, unless so many wait already.
_LARGE, _SMALL, _WAITING = 1000, 10_000, 200_000
_NOTHING = pa.array(["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "\\N", "#N/A"])


class CatalogAccess:
    """An engine's catalog: the attributes of its nodes, which feed the vectors and the ranker.

    A listed node needs no event. It gets a vector from the nodes that share its attributes, and can be recommended.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> shop = Engine(bipartite=True)
    >>> shop.catalog.update({"item": ["tea", "chai", "jam", "honey"], "aisle": ["hot", "hot", "sweet", "sweet"]})
    4
    >>> _ = shop.push(["ann", "bob"], ["tea", "jam"], 0), shop.flush()
    >>> shop.similar("chai", k=1)[0][0]
    'tea'
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def __len__(self) -> int:
        """The number of listed nodes, on both sides."""
        return len(self._writer.learner.network.catalog)

    def update(
        self, table: Any, id: str | None = None, side: Side = "dst", *, encoding: str | None = None
    ) -> int:
        """List some nodes, or change their attributes.

        Columns that the table lacks keep their values, as do keys that a row's dict lacks. A missing value clears one.
        If an id occurs twice, its last row counts. The change is saved at the next commit.

        A small change to listed nodes of a large catalog, such as their stock, takes no pass over it. Filters see it at
        once, and the models from the next window.

        Parameters
        ----------
        table
            A pandas, polars or Arrow table, a dict of columns, a list of dicts, or the path of a file. A cell is a
            category, a number, short text, or a list, which in text is written `a|b`.
        id
            The name of the column of ids. By default it is the first.
        side
            `"src"` or `"dst"`, in a bipartite network.
        encoding
            Of a file that is not in UTF-8.

        Returns
        -------
        int
            The number of distinct ids in the table.

        Raises
        ------
        InputError
            If the table cannot be read, lacks the column `id`, has ids that the stream cannot have, or would list more
            nodes than `max_nodes`. Nothing has then changed.
        SettingsError
            On a cluster.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> Engine().catalog.update([{"film": "Alien", "genres": "horror|sci-fi", "year": 1979}], id="film")
        1
        """
        learner, (end,) = self._writer.learner, ends_of(side or "dst", True)
        if learner.shards:
            raise SettingsError("A catalog cannot be spread over a cluster. Run without --cluster.")
        if isinstance(table, str | os.PathLike):
            from streamtemp_connectors.files.catalog import read_catalog

            table = read_catalog(os.fspath(table), encoding)
        given = _columns(table)
        if (key := next(iter(given), None) if id is None else id) not in given:
            raise InputError(
                f"The catalog has no column {key or 'of ids'!r}. It has: {', '.join(given) or 'none'}."
            )
        ids, rows = _last_rows(given.pop(key))
        columns = {name: _as_cells(values, name).take(rows) for name, values in given.items()}
        with self._writer.changing():
            catalog, budget = learner.network.catalog, learner.config.max_nodes
            if learner.buffer.validator.id_type not in (None, pa.string()):
                _refuse_text(ids)
            if isinstance(table, list | tuple):
                self._keep_unnamed([table[row] for row in rows.to_pylist()], ids, side, columns)
            new = np.count_nonzero(catalog.entries(ids, end) < 0)
            if (size := len(catalog) + new) > budget:
                raise InputError(f"The catalog would list {size:,} nodes, but max_nodes is {budget:,}.")
            is_small = size >= max(_LARGE, 10 * len(ids)) and len(ids) * len(columns) <= _SMALL
            is_small &= len(learner.buffer.corrections.items) < _WAITING
            if is_small and not new and columns.keys() <= catalog.columns.keys():
                own, names = learner.network.nodes.side(end), ids.to_pylist()
                cells = (zip(names, cells.to_pylist(), repeat(name)) for name, cells in columns.items())
                self._writer.correct(SET, [(node, own, name, text) for node, text, name in chain(*cells)])
            elif len(ids):
                self._list(ids, end, columns)
        return len(ids)

    def block(self, ids: Any, side: Side = "dst") -> None:
        """Keep some nodes out of every list, until they are unblocked. The change is saved at the next commit.

        Their events are still learned, and they can still be asked about.

        Parameters
        ----------
        ids
            One id, or a column of them. They need not be listed or known.
        side
            In a bipartite network, `"src"` keeps sources out of every `audience`, as after an opt-out.

        Raises
        ------
        InputError
            If an id is one that the stream cannot have.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push("ann", ["tea", "gin"], [0, 1]), shop.flush()
        >>> shop.catalog.block("gin")
        >>> [item for item, score in shop.recommend("ann")], shop.catalog.blocked()
        (['tea'], ['gin'])
        """
        self._block(ids, side, True)

    def unblock(self, ids: Any, side: Side = "dst") -> None:
        """Undo `block` for some ids. One that is not blocked is allowed.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(bipartite=True)
        >>> shop.catalog.block(["gin", "rum"]), shop.catalog.unblock("gin"), shop.catalog.blocked()
        (None, None, ['rum'])
        """
        self._block(ids, side, False)

    def blocked(self, side: Side = "dst") -> list[str]:
        """Give the blocked ids of one side as text, in the order in which they were blocked.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> Engine().catalog.blocked()
        []
        """
        learner = self._writer.learner
        with learner.lock:
            return list(learner.listing.catch_up().blocklist.sides[self._side(side)])

    def lookup(self, ids: Any, attributes: Sequence[str], side: Side = "dst") -> list[dict[str, str | None]]:
        """Give some attributes of each of some nodes, as text, with None where there is no value.

        Raises
        ------
        InputError
            If the catalog has no such attribute.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> films = Engine()
        >>> _ = films.catalog.update({"film": [7], "title": ["Alien"], "year": [1979]})
        >>> films.catalog.lookup([7, 8], ["title"])
        [{'title': 'Alien'}, {'title': None}]
        """
        learner, (end,), nodes = (
            self._writer.learner,
            ends_of(side or "dst", True),
            id_column(ids, pa.string()),
        )
        rows: list[dict[str, str | None]] = [{} for _ in range(len(nodes))]
        with learner.lock:
            for name in [attributes] if isinstance(attributes, str) else attributes:
                values = learner.listing.catch_up().values(nodes.fill_null(""), end, name)
                for row, value in zip(rows, values, strict=True):
                    row[name] = value
        return rows

    def table(self, side: Side = "dst") -> pa.Table:
        """Give the listed nodes of one side, with their attributes.

        Returns
        -------
        pyarrow.Table
            The ids in the first column, `node`, and then each attribute. All are text, with null for a missing value.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> films = Engine()
        >>> _ = films.catalog.update({"film": ["Alien"], "genres": [["horror", "sci-fi"]]})
        >>> films.catalog.table().to_pylist()
        [{'node': 'Alien', 'genres': 'horror|sci-fi'}]
        """
        learner, (end,) = self._writer.learner, ends_of(side or "dst", True)
        with learner.lock:
            catalog = learner.network.catalog
            own = catalog.sides == learner.network.nodes.side(end)
            ids, columns = (
                catalog.ids.filter(own),
                {
                    name: cells.filter(own)
                    for name, cells in catalog.with_cells(learner.listing.catch_up().cells).items()
                },
            )
        filled = {name: pc.if_else(pc.equal(cells, ""), None, cells) for name, cells in columns.items()}
        filled = {name: cells for name, cells in filled.items() if cells.null_count < len(cells)}
        return pa.table([ids, *filled.values()], ["node", *filled])

    def _keep_unnamed(
        self, rows: list[dict[Any, Any]], ids: pa.Array, side: Side, columns: dict[str, pa.Array]
    ) -> None:
        """Give the present values to the cells of `columns` that their row, a dict, leaves out."""
        learner, (end,) = self._writer.learner, ends_of(side or "dst", True)
        names = [set(map(str, row)) for row in rows]
        for name in columns.keys() & learner.network.catalog.columns.keys():
            if not all(given := [name in own for own in names]):
                with learner.lock:
                    present = pa.array(learner.listing.catch_up().values(ids, end, name), pa.string())
                columns[name] = pc.if_else(given, columns[name], present.fill_null(""))

    def _side(self, side: Side) -> int:
        return self._writer.learner.network.nodes.side(*ends_of(side or "dst", True))

    def _list(self, ids: pa.Array, end: int, columns: dict[str, pa.Array]) -> None:
        """Change the catalog itself, and take in the cells that were waiting for the next window."""
        writer, learner = self._writer, self._writer.learner
        with learner.lock:
            cells = learner.listing.catch_up().cells
        if draft := learner.network.catalog.draft(cells, ids, end, columns):
            with writer.step():
                learner.take_catalog(draft)
        writer.correct(LISTED, [()] if cells else [])

    def _block(self, values: Any, side: Side, is_blocked: bool) -> None:
        faults: Faults = {}
        ids, own, learner = (
            IdParser().read(column(values, "ids"), "id", faults),
            self._side(side),
            self._writer.learner,
        )
        if any(map(np.any, faults.values())) or is_missing(ids).any():
            raise InputError("An id is missing, is a placeholder such as NULL, or has lost digits.")
        with self._writer.changing():
            ids = ids.cast(pa.string()).unique()
            if learner.buffer.validator.id_type not in (None, pa.string()):
                _refuse_text(ids, "the list")
            with learner.lock:
                blocked = learner.listing.catch_up().blocklist.sides[own]
                changes = [
                    (name, own, is_blocked) for name in ids.to_pylist() if (name in blocked) != is_blocked
                ]
            self._writer.correct(BLOCK, changes)


def _columns(table: Any) -> dict[str, pa.Array]:
    if isinstance(table, list | tuple) and all(isinstance(row, dict) for row in table):
        table = {
            name: [row.get(name) for row in table]
            for name in dict.fromkeys(key for row in table for key in row)
        }
    names = (
        list(table)
        if isinstance(table, dict)
        else getattr(table, "column_names", getattr(table, "columns", None))
    )
    if names is None:
        raise InputError(
            f"A catalog is a table, a dict of columns, a list of dicts or a path, not {type(table).__name__}."
        )
    if len(set(map(str, names))) < len(names):
        raise InputError("Two of the catalog's columns have the same name.")
    columns = {str(name): column(table[name], f"column {name!r}") for name in names}
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("The catalog's columns differ in length.")
    return columns


def _last_rows(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The distinct ids as text, spelled as in events, and the last row of each."""
    faults: Faults = {}
    ids = IdParser().read(values, "id", faults)
    _refuse(faults, "its id")
    present = np.flatnonzero(~is_missing(ids))
    coded = ids.take(present).cast(pa.string()).dictionary_encode()
    rows = np.zeros(len(coded.dictionary), np.int64)
    np.maximum.at(rows, coded.indices.to_numpy(), present)
    if len(ids) and not len(rows):
        raise InputError("No row of the catalog has an id.")
    if len(rows) < len(ids):
        counts = f"{len(ids) - len(present):,}", f"{len(present) - len(rows):,}"
        _log.warning(
            "In the catalog, %s rows without an id were skipped, and %s were replaced by a later row.",
            *counts,
        )
    return coded.dictionary, pa.array(rows)


def _as_cells(values: pa.Array, name: str) -> pa.Array:
    """A column as text, with bars between the elements of a list, and an empty text for a missing value."""
    faults: Faults = {}
    try:
        if is_list(values.type):
            offsets = np.append(0, pc.list_value_length(values).fill_null(0).to_numpy().cumsum()).astype(
                np.int32
            )
            return pc.binary_join(
                pa.ListArray.from_arrays(offsets, _as_cells(decoded(values.flatten()), name)), "|"
            )
        cells = as_text(values, faults)
    except InputError:
        raise InputError(
            f"The column {name!r} must hold categories, numbers, text or lists of those."
        ) from None
    _refuse(faults, f"the column {name!r}")
    return pc.if_else(pc.is_in(cells, _NOTHING), "", cells)


def _refuse(faults: Faults, where: str) -> None:
    for reason, rows in faults.items():
        if np.any(rows):
            raise InputError(f"Row {np.argmax(rows) + 1} of the catalog has a fault in {where}: {reason}.")


def _refuse_text(ids: pa.Array, owner: str = "the catalog") -> None:
    if not (whole := mask(pc.match_substring_regex(ids, "|".join(WHOLE)))).all():
        raise InputError(f"The ids here are integers, but {owner} has {ids[int(whole.argmin())].as_py()!r}.")
