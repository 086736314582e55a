"""One shard's rows of the basis that the spectral base iterates, and the steps that it takes on them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from streamtemp.embedders.embedder import Patch, Solution
from streamtemp.kernels.dense import BLOCK
from streamtemp.kernels.graph import Graph
from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks
from streamtemp.kernels.parts import Lender
from streamtemp.kernels.rows import normalise
from streamtemp.kernels.sparse import blend_neighbours, halve, halve_with_noise, neighbour_sums, widen

_SPAN = 16 * BLOCK  # The neighbours of so many nodes are borrowed from the other shards at a time.


class Subspace:
    """The basis has a column more than the vectors, for the first eigenvector.

    That column is kept aside. The others and their image share the patch's room, at half precision: a product
    then fetches half as much, and a fit needs no memory beyond that of its result.
    """

    def __init__(self, patch: Patch) -> None:
        self._patch = patch
        self._links = patch.graph._replace(weights=np.sqrt(patch.graph.weights))
        self._degree = self._q = self._links.strengths
        self._pairs = patch.room.view(np.uint16).reshape(len(patch), 2, patch.room.shape[1])
        self._aside = np.empty((2, len(patch)), np.float32)
        self._side = 0  # Which of the two is the basis. The other is its image.

    def __len__(self) -> int:
        return len(self._patch)

    def census(self, i: int, j: int) -> list[float]:
        """The total degree, the nodes with an edge, the arcs, and whether any node has a start."""
        degree, indptr, start = self._degree[i:j], self._links.indptr, self._patch.start
        warm = start is not None and (start[i].any() or start[i:j].any())
        return [degree.sum(dtype=np.float64), np.count_nonzero(degree), indptr[j] - indptr[i], float(warm)]

    def regularise(self, mean: float) -> None:
        self._q = (self._degree + np.float32(mean)) ** np.float32(-0.5)
        self._aside[0] = self._degree * self._q  # Close to the first eigenvector.

    def first_square(self, i: int, j: int) -> float:
        return float(np.square(self._aside[0, i:j]).sum(dtype=np.float64))

    def factors(self) -> tuple[Array]:
        return (self._q,)

    def weigh(self, factors: Lender) -> None:
        """Turn L into L·Q."""
        for _, span in self._spans():
            (q,), places = factors(span.indices)
            span.weights[:] *= q.take(places)

    def begin(self, scale: float, seed: int, i: int, j: int) -> None:
        patch = self._patch
        start = np.zeros_like(patch.room[i:j]) if patch.start is None else patch.start[i:j]
        self._aside[0, i:j] *= scale
        halve_with_noise(start, self._aside[0, i:j], seed + patch.share.rows(i), self._pairs[i:j])

    def basis(self) -> tuple[Array, Array]:
        return self._pairs[:, self._side], self._aside[self._side]

    def multiply(self, basis: Lender, shift: float, last: bool) -> list[Array]:
        """Work out the image. The last time, give each block's basisᵀ·basis and basisᵀ·image."""
        products = []
        for first, span in self._spans():
            arrays, places = basis(span.indices)
            work = partial(self._image, span._replace(indices=places), arrays, first, np.float32(shift), last)
            products += over_blocks(work, span.nodes, BLOCK)
        return products

    def advance(self) -> None:
        self._side = 1 - self._side

    def gram(self, i: int, j: int) -> Array:
        basis = self._read(slice(i, j))
        products: Array = basis.T @ basis
        return products

    def transform(self, matrix: Array, i: int, j: int) -> None:
        self._write(self._side, i, j, self._read(slice(i, j)) @ matrix)

    def solution(self, turn: Array) -> Solution:
        def vectors(rows: slice, rotation: Array) -> Array:
            turned: Array = self._read(rows) @ (turn @ rotation)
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
        self, span: Graph, basis: tuple[Array, ...], first: int, shift: np.float32, last: bool, i: int, j: int
    ) -> Array:
        links, i, j = span._replace(indptr=span.indptr[i : j + 1]), first + i, first + j
        q, (own, aside) = self._q[i:j], self.basis()
        image = np.empty((j - i, own.shape[1] + 1), np.float32)
        blend_neighbours(*links, basis[0], q, own[i:j], np.full(j - i, shift), image)
        image[:, -1] = q * neighbour_sums(*links, basis[1]) + shift * aside[i:j]
        self._write(1 - self._side, i, j, image)
        if not last:
            return np.empty(0)
        wide = self._read(slice(i, j))
        return np.stack([wide.T @ wide, wide.T @ image])

    def _read(self, rows: slice) -> Array:
        halved, aside = (array[rows] for array in self.basis())
        wide = np.empty((len(halved), halved.shape[1] + 1), np.float32)
        widen(halved, wide)
        wide[:, -1] = aside
        return wide

    def _write(self, side: int, i: int, j: int, wide: Array) -> None:
        halve(wide, self._pairs[i:j], side)
        self._aside[side, i:j] = wide[:, -1]
