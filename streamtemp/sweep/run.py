"""One replay of a sweep, which any process can resume from its checkpoint."""

import hashlib
import json
import shutil
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from filelock import FileLock, Timeout

from streamtemp.engine.engine import Engine
from streamtemp.errors import ClusterError, StateError, StreamtempError
from streamtemp.models.registry import model_class
from streamtemp.store import disk
from streamtemp.store.policy import CheckpointPolicy
from streamtemp.sweep.event_file import EventFile
from streamtemp.sweep.grid import Variant

Outcome: TypeAlias = dict[str, Any]
"""The engine's status with the model's `costs`, or else an `error`."""

_LOCK_TIMEOUT = 600  # Seconds that a run waits for an earlier attempt at it to let go.


@cache
def code_digest(model: str) -> str:
    """A digest of the file that defines a model, as it was when this process first used it."""
    file = getattr(sys.modules[model_class(model).__module__], "__file__", None)
    content = Path(file).read_bytes() if file else b""
    return hashlib.sha256(version("streamtemp").encode() + content).hexdigest()


def check_code(model: str, code: str) -> None:
    """Raise unless this process has the same code for a model as the one that planned the sweep."""
    if code_digest(model) != code:
        raise ClusterError(f"Its copy of {model} differs from ours. Update it, and restart the worker.")


@dataclass(frozen=True)
class Run:
    """One variant with one seed, and all that a worker needs to replay it."""

    variant: Variant
    seed: int
    options: dict[str, Any]  # The engine's, which all runs share.
    events: EventFile
    code: str

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.seed}"

    @cached_property
    def folder(self) -> Path:
        """Named by a digest of all that affects the result, so that only an identical run is ever resumed."""
        log, model, settings = self.events, self.variant.model, self.variant.effective
        parts = [log.digest, log.time_unit, self.options, model, settings, self.code, self.seed]
        digest = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
        return log.path.parent / f"_run-{digest[:24]}"

    def finished(self) -> Outcome | None:
        """The saved outcome, if the run has ended before."""
        with suppress(FileNotFoundError, ValueError):
            outcome: Outcome = json.loads((self.folder / "result.json").read_bytes())
            return outcome
        return None


def perform(run: Run) -> Outcome:
    """Take a run to its end. An error is returned as its outcome, so that the other runs go on."""
    try:
        _check_wanted(run)
        check_code(run.variant.model, run.code)
        run.folder.mkdir(exist_ok=True)
        # A worker that was given up for lost, or whose sweep was stopped, may still be at it.
        with FileLock(run.folder / "lock", timeout=_LOCK_TIMEOUT):
            if (outcome := run.finished()) is None:
                content = json.dumps(outcome := _replay(run)).encode()
                disk.write(run.folder / "result.part", lambda file: file.write(content))
                disk.rename(run.folder / "result.part", run.folder / "result.json")
            shutil.rmtree(run.folder / "state", ignore_errors=True)
            return outcome
    except Timeout:
        return {"error": f"Another process has held {run.folder} for {_LOCK_TIMEOUT} s. Stop it, and rerun."}
    except StreamtempError as error:
        return {"error": str(error)}
    except (Exception, SystemExit) as error:
        return {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}


def _replay(run: Run) -> Outcome:
    model, policy = run.variant.model, CheckpointPolicy()
    settings, state = run.variant.settings, run.folder / "state"
    with Engine(**run.options, model=model, settings=settings, seed=run.seed, state=state) as engine:
        before = engine.position or {"events": 0, "learn_seconds": 0, "score_seconds": 0}

        def costs() -> dict[str, float]:
            return {name: cost + before.get(name, 0) for name, cost in engine.costs()[model].items()}

        for batch in run.events.batches(before["events"]):
            engine.feed(batch)
            if policy.due():
                with policy.timed():
                    engine.checkpoint(costs() | {"state_bytes": 0, "events": batch.position})
            _check_wanted(run)
        engine.flush()
        engine.close(commit=False)
        return engine.status() | {"costs": costs(), "resumed_at": before["events"]}


def _check_wanted(run: Run) -> None:
    """Dask cannot stop a task that has begun, so a sweep stops its runs by removing the event file."""
    if not run.events.path.exists():
        raise StateError(f"The worker cannot see {run.events.path}. All machines must share that folder.")
