"""Replacing every vector by a new fit of the base embedding, rotated so that the space stays put."""

from operator import call

import numpy as np

from streamtemp.embedders.embedder import Embedder, Patch, Solution
from streamtemp.embedders.free_memory import require_memory
from streamtemp.graph.node_table import NodeTable
from streamtemp.models.embedding.pair_memory import NeighbourLists
from streamtemp.models.model import Apply
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Parts, total
from streamtemp.numeric.threads import serial_blas

_ANCHORS = 50_000  # A rotation is fitted on about so many nodes.


def refitted(table: NodeTable, base: Embedder, lists: Parts[NeighbourLists], warm: bool, key: int) -> Apply:
    """Work out the new vectors aside, each shard its own. A node with no pair left keeps its old one."""
    tables, rotation = table.parts, np.eye(base.dim, dtype=np.float32)
    with serial_blas():
        patches = lists.make(_patch, tables, base, warm)
        solutions = base.solve(patches, key)
        if warm:  # Procrustes.
            agreement = total(patches.blocks(_agreement, solutions, table.nodes.size // _ANCHORS + 1))
            left, _, right = np.linalg.svd(agreement)
            rotation = (left @ right).astype(np.float32)
        patches.blocks(_write, solutions, tables, rotation)
    swaps = patches.make(_replacement, tables)

    def apply() -> None:
        swaps.each(call)

    return apply


def _patch(lists: NeighbourLists, table: NodeTable, base: Embedder, warm: bool) -> Patch:
    if not table.has_spare:
        require_memory(base, len(lists), table.values[: len(lists)].nbytes)
    return Patch(
        lists.share, lists.graph, table.values[: len(lists)] if warm else None, table.spare()[: len(lists)]
    )


def _agreement(patch: Patch, solution: Solution, step: int, i: int, j: int) -> Array:
    """Newᵀ·old for some of a block's nodes, in which those with more neighbours count for more."""
    assert patch.start is not None
    firmness = np.sqrt(np.diff(patch.graph.indptr[i : j + 1])[::step, None], dtype=np.float32)
    new = solution(slice(i, j, step), np.eye(patch.room.shape[1], dtype=np.float32))
    products: Array = new.T @ (patch.start[i:j:step] * firmness)
    return products


def _write(patch: Patch, solution: Solution, table: NodeTable, rotation: Array, i: int, j: int) -> None:
    patch.room[i:j] = solution(slice(i, j), rotation)
    forgotten = i + np.flatnonzero(np.diff(patch.graph.indptr[i : j + 1]) == 0)
    patch.room[forgotten] = table.values[forgotten]


def _replacement(patch: Patch, table: NodeTable) -> Apply:
    return table.replacement(table.spare(), changed=patch.graph.degrees > 0)
