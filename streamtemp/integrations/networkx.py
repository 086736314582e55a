"""Push networkx graphs into an engine, and cut a stream of events into networkx graphs."""

from collections.abc import Iterable, Iterator
from typing import Any

import networkx as nx
import numpy as np

from streamtemp import Engine, Model, Snapshot, WindowReport
from streamtemp.errors import InputError
from streamtemp.graph.network import Network
from streamtemp.numeric.jit import Array


def push_graph(engine: Engine, graph: Any, time: Any, weight: str | None = None) -> list[WindowReport]:
    """Push each edge of a graph as an event, all at one time.

    Parameters
    ----------
    engine : streamtemp.Engine
    graph : networkx.Graph or networkx.DiGraph
        Its nodes must be all text or all integers. Only an undirected engine takes an undirected graph.
    time : number or datetime
        The time of every event.
    weight : str, optional
        The edge attribute that holds the event's weight. An edge without it weighs 1.

    Returns
    -------
    list of streamtemp.WindowReport
        The windows that this push closed.

    Raises
    ------
    InputError
        If the graph is undirected and the engine is not, or the nodes cannot be ids.

    Examples
    --------
    >>> engine = Engine("1d", "recency", undirected=True)
    >>> push_graph(engine, nx.path_graph(4), time=0)
    []
    >>> [report.events for report in push_graph(engine, nx.star_graph(4), time=86_400)]
    [3]
    """
    if not graph.is_directed() and (engine.config.bipartite or not engine.config.undirected):
        raise InputError(
            "This graph's edges have no direction, and this engine's do. Pass a DiGraph, such as "
            "graph.to_directed(), or one from sources to destinations if the engine is bipartite."
        )
    edges = list(graph.edges(data=weight or False, default=1))
    weights = [edge[2] for edge in edges] if weight else None
    return engine.push([edge[0] for edge in edges], [edge[1] for edge in edges], time, weights)


def to_graph(snapshot: Snapshot, network: Network) -> Any:
    """Turn one window into a graph of the user's ids. Call this from the `learn` of a model of your own.

    Parameters
    ----------
    snapshot : streamtemp.Snapshot
        The window.
    network : Network
        The model's `network`, which knows the ids.

    Returns
    -------
    networkx.Graph or networkx.DiGraph
        Each edge has the total `weight` of its events, and `graph.graph["window"]` is the window's number.
        In a bipartite network, a node is `("src", id)` or `("dst", id)`.

    Examples
    --------
    >>> from streamtemp.models.baselines import EdgeBank
    >>> class Printer(EdgeBank):
    ...     def learn(self, snapshot, train=True):
    ...         print(to_graph(snapshot, self.network).edges)
    >>> engine = Engine("1d", Printer)
    >>> _ = engine.push("ann", "bob", 0), engine.flush()
    [('ann', 'bob')]
    """
    names = network.nodes.names(snapshot.nodes).to_pylist()
    if network.bipartite:
        sides = network.nodes.sides.values[snapshot.nodes]
        names = [("dst" if side else "src", name) for side, name in zip(sides, names, strict=True)]
    graph = (nx.Graph if snapshot.undirected else nx.DiGraph)(window=snapshot.number)
    weights = np.ones(len(snapshot.src)) if snapshot.weight is None else snapshot.weight
    for src, dst, weight in zip(snapshot.local_src, snapshot.local_dst, weights.tolist(), strict=True):
        earlier = graph.get_edge_data(names[src], names[dst], {"weight": 0})["weight"]
        graph.add_edge(names[src], names[dst], weight=earlier + weight)
    return graph


def graphs(batches: Iterable[tuple[Any, ...]], window: str | int, **options: Any) -> Iterator[Any]:
    """Cut a stream of events into windows, as an engine would, and yield each as a graph.

    Parameters
    ----------
    batches : iterable of tuple
        Each is `(src, dst, time)` or `(src, dst, time, weight)`, as `Engine.push` takes them.
    window : str or int
        Such as "1d" or "1000events".
    **options
        Further arguments of `streamtemp.Engine`, such as `undirected`, `bipartite` or `lateness`.

    Yields
    ------
    networkx.Graph or networkx.DiGraph
        One for each window that holds events, as `to_graph` describes it.

    Raises
    ------
    InputError, SettingsError
        As `streamtemp.Engine` and its `push` do.

    Examples
    --------
    >>> events = (["ann", "ann", "bob"], ["bob", "bob", "cy"], [0, 5, 10])
    >>> [list(graph.edges(data="weight")) for graph in graphs([events], "10s")]
    [[('ann', 'bob', 2.0)], [('bob', 'cy', 1.0)]]
    """
    closed: list[Any] = []

    class Recorder(Model):
        def learn(self, snapshot: Snapshot, train: bool = True) -> None:
            closed.append(to_graph(snapshot, self.network))

        def score(self, src: Array, dst: Array) -> Array:
            return np.zeros(len(src))

        def candidates(self, src: int, k: int) -> Array:
            return self.network.pool[:k]

    engine = Engine(window, Recorder, **options)
    for batch in batches:
        engine.push(*batch)
        yield from closed
        closed.clear()
    engine.flush()
    yield from closed
