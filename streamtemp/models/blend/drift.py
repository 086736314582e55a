"""Watches a hit rate with River's ADWIN (Bifet and Gavaldà 2007)."""

from typing import Any

import numpy as np

from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array

_PER_WINDOW = 100  # With more, the ordinary swing from one window to the next would count as a drift.
_LONGEST = 20_000


class DriftWatch:
    """ADWIN's own state could only be pickled. Its input is saved instead, and fed to a new one after a restart."""

    def __init__(self) -> None:
        self._hits: list[bool] = []
        self._detector: Any = None

    def update(self, hits: Array) -> bool:
        """Take one window's hits and misses, and say whether their rate has changed."""
        if len(self._hits) > _LONGEST:
            self._hits, self._detector = self._hits[-_LONGEST // 2 :], None
        if self._detector is None:
            from river.drift import ADWIN

            self._detector = ADWIN(delta=1e-4)
            for hit in self._hits:
                self._detector.update(hit)
        for hit in hits[:_PER_WINDOW].tolist():
            self._hits.append(hit)
            self._detector.update(hit)
            if self._detector.drift_detected:
                self._hits, self._detector = [], None
                return True
        return False

    def state(self) -> State:
        return {"hits": np.array(self._hits, bool)}

    def restore(self, state: State) -> None:
        self._hits, self._detector = state["hits"].tolist(), None
