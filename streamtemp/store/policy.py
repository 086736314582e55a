"""Decides when a checkpoint is worth the time that it takes."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SHARE = 0.1  # The most of the running time that checkpoints may take.
SHORTEST = 1.0  # Seconds between checkpoints, at least.


class CheckpointPolicy:
    """A token bucket of time: it earns a tenth of each second that passes, and spends that on checkpoints.

    While there is a backlog of input, checkpoints use only a third of what is earned. The savings pay for
    one checkpoint as soon as the backlog ends.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._ended = clock()
        self._cost = self._credit = 0.0

    def due(self, caught_up: bool = False, left: float = math.inf) -> bool:
        """Whether to make a checkpoint now. `caught_up` says that no more input is waiting.

        `left` is the work until a checkpoint that will be made anyway, as a multiple of the work since the last one.
        """
        since = self._clock() - self._ended
        affordable = self._credit + SHARE * since >= (1 - SHARE) * self._cost
        least = max(SHORTEST, 0 if caught_up else 3 * self._cost / SHARE)
        return affordable and since * min(left, 1) >= least

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Make the checkpoint inside this block, so that its cost is measured."""
        began = self._clock()
        yield
        now = self._clock()
        self._cost = now - began
        # Savings are capped, or a quiet night would pay for a morning of nothing but checkpoints.
        self._credit = min(self._credit + SHARE * (now - self._ended) - self._cost, self._cost)
        self._ended = now
