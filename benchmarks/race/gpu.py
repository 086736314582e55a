"""`dtine` learning large windows on a GPU, against itself on the CPU."""

from importlib import import_module
from importlib.util import find_spec
from itertools import islice

import numpy as np

from benchmarks.race.logs import generated, learn
from benchmarks.race.timing import Row, latencies
from streamtemp import Engine

WORK = "`dtine` learns a window of the large log on a GPU"


def on(device, days):
    """The median seconds of a window, and the last one's AUC. The first, which fits the base, is left out."""
    engine = Engine("1d", "dtine", settings={"device": device, "base": "spectral", "refit": "never"})
    seconds, reports = latencies(lambda day: learn(engine, day), days)
    return np.median(seconds[1:]), reports[-1][0].metrics["dtine"]["auc"]


def has_cuda():
    return find_spec("torch") and import_module("torch").cuda.is_available()


def race(effort, device="cuda"):
    if device == "cuda" and not has_cuda():
        yield Row(WORK, "the CPU", None, None, "torch finds no CUDA device", faster=20)
        return
    days = list(islice(generated(*((50_000, 5000) if effort.small else (10_000_000, 1_000_000))), 4))
    (ours, our_auc), (theirs, their_auc) = on(device, days), on("cpu", days)
    note = f"AUC {our_auc:.3f} against {their_auc:.3f}"
    yield Row(WORK, "the CPU", ours, theirs, note, faster=20, sound=abs(our_auc - their_auc) <= 0.01)
