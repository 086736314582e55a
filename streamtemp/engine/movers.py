"""The query for nodes whose contacts have changed."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from streamtemp.anomalies.detector import recent_events
from streamtemp.anomalies.movers import Changes, find_changes, gained_and_lost
from streamtemp.engine.queries import Id, Queries, Side, at_most, ends_of
from streamtemp.engine.tabular import Records
from streamtemp.graph.nodes import DST
from streamtemp.ingest.times import from_micros
from streamtemp.numeric.jit import Array

NAMED = 10  # Of the contacts gained, and of those lost.


@dataclass(frozen=True)
class Mover:
    """A node that deals with a different part of the network than it did. `Engine.movers` lists these.

    Attributes
    ----------
    node, side
        Its id, and in a bipartite network "src" or "dst".
    deviations
        How far the change lies beyond chance, in standard deviations among nodes that are about as active.
    since
        When it changed, in the form in which the stream gives its times.
    gained, lost
        Up to ten contacts that it has had only since then, and only before. Those with most events come first.
    gained_count, lost_count
        How many there are in all.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> from streamtemp.sample import drifting_communities
    >>> engine = Engine("1d", "recency")
    >>> for day in drifting_communities(nodes=100, events=9000, days=30):
    ...     _ = engine.push(day.src, day.dst, day.time)
    >>> (mover,) = engine.movers(1)
    >>> mover.deviations > 5, len(mover.gained) == min(mover.gained_count, 10)
    (True, True)
    """

    node: Id
    side: Side
    deviations: float
    since: int | float | datetime
    gained: list[Id]
    lost: list[Id]
    gained_count: int
    lost_count: int


class MoverQueries(Queries):
    """The part of `Engine` that says who has changed."""

    def movers(self, k: int = 10, since: Any = None, side: Side = None) -> Records[Mover]:
        """Find the nodes whose contacts have changed most, beyond chance for their activity.

        It reads the closed windows' last 750,000 events or more, whatever the model, and takes a few seconds for a
        million of them. Other queries go on meanwhile.

        Parameters
        ----------
        k
            The most to give. There are fewer if fewer have changed beyond chance.
        since
            Compare the contacts before this time with those after. By default it is sought for each node.
        side
            In a bipartite network, `"src"` or `"dst"` for one side only.

        Returns
        -------
        list of Mover
            The most changed first. Its `to_arrow` and `to_pandas` give a table.

        Raises
        ------
        InputError
            If `since` is not one time in the stream's own form.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> from streamtemp.sample import drifting_communities
        >>> engine, days = Engine("1d", "recency"), list(drifting_communities(nodes=100, events=9000, days=30))
        >>> for day in days:
        ...     _ = engine.push(day.src, day.dst, day.time)
        >>> [bool(days[0].community[mover.node] != days[-1].community[mover.node]) for mover in engine.movers(3)]
        [True, True, True]
        """
        learner = self._learner
        with learner.lock:
            network, validator, nodes = learner.network, learner.buffer.validator, learner.network.nodes
            ends, k = ends_of(side, network.bipartite), at_most(k, nodes.count)
            cut = None if since is None else validator.moment(since)
            events, present = recent_events(network), np.zeros(nodes.size, bool)
            present[events[0]] = present[events[1]] = True
            rows = np.flatnonzero(present).astype(
                np.int32
            )  # Named now, since a row may be dropped meanwhile.
            ids, sides = nodes.names(rows), nodes.sides.values[rows]

        def named(own: Array) -> list[Any]:
            places = rows.searchsorted(own)
            return validator.as_given(ids.take(places), sides[places], network.bipartite)

        changes = find_changes(*events, cut, network.seed)
        wanted = np.flatnonzero(np.isin(sides[rows.searchsorted(changes.rows)], ends))[:k]
        changes = Changes._make(column[wanted] for column in changes)
        movers = [
            Mover(
                node,
                None if not network.bipartite else "dst" if sides[rows.searchsorted(row)] == DST else "src",
                round(float(deviations), 1),
                from_micros(int(time), validator.own_unit),
                named(gained[:NAMED]),
                named(lost[:NAMED]),
                len(gained),
                len(lost),
            )
            for node, row, deviations, time, (gained, lost) in zip(
                named(changes.rows), *changes, gained_and_lost(changes, *events), strict=True
            )
        ]
        return Records(Mover, movers)
