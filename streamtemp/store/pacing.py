"""When a checkpoint is worth its cost."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Pacing:
    """Spaces checkpoints so that they take a small share of the running time, even as the state grows."""

    def __init__(
        self, ratio: float = 30, shortest: float = 1, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._ratio, self._shortest, self._clock = ratio, shortest, clock
        self._next = clock() + shortest

    @property
    def due(self) -> bool:
        return self._clock() >= self._next

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Make the checkpoint inside this."""
        start = self._clock()
        yield
        self._next = self._clock() + max(self._ratio * (self._clock() - start), self._shortest)
