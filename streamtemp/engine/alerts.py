"""An engine's alerts, in the user's ids and times, and in words."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np

from streamtemp.anomalies.detector import Detector
from streamtemp.anomalies.surprise import BURST, FAN_OUT, SWAMPED
from streamtemp.engine.queries import Id, Queries, at_most
from streamtemp.engine.tabular import Records
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.times import from_micros

Kind = Literal["burst", "fan-out", "swamped"]
KINDS: dict[int, Kind] = {BURST: "burst", FAN_OUT: "fan-out", SWAMPED: "swamped"}
_SPANS = "second", "minute", "hour", "day"
_WORDS = {
    "burst": "{src} had about {count} events with {dst} within {span}. The usual peak for this pair is {usual}.",
    "fan-out": "{src} reached about {count} different nodes within {span}. Its usual peak is {usual}.",
    "swamped": "{dst} was reached by about {count} different nodes within {span}. Its usual peak is {usual}.",
}


@dataclass(frozen=True)
class Alert:
    """One incident, as it stood when it raised its alert, and how it has gone on. `Engine.alerts` lists these.

    Attributes
    ----------
    time
        That of the event which raised the alert, in the form in which the stream gives its times.
    kind
        "burst" on one pair, "fan-out" of a source to many destinations, or "swamped" for a destination with many
        sources.
    src, dst
        Who it is about. A fan-out has no `dst`, and a swamped destination no `src`. A forgotten node is None too.
    count, within, usual
        The events of a burst, or else the different partners, within about a "second", "minute", "hour" or "day";
        and the peak that is usual for them. For a newcomer that is the peak of others.
    deviations
        How far `count` lay above `usual`, in standard deviations of the logarithm.
    message
        The same in a sentence.
    began, last, events, highest
        The incident so far: the times of its first and last unusual event, their number, and their most deviations.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "recency", surprises=True)
    >>> _ = engine.push(["ann", "bob"] * 100, "cy", range(0, 12_000, 60))
    >>> _ = engine.push("bob", "cy", [12_000] * 500)
    >>> (alert,) = engine.alerts()
    >>> alert.kind, alert.src, alert.dst, alert.time, alert.events > 490
    ('burst', 'bob', 'cy', 12000, True)
    """

    time: int | float | datetime
    kind: Kind
    src: Id | None
    dst: Id | None
    count: int
    within: str
    usual: float
    deviations: float
    message: str
    began: int | float | datetime
    last: int | float | datetime
    events: int
    highest: float


class AlertQueries(Queries):
    """The part of `Engine` that says what has been unusual."""

    def alerts(self, last: int | None = None) -> Records[Alert]:
        """List the incidents that have raised an alert, oldest first. Pending events count.

        At least the last 5,000 are kept. An engine that was not made with `surprises=True` keeps none, and looks
        through its closed windows' last 750,000 events or more at each call.

        Parameters
        ----------
        last
            Give only this many, the newest.

        Returns
        -------
        list of Alert
            Its `to_arrow` and `to_pandas` give a table.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> engine = Engine("1h", "recency", surprises=True)
        >>> _ = engine.push(["ann", "bob"] * 100, "cy", range(0, 12_000, 60))
        >>> _ = engine.push("ann", [f"host{n}" for n in range(50)], 12_000)
        >>> print(engine.alerts()[0].message)
        'ann' reached about 6 different nodes within a minute. Its usual peak is 1.
        """
        learner = self._learner
        with learner.lock:
            if learner.watch.detector:
                detector = learner.watch.live(learner.watch.detector)
            else:
                detector = Detector.from_recent(learner.network, learner.config.alerts_per_day)
            size = len(detector.incidents.alerts)
            first = 0 if last is None else size - at_most(last, size)
            src, dst = (
                learner.buffer.validator.as_given(
                    ids[first:], np.full(size - first, end), learner.network.bipartite
                )
                for end, ids in zip((SRC, DST), detector.ids, strict=True)
            )
            return Records(Alert, map(self._alert, detector.incidents.alerts[first:], src, dst))

    def alert_counts(self) -> dict[Kind, int] | None:
        """The number of alerts of each kind so far, or None if the engine was not made with `surprises=True`.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> Engine(model="recency", surprises=True).alert_counts()
        {'burst': 0, 'fan-out': 0, 'swamped': 0}
        """
        with self._learner.lock:
            if (detector := self._learner.watch.detector) is None:
                return None
            raised = self._learner.watch.live(detector).incidents.tally["raised"][0]
            return {kind: int(raised[place]) for place, kind in KINDS.items()}

    def _alert(self, record: Any, src: Id | None, dst: Id | None) -> Alert:
        kind, unit = KINDS[record["kind"]], self._learner.buffer.validator.own_unit
        if kind == "swamped" and self._learner.network.undirected:  # Both ends are alike there.
            kind, src = "fan-out", dst
        src, dst = None if kind == "swamped" else src, None if kind == "fan-out" else dst
        count, usual, within = (
            round(record["level"]),
            round(float(record["usual"]), 1),
            _SPANS[record["scale"]],
        )
        message = _WORDS[kind].format(
            src=_named(src),
            dst=_named(dst),
            count=f"{count:,}",
            span="an hour" if within == "hour" else f"a {within}",
            usual=f"{usual:,.0f}" if usual >= 10 else f"{usual:g}",
        )
        time, began, last = (from_micros(int(record[name]), unit) for name in ("time", "began", "last"))
        deviations, highest = (round(float(record[name]), 1) for name in ("deviations", "highest"))
        so_far = began, last, int(record["events"]), highest
        return Alert(time, kind, src, dst, count, within, usual, deviations, message, *so_far)


def _named(node: Id | None) -> str:
    return "(a forgotten node)" if node is None else repr(str(node))
