"""The rule that a shop has before it has a recommender, to compare a model with."""

from typing import Any

import numpy as np
from pydantic import Field

from streamtemp.graph.network import Network
from streamtemp.graph.questions import Moment
from streamtemp.ingest.times import DAY
from streamtemp.models.live_model import LiveModel
from streamtemp.models.settings import Settings
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot

_REMEMBERED = 2000  # Of a source's latest events.


class BuyAgainSettings(Settings):
    half_life: float = Field(60, gt=0, description="The days after which a purchase counts half.")


class BuyAgain(LiveModel):
    """Ranks what a source has had most often, up to this very moment, and then the best sellers.

    With `age` the days since each of the source's events to the destination, and `sales` the events that reached it
    in closed windows::

        score = 1 + Σ weight · 2^(-age / half_life)      if there are any such events
              = sales / (1 + sales)                      otherwise

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1d", "buy-again", bipartite=True)
    >>> _ = engine.push(["ann", "ann", "ann", "bob"], ["tea", "tea", "jam", "egg"], [0, 1, 2, 3]), engine.flush()
    >>> [item for item, score in engine.recommend("ann")]
    ['tea', 'jam', 'egg']
    """

    schema = BuyAgainSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "buy-again") -> None:
        super().__init__(network, settings, name)
        self._sales = self.table("sales", (), np.float64)

    def learn(self, snapshot: Snapshot, train: bool = True) -> None:
        np.add.at(self._sales.values, snapshot.arcs[1], 1)

    def score_at(self, src: int, dst: Array, moment: Moment) -> Array:
        (items, times, weights), sales = moment.sent(src, _REMEMBERED), self._sales.read(dst)
        scores: Array = sales / (1 + sales)
        if len(items):
            own, places = np.unique(items, return_inverse=True)
            ages = np.maximum(moment.time - times, 0) / DAY
            counts = np.bincount(places, weights * np.exp2(-ages / self.settings.half_life))
            found = own.searchsorted(dst).clip(max=len(own) - 1)
            scores = np.where(own[found] == dst, 1 + counts[found], scores)
        return scores

    def candidates_at(self, src: int, k: int, moment: Moment) -> Array:
        pool = self.network.pool
        best = pool[np.argpartition(-self._sales.values[pool], k)[:k]] if k < len(pool) else pool
        return np.concatenate([moment.sent(src, _REMEMBERED)[0], best])
