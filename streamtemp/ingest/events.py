"""Events as columns, and the record of a row that could not become one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from streamtemp.numeric.jit import Array

MIN_WEIGHT, MAX_WEIGHT = 1e-30, 1e15  # Sums of weights are kept in single precision.
Faults: TypeAlias = dict[str, Array]  # For each reason, a mask of the rows that it makes unusable.


@dataclass(frozen=True, slots=True)
class EventBatch:
    """Valid events as columns, with the users' own ids.

    Parameters
    ----------
    src, dst : pyarrow.Array
        The ids, both string, both int64 or both uint64, with no nulls.
    time : numpy.ndarray
        Microseconds since 1970, as int64.
    weight : numpy.ndarray, optional
        Positive float32 weights. Without them every event weighs 1.
    retracts : numpy.ndarray, optional
        While a log is being read: which rows retract their pair. A `SourceBatch` holds those apart.

    Examples
    --------
    >>> events = EventBatch(pa.array(["ann"]), pa.array(["bob"]), np.array([60_000_000]))
    >>> len(events), events.weights.tolist()
    (1, [1.0])
    """

    src: pa.Array
    dst: pa.Array
    time: Array
    weight: Array | None = None
    retracts: Array | None = None

    def __len__(self) -> int:
        return len(self.time)

    @property
    def weights(self) -> Array:
        """Each event's weight, which is 1 where none was given."""
        return np.ones(len(self), np.float32) if self.weight is None else self.weight

    def slice(self, start: int, stop: int) -> "EventBatch":
        return EventBatch(self.src[start:stop], self.dst[start:stop], *self._numbers(np.s_[start:stop]))

    def take(self, places: Array) -> "EventBatch":
        return EventBatch(self.src.take(places), self.dst.take(places), *self._numbers(places))

    def _numbers(self, places: Any) -> tuple[Array, Array | None, Array | None]:
        weight, retracts = self.weight, self.retracts
        return (
            self.time[places],
            None if weight is None else weight[places],
            None if retracts is None else retracts[places],
        )

    def state(self) -> dict[str, Any]:
        return {"src": self.src, "dst": self.dst, "time": self.time, "weight": self.weight}

    @staticmethod
    def concat(batches: Sequence["EventBatch"]) -> "EventBatch":
        if len(batches) == 1:
            return batches[0]
        weighted = any(batch.weight is not None for batch in batches if len(batch))
        retracts = None
        if any(batch.retracts is not None for batch in batches):
            retracts = np.concatenate(
                [
                    np.zeros(len(batch), bool) if batch.retracts is None else batch.retracts
                    for batch in batches
                ]
            )
        return EventBatch(
            pa.concat_arrays([batch.src for batch in batches]),
            pa.concat_arrays([batch.dst for batch in batches]),
            np.concatenate([batch.time for batch in batches]),
            np.concatenate([batch.weights for batch in batches]) if weighted else None,
            retracts,
        )

    @staticmethod
    def empty() -> "EventBatch":
        return EventBatch(pa.array([], pa.string()), pa.array([], pa.string()), np.empty(0, np.int64))


class Retractions(NamedTuple):
    """Pairs that no longer count, as after a return. Pair i follows the first `after[i]` events of its batch."""

    src: pa.Array
    dst: pa.Array
    after: Array


class Reject(NamedTuple):
    """An unusable row, kept so that it can be mended."""

    file: str  # or topic, or stream
    line: int  # counted from 1; the row, offset or event number where there are no lines
    reason: str
    text: str
