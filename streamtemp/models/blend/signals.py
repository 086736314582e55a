"""The named facts about one pair, from which `features` computes the ranker's inputs."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from streamtemp.models.blend.context import LONG_TASTE, OWN_VECTOR, PRESENT_TASTE, SHORT_TASTE
from streamtemp.models.blend.likings import Match
from streamtemp.models.blend.walks import WalkTable
from streamtemp.models.contacts.contact_lists import NEVER
from streamtemp.numeric.jit import Array, inline


class Walks(NamedTuple):
    """The walks of one length from the source that end at the candidate."""

    chance: float32  # Their probability, if the first step follows long-term counts.
    recent_chance: float32  # The same, if it follows the source's habit counts.
    number: float32


class Products(NamedTuple):
    """The candidate's vector: its length, which is 0 if it has none, and its dot products with the source's tastes."""

    length: float32
    own: float32
    long_taste: float32
    short_taste: float32
    present_taste: float32


class Standing(NamedTuple):
    """The candidate's evidence of one kind, beside that of the leaders among the nodes new to the source."""

    share: float32  # Of the best leader's.
    rank: float32  # The leaders that have more, or NEVER if it has none.


class Asked(NamedTuple):
    """The question itself."""

    since_close: float32  # Seconds since the last closed window ended.
    open_events: float32  # Events of the whole stream since then.
    basket: float32  # The number of items.
    contacts: float32  # The length of the source's contact list.


class Pair(NamedTuple):
    """All that a feature may read."""

    # As of the last closed window. The records are described in `contact_lists`.
    source: Any  # A NODE record.
    candidate: Any  # A NODE record.
    sent: Any  # A DIRECTION record, from the source to the candidate.
    received: Any  # A DIRECTION record, from the candidate to the source.
    two_steps: Walks
    three_steps: Walks
    vector: Products
    known: bool  # Whether a closed window has held the candidate.

    # As of the question. The records are described in `graph.history`, `associations` and `activity`.
    match: Match  # Of their attributes.
    asked: Asked
    to: Any  # An EVENTS record, from the source to the candidate.
    back: Any  # An EVENTS record, from the candidate to the source.
    outgoing: Any  # A SUMMARY record of all that the source sent.
    incoming: Any  # A SUMMARY record of all that it received.
    goes: Any  # An ASSOCIATION record: how the candidate goes with the source's last items or its basket.
    activity: Any  # The candidate's ACTIVITY record.
    related: Standing  # By coming before, with and after those items.
    alike: Standing  # By sources that share them.
    acquainted: Standing  # By the source's latest contacts.
    hot: Standing  # By heat that halves with every 256 votes.
    warm: Standing  # By heat that halves with every 2,048.


@inline
def walks_to(table: WalkTable, note: int, entry: int) -> Walks:
    return Walks(table.notes[note, entry], table.notes[note + 1, entry], table.notes[note + 2, entry])


@inline
def products_of(vectors: Array, tastes: Array, candidate: int) -> Products:
    square = own = slow = fast = present = float32(0)
    if candidate < 0 or not vectors.shape[1]:
        return Products(square, own, slow, fast, present)
    for column in range(vectors.shape[1]):
        value = vectors[np.uint32(candidate), column]
        square, own = square + value * value, own + value * tastes[OWN_VECTOR, column]
        slow, fast = slow + value * tastes[LONG_TASTE, column], fast + value * tastes[SHORT_TASTE, column]
        present += value * tastes[PRESENT_TASTE, column]
    return Products(np.sqrt(square + float32(1e-12)) * (square > 0), own, slow, fast, present)


@inline
def standing(leads: Array, kind: int, amount: float32) -> Standing:
    """A line of `leads` begins with its highest."""
    if amount == 0:
        return Standing(amount, NEVER)
    ahead = float32(0)
    for place in range(leads.shape[1]):  # A constant length would be unrolled, and not vectorised.
        ahead += float32(leads[kind, place] > amount * float32(1.001))
    return Standing(amount / max(amount, leads[kind, 0]), ahead)
