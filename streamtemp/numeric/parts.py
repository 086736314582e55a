"""Work on rows that may be spread over shards.

Blocks of rows are dealt to the shards in turn. Whatever is worked out block by block, and summed in the
blocks' order, therefore has the same bits on any number of shards, as on any number of threads.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from streamtemp.numeric.dense import BLOCK
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks

Part = TypeVar("Part")
Result = TypeVar("Result")

Lender: TypeAlias = Callable[[Array], tuple[tuple[Array, ...], Array]]
"""Takes rows of any shard. Gives arrays that hold them, and the place of each row in those."""


class Share(NamedTuple):
    """The rows of one shard among several. A row's place is its number within its shard."""

    shard: int = 0
    shards: int = 1

    def size(self, rows: int) -> int:
        """How many of the first this many rows are in this share."""
        rounds, rest = divmod(rows, BLOCK * self.shards)
        return rounds * BLOCK + min(max(rest - self.shard * BLOCK, 0), BLOCK)

    def rows(self, places: Any) -> Any:
        return (places // BLOCK * self.shards + self.shard) * BLOCK + places % BLOCK

    def places(self, rows: Array) -> Array:
        """-1 for a row of another share, as for row -1."""
        if self.shards == 1:
            return rows
        return np.where(self.holds(rows), rows // (BLOCK * self.shards) * BLOCK + rows % BLOCK, -1)

    def holds(self, rows: Array) -> Array:
        held: Array = (rows // BLOCK % self.shards == self.shard) & (rows >= 0)
        return held

    def saved_blocks(self, sizes: list[int]) -> list[tuple[int, int, int]]:
        """Where this share's blocks lie in a state saved by shards of these sizes: shard, start and stop."""
        blocks = range(self.shard, -(-sum(sizes) // BLOCK), self.shards)
        starts = [(block % len(sizes), block // len(sizes) * BLOCK) for block in blocks]
        return [(shard, start, min(start + BLOCK, sizes[shard])) for shard, start in starts]


class Parts(Generic[Part]):
    """An object with a part in each shard. This class is the case of one shard, in this process.

    A function is called with each part, where that part lives. Any further `Parts` among its arguments
    arrives as its own part in the same shard.
    """

    def __init__(self, part: Part) -> None:
        self._part = part

    def whole(self) -> Part:
        """The only part, for code that cannot work on several."""
        return self._part

    def each(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [function(self._part, *(a._part if isinstance(a, Parts) else a for a in arguments))]

    def ask(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Like `each`, for a function that changes nothing, with plain arguments. Queries use only this."""
        return [function(self._part, *arguments)]

    def make(self, function: Callable[..., Result], *arguments: Any) -> "Parts[Result]":
        """Like `each`, but the results stay where they were made."""
        return Parts(self.each(function, *arguments)[0])

    def send(
        self, function: Callable[..., None], ends: tuple[Array, ...], columns: tuple[Array, ...], *plain: Any
    ) -> None:
        """Call `function(part, *ends, *columns, *plain)`, with the entries that have an end among its rows."""
        function(self._part, *ends, *columns, *plain)

    def lender(self, arrays: Callable[[Part], tuple[Array, ...]]) -> Lender:
        """An argument for `each`, through which a part reads some arrays of all the parts."""
        return lambda rows: (arrays(self._part), rows)

    def blocks(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`function(part, *arguments, start, stop)` for each block of `len(part)` places."""
        return self.in_order(self.each(partial(_over_blocks, function), *arguments))

    def state(self) -> dict[str, Any]:
        return self._part.state()  # type: ignore[attr-defined, no-any-return]

    def restore(self, state: dict[str, Any]) -> None:
        self._part.restore(state)  # type: ignore[attr-defined]

    @staticmethod
    def in_order(results: list[list[Result]]) -> list[Result]:
        """Each shard's results by block, in the order of the rows."""
        return [own[turn] for turn in range(len(results[0])) for own in results if turn < len(own)]


def total(blocks: list[Any]) -> Any:
    """The sum of the blocks' results, in double precision."""
    return sum(blocks[1:], np.asarray(blocks[0], np.float64))


def _over_blocks(function: Callable[..., Result], part: Any, *arguments: Any) -> list[Result]:
    return over_blocks(partial(function, part, *arguments), len(part), BLOCK) if len(part) else []
