"""Equations 1 to 7 of `aggregation` as whole-array steps in torch, so that features need not leave a GPU.

Every shape follows from the degrees, which the host knows, so no step waits for the one before.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from streamtemp.models.dtine.aggregation import Edges, strength
from streamtemp.models.dtine.recent_pairs import Past
from streamtemp.models.dtine.settings import DTINESettings
from streamtemp.numeric.csr import Graph
from streamtemp.numeric.jit import Array

_PATHS_A_SAMPLE = 4
_CELLS = 1 << 24  # The most paths, or neighbours of neighbours, that are listed at once.


def device_random(device: torch.device, key: int) -> torch.Generator | None:
    """A generator of its own, which leaves the program's alone. `meta`, which holds no values, has none."""
    return None if device.type == "meta" else torch.Generator(device).manual_seed(key)


class DeviceGraph:
    """A window's graph on a device. Every node must have an edge."""

    def __init__(self, graph: Graph, past: Past, send: Callable[[Array], Tensor], key: int) -> None:
        self._host, self._nodes = graph, graph.nodes
        whole = send(np.concatenate([graph.indptr, graph.indices]))
        self._indptr, self._dst = whole[: graph.nodes + 1], whole[graph.nodes + 1 :]
        self._weights, self._share, self._new = send(np.stack([graph.weights, *past], dtype=np.float32))
        self._degrees, self._device = self._indptr.diff(), self._dst.device
        self._src = torch.repeat_interleave(self._degrees, output_size=len(self._dst))
        self._keys = self._src * graph.nodes + self._dst  # These ascend.
        self._random = device_random(self._device, key)

    def advance(self, features: Tensor, settings: DTINESettings) -> Tensor:
        """The new features (nodes, dim)."""
        src, degrees = self._src, self._degrees[self._src].float()
        influence = self._weights / self._sums(self._weights)[src].clamp(min=torch.finfo(torch.float32).tiny)
        terms: list[Any] = [self._common(), degrees, influence, self._share]
        strengths: Any = strength(Edges._make(terms))  # Plain arithmetic, which tensors have too.
        # A strength is at most 3, so the softmax needs no shift.
        attention = strengths.exp() * self.one_hop(settings.one_hop, settings.novelty)
        shares = attention / self._sums(attention)[src]
        near = embedding_bag(self._dst, features, self._indptr[:-1], mode="sum", per_sample_weights=shares)

        ends, found = self.two_hops(settings.two_hop)
        sizes = found.sum(1, keepdim=True)
        far = embedding_bag(ends, features, mode="sum", per_sample_weights=found.float() / sizes.clamp(min=1))
        pull = settings.beta0 * (near - features) + (1 - settings.beta0) * (sizes > 0).float() * (
            far - features
        )
        moved: Tensor = features + settings.eta * pull
        return moved

    def one_hop(self, most: int, novelty: float) -> Tensor:
        """Mark at most this many edges of each node, drawn without replacement by the chances of equation 7."""
        degrees, fresh = self._degrees[self._src].float(), self._sums(self._new)[self._src]
        taken = novelty * (fresh > 0).float()
        odds = 1 + torch.where(self._new > 0, taken * (degrees - fresh) / fresh.clamp(min=1), -taken)
        # Each edge waits for an exponential time at the rate of its chance, and a node's earliest are its sample.
        waits = -torch.log1p(-self._uniform(len(odds))) / odds.clamp(min=1e-30)
        order = waits.argsort()
        order = order[self._src[order].argsort(stable=True)]
        ranks = torch.arange(len(order), device=self._device) - self._indptr[self._src]
        return torch.empty_like(order, dtype=torch.bool).scatter_(0, order, ranks < most)

    def two_hops(self, most: int) -> tuple[Tensor, Tensor]:
        """(nodes, most) Distinct nodes at distance exactly two, and which of the places hold one.

        They are drawn from the ends of all of a node's paths of two steps or, if those are many, of a sample.
        """
        width, lengths = most * _PATHS_A_SAMPLE, self._degrees[self._dst]
        stops = lengths.cumsum(0)  # Paths are numbered by their first edge.
        firsts, counts, parts = (stops - lengths)[self._indptr[:-1]], self._sums(lengths), []
        for nodes in torch.split(torch.arange(self._nodes, device=self._device), max(_CELLS // width, 1)):
            paths, places = counts[nodes, None], torch.arange(width, device=self._device)
            drawn = torch.minimum((self._uniform(len(nodes), width) * paths).long(), paths - 1)
            numbers = firsts[nodes, None] + torch.where(paths > width, drawn, places % paths)
            edges = torch.searchsorted(stops, numbers, right=True)
            ends = self._dst[self._indptr[self._dst[edges] + 1] - (stops[edges] - numbers)].sort(1).values
            is_first = ends.diff(dim=1, prepend=ends[:, :1] - 1) != 0
            eligible = is_first & (ends != nodes[:, None]) & ~self._linked(nodes[:, None], ends)
            best = torch.where(eligible, self._uniform(*ends.shape), -1).topk(most)
            parts.append((ends.gather(1, best.indices), best.values >= 0))
        return torch.cat([part[0] for part in parts]), torch.cat([part[1] for part in parts])

    def _common(self) -> Tensor:
        """For each edge, the neighbours that its ends share. Those of the end with fewer are looked up."""
        degrees = self._host.degrees
        stops = np.append(0, np.minimum(degrees.repeat(degrees), degrees[self._host.indices]).cumsum())
        bounds = np.unique(np.append(stops.searchsorted(np.arange(0, stops[-1], _CELLS)), len(stops) - 1))
        flipped = self._degrees[self._src] > self._degrees[self._dst]
        small, large = torch.where(flipped, self._dst, self._src), torch.where(flipped, self._src, self._dst)
        counts = torch.zeros(len(small), dtype=torch.float32, device=self._device)
        for first, stop in pairwise(bounds.tolist()):
            sizes, total = self._degrees[small[first:stop]], int(stops[stop] - stops[first])
            edges = torch.repeat_interleave(sizes, output_size=total)
            shifts = self._indptr[small[first:stop] + 1] - sizes.cumsum(0)
            others = self._dst[torch.arange(total, device=self._device) + shifts[edges]]
            counts.index_add_(0, first + edges, self._linked(large[first + edges], others).float())
        return counts

    def _linked(self, src: Tensor, dst: Tensor) -> Tensor:
        keys: Tensor = src * self._nodes + dst
        return self._keys[torch.searchsorted(self._keys, keys).clamp(max=len(self._keys) - 1)].eq(keys)

    def _sums(self, values: Tensor) -> Tensor:
        """For each node, the sum over its edges."""
        return values.new_zeros(self._nodes).index_add_(0, self._src, values)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._random, dtype=torch.float32, device=self._device)
