"""An engine's queries about links: scores, recommendations and their reasons."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.engine.id_hints import IdHints
from streamtemp.engine.queries import Candidates, Filters, Id, Queries
from streamtemp.engine.rankings import Recommendations
from streamtemp.errors import InputError
from streamtemp.graph.nodes import DST, SRC
from streamtemp.graph.questions import Questions
from streamtemp.ingest.columns import is_scalar
from streamtemp.ingest.events import MAX_WEIGHT
from streamtemp.ingest.id_parser import id_column
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.conditions import Where, conditions_of
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.index import steadiness
from streamtemp.retrieval.paging import ALWAYS
from streamtemp.retrieval.retriever import POPULAR, SEEN, TRENDING, Retriever, answer
from streamtemp.retrieval.top import Top

Basket: TypeAlias = Iterable[Id] | Mapping[Id, float]


def weighed_basket(items: list[Id] | None, weights: list[float] | None) -> Basket | None:
    """A basket from two lists, as commands and HTTP give it."""
    if weights is None:
        return items
    if len(weights) != len(items or ()):
        raise InputError(f"The basket has {len(items or ())} items, but {len(weights)} weights.")
    basket: dict[Id, float] = {}
    for item, weight in zip(items or (), weights, strict=True):
        basket[item] = basket.pop(item, 0) + weight
    return basket


class LinkQueries(Queries):
    """The part of `Engine` that predicts links."""

    def score(self, src: Any, dst: Any, *, at: Any = None) -> Array:
        """Score pairs of nodes.

        Parameters
        ----------
        src, dst
            Equally long columns of ids, or a single id for either. Unknown ids are allowed.
        at
            The time of the question, as for `recommend`.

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
            retriever = self._retriever()
            ends = [self._visible(retriever, self._ids(ids), end) for ids, end in ((src, SRC), (dst, DST))]
            if not (is_scalar(src) or is_scalar(dst) or len(ends[0]) == len(ends[1])):
                raise InputError(f"There are {len(ends[0])} sources, but {len(ends[1])} destinations.")
            sources, targets = (np.array(rows) for rows in np.broadcast_arrays(*ends))
            return np.asarray(retriever.score(self._questions(sources, at), targets), np.float64)

    def recommend(
        self,
        node: Id | None = None,
        k: int = 10,
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        *,
        basket: Basket | None = None,
        at: Any = None,
        where: Where | None = None,
        max_per: Mapping[str, int] | None = None,
        max_repeats: float | None = None,
        offset: int = 0,
    ) -> Recommendations:
        """Recommend the destinations that a node is likeliest to reach next.

        With `blend`, every event that has been pushed counts, whether or not its window has closed.

        Parameters
        ----------
        node
            The source's id, or None for an anonymous visitor. With no known node or item, the answer is what is
            popular now, and its `fallback` is true.
        k
            How many to give. The list is shorter if fewer are eligible.
        exclude_seen
            Leave out what the node has reached before, in open windows too.
        allow, exclude
            Give only these ids; never give these ids.
        basket
            The destinations that the visitor holds now, latest last, or a dict of them with their weights. An id
            that is repeated weighs more. They are left out of the answer, and nothing is stored.
        at
            The time of the question, in any form that `push` takes. By default it is just after the latest
            event, or the time of a later `advance`.
        where
            Give only listed items whose attributes meet all these conditions. Each is a value, a list of values, or
            comparisons: `{"in_stock": True, "aisle": ["tea", "jam"], "price": {">=": 1, "<": 5}}`. Texts such as
            `["aisle=tea|jam", "price<5"]` will do too.
        max_per
            The most items that may share a value of some attributes, as in `{"brand": 2}`.
        max_repeats
            The largest share of the list, from 0 to 1, that the node may have reached before.
        offset
            Leave out this many from the start. Pages join up to the long list, to which the caps apply.

        Returns
        -------
        Recommendations
            A list of `(id, score)`, best first.

        Raises
        ------
        InputError
            If `k` is no whole number, an id is of the wrong kind, `at` is no time, a weight is negative, or the
            catalog lacks an attribute.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> [item for item, score in shop.recommend("ann", k=2)]
        ['tea', 'egg']
        >>> [item for item, score in shop.recommend("ann", exclude_seen=True, exclude=["egg"])]
        ['jam']
        >>> _ = shop.catalog.update({"item": ["tea", "jam", "egg"], "price": [4, 3, 2]})
        >>> [item for item, score in shop.recommend("ann", where={"price": {"<": 4}})]
        ['egg', 'jam']
        """
        if not is_scalar(node):
            raise InputError("recommend takes one node. For several, use recommend_many.")
        wanted = Filters(exclude_seen, allow, exclude, where, max_per, max_repeats, offset)
        with self._learner.lock:
            retriever, asker = self._retriever(), self._ids([node])
            if basket is None:
                return self._lists(retriever, asker, self._asking(retriever, asker, at), k, wanted)[0]
            items, weights = self._weighed(basket)
            banned = items if exclude is None else pa.concat_arrays([items, self._ids(exclude)])
            question = self._holding(retriever, asker, items, weights, at)
            if not retriever.takes_baskets:
                question = Questions.of(*question[:3])
            return self._lists(retriever, asker, question, k, wanted._replace(exclude=banned))[0]

    def recommend_many(
        self,
        nodes: Iterable[Id | None],
        k: int = 10,
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        *,
        at: Any = None,
        where: Where | None = None,
        max_per: Mapping[str, int] | None = None,
        max_repeats: float | None = None,
        offset: int = 0,
    ) -> list[Recommendations]:
        """Give what `recommend` gives for each of several nodes, at less cost.

        Parameters
        ----------
        nodes
            The sources' ids.
        k, exclude_seen, allow, exclude, at, where, max_per, max_repeats, offset
            As for `recommend`, which also says what is raised.

        Returns
        -------
        list
            The `Recommendations` of each node.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), shop.flush()
        >>> [ranking[0][0] for ranking in shop.recommend_many(["ann", "bob"])]
        ['tea', 'jam']
        """
        wanted = Filters(exclude_seen, allow, exclude, where, max_per, max_repeats, offset)
        with self._learner.lock:
            retriever, ids = self._retriever(), self._ids(nodes)
            return self._lists(retriever, ids, self._asking(retriever, ids, at), k, wanted)

    def rank(
        self,
        node: Id | None,
        items: Iterable[Id],
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        *,
        at: Any = None,
        where: Where | None = None,
        max_per: Mapping[str, int] | None = None,
        max_repeats: float | None = None,
        offset: int = 0,
    ) -> Recommendations:
        """Put given destinations in order for a node, as when reranking the results of a search.

        Parameters
        ----------
        node
            The source's id. For an unknown node the order is by popularity, and `fallback` is true.
        items
            The destinations' ids. Repeats count once.
        exclude_seen, allow, exclude, at, where, max_per, max_repeats, offset
            As for `recommend`, which also says what is raised.

        Returns
        -------
        Recommendations
            The eligible items with their scores, best first. Unknown items come last, and ties keep their order.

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
            retriever, observer, asker = self._retriever(), learner.observer, self._ids([node])
            ids = self._ids(id_column(items, learner.buffer.validator.id_type).drop_null()).unique()
            ids = learner.eligibility.passing(ids, DST, conditions_of(where or {}))
            rows, source = self._visible(retriever, ids, DST), self._visible(retriever, asker, SRC)
            scorer = retriever if retriever.live or source[0] >= 0 else learner.fallback.retriever()
            scores = np.array(scorer.score(self._questions(source.repeat(len(rows)), at), rows))
            scores[rows < 0] = scores.min(initial=np.inf if len(rows) else 0)

            def find(others: pa.Array) -> Array:
                """Filters apply to unknown items too, so those get rows past the last."""
                found, places = observer.find(others, DST), pc.index_in(others, ids).fill_null(-1).to_numpy()
                return np.where((found < 0) & (places >= 0), observer.size + places, found)

            seen = self._seen(asker) if exclude_seen else []
            wanted = Filters(exclude_seen, allow, exclude, None, max_per, max_repeats, offset)
            order, own = np.lexsort((rows < 0, -scores)), find(ids)
            filters = self._filter_ids(
                wanted, np.array([-1], np.int32), seen, own, find, observer.size + len(ids)
            )
            order = order[np.isin(own[order], filters.passing(0, own))]
            if max_per is not None or max_repeats is not None or offset != 0:
                order = self._arranged(order, own, filters, wanted, asker)
        sides, bipartite = np.full(len(order), DST), learner.network.bipartite
        names = learner.buffer.validator.as_given(ids.take(order), sides, bipartite)
        return Recommendations(list(zip(names, scores[order].tolist(), strict=True)), bool(source[0] < 0))

    def explain(
        self,
        node: Id | None,
        items: Iterable[Id],
        basket: Basket | None = None,
        *,
        at: Any = None,
        label: str | None = None,
    ) -> list[str]:
        """Give the main reason for recommending each item.

        Parameters
        ----------
        node, basket, at
            As they were given to `recommend`.
        items
            The ids that it returned.
        label
            An attribute in the catalog, such as a product's name, by which to call X in place of its id.

        Returns
        -------
        list of str
            For each item one of `seen before`, `similar to X` and `trending`, or `popular now` for a fallback.
            `blend` may also say `they wrote to you`, `due again`, `often follows X`, `often comes before X`,
            `bought with X`, `often reached with X` or `in touch with X`.

        Raises
        ------
        InputError
            As `recommend` does.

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
            retriever, asker, ids = self._retriever(), self._ids([node]), self._ids(items)
            if label:
                learner.listing.require(label)
            question = self._holding(retriever, asker, *self._weighed(() if basket is None else basket), at)
            rows, seen = (
                self._visible(retriever, ids, DST),
                np.concatenate([rows for _, rows in self._seen(asker)]),
            )
            if not retriever.takes_baskets:
                question = Questions.of(*question[:3])
            personal, known = question.sources[0] >= 0 or len(question.items) > 0, np.flatnonzero(rows >= 0)
            found = (
                retriever.reasons(question, rows[known])
                if personal and learner.model is not learner.fallback
                else []
            )
            reasons, texts = dict(zip(known.tolist(), found, strict=False)), []
            for place, old in enumerate(np.isin(learner.observer.find(ids, DST), seen).tolist()):
                reason = reasons.get(place, TRENDING if personal else POPULAR)
                words, row = SEEN if old and (reason == TRENDING or not retriever.live) else reason
                texts.append(words if row < 0 else words.format(self._called(row, label)))
            return texts

    def _called(self, row: int, label: str | None) -> object:
        """A destination's value of an attribute, or else its id."""
        node = self._learner.observer.names(np.array([row]))
        return (label and self._learner.listing.catch_up().values(node, DST, label)[0]) or node[0]

    def _retriever(self) -> Retriever:
        retriever = self._learner.model.retriever()
        if retriever.live:
            self._learner.observer.catch_up()
        return retriever

    def _visible(self, retriever: Retriever, ids: pa.Array, end: int) -> Array:
        """The rows of some ids, with -1 for those that a model cannot know."""
        rows = self._learner.observer.find(ids, end) if retriever.live else self._find_known(ids, end)
        if len(rows) and (rows[0] if len(rows) == 1 else rows.min()) < 0:
            self._hints.note(self._learner, ids, rows, end)
        return rows

    @cached_property
    def _hints(self) -> IdHints:
        return IdHints()

    def _questions(self, sources: Array, at: Any) -> Questions:
        learner = self._learner
        time = learner.observer.now if at is None else learner.buffer.validator.moment(at)
        return Questions.of(sources, learner.network.recent.size, time)

    def _asking(self, retriever: Retriever, askers: pa.Array, at: Any) -> Questions:
        return self._questions(self._visible(retriever, askers, SRC), at)

    def _candidates(self, retriever: Retriever) -> Candidates:
        learner, find = self._learner, partial(self._visible, retriever, end=DST)
        if retriever.live:
            return Candidates("live", learner.observer.pool, DST, find)
        return Candidates("known", learner.network.pool, DST, find)

    def _lists(
        self, retriever: Retriever, askers: pa.Array, questions: Questions, k: int, wanted: Filters
    ) -> list[Recommendations]:
        """The answers to the askers' questions. Only a single question can have a basket."""
        among, has_basket = self._candidates(retriever), len(questions.items) > 0
        filters = self._filter(
            wanted, questions.sources, self._seen(askers) if wanted.exclude_seen else [], among
        )

        def fetch(some: slice | None, size: int, own: CandidateFilter) -> Top:
            if has_basket:
                return retriever.for_basket(questions, size, own)
            asked = questions if some is None else questions.take(some)
            return answer(retriever, self._learner.fallback.retriever(), asked, size, own)

        steady = steadiness(filters) if has_basket and not retriever.live else retriever.steady(filters)
        top = self._page(fetch, k, filters, steady, wanted, among, lambda: self._seen(askers))
        fallbacks = [False] if has_basket else (questions.sources < 0).tolist()
        return list(map(Recommendations, self._named(top), fallbacks))

    def _arranged(
        self, order: Array, rows: Array, filters: CandidateFilter, wanted: Filters, asker: pa.Array
    ) -> Array:
        """Apply a query's caps and offset to the `order` of some places in `rows`."""
        ranks = dict(zip(rows[order][::-1].tolist(), range(len(order))[::-1], strict=True))

        def fetch(_: slice | None, size: int, own: CandidateFilter) -> Top:
            top, found = Top.empty(1, size), own.passing(0, np.array(list(ranks), np.int32))
            top.fill(0, found, -np.array([ranks[row] for row in found.tolist()]))
            return top

        among = self._candidates(self._retriever())
        top = self._page(fetch, len(order), filters, ALWAYS, wanted, among, lambda: self._seen(asker))
        return order[[ranks[row] for row in top.found(0).tolist()]]

    def _weighed(self, basket: Basket) -> tuple[pa.Array, Array]:
        """A basket's ids, and their weights."""
        ids = self._ids(list(basket) if isinstance(basket, Mapping) else basket)
        try:
            weights = np.array(
                list(basket.values()) if isinstance(basket, Mapping) else np.ones(len(ids)), np.float64
            )
        except (TypeError, ValueError):
            weights = np.array([np.nan])
        if weights.ndim != 1 or not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
            raise InputError(f"A basket's weights must be numbers from 0 to {MAX_WEIGHT:g}.")
        return ids, weights

    def _holding(
        self, retriever: Retriever, asker: pa.Array, items: pa.Array, weights: Array, at: Any
    ) -> Questions:
        """One question, with a basket's known items: the heaviest first, then the latest, at a mean weight of 1."""
        rows = self._visible(retriever, items, DST)
        usable = (rows >= 0) & (weights > 0)
        held, latest, places = np.unique(rows[usable][::-1], return_index=True, return_inverse=True)
        sums = np.bincount(places, weights[usable][::-1])
        order, question = (
            np.lexsort((latest, -sums)),
            self._questions(self._visible(retriever, asker, SRC), at),
        )
        shares = (sums[order] / sums.mean() if len(sums) else sums).astype(np.float32)
        return question._replace(offsets=np.array([0, len(held)]), items=held[order], weights=shares)
