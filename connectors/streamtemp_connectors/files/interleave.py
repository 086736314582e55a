"""Merge the backlogs of several logs by time, so that reading one does not make the others late."""

from collections.abc import Iterable, Sequence

import numpy as np

from streamtemp.ingest.events import EventBatch
from streamtemp_connectors.parsing.parser import Rows


def shares(blocks: Iterable[Rows]) -> list[int | None]:
    """The line of each block before which to stop so as not to run ahead of the others, or None for all."""
    blocks = list(blocks)
    horizon = min(rows.events.time[-1] if len(rows.events) else np.iinfo(np.int64).min for rows in blocks)
    stops: list[int | None] = []
    for rows in blocks:
        # Counting, where a search would stop at the first later event, lets no wild time hold a log back.
        due = int((rows.events.time <= horizon).sum())
        whole = not len(rows.events) or rows.events.time[-1] <= horizon
        stops.append(None if whole else int(rows.lines[due]) if due else 0)
    return stops


def interleave(parts: Sequence[Rows]) -> Rows:
    """One run of rows, in which each log keeps its own order."""
    parts = [rows for rows in parts if len(rows)]
    if len(parts) < 2:
        return parts[0] if parts else Rows()
    order = np.argsort(np.concatenate([np.sort(rows.events.time) for rows in parts]), kind="stable")
    return Rows(
        EventBatch.concat([rows.events for rows in parts]).take(order),
        np.concatenate([rows.lines for rows in parts])[order],
        [reject for rows in parts for reject in rows.rejects],
        sum(rows.skipped for rows in parts),
    )
