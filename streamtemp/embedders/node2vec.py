"""node2vec (Grover and Leskovec, 2016)."""

from pydantic import Field

from streamtemp.embedders.deepwalk import DeepWalk
from streamtemp.embedders.random_walks import Walker
from streamtemp.numeric.csr import Graph


class Node2Vec(DeepWalk):
    """DeepWalk on second-order walks, which can be kept near their start or sent away from it.

    After a step s → v, the next node x is drawn in proportion to weight(v, x) times 1/p if x is s, 1 if x is a
    neighbour of s, and 1/q otherwise.

    Parameters
    ----------
    p, q : float, default 1
        A low p favours stepping back, and a low q stepping outward.
    dim, walks, length, window, negatives, subsample, rate, smoothing
        As for `DeepWalk`, but `length` is 80 and `window` is 10.

    References
    ----------
    Grover and Leskovec, "node2vec: Scalable Feature Learning for Networks", KDD 2016.

    Examples
    --------
    >>> from streamtemp.numeric.csr import Graph
    >>> ring = Graph.from_edges(6, [0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 0])
    >>> Node2Vec(dim=4, p=0.5, q=2).fit(ring).shape
    (6, 4)
    """

    length: int = Field(80, ge=2, le=1000, description="Nodes in a walk.")
    window: int = Field(10, ge=1, le=50, description="The farthest that a context lies from its centre.")
    p: float = Field(1.0, ge=0.01, le=100, description="A step back weighs 1/p.")
    q: float = Field(1.0, ge=0.01, le=100, description="A step outward weighs 1/q.")

    def walker(self, graph: Graph) -> Walker:
        return Walker(graph, self.p, self.q)
