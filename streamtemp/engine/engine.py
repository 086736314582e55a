"""Push events in, ask questions, commit checkpoints."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import chain
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from streamtemp.cluster.shards import Shards
from streamtemp.engine import archive
from streamtemp.engine.config import DEFAULT_MODEL, Config, refuse_unshardable, with_changes
from streamtemp.engine.forgetting import forget_in_memory, forget_on_disk, sides_holding
from streamtemp.engine.learner import Learner
from streamtemp.engine.queries import Id, Side, ends_of
from streamtemp.engine.recommending import LinkQueries
from streamtemp.engine.reports import WindowReport, in_own_time
from streamtemp.engine.vectors import VectorQueries
from streamtemp.errors import InputError, StateError
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.times import EARLIEST, TimeUnit
from streamtemp.models.model import Model
from streamtemp.models.settings import checked
from streamtemp.numeric.threads import serial_blas
from streamtemp.store import outputs
from streamtemp.store.directory import StateDirectory
from streamtemp.store.manifest import saved_config
from streamtemp.windows.windower import StreamClock


class Engine(LinkQueries, VectorQueries):
    """Cuts a stream of events into windows, and scores each before its model learns it.

    >>> engine = Engine(window="1d", model="recency")
    >>> engine.push(["ann", "ann"], ["bob", "cy"], [0, 60])
    []
    >>> [report.events for report in engine.flush()]
    [2]
    >>> [node for node, score in engine.recommend("ann")]
    ['cy', 'bob']

    With `state`, it continues from that directory's last checkpoint, and commits only on `checkpoint`.
    With `cluster`, the address of a Dask scheduler, it keeps the nodes on that cluster's workers until it is closed.
    """

    def __init__(
        self,
        window: str | int = "1d",
        model: str | type[Model] = DEFAULT_MODEL,
        *,
        settings: Mapping[str, Any] | None = None,
        bipartite: bool = False,
        undirected: bool = False,
        lateness: str | int = "0",
        time_unit: TimeUnit | None = None,
        seed: int = 0,
        max_nodes: int | None = None,
        rivals: Mapping[str, Mapping[str, Any]] | None = None,
        cuts: Sequence[int] | None = None,
        state: str | os.PathLike[str] | None = None,
        read_only: bool = False,
        cluster: str | None = None,
    ) -> None:
        name = model if isinstance(model, str) else f"{model.__module__}:{model.__qualname__}"
        given: dict[str, Any] = {
            "window": window,
            "model": name,
            "settings": settings,
            "bipartite": bipartite,
        }
        given |= {"undirected": undirected, "lateness": lateness, "time_unit": time_unit, "seed": seed}
        given |= {"max_nodes": max_nodes, "rivals": rivals, "cuts": cuts}
        config: Config = checked(Config, {key: value for key, value in given.items() if value is not None})
        self._classes = {} if isinstance(model, str) else {name: model}
        self._learner = Learner(config, self._classes)
        self._writing = threading.RLock()
        self._refusal = "This engine is read-only." if read_only else ""
        self._directory = None if state is None else StateDirectory(Path(state), read_only)
        self._shards: Shards | None = None
        try:
            if cluster is not None:
                refuse_unshardable(self._learner.models)
                self._shards = Shards(
                    cluster, config.bipartite, None if state is None else Path(state), read_only
                )
                self._learner = Learner(config, self._classes, self._shards)
            if self._directory:
                archive.resume(self._learner, self._directory, given)
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, state: str | os.PathLike[str], read_only: bool = False, **changes: Any) -> Self:
        """Continue a state with its own settings. Any that are given here must agree with them.

        A reader needs no lock, and sees the last checkpoint; after a replay, with its last window closed.
        """
        saved = saved_config(Path(state))
        if saved is None:
            raise StateError(f"There is no checkpoint in {state}.")
        return cls(**with_changes(saved, changes), state=state, read_only=read_only)

    def push(self, src: Any, dst: Any, time: Any, weight: Any = None) -> list[WindowReport]:
        """Add one event, or columns of them. Returns the reports of the windows that closed."""
        buffer = self._learner.buffer
        with self._writing:
            if weight is None and not self._refusal:
                with self._learner.lock:
                    if buffer.take_single(src, dst, time):
                        return []
            return self.feed(buffer.sift(src, dst, time, weight))

    def push_table(
        self, frame: Any, src: str = "src", dst: str = "dst", time: str = "time", weight: str | None = None
    ) -> list[WindowReport]:
        """Add the rows of an Arrow, pandas or polars table."""
        present = list(
            frame.column_names if hasattr(frame, "column_names") else getattr(frame, "columns", frame)
        )
        names = [src, dst, time] if weight is None else [src, dst, time, weight]
        if absent := [name for name in names if name not in present]:
            raise InputError(
                f"The table has no column {absent[0]!r}. It has: {', '.join(map(str, present))}."
            )
        return self.push(*(frame[name] for name in names))

    def feed(
        self, batch: SourceBatch, on_window: Callable[[WindowReport], None] | None = None
    ) -> list[WindowReport]:
        """Add what a source has read. `on_window` is told of each window as soon as it is learned."""
        with self._changing():
            if self._learner.sealed and len(batch.events):
                raise StateError(
                    f"A state cut into {self._learner.config.window} cannot take further events."
                )
            with self._learner.lock:
                self._learner.buffer.take(batch)
            return self._learn_closed(on_window)

    def advance(self, time: Any) -> list[WindowReport]:
        """Close every window that ends at or before this time."""
        with self._changing():
            with self._learner.lock:
                self._learner.buffer.windower.advance(self._learner.buffer.validator.moment(time))
            return self._learn_closed()

    def flush(self) -> list[WindowReport]:
        """Close what is open, for good: an event that comes later for those windows is late."""
        with self._changing():
            with self._learner.lock:
                self._learner.buffer.windower.close_open()
            return self._learn_closed()

    def close_idle(self, trusted_until: int = EARLIEST) -> list[WindowReport]:
        """Close the open windows of a quiet stream. Doubtful events from these microseconds on keep waiting."""
        with self._changing():
            with self._learner.lock:
                self._learner.buffer.windower.close_open(trusted_until)
            return self._learn_closed()

    def forget(self, node: Id, side: Side = None) -> bool:
        """Remove a node from memory and from every file in the state directory. Says whether it was there."""
        learner = self._learner
        with self._changing():
            ids, ends = self._ids([node]), ends_of(side, learner.network.bipartite)
            holding = sides_holding(learner, ids, ends)
            if len(holding) > 1:
                raise InputError(f"{node!r} is on both sides: say which, src or dst.")
            for end in holding or ends:
                with learner.lock:
                    forget_in_memory(learner, ids, end)
                if self._directory:
                    forget_on_disk(learner, self._classes, self._directory, ids, end)
            return bool(holding)

    def checkpoint(self, position: Any = None) -> None:
        """Commit everything pushed so far, together with the caller's position in its own input."""
        with self._changing():
            if self._directory is None:
                raise StateError("This engine has nowhere to keep a checkpoint: give it a state directory.")
            archive.save(self._learner, self._directory, position)

    def finish(self, position: Any = None) -> list[WindowReport]:
        """End a replay: commit a point to resume from, then flush, and commit that for readers alone."""
        with self._changing():
            self._learner.sealed = self._learner.config.cuts is not None
            if self._directory:
                self.checkpoint(position)
            self._learner.settled = self._learner.network.windows
            reports = self.flush()
            if self._directory:
                archive.save(self._learner, self._directory, position, flushed=True)
            self._refusal = "This engine has finished. Open its state again to go on."
            return reports

    @property
    def config(self) -> Config:
        """The arguments that affect this engine's results."""
        return self._learner.config

    @property
    def position(self) -> Any:
        """What the last checkpoint was given, or None."""
        return self._directory.manifest.position if self._directory and self._directory.manifest else None

    @property
    def settled_windows(self) -> int:
        """How many windows are closed for good. Those that ended a replay are learned again if it goes on."""
        return self._learner.network.windows if self._learner.settled is None else self._learner.settled

    @property
    def checkpoint_time(self) -> float | None:
        """When the last checkpoint was made, in seconds since 1970."""
        return self._directory.manifest.time if self._directory and self._directory.manifest else None

    @property
    def clock(self) -> StreamClock:
        """How far the stream has come, and which times are still in doubt."""
        with self._learner.lock:
            return self._learner.buffer.windower.clock

    def status(self) -> dict[str, Any]:
        """What became of the events, and how every model has scored so far."""
        learner = self._learner
        with learner.lock:
            return {
                "model": learner.config.model,
                "window": learner.config.window,
                "events": learner.buffer.counts(),
                "nodes": learner.network.nodes.count,
                "windows": learner.network.windows,
                **learner.totals,
                **learner.health,
                "metrics": learner.scoreboard.means(),
            }

    def metrics(self) -> pa.Table:
        """A row for each window and model."""
        return in_own_time(self._table("metrics"), self._learner.buffer.validator.own_unit)

    def costs(self) -> dict[str, dict[str, float]]:
        """Each model's seconds of learning and of scoring since this engine was opened, and its state's bytes."""
        with self._writing:
            unknown = {"state_bytes": math.nan} if self._shards else {}  # Most of them are elsewhere.
            return {name: model.costs() | unknown for name, model in self._learner.metered.items()}

    def traffic(self) -> dict[str, int]:
        """The `shards` on a cluster, and the bytes that have gone between them and the `client` or among `workers`."""
        return self._shards.traffic() if self._shards else {"shards": 0, "client": 0, "workers": 0}

    def rejects(self) -> pa.Table:
        """Each unusable row, with its file, line and reason."""
        return self._table("rejects")

    def parse_id(self, text: str) -> Id:
        """The id that a user means by some text, as on a command line: an integer, if the ids here are."""
        if self._learner.buffer.validator.id_type != pa.int64():
            return text
        try:
            return int(text)
        except ValueError:
            raise InputError(f"The ids here are integers, and {text!r} is not one.") from None

    def close(self) -> None:
        """Let another writer in. Nothing is committed: what came after the last checkpoint is not kept."""
        with self._writing:
            self._refusal = "This engine is closed."
            if self._shards:
                self._shards.close()
            if self._directory:
                self._directory.close()

    def __getstate__(self) -> dict[str, Any]:
        """Lets an engine be copied, as River does with estimators. A copy has no state directory."""
        if self._shards:
            raise StateError("An engine on a cluster cannot be copied. Make a checkpoint, and open that.")
        with self._writing:
            learner = self._learner
            state = learner.state() | {"journal": learner.output_rows.state()}
            return {"config": learner.config, "classes": self._classes, "state": deepcopy(state)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._classes, self._learner = saved["classes"], Learner(saved["config"], saved["classes"])
        self._writing, self._refusal, self._directory = threading.RLock(), "", None
        self._shards = None
        archive.restore(self._learner, saved["state"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._writing:
            if self._refusal:
                raise StateError(self._refusal)
            with self._learner.lock:
                self._learner.buffer.settle()
            yield
            self._learner.buffer.expect_singles()

    def _learn_closed(self, on_window: Callable[[WindowReport], None] | None = None) -> list[WindowReport]:
        reports = []
        # Should a window fail half way, what is in memory must never reach a checkpoint.
        self._refusal = (
            "A window failed half way, so this engine has stopped. Open its last checkpoint again."
        )
        windows = iter(self._learner.buffer.windower.next_closed, None)
        if first := next(windows, None):
            with serial_blas():  # Taking hold of BLAS anew would be a tenth of a small window's cost.
                for window in chain([first], windows):
                    reports.append(self._learner.learn(window))
                    if on_window:
                        on_window(reports[-1])
        self._refusal = ""
        if self._directory is None:
            with self._learner.lock:
                self._learner.output_rows.trim()
        return reports

    def _table(self, name: str) -> pa.Table:
        with self._learner.lock:
            output_rows = self._learner.output_rows
            output, latest = output_rows.stored.get(name), output_rows.table(name)
        if not (output and self._directory):
            return latest
        return pa.concat_tables([outputs.read(self._directory.folder, output), latest])
