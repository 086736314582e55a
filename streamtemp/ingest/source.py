"""The contract of a source of events."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from streamtemp.ingest.events import EventBatch, Reject
from streamtemp.ingest.times import TimeUnit
from streamtemp.numeric.jit import Array


@dataclass(frozen=True, slots=True)
class SourceBatch:
    """What one read brought. Every row read is an event, a reject or counted as skipped."""

    events: EventBatch
    position: Any  # Plain JSON values, from which a new source continues just after these rows.
    time_unit: TimeUnit | None = None  # Of the log's bare numbers; None where its times are dates.
    rejects: Sequence[Reject] = ()
    skipped: int = 0
    file: str = ""  # Where the events stood, in case the engine must reject one.
    lines: Array | None = None


class Source(ABC):
    """Yields batches of events, each with the position after it. A subclass is built from a position."""

    @abstractmethod
    def read(self) -> SourceBatch | None:
        """The next batch, or None if there is nothing to read just now. It does not wait for long."""

    @property
    def finished(self) -> bool:
        """Whether nothing more will ever come."""
        return False

    @property
    def connected(self) -> bool:
        """Whether None from `read` means caught up, and not out of reach."""
        return True

    @property
    def two_kinds(self) -> bool | None:
        """Whether the columns name two kinds of thing, such as users and items. None before the first row."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Let go of files and connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
