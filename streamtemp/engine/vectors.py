"""Questions about vectors: where a node is, where it has been, and who is near."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.engine.queries import ENDS, Id, Queries, Ranking, Side, at_most, ends_of
from streamtemp.errors import InputError, UnknownNodeError
from streamtemp.ingest.columns import is_scalar
from streamtemp.numeric.dense import normalise
from streamtemp.numeric.jit import Array

_BATCH = 2**18


class VectorQueries(Queries):
    def similar(
        self,
        node: Id,
        k: int = 10,
        side: Side = None,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        exclude_seen: bool = False,
    ) -> Ranking:
        """The nodes of the same side whose vectors are nearest, with their cosines."""
        learner = self._learner
        with learner.lock:
            row, nodes = self._located([node], side), learner.network.nodes
            query, end = self._vectors(row), int(nodes.sides.values[row[0]])
            normalise(query)
            seen = self._seen(self._ids([node]), row) if exclude_seen and not nodes.bipartite else []
            filters = self._filter(end, row, allow, exclude, seen)
            k = at_most(k, len(filters.pool))
            return self._named(learner.model.nearest(query, k, filters))[0] if k else []

    def vectors(self, nodes: Any, side: Side = None, forecast: bool = False) -> Array:
        """A row for each node, or one vector for a single id. `forecast` gives those of the next window."""
        with self._learner.lock:
            vectors = self._vectors(self._located(nodes, side), forecast)
            return vectors[0] if is_scalar(nodes) else vectors

    def trajectory(self, node: Id, side: Side = None) -> pa.Table:
        """A node's `vector` after some past windows and after the last. Only the busiest nodes have a past."""
        with self._learner.lock:
            row = self._located([node], side)
            self._vectors(row)  # Refuses a model that has none.
            return self._learner.history.table(self._learner.buffer.validator.own_unit, int(row[0]))

    def trajectories(self) -> pa.Table:
        """Every trajectory that is kept, by window."""
        with self._learner.lock:
            self._vectors(np.empty(0, np.int32))
            return self._learner.history.table(self._learner.buffer.validator.own_unit)

    def vector_table(self, changed_since: int = 0, forecast: bool = False) -> pa.Table:
        """`node`, `vector` and, if bipartite, `side`: of the nodes that moved after the window of that number."""
        with self._learner.lock:
            return self._vector_table(self._moved(changed_since, forecast), forecast)

    def vector_tables(self, changed_since: int = 0, forecast: bool = False) -> Iterator[pa.Table]:
        """The same in batches, for vectors that may not fit in one process. Learning waits until the last."""
        with self._learner.lock:
            rows = self._moved(changed_since, forecast)
            for start in range(0, max(len(rows), 1), _BATCH):
                yield self._vector_table(rows[start : start + _BATCH], forecast)

    def _moved(self, since: int, forecast: bool) -> Array:
        network, model = self._learner.network, self._learner.model
        rows = network.nodes.known()
        if since <= 0 or (forecast and model.forecasts and since < network.windows):
            return rows
        moved: Array = rows[model.changed(rows) > since]
        return moved

    def _vector_table(self, rows: Array, forecast: bool) -> pa.Table:
        nodes, vectors = self._learner.network.nodes, self._vectors(rows, forecast)
        vector = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        sides = {"side": pa.array(list(ENDS)).take(nodes.sides.values[rows])} if nodes.bipartite else {}
        return pa.table({"node": nodes.names(rows), **sides, "vector": vector})

    def _located(self, values: Any, side: Side) -> Array:
        """The rows of nodes that must be known, on the one side that has them."""
        ids, nodes = self._ids(values), self._learner.network.nodes
        rows = np.array([nodes.find(ids, end) for end in ends_of(side, nodes.bipartite)])
        places = (rows >= 0).sum(axis=0)
        if (places > 1).any():
            raise InputError(
                f"{ids[int(places.argmax())].as_py()!r} is on both sides: say which, src or dst."
            )
        if (places == 0).any():
            raise UnknownNodeError(
                f"No closed window has held the node {ids[int(places.argmin())].as_py()!r}."
            )
        located: Array = rows.max(axis=0)
        return located

    def _vectors(self, rows: Array, forecast: bool = False) -> Array:
        model = self._learner.model
        vectors = model.forecast(rows) if forecast else model.vectors(rows)
        if vectors is None:
            raise InputError(f"The model {model.name} has no vectors.")
        return np.array(vectors, np.float32)
