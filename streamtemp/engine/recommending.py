"""An engine's queries about links: scores, recommendations and their reasons."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.engine.queries import Filters, Id, Queries, Ranking, at_most
from streamtemp.errors import InputError
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.columns import is_scalar
from streamtemp.ingest.id_parser import id_column
from streamtemp.numeric.arrays import distinct
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.retriever import SEEN, TRENDING
from streamtemp.retrieval.top import Top

_NOBODY = np.array([-1], np.int32)


class LinkQueries(Queries):
    """The part of `Engine` that predicts links."""

    def score(self, src: Any, dst: Any) -> Array:
        """Score pairs of nodes.

        Parameters
        ----------
        src, dst
            Equally long columns of ids, or a single id for either. Unknown ids are allowed.

        Returns
        -------
        numpy.ndarray
            A finite float64 for each pair, higher where a link is likelier. The scale is the model's own.

        Raises
        ------
        InputError
            If the columns differ in length, or their ids are of the wrong kind.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> tea, egg = shop.score("ann", ["tea", "egg"])
        >>> bool(tea > egg)
        True
        """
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
        """Recommend the destinations that a node is likeliest to reach next.

        Parameters
        ----------
        node
            The source's id. An unknown node gets what is popular now.
        k
            How many to give. The list is shorter if fewer are eligible.
        exclude_seen
            Leave out what the node has reached before, in open windows too.
        allow, exclude
            Give only these ids; never give these ids.
        basket
            In place of a node: the destinations that an anonymous visitor holds. They are left out of the answer.

        Returns
        -------
        list of (id, score)
            Best first.

        Raises
        ------
        InputError
            If `k` is no whole number, or an id is of the wrong kind.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> [item for item, score in shop.recommend("ann", k=2)]
        ['tea', 'egg']
        >>> [item for item, score in shop.recommend("ann", exclude_seen=True, exclude=["egg"])]
        ['jam']
        """
        if basket is None:
            if not is_scalar(node):
                raise InputError("recommend takes one node. For several, use recommend_many.")
            return self.recommend_many([node], k, exclude_seen, allow, exclude)[0]
        if node is not None:
            raise InputError("Give a node or a basket, not both.")
        learner = self._learner
        with learner.lock:
            ids = self._ids(basket)
            banned = ids if exclude is None else pa.concat_arrays([ids, self._ids(exclude)])
            filters = self._filter(Filters(False, allow, banned), ids[:0], _NOBODY, DST)
            if not (k := at_most(k, len(filters.pool))):
                return []
            items = self._known(ids)
            top = learner.model.retriever().for_basket(items, k, filters) if len(items) else None
            return self._named(top or learner.fallback.retriever().top(_NOBODY, k, filters))[0]

    def recommend_many(
        self,
        nodes: Iterable[Id | None],
        k: int = 10,
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
    ) -> list[Ranking]:
        """Give what `recommend` gives for each of several nodes, at less cost.

        Parameters
        ----------
        nodes
            The sources' ids.
        k, exclude_seen, allow, exclude
            As for `recommend`, which also says what is raised.

        Returns
        -------
        list
            A list of `(id, score)` for each node.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> [ranking[0][0] for ranking in shop.recommend_many(["ann", "bob"])]
        ['tea', 'jam']
        """
        learner = self._learner
        with learner.lock:
            ids = self._ids(nodes)
            sources = learner.network.nodes.find(ids, SRC)
            filters = self._filter(Filters(exclude_seen, allow, exclude), ids, sources, DST)
            k, known = at_most(k, len(filters.pool)), sources >= 0
            if k and len(sources) and known.all():
                return self._named(learner.model.retriever().top(sources, k, filters))
            top = Top.empty(len(sources), k)
            for model, chosen in ((learner.model, known), (learner.fallback, ~known)):
                if k and chosen.any():
                    top.rows[chosen], top.scores[chosen] = model.retriever().top(
                        sources[chosen], k, filters.of(chosen)
                    )
            return self._named(top)

    def rank(
        self,
        node: Id | None,
        items: Iterable[Id],
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
    ) -> Ranking:
        """Put given destinations in order for a node, as when reranking the results of a search.

        Parameters
        ----------
        node
            The source's id. For an unknown node the order is by popularity.
        items
            The destinations' ids. Repeats count once.
        exclude_seen, allow, exclude
            As for `recommend`, which also says what is raised.

        Returns
        -------
        list of (id, score)
            The eligible items, best first. Unknown items come last, and ties keep their order.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> [item for item, score in shop.rank("bob", ["unheard of", "egg", "jam"])]
        ['jam', 'egg', 'unheard of']
        """
        learner = self._learner
        with learner.lock:
            nodes, asker = learner.network.nodes, self._ids([node])
            ids = self._ids(id_column(items, learner.buffer.validator.id_type).drop_null()).unique()
            rows, source = nodes.find(ids, DST), nodes.find(asker, SRC)
            model = learner.model if source[0] >= 0 else learner.fallback
            scores = np.array(model.score(source.repeat(len(rows)), rows))
            scores[rows < 0] = scores.min(initial=np.inf if len(rows) else 0)

            def find(others: pa.Array) -> Array:
                """Filters apply to unknown items too, so those get rows past the last."""
                found, places = nodes.find(others, DST), pc.index_in(others, ids).fill_null(-1).to_numpy()
                return np.where((found < 0) & (places >= 0), nodes.size + places, found)

            filters = self._filter(Filters(exclude_seen, allow, exclude), asker, _NOBODY, DST, find, len(ids))
            order, own = np.lexsort((rows < 0, -scores)), find(ids)
            order = order[np.isin(own[order], filters.passing(0, own))]
        return list(zip(ids.take(order).to_pylist(), scores[order].tolist(), strict=True))

    def explain(self, node: Id | None, items: Iterable[Id], basket: Iterable[Id] | None = None) -> list[str]:
        """Give the main reason for recommending each item.

        Parameters
        ----------
        node, basket
            As they were given to `recommend`.
        items
            The ids that it returned.

        Returns
        -------
        list of str
            For each item `seen before`, `similar to X` or `trending`.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> shop.explain("ann", ["tea", "egg"])
        ['seen before', 'trending']
        """
        learner = self._learner
        with learner.lock:
            ids, asker, retriever = self._ids(items), self._ids([node]), learner.model.retriever()
            source, rows = int(self._rows(asker, SRC)[0]), self._rows(ids, DST)
            known, found = np.flatnonzero(rows >= 0), []
            if basket is not None:
                found = retriever.likenesses(self._known(basket), rows[known])
            elif source >= 0 and learner.model is not learner.fallback:
                found = retriever.reasons(source, rows[known])
            reasons = dict(zip(known.tolist(), found, strict=False))
            lately = set(learner.pending_contacts(asker)[1].to_pylist())
            texts = []
            for place, item in enumerate(ids.to_pylist()):
                words, row = SEEN if item in lately else reasons.get(place, TRENDING)
                texts.append(
                    words if row < 0 else words.format(learner.network.nodes.names(np.array([row]))[0])
                )
            return texts

    def _known(self, ids: Any) -> Array:
        rows = self._rows(ids, DST)
        return distinct(rows[rows >= 0])
