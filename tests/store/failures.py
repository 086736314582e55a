"""A run of many commits, and ways to make any one of its steps on the disk fail."""

import errno
from contextlib import contextmanager, suppress
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from streamtemp import Engine
from streamtemp.errors import StateError
from streamtemp.store import disk
from streamtemp.store.arrow_files import split
from tests.streams import outcome

STEPS = ("write", "rename", "sync_folder", "remove")
FAULTS = ("full disk", "failed sync", "killed before", "killed during", "killed after")


class Killed(BaseException):
    """No handler in the product catches this."""


def bits(engine):
    """An engine's whole state and everything that it shows, in a form that == compares bit for bit."""
    with engine.frozen():
        state, arrays = engine._learner.state(), {}
        del state["outputs"]
        outline = split(state, arrays)
        content = {
            name: a.to_pylist() if isinstance(a, pa.Array) else a.tobytes() for name, a in arrays.items()
        }
        return repr(outline), content, outcome(engine)


@contextmanager
def watched(fail_at=None, fault=None):
    """Record each step on the disk as (name, suffix), and make the one of this number fail."""
    calls = []

    def wrap(name, real):
        def step(path, *rest, **options):
            calls.append((name, path.suffix))
            if len(calls) - 1 != fail_at:
                return real(path, *rest, **options)
            if fault == "killed after" or (name == "write" and fault != "killed before"):
                real(path, *rest, **options)
            if name == "write" and fault in ("full disk", "killed during"):
                with path.open("r+b") as file:
                    file.truncate((options.get("keep", 0) + file.seek(0, 2)) // 2)
            raise Killed if "killed" in fault else OSError(errno.ENOSPC, "No space left on device")

        return step

    with pytest.MonkeyPatch.context() as patch:
        for name in STEPS:
            patch.setattr(disk, name, wrap(name, getattr(disk, name)))
        yield calls


def run(folder, parts, model, retry=False, until=None):
    """Push the parts that the state has not had, with a commit after each. With `retry`, go on after a failure."""
    with Engine("1d", model, state=folder) as engine:
        for number in range(engine.position or 0, until or len(parts)):
            engine.push(*parts[number])
            with suppress(*[StateError] * retry):
                engine.checkpoint(number + 1)
        engine.checkpoint(until or len(parts))


def in_parts(src, dst, time, sizes):
    """Consecutive parts of a stream, of which every third ends with a row that is rejected."""
    bounds = pairwise(np.cumsum([0, *sizes]))
    parts = [[column[i:j].tolist() for column in (src, dst, time)] for i, j in bounds]
    for part in parts[::3]:
        for column, value in zip(part, (None, 1, part[2][-1]), strict=True):
            column.append(value)
    return parts


def after_failure(folder, parts, model, step, fault, retry=False):
    """The outcome of a run that has failed at one step, and has then been made again."""
    with watched(step, fault), suppress(StateError, Killed):
        run(folder, parts, model, retry)
    run(folder, parts, model)
    return outcome(Engine.open(folder, read_only=True))
