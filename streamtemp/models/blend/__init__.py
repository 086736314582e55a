"""The default model: counts, walks, trends and vectors, mixed by a ranker that learns from the stream.

A query takes this path, and a training example the same one:

    contacts, contact_lists, contact_updates   what is remembered of each node and pair
    walks                                      where short random walks from the source end
    candidates                                 which destinations are worth scoring
    signals                                    the named facts about one pair
    features                                   the table of what the ranker is told, computed from those facts
    ranker, mlp                                the network that scores a pair, and its training

`examples` chooses what the ranker learns from, `retriever` answers queries, and `blend` is the model itself.
"""

from streamtemp.models.blend.blend import Blend

__all__ = ["Blend"]
