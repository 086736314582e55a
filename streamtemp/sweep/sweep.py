"""Plan a sweep's runs, and keep their checkpoints and results in a folder so that it can be resumed."""

import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from streamtemp.cluster.scheduler import check_shared, connect
from streamtemp.engine.engine import Engine
from streamtemp.errors import StateError
from streamtemp.ingest.source import Source
from streamtemp.store.manifest import generations
from streamtemp.sweep.event_file import EventFile
from streamtemp.sweep.grid import Variant
from streamtemp.sweep.run import Outcome, Run, code_digest
from streamtemp.sweep.workers import on_cluster, on_processes

# A folder of logs is read without the names that start with a dot or an underscore, so a sweep's all do.
SCRATCH = Path(".streamtemp-sweep")


class Sweep:
    """Holds the sweep's folder while open. Call `plan`, then iterate over `perform`.

    Without a `state` it works in SCRATCH, and leaves nothing there once every run has succeeded.
    """

    def __init__(
        self, state: Path | None = None, cluster: str | None = None, jobs: int | None = None
    ) -> None:
        self.folder, self._keep, self._jobs = (state or SCRATCH).absolute(), state is not None, jobs
        self.runs: list[Run] = []
        self.outcomes: dict[Path, Outcome] = {}
        with ExitStack() as stack:
            self._client = None if cluster is None else stack.enter_context(closing(connect(cluster)))
            stack.enter_context(self._lock())
            stack.callback(self._remove_scratch)
            self._remove_event_files()  # One that a killed sweep left still keeps its runs going.
            stack.callback(self._remove_event_files)
            if self._client:
                check_shared(self._client, self.folder)
            self._stack = stack.pop_all()

    def plan(
        self, source: Source, variants: Sequence[Variant], seeds: Sequence[int], options: Mapping[str, Any]
    ) -> EventFile:
        """Read the log, and find which runs have been finished before. The options are the engine's."""
        events = EventFile.write(source, self.folder / f"_events-{uuid.uuid4().hex}.arrows")
        # A window that does not suit this log is refused here, and not once in every run.
        Engine(**options, model="edgebank").feed(next(events.batches()))
        self.runs = [
            Run(variant, seed, dict(options), events, code_digest(variant.model))
            for seed in seeds
            for variant in variants
        ]
        self.outcomes = {run.folder: outcome for run in self.runs if (outcome := run.finished())}
        return events

    def perform(self) -> Iterator[tuple[Run, Outcome]]:
        """Each of the remaining runs, as it ends."""
        runs = [run for run in self.runs if run.folder not in self.outcomes]
        outcomes = on_cluster(runs, self._client) if self._client else on_processes(runs, self._jobs)
        for run, outcome in self._stack.enter_context(closing(outcomes)):
            self.outcomes[run.folder] = outcome
            yield run, outcome

    @property
    def succeeded(self) -> int:
        return sum("error" not in outcome for outcome in self.outcomes.values())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, fault: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            if not (self._keep or fault) and self.succeeded == len(self.runs):
                for run in self.runs:
                    shutil.rmtree(run.folder, ignore_errors=True)

    def _lock(self) -> Any:
        if generations(self.folder):
            raise StateError(f"{self.folder} holds a replay's state. Give the sweep a --state of its own.")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            return FileLock(self.folder / "sweep.lock", blocking=False).acquire()
        except Timeout:
            raise StateError(f"Another sweep is using {self.folder}. Give another --state.") from None
        except OSError as error:
            raise StateError(f"Cannot use {self.folder}: {error.strerror}. Give another --state.") from error

    def _remove_event_files(self) -> None:
        for path in self.folder.glob(f"_events-{'?' * 32}.arrows"):
            path.unlink()

    def _remove_scratch(self) -> None:
        if not self._keep and not any(self.folder.glob("_run-*")):
            with suppress(OSError):
                (self.folder / "sweep.lock").unlink(missing_ok=True)
                self.folder.rmdir()
