"""A whole log in memory, with its nodes numbered as the published loaders number them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.errors import InputError
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.source import Source
from streamtemp.ingest.times import TimeUnit
from streamtemp.numeric.jit import Array


@dataclass(frozen=True)
class Log:
    """A whole log in memory and in time order, for the protocols to split.

    Make one with `Log.read` or `Log.of`. Self-loops are kept, since the published figures count them.
    Indexing with a slice or an array gives those events as another `Log`.

    Attributes
    ----------
    events : EventBatch
        The events, with their own ids.
    src, dst : ndarray
        The same nodes as numbers from 0 to `nodes` − 1. These cover future nodes too, so they serve to draw
        negatives, and no model sees them.
    skipped, rejected : int
        The rows that `read` left out.

    Examples
    --------
    >>> events = EventBatch(pa.array(["bob", "ann", "ann"]), pa.array(["cy", "bob", "cy"]), np.array([3, 1, 2]))
    >>> log = Log.of(events)
    >>> len(log), log.nodes, log[:2].events.dst.to_pylist()
    (3, 3, ['bob', 'cy'])
    """

    events: EventBatch
    src: Array
    dst: Array
    nodes: int
    bipartite: bool = False
    undirected: bool = False
    time_unit: TimeUnit | None = "s"
    skipped: int = 0
    rejected: int = 0

    @classmethod
    def of(cls, events: EventBatch, bipartite: bool = False, undirected: bool = False) -> Self:
        """Make a log from events in memory, in any order.

        Parameters
        ----------
        events : EventBatch
            Arrow arrays of ids, and times in microseconds. There must be at least one event.
        bipartite : bool
            Whether sources and destinations are two kinds of node, even where their ids are equal.
        undirected : bool
            Whether an event links its nodes both ways.

        Returns
        -------
        Log

        Examples
        --------
        >>> events = EventBatch(pa.array([1, 2]), pa.array([2, 1]), np.array([0, 1]))
        >>> Log.of(events).nodes, Log.of(events, bipartite=True).nodes
        (2, 4)
        """
        events = events.take(np.argsort(events.time, kind="stable"))
        if bipartite:
            src = _numbered(events.src)
            dst = _numbered(events.dst) + src.max() + 1
        else:
            src, dst = np.split(_numbered(pa.concat_arrays([events.src, events.dst])), 2)
        return cls(events, src, dst, int(max(src.max(), dst.max())) + 1, bipartite, undirected)

    @classmethod
    def read(cls, source: Source, bipartite: bool | None = None, undirected: bool = False) -> Self:
        """Read a source to its end, and close it.

        Parameters
        ----------
        source : Source
            Usually a `streamtemp_connectors.replay.Replay`.
        bipartite : bool, optional
            Whether sources and destinations are two kinds of node. By default the source decides, as for `replay`.
        undirected : bool
            Whether an event links its nodes both ways.

        Returns
        -------
        Log

        Raises
        ------
        InputError
            If the source holds no usable event.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> from streamtemp_connectors.options import ReadOptions
        >>> from streamtemp_connectors.replay import Replay
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "orders.csv")
        ...     _ = file.write_text("user,item,time\\nann,tea,1\\nbob,tea,2\\n")
        ...     log = Log.read(Replay([file], ReadOptions()))
        >>> len(log), log.bipartite
        (2, True)
        """
        with source:
            batches = list(iter(source.read, None))
        if not (sound := [batch for batch in batches if len(batch.events)]):
            raise InputError("The log holds no usable events. `streamtemp inspect` shows how it is read.")
        events = EventBatch.concat([batch.events for batch in sound])
        return replace(
            cls.of(events, bool(source.two_kinds) if bipartite is None else bipartite, undirected),
            time_unit=sound[0].time_unit,
            skipped=sum(batch.skipped for batch in batches),
            rejected=sum(len(batch.rejects) for batch in batches),
        )

    def __len__(self) -> int:
        return len(self.src)

    @property
    def time(self) -> Array:
        """Each event's time, in microseconds."""
        return self.events.time

    def __getitem__(self, part: slice | Array) -> Self:
        """The events in a slice, or at some indices."""
        events = self.events.take(np.arange(*part.indices(len(self))) if isinstance(part, slice) else part)
        return replace(self, events=events, src=self.src[part], dst=self.dst[part])

    def cut(self, first: int, second: int) -> tuple[Self, Self, Self]:
        """Training, validation and test events: up to the first time, up to the second, and after it."""
        a, b = np.searchsorted(self.time, [first, second], "right").tolist()
        for name, size in {"validation": b - a, "test": len(self) - b}.items():
            if not size:
                raise InputError(f"The log has too few distinct times to leave any {name} events.")
        return self[:a], self[a:b], self[b:]

    def cut_at_quantiles(self) -> tuple[Self, Self, Self]:
        """The split of TGB and DyGLib, at the 0.70 and 0.85 quantiles of the events' times."""
        return self.cut(*np.quantile(self.time, [0.70, 0.85], method="lower").tolist())


def _numbered(ids: pa.Array) -> Array:
    """Each id's index among the sorted distinct ids. Shorter ones come first, so numerals keep their order."""
    names = pc.unique(ids)
    text = names.cast(pa.string())
    keys = pa.table({"length": pc.binary_length(text), "text": text})
    order = pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")])
    numbers: Array = pc.index_in(ids, names.take(order)).to_numpy().astype(np.int32)
    return numbers
