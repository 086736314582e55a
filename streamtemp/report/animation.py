"""The animation's frames, from an engine's trajectories."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import serial_blas
from streamtemp.report.affinities import affinities
from streamtemp.report.communities import communities
from streamtemp.report.tsne import first_layout, next_layout

_GRID = 4000  # Places are whole numbers up to this, which keeps the page small.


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


def _on_grid(layouts: list[Array]) -> list[Array]:
    everything = np.concatenate(layouts)
    low, span = everything.min(axis=0), np.ptp(everything, axis=0).max() or 1
    return [np.rint((layout - low) / span * _GRID).astype(int) for layout in layouts]
