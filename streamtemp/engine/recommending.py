"""Questions about links: scores, recommendations and their reasons."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamtemp.engine.queries import Id, Queries, Ranking, at_most
from streamtemp.errors import InputError
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.columns import id_column, is_scalar
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.top import Top


class LinkQueries(Queries):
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
            filters = self._filter(DST, nobody, allow, exclude, [(np.zeros(len(items), int), items)])
            k = at_most(k, len(filters.pool))
            top = self._learner.model.for_basket(items, k, filters) if len(items) and k else None
            return (
                self._named(top or self._learner.models["popularity"].top(nobody, k, filters))[0] if k else []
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
            filters = self._filter(DST, sources, allow, exclude, seen)
            k, known = at_most(k, len(filters.pool)), sources >= 0
            if k and len(sources) and known.all():
                return self._named(learner.model.top(sources, k, filters))
            top = Top.empty(len(sources), k)
            for model, chosen in ((learner.model, known), (learner.models["popularity"], ~known)):
                if k and chosen.any():
                    top.rows[chosen], top.scores[chosen] = model.top(sources[chosen], k, filters.of(chosen))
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
            ids = id_column(items, learner.buffer.validator.id_type).drop_null().unique()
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
                banned |= set(learner.pending_contacts(asker)[1].to_pylist())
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
            lately = set(learner.pending_contacts(asker)[1].to_pylist())
            reasons = [
                ("seen", -1) if item in lately else why
                for item, why in zip(ids.to_pylist(), reasons, strict=True)
            ]
            words = {"seen": "seen before", "trending": "trending"}
            name = learner.network.nodes.names
            return [words.get(kind) or f"similar to {name(np.array([row]))[0]}" for kind, row in reasons]
