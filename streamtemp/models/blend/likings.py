"""Which attributes a source likes: the catalog's tokens, counted over its contacts and over its latest items."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from streamtemp.graph.tokens import LEADERS, Tokens, is_listed, tokens_of
from streamtemp.models.contacts.contact_lists import BACK, EVER, LATELY
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.row_map import enter, entry_of, highest

_LONG, _PRESENT = range(2)
_MOST = 2048  # Tokens of one source. Its strongest contacts come first.
_FAVOURITES = 16  # The tokens whose leaders become candidates.


class Likings(NamedTuple):
    """A source's tokens, numbered as in `row_map`."""

    slots: Array
    tokens: Array
    counts: Array  # (entries, 2) Over all its contacts, and over its latest items or its basket.
    lengths: tuple[float32, float32]  # Of those two columns, times the tokens' rarity.
    total: float32  # The first column's count of a token that all its listed contacts have.


class Match(NamedTuple):
    """How a candidate's tokens agree with a source's. A lift is a token's count over what chance would give."""

    listed: bool
    cosine: float32
    present_cosine: float32
    rarest_lift: float32
    best_lift: float32
    mean_lift: float32  # Geometric.


@kernel
def likings_of(catalog: Tokens, others: Array, contacts: Array, seeds: Array, strengths: Array) -> Likings:
    """From a source's contact list (`others`, `contacts`), and from its latest items or its basket."""
    room = min(len(catalog.rarity), _MOST) + 2
    slots, tokens = np.zeros(4 * _MOST if room > 2 else 1, np.uint16), np.empty(room, np.int32)
    counts, entries, total = np.zeros((room, 2), float32), 1, float32(0)
    for i in range(len(seeds) + len(others) if room > 2 else 0):
        j = i - len(seeds)
        start, stop = tokens_of(catalog, seeds[i] if j < 0 else others[j])
        if j < 0:
            weight = present = float32(strengths[i])
        else:
            events = (
                contacts[j, LATELY]
                + contacts[j, EVER]
                + contacts[j, BACK + LATELY]
                + contacts[j, BACK + EVER]
            )
            weight, present = np.sqrt(events / float32(2)), float32(0)
        if stop > start and entries + stop - start < _MOST:
            total += weight
            for token in catalog.tokens[start:stop]:
                entry, entries = enter(slots, tokens, entries, token)
                counts[entry, _LONG] += weight
                counts[entry, _PRESENT] += present
    long = short = float32(1e-12)
    for k in range(1, entries):
        long += (counts[k, _LONG] * catalog.rarity[tokens[k]]) ** 2
        short += (counts[k, _PRESENT] * catalog.rarity[tokens[k]]) ** 2
    return Likings(slots, tokens[:entries], counts[:entries], (np.sqrt(long), np.sqrt(short)), total)


@inline
def match(catalog: Tokens, likings: Likings, candidate: int) -> Match:
    start, stop = tokens_of(catalog, candidate)
    square = long = present = rarest = best = logarithms = float32(0)
    if stop == start or not likings.total:
        return Match(is_listed(catalog, candidate), long, present, rarest, best, logarithms)
    for place in range(start, stop):
        token = catalog.tokens[place]
        entry, weight = entry_of(likings.slots, likings.tokens, token), catalog.rarity[token] ** 2
        count = likings.counts[entry, _LONG]
        square, long, present = (
            square + weight,
            long + weight * count,
            present + weight * likings.counts[entry, _PRESENT],
        )
        lift = (count + float32(0.5)) / (likings.total * catalog.shares[token] + float32(0.5))
        rarest, best, logarithms = (
            lift if place == start else rarest,
            max(best, lift),
            logarithms + np.log(lift),
        )
    length, mean = np.sqrt(square), np.exp(logarithms / float32(stop - start))
    return Match(
        True,
        long / (length * likings.lengths[0]),
        present / (length * likings.lengths[1]),
        rarest,
        best,
        mean,
    )


@kernel
def favourites(catalog: Tokens, likings: Likings) -> Array:
    """The leaders of the source's favourite tokens, or -1: first an untouched node of each, then by their rank."""
    scores, (long, present) = np.zeros(len(likings.tokens), float32), likings.lengths
    for entry in range(1, len(scores)):
        share = likings.counts[entry, _LONG] / long + likings.counts[entry, _PRESENT] / present / 2
        scores[entry] = share * catalog.rarity[likings.tokens[entry]]
    best = highest(scores, _FAVOURITES) if len(scores) > 1 else likings.tokens[:0]
    rows = np.empty(LEADERS * len(best), np.int32)
    for rank in range(LEADERS):
        for i, entry in enumerate(best):
            rows[rank * len(best) + i] = catalog.leaders[likings.tokens[entry], rank]
    return rows
