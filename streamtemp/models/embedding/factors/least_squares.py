"""Implicit-feedback least squares (Hu, Koren and Volinsky 2008), for the nodes of one window alone.

A node's taste x takes a few steps of conjugate gradients, from where it is, toward the minimum of

    Σ_contacts α·w_j·(1 − x·v_j)²  +  Σ_others (x·v_j)²  +  λ·|x|²  +  μ·|x − x_before|²

and is then scaled to unit length, so that hubs do not take all the directions. The others are the nodes that it could
meet, weighted so that their number does not matter. Their sum is xᵀGx, and G is estimated from a sample, so the cost
follows the window and not the network. μ grows with the node's past, as α does in retrofitting.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from streamtemp.graph.network import Network
from streamtemp.graph.node_table import NodeTable
from streamtemp.graph.nodes import DST, SRC
from streamtemp.models.contacts.contact_lists import ContactArrays
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.dense import normalise, scatter
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.simd import as_rows, load, store, total
from streamtemp.numeric.threads import over_blocks
from streamtemp.windows.snapshot import Snapshot

_CONFIDENCE, _RIDGE = float32(5), 20.0  # α and λ.
_OTHERS = 60  # The mean of G's diagonal.
_PULL = 0.005  # μ, for each unit of α·w among the earlier contacts.
_OWN = 0.5  # In a network of one side a node is its own contact, with this weight.
_ATTRIBUTES = 1.0  # The weight of its taste by its attributes, which counts as a contact too.
_STRONGEST = float32(30)  # No contact weighs more.
_MOST = 256  # Of a hub's contacts in the window, and of its earlier ones.
_SAMPLE = 2048


class Effort(NamedTuple):
    """A node's problem has its `recalled` strongest earlier contacts, and an eighth as many more for each new link."""

    sweeps: int
    steps: int
    recalled: int
    thrifty: bool = False  # Whether to leave out some nodes, and the latest tastes of earlier contacts.


def is_tiny(snapshot: Snapshot) -> bool:
    """Whether a window costs more in calls than in sums."""
    return len(snapshot.nodes) < 32


def _effort(snapshot: Snapshot) -> Effort:
    """A small window can afford more for each node. The first starts from noise."""
    large = len(snapshot.nodes) >= 32_768
    if snapshot.number == 1:
        return Effort(5, 2, 0, large)
    return Effort(1, 1, 8, True) if large else Effort(1, 3, 64) if is_tiny(snapshot) else Effort(2, 2, 64)


def moved_tastes(
    snapshot: Snapshot,
    network: Network,
    table: NodeTable,
    contacts: ContactArrays,
    priors: Array,
    width: int,
    key: int,
    room: Array,
    grams: list[Array],
) -> tuple[Array, list[Array]]:
    """New rows for the window's nodes, each a taste in the first `width` columns and then zeros; and the `grams` used.

    `priors` has their tastes by their attributes, or no rows. `grams` are G + λI for each half of the nodes, or none
    to have them estimated. The rows are a view of `room`, which has twice as many as the window has nodes.
    """
    rows, effort, random = snapshot.nodes, _effort(snapshot), np.random.default_rng(key)
    tastes, mask = (
        table.read(rows, room[: len(rows)]),
        (np.arange(room.shape[1]) < width).astype(float32)[None],
    )
    tastes[:, width:] = 0
    if len(blank := snapshot.new.nonzero()[0]):
        blank = blank[~tastes[blank].any(axis=1)]
        normalise(starts := (random.random((len(blank), room.shape[1]), float32) - float32(0.5)) * mask)
        tastes[blank] = starts

    # Each half is solved against the latest tastes of the other.
    places = np.arange(len(rows), dtype=np.int32)
    sides = network.nodes.sides.values[rows] if network.bipartite else places & 1
    halves = [places[sides == side] for side in (SRC, DST)]
    met = halves[::-1] if network.bipartite else [places, places]
    usual = 1 if snapshot.weight is None else snapshot.weight.mean(dtype=float)
    graph = snapshot.graph._replace(weights=np.sqrt(snapshot.graph.weights / usual, dtype=float32))
    if effort.thrifty:
        # One more link hardly moves a node with many contacts, so such a node moves less often.
        due = (
            random.random(len(rows), float32) * (graph.degrees + contacts.spans[rows, 1]) < 3 * graph.degrees
        )
        halves = [half[due[half]] for half in halves]
    weights = float32(0 if network.bipartite else _OWN), float32(_ATTRIBUTES), float32(_PULL)
    vectors = [as_rows(matrix) for matrix in (table.values, tastes, priors, mask)]
    idle: dict[int, Array] = {}

    def estimate(half: int) -> Array:
        if (side := network.nodes.side(1 - half)) not in idle:
            idle[side] = _idle(table, network, side, rows, random)
        gram = (idle[side] + _gram(tastes, *_sample(met[half], random))) * mask * mask.T
        return np.array(gram * (_OTHERS * width / (gram.trace() or 1)) + _RIDGE * np.eye(len(gram)), float32)

    def solve(nodes: Array, gram: Array) -> None:
        out = room[len(rows) :][: len(nodes)]
        given: list[Any] = [*vectors, as_rows(gram), (rows, network.places), graph, contacts, weights, effort]
        over_blocks(lambda i, j: _solve(nodes[i:j], out[i:j], *given), len(nodes), 1024)
        over_blocks(lambda i, j: scatter(tastes, nodes[i:j], out[i:j]), len(nodes), 16_384)

    used = []
    for half in (SRC, DST) * effort.sweeps:
        used.append(grams[half] if grams else estimate(half))
        if len(halves[half]):
            solve(halves[half], used[-1])
    return tastes, used[-2:]


def _sample(rows: Array, random: np.random.Generator) -> tuple[Array, int]:
    """Some of the rows, and how many each stands for."""
    step = len(rows) // _SAMPLE + 1
    return rows[random.integers(step) :: step], step


def _gram(matrix: Array, rows: Array, weight: int) -> Array:
    chosen = matrix.take(rows, axis=0)
    gram: Array = chosen.T @ chosen * weight
    return gram


def _idle(table: NodeTable, network: Network, side: int, active: Array, random: np.random.Generator) -> Array:
    """The summed outer products of the nodes of one side that are not among the ascending `active` rows."""
    rows, step = _sample(network.nodes.members(side), random)
    return _gram(table.values, rows[active.take(active.searchsorted(rows), mode="clip") != rows], step)


@inline
def _product(gram: Array, vectors: Array, weights: Array, count: int, x: Any, spare: Array) -> Any:
    """gram·x + Σ weights[j]·(vectors[j]·x)·vectors[j]. It writes x to `spare`, which is (1, dim)."""
    store(spare, 0, x)
    result = x * float32(0)
    for column in range(spare.shape[1]):
        result = result + load(gram, column) * spare[0, column]
    for j in range(count):
        vector = load(vectors, j)
        result = result + vector * (weights[j] * total(vector * x))
    return result


@inline
def _recalled(contacts: ContactArrays, row: int, recalled: int, links: int) -> tuple[int, int]:
    start = contacts.spans[row, 0]
    return start, start + min(contacts.spans[row, 1], recalled + recalled * links // 8, _MOST)


@kernel
def _solve(
    nodes: Array,
    out: Array,
    table: Array,
    tastes: Array,
    priors: Array,
    mask: Array,
    gram: Array,
    window: tuple[Array, Array],
    graph: Graph,
    contacts: ContactArrays,
    constants: tuple[float32, float32, float32],
    effort: Effort,
) -> None:
    """Write the new tastes of some of the window's `nodes` to `out`, which is (nodes, dim).

    The next five arguments come from `as_rows`. `tastes` has the window's nodes, and `table` all the others. `gram`
    is G + λI, and `mask` is 1 in the columns of a taste. `window` is the nodes' rows, and each row's place among them.
    """
    (indptr, ends, strengths), (own, attributes, inertia), (rows, places) = graph, constants, window
    vectors, weights = np.empty(2 * _MOST + 2, table.dtype), np.empty(2 * _MOST + 2, float32)
    spare, kept, last = np.empty((1, out.shape[1]), float32), load(mask, 0), len(nodes) - 1
    for i, node in enumerate(nodes):
        far, near, next_ = nodes[min(i + 10, last)], nodes[min(i + 6, last)], nodes[min(i + 2, last)]
        prefetch(contacts.spans, 3 * rows[far])
        prefetch(contacts.others, contacts.spans[rows[near], 0])
        prefetch(contacts.pulls, contacts.spans[rows[near], 0])
        prefetch(tastes, near)
        x, links = load(tastes, node), indptr[node + 1] - indptr[node]
        store(vectors, 0, x)
        weights[0], count, pull, step = _CONFIDENCE * own, 1, float32(0), links // _MOST + 1
        if len(priors):
            store(vectors, count, load(priors, node))
            weights[count], count = _CONFIDENCE * attributes, count + 1
        for entry in range(*_recalled(contacts, rows[node], effort.recalled, links)):
            other = contacts.others[entry]
            is_active = not effort.thrifty and places[other] < len(rows) and rows[places[other]] == other
            store(vectors, count, load(tastes, places[other]) if is_active else load(table, other) * kept)
            weights[count] = _CONFIDENCE * min(contacts.pulls[entry], _STRONGEST)
            pull, count = pull + inertia * weights[count], count + 1
        for edge in range(indptr[node], indptr[node + 1], step):
            store(vectors, count, load(tastes, ends[edge]))
            weights[count], count = _CONFIDENCE * min(strengths[edge], _STRONGEST) * step, count + 1
        for entry in range(*_recalled(contacts, rows[next_], effort.recalled, 0)):
            prefetch(table, contacts.others[entry])
        for edge in range(indptr[next_], min(indptr[next_ + 1], indptr[next_] + 16)):
            prefetch(tastes, ends[edge])

        wanted, change = x * float32(0), _product(gram, vectors, weights, count, x, spare)
        for j in range(count):
            wanted = wanted + load(vectors, j) * weights[j]
        length = max(total(wanted * x) / total(change * x), float32(0))  # The best along the old direction.
        x, residual = x * length, wanted + change * -length
        direction, size = residual, total(residual * residual)
        for _ in range(effort.steps):
            if size > float32(1e-12):
                change = _product(gram, vectors, weights, count, direction, spare) + direction * pull
                length, before = size / total(direction * change), size
                x, residual = x + direction * length, residual + change * -length
                size = total(residual * residual)
                direction = residual + direction * (size / before)
        length = np.sqrt(total(x * x))
        store(out, i, x * (float32(1) / length) if length > 1e-12 else load(tastes, node))
