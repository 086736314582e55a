"""Warns of a run of rejected rows as soon as it begins, without a warning for every row of it."""

import logging
from collections import deque
from collections.abc import Sequence
from time import monotonic

from streamtemp.ingest.events import Reject

_log = logging.getLogger(__name__)
_RUN, _WITHIN = 3, 10  # A run is `_RUN` rejects within `_WITHIN` lines.
_CLEAN = 1000  # This many lines without a reject end it.
_PAUSE = 600  # Seconds between warnings of one run, unless it has grown tenfold.


class RejectWarnings:
    """Is shown every reject, in order."""

    def __init__(self) -> None:
        self._recent: dict[str, deque[int]] = {}  # The lines of each file's last rejects.
        self._count = self._reported = 0  # Rejects in the present run, and how many the last warning gave.
        self._warned_at = 0.0

    def note(self, rejects: Sequence[Reject]) -> None:
        example = None
        for reject in rejects:
            if reject.file not in self._recent and len(self._recent) >= 1000:
                self._recent.clear()
            lines = self._recent.setdefault(reject.file, deque(maxlen=_RUN))
            if not example and (not lines or abs(reject.line - lines[-1]) > _CLEAN):
                self._count = self._reported = 0
            lines.append(reject.line)
            self._count += 1
            if len(lines) == _RUN and abs(lines[-1] - lines[0]) < _WITHIN:
                example = reject
        if example and (self._count >= 10 * self._reported or monotonic() >= self._warned_at + _PAUSE):
            self._reported, self._warned_at = self._count, monotonic()
            _log.warning(
                "A run of rows is being rejected, %s so far. %s, line %s: %s",
                f"{self._count:,}",
                *example[:3],
            )
