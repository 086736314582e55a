"""Learns the weights of the profiles from each window, before the vectors have seen it.

Some of the window's sources each ask two questions: which of all destinations they reach, and which of those that they
never have. The loss is a sampled softmax. With under twenty weights it can take Newton steps, in which the fading
curvature of earlier windows stands for their data.
"""

from typing import NamedTuple

import numpy as np

from streamtemp.graph.network import Network
from streamtemp.models.contacts.contacts import Contacts
from streamtemp.models.embedding.factors.profiles import Spread, products, profiles_of, weighted
from streamtemp.numeric.arrays import State, distinct, pair_keys
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot

_SOURCES, _EVENTS = 64, 4096  # The most that one window's examples take.
_EARLY = 6  # The first this many windows take three times the sources, and three steps.
_DRAWS, _NEGATIVES = 2048, 64  # Drawn for all sources, and kept for each.
_KEPT, _DAMPING = (
    0.9,
    10,
)  # The share of the curvature that a window keeps, and what is added to its diagonal.
_TASK_WEIGHTS = np.array([1, 2.0])  # New links are the harder task, and fewer sources have any.
_EXCLUDED = -1e4


class Examples(NamedTuple):
    """Question i has the candidates from `starts[i]` on."""

    starts: Array
    features: Array  # (candidates, profiles)
    offsets: Array  # The logarithm of the number of destinations for which each stands.
    targets: Array  # A question's true destinations share a total of 1, if it has any.
    tasks: Array  # 1 in the questions about new links.


def draw_destinations(snapshot: Snapshot, pool: Array, count: int, random: np.random.Generator) -> Array:
    """This many of the destinations of the window's events, and then as many of the pool."""
    return np.concatenate([random.choice(snapshot.arcs.dst, count), random.choice(pool, count)])


def draw_examples(
    snapshot: Snapshot,
    network: Network,
    table: Array,
    contacts: Contacts,
    spread: Spread,
    weights: Array,
    random: np.random.Generator,
) -> Examples | None:
    """Questions from the window's events between known nodes, if it has any."""
    src, dst = (ends[snapshot.known.repeat(1 + snapshot.undirected)] for ends in snapshot.arcs[:2])
    if not len(src):
        return None
    sources = np.sort(random.permutation(distinct(src))[: _SOURCES * (3 if snapshot.number <= _EARLY else 1)])
    chosen = np.flatnonzero(np.isin(src, sources, kind="table" if len(src) > 10_000 else None))
    chosen = chosen[:: len(chosen) // _EVENTS + 1]
    reached = distinct(pair_keys(sources.searchsorted(src[chosen]), dst[chosen]))
    lists = contacts.of(sources)
    profiles = profiles_of(table, sources, lists, spread)

    # A source's contacts and true destinations stand for themselves. A sample stands for all the others.
    sure = distinct(
        np.append(reached, pair_keys(np.arange(len(sources)).repeat(np.diff(lists[0])), lists[1]))
    )
    drawn, offsets = _negatives(snapshot, network, table, weighted(profiles, weights), random)
    other = ~np.isin(drawn, sure, assume_unique=True) & (drawn.astype(np.int32) != sources[drawn >> 32])
    keys, offsets = np.append(sure, drawn[other]), np.append(np.zeros(len(sure)), offsets[other])
    order = keys.argsort()
    keys, offsets = keys[order], offsets[order]

    owners, rows, targets = keys >> 32, keys.astype(np.int32), np.zeros(len(keys))
    targets[keys.searchsorted(reached)] = 1
    seen, features = network.seen.holds(sources[owners], rows), products(profiles, owners, table, rows)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    features -= features[starts].repeat(np.diff(starts, append=len(keys)), axis=0)  # Popularity grows large.
    questions, targets = np.append(owners, owners + len(sources)), np.append(targets, targets * ~seen)
    return Examples(
        np.append(starts, starts + len(keys)),
        np.tile(features, (2, 1)),
        np.append(offsets, np.where(seen, _EXCLUDED, offsets)),
        targets / np.bincount(questions, targets).clip(1)[questions],
        np.arange(2).repeat(len(keys)),
    )


def _negatives(
    snapshot: Snapshot, network: Network, table: Array, queries: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Pair keys of a query's place and a row, mostly rows that it ranks high, and the `offsets` of those."""
    pool, half = network.pool, min(_DRAWS // 2, 2 * len(network.pool))
    rows, times = np.unique(draw_destinations(snapshot, pool, half, random), return_counts=True)
    known = network.nodes.last_active.values[rows] > 0
    rows, times, events = rows[known], times[known], np.sort(snapshot.arcs.dst)
    share = (events.searchsorted(rows, "right") - events.searchsorted(rows)) / len(events) + 1 / len(pool)
    offsets = np.log(times / (half * share), dtype=np.float32)
    scores = queries @ table.take(rows, axis=0).T + offsets
    chances = np.exp(np.maximum(0.8 * (scores - scores.max(axis=1, keepdims=True)), -30))
    chances = np.minimum(chances * (_NEGATIVES / chances.sum(axis=1, keepdims=True)), 1)
    owners, places = np.nonzero(random.random(chances.shape, np.float32) < chances)
    return pair_keys(owners, rows[places]), offsets[places] - np.log(chances[owners, places])


class ProfileWeights(NamedTuple):
    """The weights, and the curvature of the loss so far."""

    values: Array
    curvature: Array

    def state(self) -> State:
        return self._asdict()

    def fitted(self, examples: Examples, window: int) -> "ProfileWeights":
        """These weights after the examples of the window of this number."""
        starts, features, offsets, targets, tasks = examples
        sizes, weights = np.diff(starts, append=len(targets)), self.values
        anchor = _KEPT * self.curvature + _DAMPING * np.eye(len(weights))

        def softmax(values: Array) -> Array:
            scores = features @ values.astype(np.float32) + offsets
            chances = np.exp(np.maximum(scores - np.maximum.reduceat(scores, starts).repeat(sizes), -50))
            shares: Array = chances / np.add.reduceat(chances, starts).repeat(sizes)
            return shares

        def loss(values: Array, chances: Array) -> float:
            change = values - self.values
            return float(change @ anchor @ change / 2 - targets @ np.log(chances))

        chances = softmax(weights)
        targets = _foreseeable(targets, chances, tasks)
        totals = np.add.reduceat(targets, starts).repeat(sizes)
        for _ in range(3 if window <= _EARLY else 1):
            means = np.add.reduceat(features * chances.astype(np.float32)[:, None], starts)
            centred = features - means.repeat(sizes, axis=0)
            slope = (totals * chances - targets).astype(np.float32) @ centred + anchor @ (
                weights - self.values
            )
            centred *= np.sqrt(totals * chances, dtype=np.float32)[:, None]
            curvature = centred.T @ centred
            step, before = np.linalg.solve(anchor + curvature, slope), loss(weights, chances)
            for trial in (weights - step / 2**halvings for halvings in range(8)):
                if loss(trial, after := softmax(trial)) <= before:
                    weights, chances = trial, after
                    break
        return ProfileWeights(weights, _KEPT * self.curvature + curvature)


def _foreseeable(targets: Array, chances: Array, tasks: Array) -> Array:
    """Shift each task's weight toward its likelier links. Those far down the list would not reach a top ten anyway."""

    def totals(values: Array) -> Array:
        sums: Array = np.bincount(tasks, values)[tasks] + 1e-300
        return sums

    given = totals(targets)
    shifted = targets * chances / (chances + totals(targets * chances) / given / 2)
    result: Array = shifted * given / totals(shifted) * _TASK_WEIGHTS[tasks]
    return result
