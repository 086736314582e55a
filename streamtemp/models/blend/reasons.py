"""Says why `blend` recommends a destination.

Each group of features is blanked in turn, to see how much of the score it carries. The reason is that of the weightiest
group for which the events bear one out, such as an actual message for "they wrote to you".
"""

import numpy as np

from streamtemp.graph.associations import AFTER, BEFORE, TOGETHER, counts_by_seed
from streamtemp.graph.questions import Questions
from streamtemp.models.blend.features import (
    ATTRIBUTES,
    NAMES,
    REPEAT,
    REPLY,
    RHYTHM,
    SEQUENCE,
    VECTORS,
    WALKS,
    columns_of,
)
from streamtemp.models.blend.pairs import PairBuilder
from streamtemp.models.blend.ranker import Ranker
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.retriever import SEEN, TRENDING, Reason, Retriever

_DUE = Reason("due again")
_PERSONAL = [REPEAT, RHYTHM], [REPLY], [SEQUENCE], [WALKS], [VECTORS, ATTRIBUTES]
_TELLING = np.log(
    1.5
)  # What is personal must make a link this much likelier, or the destination is only trending.
_CONTACTS = 256  # The source's latest, among which a go-between or a similar node is sought.


def find_reasons(
    retriever: Retriever, builder: PairBuilder, ranker: Ranker, question: Questions, dst: Array
) -> list[Reason]:
    """The main reason for each destination, in answer to one question."""
    described = builder.features(question, np.append(dst, np.int32(-1)))
    features, blank = described[:-1], described[-1]

    def worth(groups: list[str]) -> Array:
        changed, columns = features.copy(), columns_of(*groups)
        changed[:, columns] = blank[columns]
        return ranker.score(features) - ranker.score(changed)

    worths = np.array([worth(groups) for groups in _PERSONAL]).T
    telling = worth([group for groups in _PERSONAL for group in groups]) > _TELLING
    reasons, facts = [], _facts(retriever, question, dst, features)
    for own, weights, is_telling in zip(facts, worths, telling, strict=True):
        if repeat := own[0]:  # That a contact resembles the source's contacts is no news.
            own, is_telling = (*own[:2], None if repeat == _DUE else own[2], None, None), True
        found = [own[group] for group in np.argsort(-weights) if own[group] and weights[group] > 0]
        reasons.append((found[0] if found and is_telling else repeat) or TRENDING)
    return reasons


def _facts(
    retriever: Retriever, question: Questions, dst: Array, features: Array
) -> list[tuple[Reason | None, ...]]:
    """For each destination and each entry of `_PERSONAL`, a true reason, or None."""
    network, value = retriever.model.network, dict(zip(NAMES, np.exp2(features.T) - 1, strict=True))
    due = (value["to_times"] > 2.5) & (value["due"] > 8 * 0.7) & (value["due"] < 8 * 3)
    repeats = [_DUE if now else SEEN if old else None for now, old in zip(due, value["seen"], strict=True)]
    wrote = (value["back_recency"] + value["received_recency"] > 0) & (not network.undirected)
    replies = [Reason("they wrote to you") if did else None for did in wrote]

    seeds, counts = counts_by_seed(network.recent.arrays, question, dst)
    together = "bought with {}" if network.bipartite else "often reached with {}"
    words = {AFTER: "often follows {}", TOGETHER: together, BEFORE: "often comes before {}"}
    counts = counts[:, :, list(words)] * np.array([1, 1, 0.5])
    sequences: list[Reason | None] = []
    for own in counts:
        seed, kind = np.unravel_index(own.argmax(), own.shape) if own.any() else (-1, 0)
        sequences.append(Reason(list(words.values())[kind], int(seeds[seed])) if seed >= 0 else None)

    contacts = seeds
    if not len(question.items):
        earlier = network.seen.destinations(network.nodes.learned(question.sources), _CONTACTS)[1]
        contacts = np.concatenate([seeds, earlier])
    past, learned = contacts[network.nodes.learned(contacts) >= 0], network.nodes.learned(dst)
    placed = np.where(value["vector_length"] > 0, dst, learned)
    alike = retriever.likenesses(past, placed.clip(0))
    similar = [
        reason if reason != TRENDING and row >= 0 else None for reason, row in zip(alike, placed, strict=True)
    ]
    walks = similar
    if not network.bipartite:
        pairs = np.tile(past, len(dst)), learned.repeat(len(past))
        linked = (network.seen.holds(*pairs) | network.seen.holds(*pairs[::-1])).reshape(len(dst), len(past))
        walks = [Reason("in touch with {}", int(past[own.argmax()])) if own.any() else None for own in linked]
    return list(zip(repeats, replies, sequences, walks, similar, strict=True))
