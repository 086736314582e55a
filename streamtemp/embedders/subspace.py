"""The steps of the spectral base's subspace iteration, on one shard's rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from streamtemp.embedders.embedder import Patch, Solution
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.dense import BLOCK, normalise
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Lender
from streamtemp.numeric.simd import as_rows
from streamtemp.numeric.sparse import convert, multiply_halved, with_noise
from streamtemp.numeric.threads import over_blocks

_Basis = tuple[Array, ...]
_SPAN = 16 * BLOCK  # The neighbours of this many nodes are borrowed from the other shards at a time.


class Subspace:
    """One shard's rows of the iterated basis, and of its image: its product with the shifted matrix.

    The basis has one column more than the vectors, for the first eigenvector, and that column is kept aside. The
    other columns and their image share the patch's `room` in bfloat16, so a product fetches half as much and a fit
    needs no memory beyond its result. Each product makes the image the new basis; `side`, 0 or 1, says which half of
    the room holds the basis. Methods that end in `i, j` work on that block of rows.
    """

    def __init__(self, patch: Patch) -> None:
        self._patch = patch
        self._links = patch.graph._replace(weights=np.sqrt(patch.graph.weights))
        self._degree = self._q = self._links.strengths
        self._pairs = patch.room.view(np.uint16).reshape(len(patch), 2, patch.room.shape[1])
        self._aside = np.empty((2, len(patch)), np.float32)

    def __len__(self) -> int:
        return len(self._patch)

    def totals(self, i: int, j: int) -> list[Any]:
        """The total degree, the nodes with an edge, the arcs, and whether any node has a start."""
        degree, indptr, start = self._degree[i:j], self._links.indptr, self._patch.start
        warm = start is not None and (start[i].any() or start[i:j].any())
        return [degree.sum(dtype=np.float64), np.count_nonzero(degree), indptr[j] - indptr[i], float(warm)]

    def regularise(self, mean: float) -> None:
        """Work out Q from the mean degree, and a first guess of the first eigenvector."""
        self._q = (self._degree + np.float32(mean)) ** np.float32(-0.5)
        self._aside[0] = self._degree * self._q  # Close to the first eigenvector.

    def first_square(self, i: int, j: int) -> float:
        """The squared length of that guess."""
        return float(np.square(self._aside[0, i:j]).sum(dtype=np.float64))

    def factors(self) -> tuple[Array]:
        return (self._q,)

    def weigh(self, factors: Lender) -> None:
        """Multiply each edge by Q at its far end, which `factors` fetches from whichever shard has it."""
        for _, span in self._spans():
            (q,), places = factors(span.indices)
            span.weights[:] *= q.take(places)

    def begin(self, scale: float, seed: int, i: int, j: int) -> None:
        """Make the first basis: the warm start with a little noise, or noise alone."""
        patch = self._patch
        start = np.zeros_like(patch.room[i:j]) if patch.start is None else patch.start[i:j]
        self._aside[0, i:j] *= scale
        noisy = with_noise(start, self._aside[0, i:j], seed + patch.share.rows(i))
        convert(as_rows(noisy), as_rows(self._pairs[i:j, 0]))

    def basis(self, side: int) -> tuple[Array, Array]:
        return self._pairs[:, side], self._aside[side]

    def multiply(self, side: int, basis: Lender, shift: float, last: bool) -> list[Array]:
        """Work out the image. The last time, give each block's basisᵀ·basis and basisᵀ·image."""
        products = []
        for first, span in self._spans():
            arrays, places = basis(span.indices)
            work = partial(self._image, side, span._replace(indices=places), arrays, first, shift, last)
            products += over_blocks(work, span.nodes, BLOCK)
        return products

    def gram(self, side: int, i: int, j: int) -> Array:
        basis = self._read(side, slice(i, j))
        products: Array = basis.T @ basis
        return products

    def transform(self, side: int, matrix: Array, i: int, j: int) -> None:
        self._write(side, i, j, self._read(side, slice(i, j)) @ matrix)

    def solution(self, side: int, turn: Array) -> Solution:
        """A function that gives the final vectors: the basis times `turn`, with rows of unit length."""

        def vectors(rows: slice, rotation: Array) -> Array:
            turned: Array = self._read(side, rows) @ (turn @ rotation)
            normalise(turned)
            return turned

        return vectors

    def _spans(self) -> Iterator[tuple[int, Graph]]:
        indptr, indices, weights = self._links
        for first in range(0, len(self), _SPAN):
            bounds = indptr[first : first + _SPAN + 1]
            edges = slice(bounds[0], bounds[-1])
            yield first, Graph(bounds - bounds[0], indices[edges], weights[edges])

    def _image(
        self, side: int, span: Graph, basis: _Basis, first: int, shift: float, last: bool, i: int, j: int
    ) -> Array:
        links, i, j = span._replace(indptr=span.indptr[i : j + 1]), first + i, first + j
        own, image = (
            (as_rows(halved[i:j]), aside[i:j]) for halved, aside in map(self.basis, (side, 1 - side))
        )
        multiply_halved(*links, (as_rows(basis[0]), basis[1]), self._q[i:j], own, np.float32(shift), image)
        if not last:
            return np.empty(0)
        wide = self._read(side, slice(i, j))
        return np.stack([wide.T @ wide, wide.T @ self._read(1 - side, slice(i, j))])

    def _read(self, side: int, rows: slice) -> Array:
        halved, aside = (array[rows] for array in self.basis(side))
        wide = np.empty((len(halved), halved.shape[1] + 1), np.float32)
        convert(as_rows(halved), as_rows(wide[:, :-1]))
        wide[:, -1] = aside
        return wide

    def _write(self, side: int, i: int, j: int, wide: Array) -> None:
        convert(as_rows(wide[:, :-1]), as_rows(self._pairs[i:j, side]))
        self._aside[side, i:j] = wide[:, -1]
