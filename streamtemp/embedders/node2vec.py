"""node2vec (Grover and Leskovec, 2016)."""

from pydantic import Field

from streamtemp.embedders.deepwalk import DeepWalk
from streamtemp.embedders.random_walks import Walker
from streamtemp.numeric.csr import Graph


class Node2Vec(DeepWalk):
    """DeepWalk on walks that remember their last step, and can so be held near home or sent away from it."""

    length: int = Field(80, ge=2, le=1000, description="Nodes in a walk.")
    window: int = Field(10, ge=1, le=50, description="The farthest that a context lies from its centre.")
    p: float = Field(1.0, ge=0.01, le=100, description="A step back weighs 1/p.")
    q: float = Field(
        1.0, ge=0.01, le=100, description="A step away from the last node's neighbours weighs 1/q."
    )

    def walker(self, graph: Graph) -> Walker:
        return Walker(graph, self.p, self.q)
