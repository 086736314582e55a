"""Small logs, and what a source makes of them."""

import json
import os
import time
from dataclasses import dataclass, field

from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay

START = 1_700_000_000
HEADER = "src,dst,time\n"


def events(stop, start=0):
    """(source, destination, seconds), each one unlike the others."""
    return [(f"u{n}", f"v{n % 7}", START + n) for n in range(start, stop)]


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def append(path, text):
    with path.open("ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)
    return path


def backdate(path, seconds=3600):
    os.utime(path, (time.time() - seconds,) * 2)


@dataclass
class Outcome:
    events: list = field(default_factory=list)
    weights: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    rejects: list = field(default_factory=list)
    retracted: list = field(default_factory=list)  # (source, destination, the events before it)
    skipped: int = 0
    position: object = None
    time_unit: object = None

    def add(self, batch):
        events = batch.events
        if pairs := batch.retractions:
            after = (pairs.after + len(self.events)).tolist()
            self.retracted += zip(pairs.src.to_pylist(), pairs.dst.to_pylist(), after, strict=True)
        seconds = [micros / 10**6 for micros in events.time.tolist()]
        self.events += zip(events.src.to_pylist(), events.dst.to_pylist(), seconds, strict=True)
        self.weights += events.weights.tolist()
        self.lines += [] if batch.lines is None else batch.lines.tolist()
        self.rejects += batch.rejects
        self.skipped += batch.skipped
        self.position, self.time_unit = json.loads(json.dumps(batch.position)), batch.time_unit

    @property
    def rows(self):
        return len(self.events) + len(self.rejects) + self.skipped


def drain(source, position=None):
    """All that a source has to give just now."""
    outcome = Outcome(position=position)
    while batch := source.read():
        outcome.add(batch)
    return outcome


def replay(*paths, position=None, **options):
    with Replay(paths, ReadOptions(**options), position) as source:
        promised, outcome = source.rows, drain(source, position)
        assert source.finished
        assert outcome.rows == promised
        outcome.notes, outcome.two_kinds = " ".join(source.notes), source.two_kinds
    return outcome
