"""Finds the nodes whose contacts have changed in kind, by more than chance allows for their activity.

The events are cut into 32 slices, and every node gets a spectral vector x of the whole graph, so that nodes of one
community lie together. Take a node whose contact i appears in nᵢ slices, aᵢ of them after some cut. Then

    T = ‖Σ wᵢ (aᵢ/nᵢ − p) xᵢ‖² / (p (1 − p) Σ wᵢ ‖xᵢ − x̄‖²),    wᵢ = nᵢ / (1 + ρ (nᵢ − 1))

is about 1 if the time of a contact says nothing of its kind. p is the node's share of contacts after the cut, so
growing busier or quieter is no change. ρ is how much a pair's appearances cluster in time in this log, so one long
conversation counts for little more than one contact. T is turned into standard deviations as a χ² variable, at the
cut where it is largest, and is then measured against that of nodes which are about as active.
"""

from typing import NamedTuple

import numpy as np

from streamtemp.embedders.spectral import Spectral
from streamtemp.ingest.times import DAY, SECOND
from streamtemp.numeric.arrays import pair_keys
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.threads import over_blocks

_SLICES, _DIM = 32, 32
_ROUND = 1, SECOND, 60 * SECOND, 3600 * SECOND, DAY
_FEWEST = 3  # Contacts' worth of weight on each side of a cut.
_FALSE_SHARE = 0.07  # Of the nodes found. The search over cuts lets a few more through than this.
_PEERS = 200  # Nodes that count as about equally active.


class Changes(NamedTuple):
    """The nodes that have changed, the most first."""

    rows: Array
    deviations: Array
    since: Array  # The time of the cut.


def find_changes(src: Array, dst: Array, time: Array, since: int | None = None, seed: int = 0) -> Changes:
    """Compare each node's contacts before and after a time. By default, the time is sought for each node."""
    from scipy.special import ndtr

    ordered, half = np.sort(time), _SLICES // 2
    before = len(time) // 2 if since is None else int(ordered.searchsorted(since))
    if not 0 < before < len(time):
        return Changes(src[:0], np.zeros(0), time[:0])
    firsts = np.r_[np.linspace(0, before, half, False), np.linspace(before, len(time), half, False)]
    starts = ordered[firsts.astype(np.int64)]
    if since is None:  # A cut is no more exact than a slice is long, so it may as well be a round time.
        starts -= starts % max(unit for unit in _ROUND if unit <= max(np.median(np.diff(starts)), 1))
    else:
        starts[half] = since
    rows, ends = np.unique(np.concatenate([src, dst]), return_inverse=True)
    graph, slices = _contacts(
        len(rows), ends[: len(src)], ends[len(src) :], starts[1:].searchsorted(time, "right")
    )

    vectors = Spectral(dim=_DIM, iterations=3).fit(graph, seed=seed)
    visits = np.bitwise_count(slices).astype(np.float32)
    weights = visits / (1 + np.float32(_clustering(graph, slices, visits)) * (visits - 1))
    cuts = (1, _SLICES) if since is None else (half, half + 1)
    found = over_blocks(
        lambda i, j: _best_cuts(graph.indptr[i : j + 1], graph.indices, slices, weights, vectors, *cuts),
        len(rows),
        4096,
    )
    deviations, cut = (np.concatenate(column) for column in zip(*found, strict=True))
    tested = np.flatnonzero(cut)
    deviations = _among_peers(deviations[tested], np.add.reduceat(weights, graph.indptr[:-1])[tested])
    best = np.argsort(-deviations, kind="stable")
    # The procedure of Benjamini and Hochberg.
    passed = np.flatnonzero(ndtr(-deviations[best]) <= _FALSE_SHARE * np.arange(1, len(best) + 1) / len(best))
    best = best[: passed.max(initial=-1) + 1]
    return Changes(rows[tested[best]], deviations[best], starts[cut[tested[best]]])


def gained_and_lost(changes: Changes, src: Array, dst: Array, time: Array) -> list[tuple[Array, Array]]:
    """For each node: the contacts that occur only after its cut, and those only before it. The busiest come first."""
    ends, others = np.concatenate([src, dst]), np.concatenate([dst, src])
    entries = np.flatnonzero(np.isin(ends, changes.rows))
    entries = entries[np.argsort(ends[entries], kind="stable")]
    bounds, found = (ends[entries].searchsorted(changes.rows, side) for side in ("left", "right")), []
    for first, stop, since in zip(*bounds, changes.since, strict=True):
        own = entries[first:stop]
        contacts, places, events = np.unique(others[own], return_inverse=True, return_counts=True)
        later, order = np.bincount(places, time[own % len(time)] >= since), np.argsort(-events, kind="stable")
        found.append((contacts[order[(later == events)[order]]], contacts[order[later[order] == 0]]))
    return found


def _contacts(nodes: int, src: Array, dst: Array, slices: Array) -> tuple[Graph, Array]:
    """The graph of who met whom, and for each of its entries a bit for every slice in which they did."""
    keys = np.concatenate([pair_keys(src, dst), pair_keys(dst, src)]) << 5 | np.tile(slices, 2)
    keys.sort()
    firsts = np.flatnonzero(np.diff(keys >> 5, prepend=-1))
    bits, pairs = np.bitwise_or.reduceat(1 << (keys & 31), firsts).astype(np.uint32), keys[firsts] >> 5
    indptr = (pairs >> 32).searchsorted(np.arange(nodes + 1))
    return Graph(indptr, pairs.astype(np.int32), np.bitwise_count(bits).astype(np.float32)), bits


def _clustering(graph: Graph, slices: Array, visits: Array) -> float:
    """ρ, by the method of moments for a beta-binomial, from the cut in the middle."""
    later = np.bitwise_count(slices >> _SLICES // 2).astype(np.float32)
    firsts = graph.indptr[:-1]
    share = (np.add.reduceat(later, firsts) / np.add.reduceat(visits, firsts)).repeat(graph.degrees)
    variances = share * (1 - share) * visits
    excess = np.sum((later - share * visits) ** 2 - variances, dtype=np.float64)
    return float(np.clip(excess / max(np.sum(variances * (visits - 1), dtype=np.float64), 1), 0.02, 1))


def _among_peers(deviations: Array, activity: Array) -> Array:
    """Take off what is usual among nodes of like activity: in many logs, everyone's contacts drift."""
    for peers in np.array_split(np.argsort(activity, kind="stable"), max(len(activity) // _PEERS, 1)):
        if len(peers) >= 20:
            low, middle = np.quantile(deviations[peers], [0.16, 0.5])  # The upper half may be movers.
            deviations[peers] = (deviations[peers] - middle) / max(middle - low, 1)
    return deviations


@kernel
def _best_cuts(
    indptr: Array, contacts: Array, slices: Array, weights: Array, vectors: Array, first: int, stop: int
) -> tuple[Array, Array]:
    """Each node's most deviations at the cuts from `first` to `stop`, and that cut, or 0 if none can be judged.

    `contacts`, `slices` and `weights` have an entry for each contact, and `vectors` (nodes, dim) a row for each node.
    """
    nodes, dim = len(indptr) - 1, vectors.shape[1]
    deviations, cuts = np.full(nodes, -np.inf), np.zeros(nodes, np.int64)
    mean, centred, scatter = np.empty(dim), np.empty(dim), np.empty((dim, dim))
    sums, shares = np.empty((_SLICES, dim)), np.empty(_SLICES)  # Of each slice's contacts.
    for node in range(nodes):
        edges, total = range(indptr[node], indptr[node + 1]), 0.0
        for edge in edges:
            total += weights[edge]
        if total < 2 * _FEWEST:
            continue
        mean[:], scatter[:], sums[:], shares[:] = 0, 0, 0, 0
        for edge in edges:
            for i in range(dim):
                mean[i] += weights[edge] / total * vectors[contacts[edge], i]
        for edge in edges:
            visits = 0
            for place in range(_SLICES):
                visits += slices[edge] >> place & 1
            for i in range(dim):
                centred[i] = vectors[contacts[edge], i] - mean[i]
            for i in range(dim):
                for j in range(dim):
                    scatter[i, j] += weights[edge] * centred[i] * centred[j]
            for place in range(_SLICES):
                if slices[edge] >> place & 1:
                    shares[place] += weights[edge] / visits
                    for i in range(dim):
                        sums[place, i] += weights[edge] / visits * centred[i]
        trace = squares = earlier = 0.0
        for i in range(dim):
            trace += scatter[i, i]
            for j in range(dim):
                squares += scatter[i, j] ** 2
        if trace < 1e-6 * total:
            continue
        spread = 2 * squares / (9 * trace**2)  # Wilson and Hilferty's 2/9k, with Satterthwaite's k.
        centred[:] = 0
        for cut in range(1, stop):
            earlier, square = earlier + shares[cut - 1], 0.0
            for i in range(dim):
                centred[i] += sums[cut - 1, i]
                square += centred[i] ** 2
            if cut >= first and min(earlier, total - earlier) >= _FEWEST:
                ratio = square / (earlier / total * (1 - earlier / total) * trace)
                own = (ratio ** (1 / 3) - 1 + spread) / np.sqrt(spread)
                if own > deviations[node]:
                    deviations[node], cuts[node] = own, cut
    return deviations, cuts
