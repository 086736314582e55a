"""The contract of a source of events."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from streamtemp.ingest.events import EventBatch, Reject, Retractions
from streamtemp.ingest.times import TimeUnit
from streamtemp.numeric.jit import Array


@dataclass(frozen=True, slots=True)
class SourceBatch:
    """What one `Source.read` returns. Every row that was read is an event, a reject or counted as skipped.

    Parameters
    ----------
    events : EventBatch
    position : JSON values
        From here a new source continues, just after these rows.
    time_unit : {"s", "ms", "us", "ns"}, optional
        The unit of the log's own numbers, in which the engine reports times. None if the log has dates.
    rejects : sequence of Reject
        The rows that could not be used.
    skipped : int
        How many rows were left out on purpose.
    file : str
    lines : numpy.ndarray, optional
        Where the events stood, in case the engine must reject one.
    retractions : Retractions, optional
        The pairs that rows have retracted. Those rows are among the `skipped`, since no event is learned from them.
    """

    events: EventBatch
    position: Any
    time_unit: TimeUnit | None = None
    rejects: Sequence[Reject] = ()
    skipped: int = 0
    file: str = ""
    lines: Array | None = None
    retractions: Retractions | None = None


class Source(ABC):
    """Reads batches of events from a log or a broker, each with the position after it.

    A subclass implements `read` and `close`, and takes a saved position when it is made. Pass each batch to
    `Engine.feed`, and its position to `Engine.checkpoint`.

    Examples
    --------
    >>> import numpy as np, pyarrow as pa
    >>> class Ticks(Source):
    ...     def __init__(self, position=0):
    ...         self.position = position
    ...
    ...     def read(self):
    ...         self.position += 1
    ...         events = EventBatch(pa.array(["ann"]), pa.array(["bob"]), np.array([self.position * 10**6]))
    ...         return SourceBatch(events, self.position, "s")
    ...
    ...     def close(self):
    ...         pass
    >>> with Ticks(position=41) as source:
    ...     source.read().position
    42
    """

    @abstractmethod
    def read(self) -> SourceBatch | None:
        """The next batch, or None if there is nothing to read just now. It does not wait for long."""

    @property
    def finished(self) -> bool:
        """Whether nothing more will ever come."""
        return False

    @property
    def connected(self) -> bool:
        """False while the source is out of reach, when None from `read` does not mean that it has caught up."""
        return True

    @property
    def repeatable(self) -> bool:
        """Whether a new source can read again what followed a position. If not, `follow` commits every batch."""
        return True

    @property
    def two_kinds(self) -> bool | None:
        """Whether the columns name two kinds of thing, such as users and items. None before the first row."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Release files and connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
