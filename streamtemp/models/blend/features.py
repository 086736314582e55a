"""The table of what the ranker is told about a pair.

To add a feature, add an entry to `FEATURES`. Columns, the ranker's size and the migration of saved states follow
from the table: a saved ranker starts the new feature at weight zero. The tests will then ask for a row in
docs/blend.md, and for a line of plain numpy in tests/models/blend/reference.py.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy import float32

from streamtemp.models.blend.contact_lists import NEVER
from streamtemp.models.blend.signals import Pair
from streamtemp.numeric.jit import inline

# Groups of features, which `explain` and the setting `memory=false` treat as one.
PAIR, SEEN, WALKS, VECTORS = "pair", "seen", "walks", "vectors"
POPULARITY, CANDIDATE, SOURCE = "popularity", "candidate", "source"


class Feature(NamedTuple):
    """One input of the ranker, which is given log₂(1 + x) of what `compute` returns."""

    name: str  # Saved rankers know their inputs by it.
    group: str
    meaning: str
    compute: Callable[[Pair], Any]  # numba compiles it. It must return a finite number, 0 or more.
    prior: float = 0  # Its weight in a ranker that has learned nothing yet.


@inline
def recency(seconds: float32) -> float32:
    """Its logarithm falls by 1 whenever the age doubles, from a second to some years, and is 0 for never."""
    return float32(1e8) / (seconds + float32(1))


@inline
def closeness(product: float32, length: float32) -> float32:
    """Rises with the cosine `product / length`, and spreads out those near 1. It is 0 where there is no vector."""
    return (float32(1.02) * length + product) / (float32(1.05) * length - product) if length else float32(0)


# A constant factor lifts small values to where log₂(1 + x) tells them apart.
# fmt: off
FEATURES = [
    Feature("sent_slow", PAIR, "Events from the source to the candidate, fading slowly",
            lambda p: 4 * p.sent.slow, prior=0.3),
    Feature("sent_lasting", PAIR, "The same, hardly fading",
            lambda p: 4 * p.sent.lasting, prior=0.3),
    Feature("sent_habit", PAIR, "The same, halving with every three events that the source sends",
            lambda p: 4 * p.sent.habit, prior=0.4),
    Feature("sent_recency", PAIR, "How recent the last of them is",
            lambda p: recency(p.sent.age), prior=0.1),
    Feature("received_slow", PAIR, "Events from the candidate to the source, fading slowly",
            lambda p: 4 * p.received.slow, prior=0.3),
    Feature("received_lasting", PAIR, "The same, hardly fading",
            lambda p: 4 * p.received.lasting, prior=0.3),
    Feature("received_habit", PAIR, "The same, halving with every three events that the source receives",
            lambda p: 4 * p.received.habit, prior=0.4),
    Feature("received_recency", PAIR, "How recent the last of them is",
            lambda p: recency(p.received.age), prior=0.1),
    Feature("seen", SEEN, "Whether the source has ever reached the candidate",
            lambda p: 3 * (p.sent.age < NEVER / 2)),
    Feature("two_steps", WALKS, "The chance that a walk of two steps ends at the candidate",
            lambda p: 500 * p.two_steps.chance, prior=0.2),
    Feature("two_steps_recent", WALKS, "The same, setting out to the source's latest contacts",
            lambda p: 500 * p.two_steps.recent_chance),
    Feature("two_steps_number", WALKS, "The number of such walks",
            lambda p: p.two_steps.number),
    Feature("three_steps", WALKS, "The chance that a walk of three steps ends at the candidate",
            lambda p: 500 * p.three_steps.chance, prior=0.2),
    Feature("three_steps_recent", WALKS, "The same, setting out to the source's latest contacts",
            lambda p: 500 * p.three_steps.recent_chance),
    Feature("three_steps_number", WALKS, "The number of such walks",
            lambda p: p.three_steps.number),
    Feature("cosine", VECTORS, "The cosine of the two vectors",
            lambda p: closeness(p.vector.own, p.vector.length)),
    Feature("long_taste", VECTORS, "The candidate's cosine with the mean of the source's contacts",
            lambda p: closeness(p.vector.long_taste, p.vector.length)),
    Feature("short_taste", VECTORS, "The same, of its latest contacts",
            lambda p: closeness(p.vector.short_taste, p.vector.length)),
    Feature("vector_length", VECTORS, "The length of the candidate's vector",
            lambda p: p.vector.length),
    Feature("links_in_instant", POPULARITY, "Links to the candidate, fading at once",
            lambda p: 4 * p.candidate.links_in.instant),
    Feature("links_in_fast", POPULARITY, "The same, fading fast",
            lambda p: 4 * p.candidate.links_in.fast, prior=0.5),
    Feature("links_in_slow", POPULARITY, "The same, fading slowly",
            lambda p: p.candidate.links_in.slow),
    Feature("links_in_lasting", POPULARITY, "The same, hardly fading",
            lambda p: p.candidate.links_in.lasting),
    Feature("new_in_instant", POPULARITY, "First-time links to the candidate, fading at once",
            lambda p: 4 * p.candidate.new_in.instant),
    Feature("new_in_fast", POPULARITY, "The same, fading fast",
            lambda p: 4 * p.candidate.new_in.fast),
    Feature("new_in_slow", POPULARITY, "The same, fading slowly",
            lambda p: p.candidate.new_in.slow),
    Feature("new_in_lasting", POPULARITY, "The same, hardly fading",
            lambda p: p.candidate.new_in.lasting),
    Feature("reached_recency", POPULARITY, "How recently anyone reached the candidate",
            lambda p: recency(p.candidate.since_reached)),
    Feature("links_out_instant", CANDIDATE, "Links from the candidate, fading at once",
            lambda p: 4 * p.candidate.links_out.instant),
    Feature("links_out_fast", CANDIDATE, "The same, fading fast",
            lambda p: 4 * p.candidate.links_out.fast),
    Feature("links_out_slow", CANDIDATE, "The same, fading slowly",
            lambda p: p.candidate.links_out.slow),
    Feature("new_out_fast", CANDIDATE, "First-time links from the candidate, fading fast",
            lambda p: 4 * p.candidate.new_out.fast),
    Feature("active_recency", CANDIDATE, "How recently the candidate reached anyone",
            lambda p: recency(p.candidate.since_sent)),
    Feature("youth", CANDIDATE, "How recent the candidate's first event is",
            lambda p: recency(p.candidate.since_first)),
    Feature("degree", CANDIDATE, "The candidate's distinct links ever",
            lambda p: p.candidate.degree),
    Feature("known", CANDIDATE, "Whether a closed window has held the candidate",
            lambda p: 3 * p.known),
    Feature("source_contacts", SOURCE, "The source's remembered contacts",
            lambda p: p.contacts),
    Feature("source_out_fast", SOURCE, "Links from the source, fading fast",
            lambda p: p.source.links_out.fast),
    Feature("source_out_slow", SOURCE, "The same, fading slowly",
            lambda p: p.source.links_out.slow),
    Feature("source_new_slow", SOURCE, "First-time links from the source, fading slowly",
            lambda p: p.source.new_out.slow),
    Feature("source_in_fast", SOURCE, "Links to the source, fading fast",
            lambda p: p.source.links_in.fast),
    Feature("source_active", SOURCE, "How recently the source reached anyone",
            lambda p: recency(p.source.since_sent)),
    Feature("source_reached", SOURCE, "How recently anyone reached the source",
            lambda p: recency(p.source.since_reached)),
    Feature("source_youth", SOURCE, "How recent the source's first event is",
            lambda p: recency(p.source.since_first)),
]
# fmt: on

NAMES = [feature.name for feature in FEATURES]


def columns_of(*groups: str) -> list[int]:
    """The columns of the features in some groups."""
    return [column for column, feature in enumerate(FEATURES) if feature.group in groups]
