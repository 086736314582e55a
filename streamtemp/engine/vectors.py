"""An engine's queries about vectors: where a node is, where it has been, and which nodes are near it."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.engine.id_hints import respelling
from streamtemp.engine.queries import ENDS, Candidates, Filters, Id, Queries, Side, ends_of
from streamtemp.engine.rankings import Ranked
from streamtemp.errors import InputError, UnknownNodeError
from streamtemp.graph.nodes import SRC
from streamtemp.ingest.columns import is_scalar
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.conditions import Where
from streamtemp.retrieval.index import steadiness

_BATCH = 2**18


class VectorQueries(Queries):
    """The part of `Engine` that reads the model's vectors."""

    def similar(
        self,
        node: Id,
        k: int = 10,
        side: Side = None,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        exclude_seen: bool = False,
        *,
        where: Where | None = None,
        max_per: Mapping[str, int] | None = None,
        offset: int = 0,
    ) -> Ranked:
        """Find the nodes whose vectors are nearest to a node's, on its own side of the network.

        Parameters
        ----------
        node
            Its id.
        k
            How many to give. Past 20,000 eligible nodes the search is approximate.
        side
            `"src"` or `"dst"`, where a source and a destination share the id.
        allow, exclude, exclude_seen, where, max_per, offset
            As for `recommend`.

        Returns
        -------
        list of (id, cosine)
            Nearest first.

        Raises
        ------
        UnknownNodeError
            If no closed window has held the node, and the catalog gives it no vector.
        InputError
            If the model has no vectors, or the id is on both sides and `side` does not say which.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> school = Engine(model="retrofit")
        >>> _ = school.push(list("abcxyzc"), list("bcayzxx"), 0), school.flush()
        >>> sorted(node for node, cosine in school.similar("a", k=2))
        ['b', 'c']
        """
        learner = self._learner
        with learner.lock:
            row, nodes = self._located([node], side), learner.network.nodes
            query, end = self._vectors(row), int(nodes.sides.values[row[0]])
            normalise(query)
            wanted = Filters(
                exclude_seen and not nodes.bipartite, allow, exclude, where, max_per, None, offset
            )
            seen = self._seen(self._ids([node])) if wanted.exclude_seen else []
            pool, listed = nodes.members(end), self._placed(learner.network.catalog.untouched(end))
            pool = np.concatenate([pool, listed]) if len(listed) else pool
            among = Candidates("placed", pool, end, partial(self._with_vector, end=end))
            filters, space = self._filter(wanted, row, seen, among), learner.model.retriever().space
            top = self._page(
                lambda _, *own: space.nearest(query, *own), k, filters, steadiness(filters), wanted, among
            )
            return Ranked(self._named(top)[0])

    def vectors(self, nodes: Any, side: Side = None, forecast: bool = False, query: bool = False) -> Array:
        """Give the vectors of some nodes.

        Parameters
        ----------
        nodes
            A column of ids, or a single id.
        side
            `"src"` or `"dst"`, where a source and a destination share an id.
        forecast
            Give the vectors that the model expects in the next window. Only the linear transformations make such a
            forecast; other models give their present vectors.
        query
            Give what each source searches with: its dot product with a destination's vector ranks that destination.
            The papers' models rank by cosine instead, and give the source's forecast.

        Returns
        -------
        numpy.ndarray
            A float32 matrix with a row for each id, or one vector for a single id.

        Raises
        ------
        UnknownNodeError
            If no closed window has held the node, and the catalog gives it no vector.
        InputError
            If the model has no vectors, or the id is on both sides and `side` does not say which.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> school = Engine(model="retrofit")
        >>> _ = school.push(list("abcxyzc"), list("bcayzxx"), 0), school.flush()
        >>> school.vectors(["a", "x"]).shape
        (2, 64)
        """
        if query and side == "dst" and self._learner.network.bipartite:
            raise InputError("Only a source has a query vector.")
        with self._learner.lock:
            vectors = self._vectors(self._located(nodes, side or ("src" if query else None)), forecast, query)
            return vectors[0] if is_scalar(nodes) else vectors

    def trajectory(self, node: Id, side: Side = None) -> pa.Table:
        """Give a node's vector after some past windows, and after the last. Only the busiest nodes have a past.

        Parameters
        ----------
        node, side
            As for `similar`, which also says what is raised.

        Returns
        -------
        pyarrow.Table
            A row for each kept window, with the columns of `trajectories`.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> school = Engine(model="retrofit")
        >>> _ = school.push(list("abcxyzc"), list("bcayzxx"), 0), school.flush()
        >>> school.trajectory("a")["window"].to_pylist()
        [1]
        """
        with self._learner.lock:
            row = self._located([node], side)
            self._vectors(row)  # Refuses a model that has none.
            return self._learner.history.table(self._learner.buffer.validator.own_unit, int(row[0]))

    def trajectories(self) -> pa.Table:
        """Give every trajectory that is kept: the 1,000 busiest nodes, at up to 48 evenly spaced windows.

        Returns
        -------
        pyarrow.Table
            Ordered by window. A bipartite network also has the column `side`.

        Raises
        ------
        InputError
            If the model has no vectors.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> school = Engine(model="retrofit")
        >>> _ = school.push(list("abcxyzc"), list("bcayzxx"), 0), school.flush()
        >>> school.trajectories().column_names
        ['window', 'end', 'node', 'last_active', 'vector']
        """
        with self._learner.lock:
            self._vectors(np.empty(0, np.int32))
            return self._learner.history.table(self._learner.buffer.validator.own_unit)

    def vector_table(self, changed_since: int = 0, forecast: bool = False, query: bool = False) -> pa.Table:
        """Give the vectors of all nodes, or of those that have moved, as a table.

        Parameters
        ----------
        changed_since
            Give only the vectors that moved after the window of this number, such as an earlier `settled_windows`.
        forecast, query
            As for `vectors`. Any window may move all such vectors. Query vectors are given for sources only.

        Returns
        -------
        pyarrow.Table
            The columns `node` and `vector`, and `side` in a bipartite network.

        Raises
        ------
        InputError
            If the model has no vectors.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> school = Engine(model="retrofit")
        >>> _ = school.push(list("abcxyzc"), list("bcayzxx"), 0), school.flush()
        >>> len(school.vector_table()), len(school.vector_table(changed_since=1))
        (6, 0)
        """
        with self._learner.lock:
            return self._vector_table(self._moved(changed_since, forecast, query), forecast, query)

    def vector_tables(
        self, changed_since: int = 0, forecast: bool = False, query: bool = False
    ) -> Iterator[pa.Table]:
        """Give `vector_table` in batches, for vectors that may not fit in one process. Learning waits until the last.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> school = Engine(model="retrofit")
        >>> _ = school.push(list("abcxyzc"), list("bcayzxx"), 0), school.flush()
        >>> [len(table) for table in school.vector_tables()]
        [6]
        """
        with self._learner.lock:
            rows = self._moved(changed_since, forecast, query)
            for start in range(0, max(len(rows), 1), _BATCH):
                yield self._vector_table(rows[start : start + _BATCH], forecast, query)

    def _moved(self, since: int, forecast: bool, query: bool) -> Array:
        network, space = self._learner.network, self._learner.model.retriever().space
        rows = network.nodes.members(SRC) if query else network.nodes.known()
        rows = np.sort(
            np.concatenate([rows, self._placed(network.catalog.untouched(SRC if query else None))])
        )
        derived = (query and space.queries) or ((query or forecast) and space.forecasts)
        if since <= 0 or (derived and since < network.windows):
            return rows
        moved: Array = rows[space.changed(rows) > since]
        return moved

    def _vector_table(self, rows: Array, forecast: bool, query: bool) -> pa.Table:
        nodes, vectors = self._learner.network.nodes, self._vectors(rows, forecast, query)
        vector = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        sides = {"side": pa.array(list(ENDS)).take(nodes.sides.values[rows])} if nodes.bipartite else {}
        return pa.table({"node": nodes.names(rows), **sides, "vector": vector})

    def _placed(self, untouched: Array) -> Array:
        """Those of some listed rows that the model has given a vector from their attributes."""
        placed: Array = (
            untouched[self._learner.model.retriever().space.placed(untouched)]
            if len(untouched)
            else untouched
        )
        return placed

    def _with_vector(self, ids: pa.Array, end: int) -> Array:
        """The row of each id, or -1 if it has neither been in a closed window nor got a vector from the catalog."""
        network = self._learner.network
        rows = network.catalog.find(self._learner.observer.filed(ids, end), end)
        if len(network.catalog):
            untouched = rows[(rows >= 0) & (network.nodes.learned(rows) < 0)]
            rows[np.isin(rows, np.setdiff1d(untouched, self._placed(untouched)))] = -1
        return rows

    def _located(self, values: Any, side: Side) -> Array:
        """The rows of nodes that must be known, on the one side that has them."""
        ids, nodes = self._ids(values), self._learner.network.nodes
        rows = np.array([self._with_vector(ids, end) for end in ends_of(side, nodes.bipartite)])
        places = (rows >= 0).sum(axis=0)
        if (places > 1).any():
            raise InputError(
                f"{ids[int(places.argmax())].as_py()!r} is on both sides: say which, src or dst."
            )
        if (places == 0).any():
            node = ids[int(places.argmin())].as_py()
            known = respelling(self._learner, node, ends_of(side, nodes.bipartite))
            raise UnknownNodeError(
                f"No closed window has held the node {node!r}."
                + (f" Do you mean {known!r}?" if known else "")
            )
        located: Array = rows.max(axis=0)
        return located

    def _vectors(self, rows: Array, forecast: bool = False, query: bool = False) -> Array:
        model, space = self._learner.model, self._learner.model.retriever().space
        vectors = space.query(rows) if query else space.forecast(rows) if forecast else model.vectors(rows)
        if vectors is None:
            raise InputError(f"The model {model.name} has no vectors.")
        return np.array(vectors, np.float32)
