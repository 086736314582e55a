"""Keeps the busiest nodes' vectors at evenly spaced windows, in bounded memory.

A frame is taken every `stride` windows. When there are too many, every other one goes and the stride doubles,
so the frames always span the whole stream, and a stream of n windows takes only O(log n) of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamtemp.graph.network import Network
from streamtemp.ingest.times import TimeUnit, from_micros
from streamtemp.models.model import Model
from streamtemp.numeric.arrays import State, distinct, with_room
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot

FRAMES = 48
NODES = 1000
_SAMPLE = 4096  # Activity is estimated from this many of a window's events.
_INCUMBENCY = 2  # A node must be this much busier than one in the last frame to take its place.


class Frame(NamedTuple):
    """Some nodes after one window. A vector is kept at half precision, as a multiple of its largest entry."""

    window: int
    end: int
    rows: Array
    last_active: Array
    scales: Array
    shapes: Array

    def where(self, kept: Array) -> "Frame":
        return Frame(self.window, self.end, *(column[kept] for column in self[2:]))


class Trajectories:
    """Up to `FRAMES` frames of the `NODES` busiest nodes, for `Engine.trajectory` and the report."""

    def __init__(self, network: Network, model: Model) -> None:
        self._network, self._model = network, model
        self._activity = network.nodes.central_table("activity", (), np.float64)
        self._frames: list[Frame] = []
        self._stride = 1
        # Only a node that has been counted since the last frame can enter the next. None stands for any node.
        self._counted: Array | None = None
        self._counted_size = 0

    def record(self, snapshot: Snapshot) -> None:
        """Take note of a window that has just been learned."""
        step = len(snapshot.src) // _SAMPLE + 1
        ends = np.concatenate([snapshot.src[::step], snapshot.dst[::step]])
        np.add.at(self._activity.values, ends, float(step))
        if self._counted is not None:
            self._counted = with_room(self._counted, self._counted_size + len(ends))
            self._counted[self._counted_size : self._counted_size + len(ends)] = ends
            self._counted_size += len(ends)
            if self._counted_size > self._network.nodes.count:
                self._counted = None
        if (snapshot.number - 1) % self._stride or self._model.vectors(snapshot.nodes[:1]) is None:
            return
        self._frames.append(self._frame(self._busiest()))
        self._counted, self._counted_size = self._frames[-1].rows.copy(), len(self._frames[-1].rows)
        if len(self._frames) > FRAMES:
            self._frames, self._stride = self._frames[::2], 2 * self._stride
            self._activity.values /= 2  # So that nodes which have left make room in the end.

    def table(self, unit: TimeUnit | None, row: int | None = None) -> pa.Table:
        """The frames of one node, or of all, ending with the present. The model must have vectors."""
        past = [frame for frame in self._frames if frame.window < self._network.windows]
        if row is None:
            return self._table([*past, self._frame(self._busiest())], unit)
        present = self._frame(np.array([row], np.int32))
        return self._table([*(frame.where(frame.rows == row) for frame in past), present], unit)

    def drop(self, gone: Array) -> None:
        self._frames = [frame.where(~gone[frame.rows]) for frame in self._frames]
        self._counted = None

    def state(self) -> State:
        frames = {str(place): frame._asdict() for place, frame in enumerate(self._frames)}
        return {"stride": self._stride, "frames": frames}

    def restore(self, state: State) -> None:
        self._stride, self._counted = state["stride"], None
        self._frames = [Frame(**frame) for frame in state["frames"].values()]

    def _busiest(self) -> Array:
        nodes = self._network.nodes
        if nodes.count <= NODES:
            return nodes.known()
        if self._counted is None:
            rows = np.flatnonzero(self._activity.values[: nodes.size] > 0).astype(np.int32)
        else:
            rows = distinct(self._counted[: self._counted_size])
            rows = rows[self._activity.values[rows] > 0]
        claims = self._activity.values[rows]
        if self._frames:
            claims[np.isin(rows, self._frames[-1].rows)] *= _INCUMBENCY
        if len(rows) > NODES:  # Sorting them all would keep queries waiting.
            strongest = claims >= np.partition(claims, -NODES)[-NODES]
            rows, claims = rows[strongest], claims[strongest]
        return np.sort(rows[np.argsort(-claims, kind="stable")[:NODES]])

    def _frame(self, rows: Array) -> Frame:
        network, vectors = self._network, np.asarray(self._model.vectors(rows), np.float32)
        scales = np.abs(vectors).max(axis=1, keepdims=True)
        shapes = (vectors / np.where(scales > 0, scales, 1)).astype(np.float16)
        last_active = network.nodes.last_active.values[rows]
        return Frame(network.windows, network.now, rows, last_active, scales, shapes)

    def _table(self, frames: Sequence[Frame], unit: TimeUnit | None) -> pa.Table:
        nodes, rows = self._network.nodes, np.concatenate([frame.rows for frame in frames])
        places = np.arange(len(frames)).repeat([len(frame.rows) for frame in frames])
        vectors = np.concatenate([frame.shapes * frame.scales for frame in frames])
        columns = {
            "window": pa.array([frame.window for frame in frames]).take(places),
            "end": pa.array([from_micros(frame.end, unit) for frame in frames]).take(places),
            "node": nodes.names(rows),
            **({"side": pa.array(["src", "dst"]).take(nodes.sides.values[rows])} if nodes.bipartite else {}),
            "last_active": np.concatenate([frame.last_active for frame in frames]),
            "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
        }
        return pa.table(columns)
