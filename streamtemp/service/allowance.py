"""How much of the running time checkpoints may have."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

SHARE = 0.1
_BUSY_RATIO = 30  # In a backlog, checkpoints use a third of their share, to leave one in hand for its end.
_SHORTEST = 1.0


class Allowance:
    """Earns a tenth of each second that passes, and spends that on checkpoints."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._ended = clock()
        self._cost = self._credit = 0.0

    def due(self, caught_up: bool) -> bool:
        since = self._clock() - self._ended
        affordable = self._credit + SHARE * since >= (1 - SHARE) * self._cost
        return affordable and since >= max(_SHORTEST, 0 if caught_up else _BUSY_RATIO * self._cost)

    @contextmanager
    def spending(self) -> Iterator[None]:
        began = self._clock()
        yield
        now = self._clock()
        self._cost = now - began
        # Savings are capped, or a quiet night would pay for a morning of nothing but checkpoints.
        self._credit = min(self._credit + SHARE * (now - self._ended) - self._cost, self._cost)
        self._ended = now
