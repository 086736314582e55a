"""Every pair that has ever been in contact."""

import numpy as np

from streamtemp.kernels import pairs
from streamtemp.kernels.jit import Array
from streamtemp.kernels.pairs import NEVER
from streamtemp.kernels.parallel import over_blocks
from streamtemp.stream.nodes import Nodes
from streamtemp.stream.state import State, table_size, with_room


class SeenPairs:
    """The exact set of (source, destination) rows, each with the time of its last contact."""

    def __init__(self, nodes: Nodes) -> None:
        self.count = 0
        self._heads = nodes.table("seen", (), np.int32)
        self._slots = np.zeros((table_size(0), 2), np.int64)
        self._links = np.zeros((1, 2), np.int32)

    def last_contact(self, src: Array, dst: Array) -> Array:
        """When each pair last met, or NEVER."""
        slots = self._slots
        return np.concatenate(
            over_blocks(lambda i, j: pairs.last_contact(slots, src[i:j], dst[i:j]), len(src), 16_384)
        )

    def holds(self, src: Array, dst: Array) -> Array:
        seen: Array = self.last_contact(src, dst) != NEVER
        return seen

    def destinations(self, sources: Array, limit: int = 2**31) -> tuple[Array, Array]:
        """Each source's destinations, the latest to be new first: `rows[offsets[i] : offsets[i + 1]]`."""
        return pairs.destinations(self._heads.values, self._links, sources, limit)

    def reserve(self, extra: int) -> None:
        """Make room ahead of `add`. Readers may go on meanwhile, since they see one table or the other."""
        self._links = with_room(self._links, self.count + extra + 1)
        if table_size(self.count + extra) > len(self._slots):
            self._refill(table_size(self.count + extra), *[np.empty(0, bool)] * 2)

    def add(self, src: Array, dst: Array, time: Array) -> None:
        self.reserve(len(src))
        self.count = pairs.add(self._slots, self._heads.values, self._links, self.count, src, dst, time)

    def drop(self, gone: Array) -> None:
        """Remove every pair with a row that is marked in `gone`."""
        share = self._heads.nodes.share
        gone_src = gone[share.rows(np.arange(share.size(len(gone))))]
        self._refill(len(self._slots), gone_src, gone)
        links = np.zeros_like(self._links)
        self.count = pairs.rechain(self._heads.values, self._links, links, gone_src, gone)
        self._links = links

    def state(self) -> State:
        return {"slots": self._slots, "links": self._links[: self.count + 1]}

    def restore(self, state: State) -> None:
        self._slots, self._links, self.count = state["slots"], state["links"], len(state["links"]) - 1

    def _refill(self, size: int, gone_src: Array, gone: Array) -> None:
        slots = np.zeros((size, 2), np.int64)
        pairs.refill(self._slots, slots, gone_src, gone)
        self._slots = slots
