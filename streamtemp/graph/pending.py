"""Finds the destinations that sources have reached in open windows, without scanning them for each query."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.graph.ids import IdMap
from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.arrays import pair_keys, spans
from streamtemp.numeric.jit import Array

_SCANNED = 2048  # A batch shorter than this will soon be joined with another, so it gets no index.


class _Positions:
    """An index from each id to its places in one column."""

    def __init__(self, column: pa.Array) -> None:
        self.column, self._ids = column, IdMap()
        places = np.arange(len(column), dtype=np.int32)
        self._keys = np.sort(pair_keys(self._ids.add(column, 0, places)[0], places))

    def of(self, ids: pa.Array) -> tuple[Array, Array]:
        """Pairs of a place in `ids` and a place in the column that holds the same id."""
        starts = self._ids.find(ids, 0).astype(np.int64) << 32
        firsts, lasts = self._keys.searchsorted(starts), self._keys.searchsorted(starts + 2**32)
        owners, places = spans(firsts, lasts)
        return owners, self._keys[places].astype(np.int32)


class PendingContacts:
    """Scans short batches of pending events, and indexes each long one when it is first asked about."""

    def __init__(self) -> None:
        self._indexed: dict[int, _Positions] = {}  # By the column's identity, which the entry keeps alive.

    def of(self, ids: pa.Array, batches: Sequence[EventBatch], mirrored: bool) -> tuple[Array, pa.Array]:
        """Each pending event from one of the distinct `ids`: that id's place, and the destination.

        If `mirrored`, events also count in reverse.
        """
        columns = [(batch.src, batch.dst) for batch in batches]
        columns += [(dst, src) for src, dst in columns if mirrored]
        places, reached, indexed = [np.empty(0, np.int32)], [ids[:0]], {}
        if short := [ends for ends in columns if len(ends[0]) < _SCANNED]:
            src, dst = map(pa.concat_arrays, zip(*short, strict=True))
            found = pc.index_in(src, ids)
            if found.null_count < len(found):
                places.append(found.drop_null().to_numpy())
                reached.append(dst.filter(found.is_valid()))
        for src, dst in columns:
            if len(src) >= _SCANNED:
                indexed[id(src)] = self._indexed.get(id(src)) or _Positions(src)
                owners, events = indexed[id(src)].of(ids)
                if len(events):
                    places.append(owners)
                    reached.append(dst.take(events))
        self._indexed = indexed
        return np.concatenate(places), pa.concat_arrays(reached)
