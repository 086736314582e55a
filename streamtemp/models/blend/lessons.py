"""The questions that the ranker trains on, drawn from a window, each with the destinations that followed it.

They are like those that users ask:

    before a window   what a source reaches anywhere in it
    at an event       what it reaches at this timestamp, asked just before, or else right after its event before
    with a basket     the rest of what it reaches at this timestamp, asked for the source or for nobody

A benchmark protocol asks only one kind of question, which `Snapshot.asking` names. Then all are of that kind.
"""

from typing import NamedTuple

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.graph.questions import Occasions, Questions, draw_occasions
from streamtemp.graph.recent import OTHER, SENT, RecentArrays, before
from streamtemp.numeric.arrays import distinct_pairs
from streamtemp.numeric.jit import Array, kernel
from streamtemp.windows.snapshot import Asking, Snapshot

# Questions asked before the window, and at its events: their number for each event, and their most.
_RATES, _MOST = np.array([0.35, 0.75]), np.array([384, 1024])
_EXPERIENCE = (
    6000  # The rates fall to a half after this many questions, to a third after twice as many, and so on.
)
_NEWCOMERS = 4  # Sources with no past are all alike, so one in four is enough.
_EARLY = _BASKETS = 0.12  # The shares of the occasions that are asked about early, and with a basket.


class Lessons(NamedTuple):
    """Question i was followed by the ascending `links[bounds[i, 0] : bounds[i, 1]]`, where -1 is an unheard-of node."""

    questions: Questions
    bounds: Array
    links: Array
    ahead: int  # How many, from the first on, were asked before the window.


def draw_lessons(network: Network, snapshot: Snapshot, studied: int, key: int) -> Lessons:
    """Draw from a window that is not yet learned, for a ranker that has trained on `studied` questions."""
    random = np.random.default_rng(key)
    need = _EXPERIENCE / (_EXPERIENCE + studied)
    wanted = len(snapshot.src) * max(need, 0.05) * _RATES + random.random(2)
    counts = np.minimum(wanted, _MOST * max(3 * need, 1)).astype(int)
    if snapshot.asking is not Asking.ANY_TIME:
        counts = counts.sum() * np.array([1, 0] if snapshot.asking is Asking.BEFORE_WINDOW else [0, 1])
    occasions = draw_occasions(network.recent, snapshot.start, counts[1], key + 1)
    ahead, at_events = (
        _before_window(network, snapshot, counts[0], random),
        _at_events(network, occasions, snapshot.asking, random),
    )
    questions = Questions.joined([ahead[0], at_events[0]])
    owners = np.concatenate([ahead[1], at_events[1] + len(ahead[0].sources)])
    rows = np.concatenate([ahead[2], at_events[2]])
    unheard = network.as_of(rows, questions.cuts[owners]) < 0
    keys = distinct_pairs(owners, np.where(unheard, 0, rows + 1))
    bounds = keys.searchsorted(np.add.outer(np.arange(len(questions.sources)), (0, 1)) << 32)
    return Lessons(questions, bounds, keys.astype(np.int32) - 1, len(ahead[0].sources))


def _before_window(
    network: Network, snapshot: Snapshot, count: int, random: np.random.Generator
) -> tuple[Questions, Array, Array]:
    """Some of the window's sources as questions. Then, for each of their events, the question and the destination."""
    timely = int(snapshot.time.searchsorted(snapshot.start))
    src, dst = snapshot.local_src[timely:], snapshot.local_dst[timely:]
    if snapshot.undirected:
        src, dst = np.concatenate([src, dst]), np.concatenate([dst, src])
    asks, places = np.zeros(len(snapshot.nodes), bool), np.full(len(snapshot.nodes), -1)
    asks[src] = True
    askers = np.flatnonzero(asks & (~snapshot.new | (snapshot.nodes % _NEWCOMERS == 0)))
    askers = random.choice(askers, min(len(askers), count), replace=False)
    places[askers] = np.arange(len(askers))
    events = np.flatnonzero(places[src] >= 0)
    questions = network.at_close(snapshot.nodes[askers])
    return questions, places[src[events]], snapshot.nodes[dst[events]]


def _at_events(
    network: Network, occasions: Occasions, asking: Asking, random: np.random.Generator
) -> tuple[Questions, Array, Array]:
    """The same for some occasions, of which a few are asked about early, and a few with a basket."""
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
            start, stop = _span(log, questions.sources[i], questions.cuts[i])
            baskets[i] = np.setdiff1d(
                log.entries[max(start, stop - random.integers(1, 5)) : stop, OTHER], own
            )
        if len(baskets[i]) and random.random() < 0.5:
            questions.sources[i] = -1
    items = np.concatenate([reached[:0], *baskets])
    offsets = np.cumsum([0, *map(len, baskets)])
    questions = questions._replace(offsets=offsets, items=items, weights=np.ones(len(items), np.float32))
    return questions, owners[~shown], reached[~shown]


@kernel
def _span(log: RecentArrays, source: int, cut: int) -> tuple[int, int]:
    return before(log, source, SENT, cut)
