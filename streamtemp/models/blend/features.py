"""The table of what the ranker is told about a pair.

To add a feature, add an entry to `FEATURES`. Columns, the ranker's size and the migration of saved states follow
from the table: a saved ranker starts the new feature at weight zero. The tests will then ask for a row in
docs/blend.md, and for a line of plain numpy in tests/models/blend/reference.py or live_reference.py.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy import float32

from streamtemp.models.blend.signals import Pair
from streamtemp.models.contacts.contact_lists import NEVER
from streamtemp.numeric.jit import inline

# Groups of features, which `explain` and the setting `memory=false` treat as one.
SEEN, WALKS, VECTORS, ATTRIBUTES = "seen", "walks", "vectors", "attributes"
POPULARITY, CANDIDATE, SOURCE = "popularity", "candidate", "source"
REPEAT, REPLY, RHYTHM, SEQUENCE = "repeat", "reply", "rhythm", "sequence"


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


@inline
def rank(ahead: float32) -> float32:
    """Its logarithm falls by 1 whenever the number ahead doubles, and is 0 for what has no rank."""
    return float32(256) / (ahead + float32(1))


@inline
def interval(events: Any) -> float32:
    """The mean seconds between a pair's timestamps."""
    return (events.first_age - events.age) / (events.times - float32(1)) if events.times > 1 else NEVER


@inline
def overdue(events: Any) -> float32:
    """The time since a pair's last event in its mean intervals, or 0 if it has had only one."""
    return events.age / (interval(events) + float32(1)) if events.times > 1 else float32(0)


@inline
def agreement(first: float32, second: float32) -> float32:
    """The smaller of two numbers over the larger, of which one is above 0."""
    return min(first, second) / max(first, second)


# A constant factor lifts small values to where log₂(1 + x) tells them apart.
# fmt: off
FEATURES = [
    # As of the last closed window.
    Feature("sent_slow", REPEAT, "Events from the source to the candidate, fading slowly",
            lambda p: 4 * p.sent.slow, prior=0.3),
    Feature("sent_lasting", REPEAT, "The same, hardly fading",
            lambda p: 4 * p.sent.lasting, prior=0.3),
    Feature("sent_habit", REPEAT, "The same, halving with every three events that the source sends",
            lambda p: 4 * p.sent.habit, prior=0.4),
    Feature("sent_recency", REPEAT, "How recent the last of them is",
            lambda p: recency(p.sent.age), prior=0.1),
    Feature("received_slow", REPLY, "Events from the candidate to the source, fading slowly",
            lambda p: 4 * p.received.slow, prior=0.3),
    Feature("received_lasting", REPLY, "The same, hardly fading",
            lambda p: 4 * p.received.lasting, prior=0.3),
    Feature("received_habit", REPLY, "The same, halving with every three events that the source receives",
            lambda p: 4 * p.received.habit, prior=0.4),
    Feature("received_recency", REPLY, "How recent the last of them is",
            lambda p: recency(p.received.age), prior=0.1),
    Feature("seen", SEEN, "Whether the source has ever reached the candidate",
            lambda p: 3 * (min(p.sent.age, p.to.age) < NEVER / 2)),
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
            lambda p: p.asked.contacts),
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

    # As of the question.
    Feature("to_short", REPEAT, "Latest events from the source to the candidate, halving with nearly every next one",
            lambda p: 64 * p.to.short, prior=0.15),
    Feature("to_medium", REPEAT, "The same, halving with every three of the source's events in that direction",
            lambda p: 64 * p.to.medium, prior=0.2),
    Feature("to_long", REPEAT, "The same, halving with every twenty",
            lambda p: 16 * p.to.long, prior=0.2),
    Feature("to_times", REPEAT, "The number of their distinct timestamps",
            lambda p: p.to.times),
    Feature("to_recency", REPEAT, "How recent the last of them is",
            lambda p: recency(p.to.age), prior=0.05),
    Feature("to_previous", REPEAT, "How recent the one before is",
            lambda p: recency(p.to.previous_age)),
    Feature("to_turns", REPEAT, "How few timestamps the source has had since the last",
            lambda p: rank(p.to.turns)),
    Feature("to_rank", REPEAT, "How few other contacts it has had in that direction since",
            lambda p: rank(p.to.rank)),
    Feature("back_short", REPLY, "Latest events from the candidate to the source, halving with nearly every next one",
            lambda p: 64 * p.back.short, prior=0.15),
    Feature("back_medium", REPLY, "The same, halving with every three of the source's events in that direction",
            lambda p: 64 * p.back.medium, prior=0.2),
    Feature("back_long", REPLY, "The same, halving with every twenty",
            lambda p: 16 * p.back.long, prior=0.2),
    Feature("back_times", REPLY, "The number of their distinct timestamps",
            lambda p: p.back.times),
    Feature("back_recency", REPLY, "How recent the last of them is",
            lambda p: recency(p.back.age), prior=0.05),
    Feature("back_previous", REPLY, "How recent the one before is",
            lambda p: recency(p.back.previous_age)),
    Feature("back_turns", REPLY, "How few timestamps the source has had since the last",
            lambda p: rank(p.back.turns)),
    Feature("back_rank", REPLY, "How few other contacts it has had in that direction since",
            lambda p: rank(p.back.rank)),
    Feature("reply_due", REPLY, "Whether the candidate has reached the source since the source last reached it",
            lambda p: 7 * (p.back.age < p.to.age), prior=0.1),
    Feature("to_share", REPEAT, "The pair's count beside that of the source's strongest contact",
            lambda p: 64 * p.to.medium / (p.outgoing.strongest + 1e-6)),
    Feature("to_daily", REPEAT, "The pair's events on earlier days at about this time of day",
            lambda p: 4 * p.to.daily),
    Feature("due", RHYTHM, "The time since the pair's last event, in its usual intervals",
            lambda p: 8 * overdue(p.to)),
    Feature("interval", RHYTHM, "How short that usual interval is",
            lambda p: recency(interval(p.to))),
    Feature("next", SEQUENCE, "How often the candidate came right after the source's last item",
            lambda p: 2000 * p.goes.next, prior=0.1),
    Feature("after_last", SEQUENCE, "How often it came soon after that item",
            lambda p: 2000 * p.goes.after_last, prior=0.1),
    Feature("after", SEQUENCE, "How often it came soon after any of the last items",
            lambda p: 2000 * p.goes.after, prior=0.1),
    Feature("before", SEQUENCE, "How often it came soon before them",
            lambda p: 2000 * p.goes.before),
    Feature("together", SEQUENCE, "How often it came at the same time as they did",
            lambda p: 2000 * p.goes.together, prior=0.1),
    Feature("alike", SEQUENCE, "How often it came near them for sources that share several",
            lambda p: 2000 * p.goes.alike),
    Feature("support", SEQUENCE, "The number of events behind these counts",
            lambda p: p.goes.support),
    Feature("related_share", SEQUENCE, "The first five together, beside the best candidate that is new to the source",
            lambda p: 64 * p.related.share),
    Feature("related_rank", SEQUENCE, "Its rank by them, among those candidates",
            lambda p: rank(p.related.rank)),
    Feature("alike_share", SEQUENCE, "`alike` beside the best such candidate",
            lambda p: 64 * p.alike.share),
    Feature("alike_rank", SEQUENCE, "Its rank by that",
            lambda p: rank(p.alike.rank)),
    Feature("onward", WALKS, "How often the source's latest contacts have just reached the candidate",
            lambda p: 200 * p.goes.onward),
    Feature("shared", WALKS, "How often the candidate has just reached them",
            lambda p: 200 * p.goes.shared),
    Feature("copied", WALKS, "How often the candidate was just reached together with the source",
            lambda p: 32 * p.goes.copied),
    Feature("acquainted_rank", WALKS, "Its rank by these three, among the candidates that are new to the source",
            lambda p: rank(p.acquainted.rank)),
    Feature("present_taste", VECTORS, "The candidate's cosine with the mean of the source's last items",
            lambda p: closeness(p.vector.present_taste, p.vector.length)),
    Feature("heat_32", POPULARITY, "Votes for the candidate, halving with every 32 in the stream",
            lambda p: 16 * p.activity.heat_32),
    Feature("heat_256", POPULARITY, "The same, halving with every 256",
            lambda p: 8 * p.activity.heat_256, prior=0.2),
    Feature("heat_2048", POPULARITY, "The same, halving with every 2,048",
            lambda p: 4 * p.activity.heat_2048, prior=0.2),
    Feature("heat_16384", POPULARITY, "The same, halving with every 16,384",
            lambda p: 2 * p.activity.heat_16384),
    Feature("hot_rank", POPULARITY, "Its rank by heat, among the candidates that are new to the source",
            lambda p: rank(p.hot.rank)),
    Feature("just_reached", POPULARITY, "How recently anyone reached the candidate",
            lambda p: recency(p.activity.since_reached)),
    Feature("fifth_last", POPULARITY, "How recently the fifth source from last reached it",
            lambda p: recency(p.activity.since_fifth)),
    Feature("first_reached", CANDIDATE, "How recent the first event to reach it is, in the log of recent events",
            lambda p: recency(p.activity.since_first)),
    Feature("just_active", CANDIDATE, "How recently the candidate reached anyone",
            lambda p: recency(p.activity.since_sent)),
    Feature("source_last", SOURCE, "How recent the source's last event is",
            lambda p: recency(p.outgoing.age)),
    Feature("source_previous", SOURCE, "How recent the one before is",
            lambda p: recency(p.outgoing.previous_age)),
    Feature("source_called", SOURCE, "How recently anyone reached the source",
            lambda p: recency(p.incoming.age)),
    Feature("source_events", SOURCE, "The source's events among the last 768 that it took part in",
            lambda p: p.outgoing.events),
    Feature("source_variety", SOURCE, "Their distinct destinations",
            lambda p: p.outgoing.contacts),
    Feature("source_size", SOURCE, "Its events at its last timestamp",
            lambda p: p.outgoing.last_size),
    Feature("since_close", SOURCE, "The time since the last closed window ended",
            lambda p: p.asked.since_close),
    Feature("open_events", SOURCE, "The stream's events since then",
            lambda p: p.asked.open_events),
    Feature("basket", SOURCE, "The number of items in the basket",
            lambda p: 4 * p.asked.basket),
    Feature("warm_rank", POPULARITY, "Its rank by `heat_2048`, among the candidates that are new to the source",
            lambda p: rank(p.warm.rank)),
    Feature("warm_share", POPULARITY, "Its `heat_2048` beside that of the best such candidate",
            lambda p: 64 * p.warm.share),
    Feature("to_since", REPEAT, "How few events the stream has had since the source last reached the candidate",
            lambda p: recency(100 * p.to.since)),
    Feature("back_since", REPLY, "How few it has had since the candidate last reached the source",
            lambda p: recency(100 * p.back.since)),
    Feature("to_follows", REPEAT, "How often the source reached the candidate next, after events like its last one",
            lambda p: 8 * p.to.follows),
    Feature("to_last", REPEAT, "Whether the source was the last to reach the candidate",
            lambda p: 7 * (p.to.age < NEVER and p.to.age <= p.activity.since_reached * 1.0001)),
    Feature("back_last", REPLY, "Whether the source is the last that the candidate reached",
            lambda p: 7 * (p.back.age < NEVER and p.back.age <= p.activity.since_sent * 1.0001)),
    Feature("source_novelty", SOURCE, "The source's latest events with nodes that it has reached only once",
            lambda p: 8 * p.outgoing.novelty),
    Feature("source_heat_32", SOURCE, "The usual `heat_32` of its last destinations, when it reached them",
            lambda p: 16 * p.outgoing.heat_32),
    Feature("source_heat_2048", SOURCE, "Their usual `heat_2048`",
            lambda p: 4 * p.outgoing.heat_2048),
    Feature("heat_agreement", POPULARITY, "How near the candidate's `heat_2048` is to that",
            lambda p: 64 * agreement(p.activity.heat_2048 + float32(1), p.outgoing.heat_2048)),
    Feature("fourth_active", CANDIDATE, "How recent the candidate's own fourth event from last is",
            lambda p: recency(p.activity.since_fourth_sent)),
    Feature("listed", CANDIDATE, "Whether the catalog lists the candidate",
            lambda p: p.match.listed),
    Feature("attribute_cosine", ATTRIBUTES, "The TF-IDF cosine of its attributes with those of the source's contacts",
            lambda p: 16 * p.match.cosine, prior=0.3),
    Feature("present_attributes", ATTRIBUTES, "The same, with those of the source's latest items or its basket",
            lambda p: 16 * p.match.present_cosine),
    Feature("rarest_lift", ATTRIBUTES, "How much more often than chance the contacts have its rarest attribute",
            lambda p: p.match.rarest_lift),
    Feature("best_lift", ATTRIBUTES, "The same, for the attribute where that is greatest",
            lambda p: p.match.best_lift),
    Feature("mean_lift", ATTRIBUTES, "The same, as a geometric mean over its attributes",
            lambda p: 4 * p.match.mean_lift, prior=0.3),
]
# fmt: on

NAMES = [feature.name for feature in FEATURES]


def columns_of(*groups: str) -> list[int]:
    """The columns of the features in some groups."""
    return [column for column, feature in enumerate(FEATURES) if feature.group in groups]
