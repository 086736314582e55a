"""How a running service is doing: as /status gives it, and as Prometheus reads it."""

import mmap
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from streamtemp.ingest.times import SECOND
from streamtemp.service.replica import Served

_COUNTERS = {
    "read": ("events_read", "Rows read. Each has one fate."),
    "late": ("events_late", "Events that came after their window had closed."),
    "unknown": ("events_unknown", "Events that were not scored because a node was new."),
    "lost": ("messages_lost", "Messages that a broker dropped before they were read."),
    "overloads": ("overloads", "Writes that were refused with 429, because too many were waiting."),
    "windows": ("windows", "Closed windows."),
    "dropped_nodes": ("dropped_nodes", "Idle nodes dropped to keep to the limits on nodes and memory."),
    "dropped_pairs": ("dropped_pairs", "Old pairs dropped to keep to the memory limit."),
    "split_windows": (
        "split_windows",
        "Times that an open window was learned early to keep to the memory limit.",
    ),
    "retractions": ("retractions", "Pairs that were retracted, by a call or by a row."),
    "merges": ("merges", "Aliases that were merged into other nodes."),
    "drifts": ("drifts", "Windows that raised a drift alarm."),
}
_GAUGES = {
    "nodes": "Known nodes.",
    "doubtful": "Pending events whose time is far ahead, and not yet confirmed.",
    "lag_seconds": "The wall clock less the latest event's time.",
    "checkpoint_age_seconds": "Time since the last checkpoint. None is made while nothing changes.",
    "caught_up": "1 if the last read found the end of the input.",
    "waiting_writes": "Writes over HTTP that wait for their turn.",
    "connected": "1 unless the broker is out of reach.",
    "effective_rank": "Of the last window's vectors. Near 1, they have collapsed.",
}
_BUCKETS = (
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.075,
    0.1,
    0.25,
    0.5,
    0.75,
    1.0,
    2.5,
    5.0,
    7.5,
    10.0,
)
_SCORES = {
    "metrics": (
        "score",
        "The mean over all windows, each predicted before it was learned. served_* are of "
        " the served top ten, rule_* of a live rule, and the rest of sampled negatives.",
    ),
    "last_window": ("window_score", "The same for the last window alone."),
}


def service_status(served: Served) -> dict[str, Any]:
    """The engine's status, and how far behind the stream and the last checkpoint it is."""
    engine, now = served.engine, time.time()
    with engine.frozen():
        status, stream, saved = engine.status(), engine.clock, engine.checkpoint_time
        if counts := engine.alert_counts():
            status["alerts"] = counts
    return {
        **status,
        "doubtful": len(stream.doubtful),
        "lag_seconds": None if stream.latest is None else now - stream.latest / SECOND,
        "checkpoint_age_seconds": None if saved is None else now - saved,
        **served.facts(),
    }


class StatusCollector(Collector):
    """Turns `service_status` into Prometheus metrics at each scrape."""

    def __init__(self, served: Served) -> None:
        self._served, self._alerts = served, dict[str, int]()

    def collect(self) -> Iterator[Metric]:
        status = service_status(self._served)
        figures = status | status["events"]
        fates = GaugeMetricFamily("streamtemp_events", "Rows read, by their fate.", labels=["fate"])
        for fate in ("learned", "pending", "skipped", "rejected"):
            fates.add_metric([fate], figures[fate])
        yield fates
        for key, (name, meaning) in _COUNTERS.items():
            if key in figures:
                yield CounterMetricFamily(f"streamtemp_{name}", meaning, figures[key])
        for name, meaning in _GAUGES.items():
            if figures.get(name) is not None:
                yield GaugeMetricFamily(f"streamtemp_{name}", meaning, figures[name])
        if "alerts" in status:
            alerts = CounterMetricFamily(
                "streamtemp_alerts", "Incidents that raised an alert.", labels=["kind"]
            )
            for kind, count in status["alerts"].items():
                # Events out of order can undo an early alert, and a counter that fell would pass for a restart.
                self._alerts[kind] = max(count, self._alerts.get(kind, 0))
                alerts.add_metric([kind], self._alerts[kind])
            yield alerts
        for key, (name, meaning) in _SCORES.items():
            scores = GaugeMetricFamily(f"streamtemp_{name}", meaning, labels=["model", "metric"])
            for model, metrics in (status.get(key) or {}).items():
                for metric, value in metrics.items():
                    if value is not None and not metric.endswith("links"):
                        scores.add_metric([model, metric], value)
            yield scores


class QueryTimes(Collector):
    """A histogram of the times to answer. Forked workers share it, and each adds only to its own `slot`."""

    def __init__(self, queries: Iterable[str], slots: int = 1) -> None:
        self._queries, self.slot = list(queries), 0
        shape = (
            slots,
            len(self._queries),
            len(_BUCKETS) + 2,
        )  # The count in each bucket and past them, and the sum.
        self._cells = np.ndarray(shape, np.float64, mmap.mmap(-1, 8 * int(np.prod(shape))))

    def recorder(self, query: str) -> Callable[[float], None]:
        """A function that records the seconds of one answer. Call it from one thread."""
        slots = [cells.data for cells in self._cells[:, self._queries.index(query)]]

        def record(seconds: float) -> None:
            cells = slots[self.slot]
            cells[bisect_left(_BUCKETS, seconds)] += 1
            cells[-1] += seconds

        return record

    def collect(self) -> Iterator[Metric]:
        histogram = HistogramMetricFamily("streamtemp_query_seconds", "Time to answer.", labels=["query"])
        for query, cells in zip(self._queries, self._cells.sum(axis=0), strict=True):
            buckets = zip([*map(str, _BUCKETS), "+Inf"], cells[:-1].cumsum().tolist(), strict=True)
            histogram.add_metric([query], list(buckets), cells[-1])
        yield histogram
