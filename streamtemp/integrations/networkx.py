"""Snapshots to and from networkx."""

from collections.abc import Iterable, Iterator
from typing import Any

import networkx as nx
import numpy as np

from streamtemp import Engine, Model, Snapshot, WindowReport
from streamtemp.errors import InputError
from streamtemp.graph.network import Network
from streamtemp.numeric.jit import Array


def push_graph(engine: Engine, graph: Any, time: Any, weight: str | None = None) -> list[WindowReport]:
    """Push each edge of a graph as an event at one time. `weight` names an edge attribute, by default 1."""
    if not graph.is_directed() and (engine.config.bipartite or not engine.config.undirected):
        raise InputError(
            "This graph's edges have no direction, and this engine's do. Pass a DiGraph, such as "
            "graph.to_directed(), or one from sources to destinations if the engine is bipartite."
        )
    edges = list(graph.edges(data=weight or False, default=1))
    weights = [edge[2] for edge in edges] if weight else None
    return engine.push([edge[0] for edge in edges], [edge[1] for edge in edges], time, weights)


def to_graph(snapshot: Snapshot, network: Network) -> Any:
    """A window as a graph in the user's ids, each edge with the total `weight` of its events.

    In a bipartite network a node is `("src", id)` or `("dst", id)`.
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
    """Cut batches of `(src, dst, time)` or `(src, dst, time, weight)` as an engine would, one graph a window."""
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
