"""The named facts about one pair, from which `features` computes the ranker's inputs."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from streamtemp.models.blend.contact_lists import EVER, HABIT, LATELY
from streamtemp.models.blend.walks import WalkTable
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, prefetch_row

OWN_VECTOR, LONG_TASTE, SHORT_TASTE = range(3)  # The rows of `tastes`.


class Walks(NamedTuple):
    """The walks of one length from the source that end at the candidate."""

    chance: float32  # Their probability, if the first step follows long-term counts.
    recent_chance: float32  # The same, if it follows the source's habit counts.
    number: float32


class Products(NamedTuple):
    """The candidate's vector: its length, which is 0 if it has none, and its dot products with the `tastes`."""

    length: float32
    own: float32
    long_taste: float32
    short_taste: float32


class Pair(NamedTuple):
    """All that a feature may read. The records are described in `contact_lists`."""

    source: Any  # A NODE record.
    candidate: Any  # A NODE record.
    sent: Any  # A DIRECTION record, from the source to the candidate.
    received: Any  # A DIRECTION record, from the candidate to the source.
    two_steps: Walks
    three_steps: Walks
    vector: Products
    contacts: int  # The length of the source's contact list.
    known: bool  # Whether the candidate is.


@inline
def walks_to(table: WalkTable, note: int, entry: int) -> Walks:
    return Walks(table.notes[note, entry], table.notes[note + 1, entry], table.notes[note + 2, entry])


@kernel
def tastes_of(vectors: Array, source: int, others: Array, counts: Array) -> Array:
    """Three unit vectors: the source's own, and the means of its contacts' by long-term counts and by habit."""
    tastes = np.zeros((3, vectors.shape[1]), float32)
    slow, fast = tastes[LONG_TASTE], tastes[SHORT_TASTE]
    for i in range(len(others) if vectors.shape[1] else 0):
        prefetch_row(vectors, others[min(i + 6, len(others) - 1)])
        other, habit = np.uint32(others[i]), counts[i, HABIT]
        strength = np.sqrt(counts[i, LATELY] + counts[i, EVER])
        for column in range(vectors.shape[1]):
            slow[column] += strength * vectors[other, column]
        for column in range(vectors.shape[1] if habit > 1e-3 else 0):
            fast[column] += habit * vectors[other, column]
    for column in range(vectors.shape[1]):
        tastes[OWN_VECTOR, column] = vectors[source, column] if source >= 0 else slow[column]
    for taste in range(len(tastes)):
        scale = float32(1) / np.sqrt(dot(tastes, taste, tastes, taste) + float32(1e-12))
        for column in range(vectors.shape[1]):
            tastes[taste, column] *= scale
    return tastes


@inline
def products_of(vectors: Array, tastes: Array, candidate: int) -> Products:
    square = own = slow = fast = float32(0)
    if candidate < 0 or not vectors.shape[1]:
        return Products(square, own, slow, fast)
    for column in range(vectors.shape[1]):
        value = vectors[np.uint32(candidate), column]
        square, own = square + value * value, own + value * tastes[OWN_VECTOR, column]
        slow, fast = slow + value * tastes[LONG_TASTE, column], fast + value * tastes[SHORT_TASTE, column]
    return Products(np.sqrt(square + float32(1e-12)), own, slow, fast)
