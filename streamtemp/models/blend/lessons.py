"""The questions that the ranker trains on, drawn from a window, each with the destinations that followed it.

They are like those that users ask:

    before a window   what a source reaches anywhere in it
    at an event       what it reaches at this timestamp, asked just before, or else right after its event before
    with a basket     the rest of what it reaches at this timestamp, asked for the source or for nobody

Where most links repeat, those questions teach little, so more are taken of the ones that a new link answers.
A benchmark protocol asks only one kind of question, which `Snapshot.asking` names. Then all are of that kind.
Only a protocol asks for the score of a node that nobody has heard of. No list can hold one, and to learn how often
they come makes the lists worse, so such links are otherwise left out.
"""

from typing import NamedTuple

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.graph.questions import Occasions, Questions, draw_occasions, span_of
from streamtemp.graph.recent import OTHER, SENT, RecentArrays, before
from streamtemp.numeric.arrays import distinct_pairs
from streamtemp.numeric.jit import Array, kernel
from streamtemp.windows.snapshot import Asking, Snapshot

# The questions asked before the window, and at its events: their number for each event, and their most in a window.
# Each falls to a half after some number of questions, to a third after twice as many, and so on down to a floor.
_RATES, _RATES_HALVE, _RATES_FLOOR = np.array([0.35, 0.75]), 24_000, 0.05
_MOST, _MOST_HALVE, _MOST_FLOOR = np.array([1152, 3072]), 6000, 0.05
_OVERDRAW = 6  # This many times as many are drawn, to choose from.
_SMALL = 16  # A window with fewer events is trained on only by chance, since each time has a fixed cost.
_NEWCOMERS = 4  # Sources with no past are all alike, so one in four is enough.
_EARLY = _BASKETS = 0.12  # The shares of the occasions that are asked about early, and with a basket.


class Lessons(NamedTuple):
    """Question i was followed by the ascending `links[bounds[i, 0] : bounds[i, 1]]`, where -1 is an unheard-of node."""

    questions: Questions
    bounds: Array
    links: Array
    weights: Array  # How many questions each stands for, at a mean of about 1.
    ahead: int  # How many, from the first on, were asked before the window.
    about_unheard: bool  # Whether an unheard-of node is a possible answer.


def is_trained_on(snapshot: Snapshot, studied: int, key: int) -> bool:
    """Whether to draw from a window at all. A ranker that has studied next to nothing takes what there is."""
    return len(snapshot.src) > key % _SMALL or studied < 32 * _SMALL or snapshot.asking is not Asking.ANY_TIME


def draw_lessons(network: Network, snapshot: Snapshot, studied: int, key: int) -> Lessons:
    """Draw from a window that is not yet learned, for a ranker that has trained on `studied` questions."""
    random = np.random.default_rng(key)
    rates = _RATES * max(_RATES_HALVE / (_RATES_HALVE + studied), _RATES_FLOOR)
    most = _MOST * max(_MOST_HALVE / (_MOST_HALVE + studied), _MOST_FLOOR)
    counts = np.minimum(max(len(snapshot.src), _SMALL) * rates + random.random(2), most).astype(int)
    if snapshot.asking is not Asking.ANY_TIME:
        counts = counts.sum() * np.array([1, 0] if snapshot.asking is Asking.BEFORE_WINDOW else [0, 1])
    ahead = _before_window(network, snapshot, counts[0], random)
    occasions = draw_occasions(network.recent, snapshot.start, _OVERDRAW * counts[1], key + 1)
    chosen, weights = _choose(_are_novel(network, occasions), counts[1], random)
    at_events = _at_events(network, occasions.take(chosen), snapshot.asking, random)
    questions = Questions.joined([ahead[0], at_events[0]])
    owners = np.concatenate([ahead[1], at_events[1] + len(ahead[0].sources)])
    rows = np.concatenate([ahead[2], at_events[2]])
    unheard = network.as_of(rows, questions.cuts[owners]) < 0
    keys = distinct_pairs(owners, np.where(unheard, 0, rows + 1))
    about_unheard = snapshot.asking is not Asking.ANY_TIME
    keys = keys if about_unheard else keys[keys.astype(np.int32) > 0]
    bounds = keys.searchsorted(np.add.outer(np.arange(len(questions.sources)), (0, 1)) << 32)
    answered = bounds[:, 1] > bounds[:, 0]
    return Lessons(
        questions.take(answered),
        bounds[answered],
        keys.astype(np.int32) - 1,
        np.append(ahead[3], weights)[answered],
        int(answered[: len(ahead[3])].sum()),
        about_unheard,
    )


def _choose(novel: Array, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The places and weights of about `count` questions, of which half are `novel` if there are so many."""
    novelties = int(np.count_nonzero(novel))
    others = max(len(novel) - novelties, 1)
    chance = min(max(novelties, count - novelties, 1) / others, 1)  # For one that is not novel.
    chosen = np.flatnonzero(novel | (random.random(len(novel)) < chance))[:count]
    return chosen, np.where(novel[chosen], 1, 1 / chance) * (novelties + chance * others) / (
        novelties + others
    )


def _are_novel(network: Network, occasions: Occasions) -> Array:
    """Whether each occasion has a link to a node that its source had not reached before."""
    questions, _, offsets, reached = occasions
    unseen = ~network.seen.holds(questions.sources.repeat(np.diff(offsets)), reached)
    return _any_first(network.recent.arrays, occasions, unseen)


@kernel
def _any_first(log: RecentArrays, occasions: Occasions, unseen: Array) -> Array:
    """Whether each occasion has an `unseen` link that is not among its source's last 64 events either."""
    questions, _, offsets, reached = occasions
    novel = np.zeros(len(questions.sources), np.bool_)
    for i, source in enumerate(questions.sources):
        for link in range(offsets[i], offsets[i + 1]):
            if unseen[link] and not novel[i]:
                (start, stop), repeats = before(log, source, SENT, questions.cuts[i]), 0
                for entry in range(max(start, stop - 64), stop):
                    repeats += log.entries[entry, OTHER] == reached[link]
                novel[i] = repeats == 0
    return novel


def _before_window(
    network: Network, snapshot: Snapshot, count: int, random: np.random.Generator
) -> tuple[Questions, Array, Array, Array]:
    """Some of the window's sources as questions, each of their events' question and destination, and their weights."""
    timely = int(snapshot.time.searchsorted(snapshot.start))
    src, dst = snapshot.local_src[timely:], snapshot.local_dst[timely:]
    if snapshot.undirected:
        src, dst = np.concatenate([src, dst]), np.concatenate([dst, src])
    asks, places = np.zeros(len(snapshot.nodes), bool), np.full(len(snapshot.nodes), -1)
    asks[src] = True
    askers = np.flatnonzero(asks & (~snapshot.new | (snapshot.nodes % _NEWCOMERS == 0)))
    askers = random.choice(askers, min(len(askers), _OVERDRAW * count), replace=False)
    places[askers] = np.arange(len(askers))
    events = np.flatnonzero(places[src] >= 0)
    owners, reached, novel = places[src[events]], snapshot.nodes[dst[events]], np.zeros(len(askers), bool)
    novel[owners[~network.seen.holds(snapshot.nodes[src[events]], reached)]] = True
    chosen, weights = _choose(novel, count, random)
    places = np.full(len(askers), -1)
    places[chosen] = np.arange(len(chosen))
    kept = places[owners] >= 0
    return network.at_close(snapshot.nodes[askers[chosen]]), places[owners[kept]], reached[kept], weights


def _at_events(
    network: Network, occasions: Occasions, asking: Asking, random: np.random.Generator
) -> tuple[Questions, Array, Array]:
    """Occasions as questions, a few asked early or with a basket, and each answer's question and destination."""
    (questions, previous, offsets, reached), log = occasions, network.recent.arrays
    sizes, luck = np.diff(offsets), random.random(len(previous))
    owners = np.arange(len(sizes)).repeat(sizes)
    if asking is Asking.AT_TIMES:
        questions.cuts[:] = network.recent.closed
    if asking is not Asking.ANY_TIME:
        return questions, owners, reached
    early = (luck < _EARLY) & (previous >= network.recent.closed) & (previous < questions.cuts)
    questions.cuts[early], questions.times[early] = previous[early] + 1, log.time[previous[early] + 1]

    # A basket shows a part of the occasion's own items, or where it has only one, the source's last few.
    baskets, shown = [reached[:0]] * len(sizes), np.zeros(len(reached), bool)
    for i in np.flatnonzero(luck > 1 - _BASKETS * np.where(sizes > 1, 3, 0.5)).tolist():
        own = reached[offsets[i] : offsets[i + 1]]
        if len(items := np.unique(own)) > 1:
            baskets[i] = random.permutation(items)[: random.integers(1, len(items))]
            shown[offsets[i] : offsets[i + 1]] = np.isin(own, baskets[i])
        else:
            start, stop = span_of(log, questions.sources[i], SENT, questions.cuts[i])
            baskets[i] = np.setdiff1d(
                log.entries[max(start, stop - random.integers(1, 5)) : stop, OTHER], own
            )
        if len(baskets[i]) and random.random() < 0.5:
            questions.sources[i] = -1
    items = np.concatenate([reached[:0], *baskets])
    offsets = np.cumsum([0, *map(len, baskets)])
    questions = questions._replace(offsets=offsets, items=items, weights=np.ones(len(items), np.float32))
    return questions, owners[~shown], reached[~shown]
