"""Questions to an engine, in the user's own ids. Each sees one whole window's state, and changes nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from streamtemp.engine.filters import build_sieve
from streamtemp.engine.learner import Learner
from streamtemp.errors import InputError, UnknownNodeError
from streamtemp.kernels.jit import Array
from streamtemp.kernels.rows import normalise
from streamtemp.models.search import search
from streamtemp.models.sieve import Sieve, Top
from streamtemp.stream.columns import id_column, is_scalar
from streamtemp.stream.nodes import DST, SRC
from streamtemp.stream.state import distinct

Id: TypeAlias = str | int
Side: TypeAlias = Literal["src", "dst"] | None
Ranking: TypeAlias = list[tuple[Any, float]]

_ENDS = {"src": SRC, "dst": DST}


class Queries:
    _learner: Learner

    def score(self, src: Any, dst: Any) -> Array:
        """The model's score for each pair. Either end may be a single id, and unknown ids are allowed."""
        with self._learner.lock:
            ends = [self._rows(src, SRC), self._rows(dst, DST)]
            if not (is_scalar(src) or is_scalar(dst) or len(ends[0]) == len(ends[1])):
                raise InputError(f"There are {len(ends[0])} sources, but {len(ends[1])} destinations.")
            sources, targets = (np.array(rows) for rows in np.broadcast_arrays(*ends))
            return np.asarray(self._learner.model.score(sources, targets), np.float64)

    def recommend(
        self,
        node: Id | None = None,
        k: int = 10,
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        *,
        basket: Iterable[Id] | None = None,
    ) -> Ranking:
        """The k likeliest destinations with their scores, or fewer if no more are eligible.

        An unknown node gets what is popular now. In place of a node, a `basket` of destinations stands for
        an anonymous visitor.
        """
        if basket is None:
            if not is_scalar(node):
                raise InputError("recommend takes one node. For several, use recommend_many.")
            return self.recommend_many([node], k, exclude_seen, allow, exclude)[0]
        if node is not None:
            raise InputError("Give a node or a basket, not both.")
        with self._learner.lock:
            items, nobody = self._known(basket, DST), np.array([-1], np.int32)
            sieve = self._sieve(DST, nobody, allow, exclude, [(np.zeros(len(items), int), items)])
            k = _at_most(k, len(sieve.pool))
            top = self._learner.model.for_basket(items, k, sieve) if len(items) and k else None
            return (
                self._named(top or self._learner.models["popularity"].top(nobody, k, sieve))[0] if k else []
            )

    def recommend_many(
        self,
        nodes: Iterable[Id | None],
        k: int = 10,
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
    ) -> list[Ranking]:
        """What `recommend` gives for each of the nodes, at less cost."""
        learner = self._learner
        with learner.lock:
            ids = self._ids(nodes)
            sources = learner.network.nodes.find(ids, SRC)
            seen = self._seen(ids, sources) if exclude_seen else []
            sieve = self._sieve(DST, sources, allow, exclude, seen)
            top = Top.empty(len(sources), k := _at_most(k, len(sieve.pool)))
            for model, chosen in ((learner.model, sources >= 0), (learner.models["popularity"], sources < 0)):
                if k and chosen.any():
                    top.rows[chosen], top.scores[chosen] = model.top(sources[chosen], k, sieve.of(chosen))
            return self._named(top)

    def rank(
        self,
        node: Id | None,
        items: Iterable[Id],
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
    ) -> Ranking:
        """The eligible items with their scores, best first. Unknown items come last, and ties keep their order."""
        learner = self._learner
        with learner.lock:
            ids = id_column(items, learner.inbox.intake.id_type).drop_null().unique()
            asker = self._ids([node])
            rows, source = learner.network.nodes.find(ids, DST), learner.network.nodes.find(asker, SRC)
            src = source.repeat(len(rows))
            scores = np.array(
                (learner.model if source[0] >= 0 else learner.models["popularity"]).score(src, rows)
            )
            scores[rows < 0] = scores.min(initial=np.inf if len(rows) else 0)
            banned = set() if exclude is None else set(self._ids(exclude).to_pylist())
            allowed = None if allow is None else set(self._ids(allow).to_pylist())
            if exclude_seen:
                banned |= set(ids.filter(learner.network.seen.holds(src, rows)).to_pylist())
                banned |= set(learner.inbox.contacts(asker, learner.network.undirected)[1].to_pylist())
        order = np.lexsort((rows < 0, -scores))
        ranked = zip(ids.take(order).to_pylist(), scores[order].tolist(), strict=True)
        return [pair for pair in ranked if pair[0] not in banned and (allowed is None or pair[0] in allowed)]

    def explain(self, node: Id | None, items: Iterable[Id], basket: Iterable[Id] | None = None) -> list[str]:
        """The main reason for each item: `seen before`, `similar to X` or `trending`."""
        learner = self._learner
        with learner.lock:
            ids, asker = self._ids(items), self._ids([node])
            source, rows = int(self._rows(asker, SRC)[0]), self._rows(ids, DST)
            reasons = [("trending", -1)] * len(rows)
            known = np.flatnonzero(rows >= 0)
            if basket is not None:
                found = learner.model.closest(self._known(basket, DST), rows[known])
            else:
                found = (learner.model if source >= 0 else learner.models["popularity"]).reasons(
                    source, rows[known]
                )
            for place, reason in zip(known, found, strict=True):
                reasons[place] = reason
            lately = set(learner.inbox.contacts(asker, learner.network.undirected)[1].to_pylist())
            reasons = [
                ("seen", -1) if item in lately else why
                for item, why in zip(ids.to_pylist(), reasons, strict=True)
            ]
            words = {"seen": "seen before", "trending": "trending"}
            name = learner.network.nodes.names
            return [words.get(kind) or f"similar to {name(np.array([row]))[0]}" for kind, row in reasons]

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
            sieve = self._sieve(end, row, allow, exclude, seen)
            k = _at_most(k, len(sieve.pool))
            return self._named(search(learner.model.all_vectors(), query, k, sieve))[0] if k else []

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
            return self._learner.history.table(self._learner.inbox.intake.own_unit, int(row[0]))

    def trajectories(self) -> pa.Table:
        """Every trajectory that is kept, by window."""
        with self._learner.lock:
            self._vectors(np.empty(0, np.int32))
            return self._learner.history.table(self._learner.inbox.intake.own_unit)

    def knows(self, node: Id, side: Side = None) -> bool:
        """Whether a closed window has held the node."""
        with self._learner.lock:
            return any(
                self._rows([node], end)[0] >= 0 for end in ends_of(side, self._learner.network.bipartite)
            )

    def nodes(self, side: Side = None) -> list[Any]:
        """The ids of the known nodes, or of those on one side."""
        with self._learner.lock:
            nodes = self._learner.network.nodes
            rows = nodes.known() if side is None else nodes.members(ends_of(side, True)[0])
            ids: list[Any] = nodes.names(rows).to_pylist()
            return ids

    def vector_table(self, changed_since: int = 0, forecast: bool = False) -> pa.Table:
        """`node`, `vector` and, if bipartite, `side`: of the nodes that moved after the window of that number."""
        with self._learner.lock:
            nodes, model = self._learner.network.nodes, self._learner.model
            rows = nodes.known()
            if changed_since > 0:
                moves_all = forecast and model.forecasts and changed_since < self._learner.network.windows
                rows = rows if moves_all else rows[model.changed(rows) > changed_since]
            vectors = self._vectors(rows, forecast)
            vector = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            sides = {"side": pa.array(list(_ENDS)).take(nodes.sides.values[rows])} if nodes.bipartite else {}
            return pa.table({"node": nodes.names(rows), **sides, "vector": vector})

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Let several queries see the same window's state. Learning waits meanwhile."""
        with self._learner.lock:
            yield

    def _ids(self, values: Any) -> pa.Array:
        ids = id_column(values, self._learner.inbox.intake.id_type)
        if ids.null_count and ids.type != pa.string():
            return ids.fill_null(-(2**63))
        return ids.fill_null("") if ids.null_count else ids

    def _rows(self, values: Any, end: int) -> Array:
        return self._learner.network.nodes.find(self._ids(values), end)

    def _known(self, values: Any, end: int) -> Array:
        rows = self._rows(values, end)
        return distinct(rows[rows >= 0])

    def _sieve(
        self, end: int, sources: Array, allow: Any, exclude: Any, seen: list[tuple[Array, Array]]
    ) -> Sieve:
        allowed = None if allow is None else self._known(allow, end)
        banned = sources[:0] if exclude is None else self._known(exclude, end)
        return build_sieve(self._learner.network.nodes, end, sources, allowed, banned, seen)

    def _seen(self, ids: pa.Array, sources: Array) -> list[tuple[Array, Array]]:
        """Pairs of a place in `ids` and a row that it has reached, in closed windows or in open ones."""
        network = self._learner.network
        offsets, rows = network.seen.destinations(sources)
        seen = [(np.arange(len(sources)).repeat(np.diff(offsets)), rows)]
        askers = ids.dictionary_encode()
        places, reached = self._learner.inbox.contacts(askers.dictionary, network.undirected)
        if len(places):
            lately = pa.table({"asker": places, "row": network.nodes.find(reached, DST)})
            pairs = pa.table({"asker": askers.indices, "place": np.arange(len(ids))}).join(lately, "asker")
            pairs = pairs.drop_null()
            seen.append((pairs["place"].to_numpy(), pairs["row"].to_numpy()))
        return seen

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

    def _named(self, top: Top) -> list[Ranking]:
        found = top.rows >= 0
        ids = self._learner.network.nodes.names(top.rows[found]).to_pylist()
        pairs = iter(zip(ids, top.scores[found].tolist(), strict=True))
        return [list(islice(pairs, count)) for count in found.sum(axis=1).tolist()]


def ends_of(side: Side, bipartite: bool) -> list[int]:
    if side is not None and side not in _ENDS:
        raise InputError(f"The side is src or dst, not {side!r}.")
    return [SRC] if not bipartite else [SRC, DST] if side is None else [_ENDS[side]]


def _at_most(k: int, eligible: int) -> int:
    if not isinstance(k, int | np.integer) or k < 0:
        raise InputError(f"k must be a whole number, 0 or more, not {k!r}.")
    return min(int(k), eligible)
