"""`Engine.audience`: whom to tell about an item."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from streamtemp.engine.queries import Candidates, Filters, Id, Queries
from streamtemp.engine.rankings import Recommendations
from streamtemp.errors import InputError
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.columns import is_scalar
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.retrieval.audience import Events, Shoppers, fitted_weights
from streamtemp.retrieval.conditions import Where
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.paging import ALWAYS
from streamtemp.retrieval.top import Top

_BLOCK = 1 << 18  # Sources whose features are held at a time.


class AudienceQueries(Queries):
    """The part of `Engine` that ranks the sources for a destination."""

    _fit: tuple[Any, Array] | None = None  # What the weights were fitted on, and the weights.

    def audience(
        self,
        item: Id,
        k: int = 100,
        exclude_seen: bool = False,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        *,
        where: Where | None = None,
        max_per: Mapping[str, int] | None = None,
        max_repeats: float | None = None,
        offset: int = 0,
    ) -> Recommendations:
        """Give the sources that are likeliest to reach an item soon, as for a mail campaign.

        It reads the recent events themselves, open windows included, so it is the same with every model. An item that
        nobody has reached goes by its attributes in the catalog.

        Parameters
        ----------
        item
            The destination's id. For an unknown one the answer is the most active sources, and `fallback` is true.
        k
            How many to give.
        exclude_seen
            Leave out the sources that have reached it before.
        allow, exclude, where, max_per, max_repeats, offset
            As for `recommend`, which also says what is raised. They apply to the sources, and to their attributes.

        Returns
        -------
        Recommendations
            A list of `(id, score)`, best first. A score that is higher by 1 stands for about e times the chance.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob", "bob", "cy"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3])
        >>> shop.audience("jam", k=1)[0][0], sorted(node for node, score in shop.audience("jam", exclude_seen=True))
        ('bob', ['ann', 'cy'])
        """
        if not is_scalar(item):
            raise InputError("audience takes one item.")
        learner, weights = self._learner, self._audience_weights()
        wanted = Filters(exclude_seen, allow, exclude, where, max_per, max_repeats, offset)
        with learner.lock:
            network, observer = learner.network, learner.observer
            observer.catch_up()
            row, events = observer.find(self._ids([item]), DST), Events.present(network.recent)
            shoppers = Shoppers(events, observer.now, network.catalog.tokens, observer.size + 1)
            is_source, had = shoppers.totals[:, 0] > 0, np.zeros(observer.size + 1, bool)
            is_source[network.nodes.members(SRC)] = had[events.src[events.dst == row[0]]] = True
            sources, scores = np.flatnonzero(is_source).astype(np.int32), np.zeros(len(is_source))
            known = network.nodes.learned(sources)
            had[sources] |= network.seen.holds(known, network.nodes.learned(row).repeat(len(known)))
            for rows in np.array_split(sources, len(sources) // _BLOCK + 1):
                scores[rows] = np.einsum("ij,j->i", shoppers.features(int(row[0]), rows, had[rows]), weights)

            def fetch(_: slice | None, size: int, own: CandidateFilter) -> Top:
                top, rows = Top.empty(1, size), own.passing(0, own.pool)
                top.fill(0, rows, scores[rows])
                return top

            buyers = np.flatnonzero(had).astype(np.int32)
            seen, among = (
                [(0 * buyers, buyers)],
                Candidates("", sources, SRC, partial(observer.find, end=SRC)),
            )
            filters = self._filter(wanted, row, seen if exclude_seen else [], among)
            top = self._page(fetch, k, filters, ALWAYS, wanted, among, lambda: seen)
            return Recommendations(self._named(top, SRC)[0], bool(row[0] < 0))

    def _audience_weights(self) -> Array:
        """Fitted on the closed windows, once for each of them. Other queries go on meanwhile."""
        learner = self._learner
        with learner.lock:
            network = learner.network
            key = (
                learner.buffer.corrections.windows,
                network.recent.closed,
                network.catalog.edits,
                network.nodes.count,
            )
            given = Events.closed(network.recent), network.catalog.tokens, network.nodes.size + 1
        if (fit := self._fit) is None or fit[0] != key:
            fit = self._fit = key, fitted_weights(*given, key_for(network.seed, "audience"))
        return fit[1]
