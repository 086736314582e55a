"""The ids that no query may give."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from streamtemp.numeric.arrays import State


class Blocklist:
    """Ids as text, for each side in the order in which they were blocked. They need not be known."""

    def __init__(self) -> None:
        self.sides: list[dict[str, None]] = [{}, {}]

    def __bool__(self) -> bool:
        return any(self.sides)

    def change(self, changes: Iterable[Sequence[Any]]) -> None:
        """Each change is an id, its side, and whether it is blocked."""
        for name, side, is_blocked in changes:
            if is_blocked:
                self.sides[side][name] = None
            else:
                self.sides[side].pop(name, None)

    def copy(self) -> "Blocklist":
        other = Blocklist()
        other.sides = [dict(ids) for ids in self.sides]
        return other

    def state(self) -> State:
        return {str(side): pa.array(list(ids), pa.string()) for side, ids in enumerate(self.sides) if ids}

    def restore(self, state: State) -> None:
        self.sides = [dict.fromkeys(state[side].to_pylist() if side in state else ()) for side in "01"]
