"""Changes to what is known that are no events, such as a retraction. They wait for the next window to be learned."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from streamtemp.numeric.arrays import State

RETRACT = "retract"  # Its terms are a source and a destination.
MERGE = "merge"  # An alias, the node that it is merged into, and their side.
BLOCK = "block"  # An id as text, its side, and whether it is blocked from now on.
SET = "set"  # A listed id, its side, a column of the catalog, and the new text of that cell.
LISTED = "listed"  # Says that the catalog has taken in every SET, and is not kept itself.


class Correction(NamedTuple):
    """One change, with its place in the stream."""

    kind: str
    terms: Sequence[Any]
    serial: int  # How many events came before it.
    turn: int  # How many windows had closed by then.


class Corrections:
    """The corrections that still matter to a pending event or to the learned state, in the order of their arrival.

    Those that came before a window closed are *settled*, which is to say applied to the learned state, just before
    that window is learned. They are then kept for as long as an event from before them is pending.
    """

    def __init__(self) -> None:
        self.items: list[Correction] = []
        self.settled = 0  # How many, from the first on.
        self.windows = 0  # How many have been learned.
        self.totals: Counter[str] = Counter()  # Of each kind, ever.

    @property
    def due(self) -> int:
        """The number of items that came before the next window to be learned had closed."""
        return bisect_right(self.items, self.windows, key=attrgetter("turn"))

    def add(self, kind: str, terms: Sequence[Sequence[Any]], serials: Iterable[int], closed: int) -> None:
        """Append some, now that this many closed windows wait to be learned."""
        turn = self.windows + closed
        self.items.extend(
            Correction(kind, own, serial, turn) for own, serial in zip(terms, serials, strict=False)
        )
        self.totals[kind] += len(terms)

    def done(self, oldest: Callable[[], int]) -> None:
        """Note that a window has been learned. `oldest` gives the serial number of the first event still pending."""
        due, self.windows = self.due, self.windows + 1
        if due:
            spent = bisect_right(self.items, oldest(), hi=due, key=attrgetter("serial"))
            self.items, self.settled = self.items[spent:], due - spent

    def keep(self, chooses: Callable[[Correction], bool], closed: int) -> None:
        """Keep only some. Of the closed windows that were waiting, this many are left."""
        self.settled = sum(map(chooses, self.items[: self.settled]))
        last = self.windows + closed
        self.items = [item._replace(turn=min(item.turn, last)) for item in self.items if chooses(item)]

    def state(self) -> State:
        counts = {"settled": self.settled, "windows": self.windows, "totals": dict(self.totals)}
        return counts | {"items": packed(self.items)}

    def restore(self, state: State) -> None:
        self.items = [Correction(*item) for item in unpacked(state["items"])]
        self.settled, self.windows, self.totals = state["settled"], state["windows"], Counter(state["totals"])


def packed(values: Sequence[Any]) -> Any:
    """Plain values as an array, since a state's outline must stay small."""
    return np.frombuffer(json.dumps(values, separators=(",", ":")).encode(), np.uint8)


def unpacked(array: Any) -> Any:
    return json.loads(array.tobytes())
