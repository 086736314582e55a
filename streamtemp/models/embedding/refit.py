"""Refits the base embedding from the memory of pairs: when that is due, and how the new vectors replace the old."""

from dataclasses import dataclass
from operator import call
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from streamtemp.embedders.embedder import Embedder, Patch, Solution
from streamtemp.embedders.free_memory import require_memory
from streamtemp.graph.node_table import NodeTable
from streamtemp.models.embedding.alignment import procrustes
from streamtemp.models.embedding.pair_memory import NeighbourLists, PairMemory
from streamtemp.models.model import Apply
from streamtemp.models.settings import BaseSettings
from streamtemp.numeric.arrays import aligned_zeros
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Parts, total
from streamtemp.numeric.threads import serial_blas
from streamtemp.windows.snapshot import Snapshot

_ANCHORS = 50_000  # A rotation is fitted on about this many nodes.


class RefitSettings(BaseSettings):
    """The settings of a model whose base embedding is refitted now and then."""

    refit: Annotated[float, Field(ge=0)] | Literal["never"] = 0.3
    half_life: float = Field(32, gt=0)


def remember_window(
    memory: PairMemory, snapshot: Snapshot, nodes: int, settings: RefitSettings, patience: float = 1
) -> bool:
    """Add a window to the memory of this many nodes, and say whether the base is now due to be fitted.

    It is due in the first window, and whenever the links since the last fit have reached `refit` times
    `patience` times the pairs that the memory then held.
    """
    if settings.refit == "never" and snapshot.number > 1:
        memory.age += snapshot.elapsed / settings.half_life
        return False
    memory.add(snapshot, nodes)
    return settings.refit == "never" or memory.fresh >= settings.refit * patience * memory.pairs


def refitted(table: NodeTable, base: Embedder, lists: Parts[NeighbourLists], warm: bool, key: int) -> Apply:
    """Fit the base to the remembered pairs, and return a call that swaps the new vectors into the table.

    With `warm`, the fit starts from the old vectors and is rotated onto them. Each shard works out its own rows.
    A node with no pair left keeps its old vector.
    """
    tables, rotation = table.parts, np.eye(base.dim, dtype=np.float32)
    with serial_blas():
        patches = lists.make(_patch, tables, base, warm)
        solutions = base.solve(patches, key)
        if warm:
            rotation = procrustes(
                total(patches.blocks(_overlap, solutions, table.nodes.size // _ANCHORS + 1))
            )
        patches.blocks(_write, solutions, tables, rotation)
    swaps = patches.make(_replacement, tables)

    def apply() -> None:
        swaps.each(call)

    return apply


@dataclass
class _TablePatch(Patch):
    table: Array  # The table's next array, of which `room` is the start.


def _patch(lists: NeighbourLists, table: NodeTable, base: Embedder, warm: bool) -> Patch:
    old = table.values[: len(lists)]
    require_memory(base, len(lists), old.nbytes)
    room = aligned_zeros(table.values.shape, np.float32)
    return _TablePatch(lists.share, lists.graph, old if warm else None, room[: len(lists)], room)


def _overlap(patch: Patch, solution: Solution, step: int, i: int, j: int) -> Array:
    """newᵀ·old over every `step`-th node from i to j. A node weighs the square root of its degree."""
    assert patch.start is not None
    weights = np.sqrt(np.diff(patch.graph.indptr[i : j + 1])[::step, None], dtype=np.float32)
    new = solution(slice(i, j, step), np.eye(patch.room.shape[1], dtype=np.float32))
    products: Array = new.T @ (patch.start[i:j:step] * weights)
    return products


def _write(patch: Patch, solution: Solution, table: NodeTable, rotation: Array, i: int, j: int) -> None:
    patch.room[i:j] = solution(slice(i, j), rotation)
    forgotten = i + np.flatnonzero(np.diff(patch.graph.indptr[i : j + 1]) == 0)
    patch.room[forgotten] = table.values[forgotten]


def _replacement(patch: _TablePatch, table: NodeTable) -> Apply:
    return table.replacement(patch.table, changed=patch.graph.degrees > 0)
