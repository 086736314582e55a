"""The animation's frames, and the nodes that moved most, from an engine's trajectories."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.linalg import orthogonal_procrustes

from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import serial_blas
from streamtemp.report.affinities import affinities, unit_rows
from streamtemp.report.communities import communities
from streamtemp.report.tsne import first_layout, next_layout

_GRID = 4000  # Places are whole numbers up to this, which keeps the page small.
_MOVERS = 15


class Node(NamedTuple):
    """A node as the page names it."""

    id: str  # As text, since JavaScript would round a large integer.
    side: str | None


class Frame(NamedTuple):
    """The vectors of the kept nodes after one window."""

    window: int
    end: Any
    nodes: Array  # Places in the list of all nodes.
    active: Array  # Which of them had an event since the frame before.
    vectors: Array


def frames_of(trajectories: pa.Table) -> tuple[list[Node], list[Frame]]:
    """Split the table from `engine.trajectories()` into its distinct nodes and its frames."""
    ids = map(str, trajectories["node"].to_pylist())
    sided = "side" in trajectories.column_names
    named = list(map(Node, ids, trajectories["side"].to_pylist() if sided else [None] * len(trajectories)))
    numbers = {node: number for number, node in enumerate(dict.fromkeys(named))}
    nodes, windows = np.array([numbers[node] for node in named]), trajectories["window"].to_numpy()
    column, last_active = trajectories["vector"].combine_chunks(), trajectories["last_active"].to_numpy()
    vectors = column.flatten().to_numpy().reshape(-1, column.type.list_size)
    frames: list[Frame] = []
    for window in np.unique(windows).tolist():
        rows = np.flatnonzero(windows == window)
        active = last_active[rows] > (frames[-1].window if frames else 0)
        frames.append(Frame(window, trajectories["end"][rows[0]].as_py(), nodes[rows], active, vectors[rows]))
    return list(numbers), frames


def lay_out(frames: Sequence[Frame], count: int) -> tuple[list[Array], list[Array]]:
    """The nodes' positions and communities in each frame.

    The last frame has the best vectors, so it is laid out first, and each earlier one starts from the next.
    """
    places, groups = np.full((count, 2), np.nan), np.full(count, -1)
    layouts, memberships, unused = [], [], 0
    with serial_blas():
        for frame in reversed(frames):
            graph, before = affinities(frame.vectors), places[frame.nodes]
            all_new = np.isnan(before).all()
            layouts.append(first_layout(graph, frame.vectors) if all_new else next_layout(graph, before))
            memberships.append(communities(graph, groups[frame.nodes], unused))
            places[frame.nodes], groups[frame.nodes] = layouts[-1], memberships[-1]
            unused = max(unused, int(groups.max()) + 1)
    return _on_grid(layouts[::-1]), memberships[::-1]


def movers(frames: Sequence[Frame], count: int) -> list[dict[str, Any]]:
    """The nodes whose vectors moved most, as 1 − cosine once any rotation of the whole space is undone.

    A young vector mostly moves because it is still being learned, so the first quarter of a node's frames
    is left out.
    """
    last = frames[-1]
    present = np.zeros((len(frames), count), bool)
    for place, frame in enumerate(frames):
        present[place, frame.nodes] = True
    settled = (present.cumsum(axis=0) > present.sum(axis=0) // 4).argmax(axis=0)
    found = []
    for place, frame in enumerate(frames[:-1]):
        nodes, earlier, later = np.intersect1d(frame.nodes, last.nodes, return_indices=True)
        if not (due := settled[nodes] == place).any():
            continue
        old, new = unit_rows(frame.vectors[earlier]), unit_rows(last.vectors[later])
        distances = np.square(old[due] @ orthogonal_procrustes(old, new)[0] - new[due]).sum(axis=1) / 2
        for node, distance in zip(nodes[due].tolist(), distances.tolist(), strict=True):
            found.append({"node": node, "frame": place, "distance": round(distance, 3)})
    found.sort(key=lambda mover: -mover["distance"])
    return [mover for mover in found[:_MOVERS] if mover["distance"]]


def _on_grid(layouts: list[Array]) -> list[Array]:
    everything = np.concatenate(layouts)
    low, span = everything.min(axis=0), np.ptp(everything, axis=0).max() or 1
    return [np.rint((layout - low) / span * _GRID).astype(int) for layout in layouts]
