"""Push events in, ask questions, commit checkpoints."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from streamtemp.cluster.shards import Shards
from streamtemp.engine import persistence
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
from streamtemp.windows.buffer import EventBuffer
from streamtemp.windows.windower import StreamClock

_HALF_WAY = "A window failed half way, so this engine has stopped. Open its last checkpoint again."


class Engine(LinkQueries, VectorQueries):
    """Cuts a stream of events into windows, scores each window before learning it, and answers queries.

    One thread at a time writes, and any number may ask meanwhile.

    Parameters
    ----------
    window
        How the stream is cut: a length such as "1d" or "15min", a number for plain steps, or "5000events".
    model
        A built-in model's name, "package.module:Class", or a subclass of `Model`.
    settings
        The model's settings, such as {"embedding.dim": 128}.
    bipartite
        Whether sources and destinations are two kinds of thing, with separate ids.
    undirected
        Whether a link holds both ways.
    lateness
        How long a window stays open past its end, such as "5min".
    time_unit
        What numeric times count: "s", "ms", "us" or "ns". By default it is inferred from their size.
    seed
        Seeds every random draw.
    max_nodes
        Past this many nodes, the longest idle are dropped. By default the saved limit, or 10 million.
    rivals
        Further models to learn and score beside the first, by name, each with its settings.
    cuts
        The times, in microseconds, at which to cut the stream, in place of a regular window.
    state
        A directory for checkpoints. If it holds one, the engine continues from it.
    read_only
        Open `state` for queries only, which is possible while another process writes it.
    cluster
        The address of a Dask scheduler, whose workers then hold the nodes until the engine is closed.

    Raises
    ------
    SettingsError
        If an argument is invalid, or differs from the one saved in `state`.
    StateError
        If `state` is damaged, cannot be written, or has another writer.

    Examples
    --------
    >>> engine = Engine(window="1d", model="recency")
    >>> engine.push(["ann", "ann"], ["bob", "cy"], [0, 60])
    []
    >>> [report.events for report in engine.flush()]
    [2]
    >>> [node for node, score in engine.recommend("ann")]
    ['cy', 'bob']
    """

    _shards: Shards | None = None
    _frozen_by: int | None = None  # The thread that is inside `frozen`.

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
        given: dict[str, Any] = {"window": window, "model": name, "settings": settings, "rivals": rivals}
        given |= {"bipartite": bipartite, "undirected": undirected, "lateness": lateness, "cuts": cuts}
        given |= {"time_unit": time_unit, "seed": seed, "max_nodes": max_nodes}
        config: Config = checked(Config, {key: value for key, value in given.items() if value is not None})
        self._start(config, {} if isinstance(model, str) else {name: model})
        self._refusal = "This engine is read-only." if read_only else ""
        folder = None if state is None else Path(state)
        self._directory = StateDirectory(folder, read_only) if folder else None
        try:
            if cluster is not None:
                refuse_unshardable(self._learner.models)
                self._shards = Shards(cluster, config.bipartite, folder, read_only)
                self._learner = Learner(config, self._classes, self._shards)
            if self._directory:
                persistence.resume(self._learner, self._directory, given)
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, state: str | os.PathLike[str], read_only: bool = False, **changes: Any) -> Self:
        """Continue a saved state with the arguments that it was made with.

        Parameters
        ----------
        state
            The state directory.
        read_only
            Open it for queries only. A reader takes no lock, and sees a replay's last window as closed.
        **changes
            Arguments of `Engine`. Only `max_nodes`, `cluster` and a model's device may differ from the saved ones.

        Raises
        ------
        StateError
            If there is no sound checkpoint, or if another writer has the directory.
        SettingsError
            If a change would alter the results.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with Engine("1h", "recency", state=folder) as engine:
        ...         engine.checkpoint()
        ...     Engine.open(folder, read_only=True).config.window
        '1h'
        """
        saved = saved_config(Path(state))
        if saved is None:
            raise StateError(f"There is no checkpoint in {state}.")
        return cls(**with_changes(saved, changes), state=state, read_only=read_only)

    def push(self, src: Any, dst: Any, time: Any, weight: Any = None) -> list[WindowReport]:
        """Add one event, or columns of events, and learn every window that they close.

        A row with a missing id or time, or an unusable weight, is counted and kept in `rejects`.

        Parameters
        ----------
        src, dst
            Ids: text or integers. Each argument is one value, or a list, array or series.
        time
            Numbers, datetimes or ISO 8601 text.
        weight
            Positive numbers. By default every event weighs 1.

        Returns
        -------
        list of WindowReport
            One for each window that closed.

        Raises
        ------
        InputError
            If a column has the wrong kind or length. Nothing of the call is taken.
        StateError
            If the engine is read-only, closed or finished. This holds for every call that writes.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> engine.push("ann", ["bob", "cy"], [0, 60])
        []
        >>> [report.events for report in engine.push("bob", "cy", [3600, 3601, 3602, 3603])]
        [2]
        """
        buffer = self._learner.buffer
        if weight is None and self._frozen_by is None:
            with self._writing, self._learner.lock:
                if not self._refusal and buffer.take_single(src, dst, time):
                    return []
        with self._changing():
            return self.feed(buffer.sift(src, dst, time, weight))

    def push_table(
        self, frame: Any, src: str = "src", dst: str = "dst", time: str = "time", weight: str | None = None
    ) -> list[WindowReport]:
        """Add the rows of a table, as `push` does.

        Parameters
        ----------
        frame
            An Arrow, pandas or polars table.
        src, dst, time, weight
            The names of its columns.

        Returns
        -------
        list of WindowReport
            One for each window that closed.

        Raises
        ------
        InputError
            If a column is absent, or of the wrong kind.

        Examples
        --------
        >>> engine, table = Engine("1h", "recency"), pa.table({"user": [1], "item": [7], "time": [60]})
        >>> engine.push_table(table, src="user", dst="item")
        []
        """
        present = frame.column_names if hasattr(frame, "column_names") else getattr(frame, "columns", frame)
        names = [src, dst, time] if weight is None else [src, dst, time, weight]
        if absent := [name for name in names if name not in present]:
            listed = ", ".join(map(str, present))
            raise InputError(f"The table has no column {absent[0]!r}. It has: {listed}.")
        return self.push(*(frame[name] for name in names))

    def feed(
        self, batch: SourceBatch, on_window: Callable[[WindowReport], None] | None = None
    ) -> list[WindowReport]:
        """Add what a `Source` has read, and learn every window that it closes.

        Parameters
        ----------
        batch
            The result of `Source.read`.
        on_window
            Called with each window's report as soon as the window is learned. The whole batch has been taken by
            then, so it may call `checkpoint(batch.position)`. If it raises, the exception passes to the caller,
            and the next call that adds events or closes windows learns those that remain.

        Returns
        -------
        list of WindowReport
            One for each window that closed.

        Examples
        --------
        >>> import numpy as np
        >>> from streamtemp.ingest.events import EventBatch
        >>> events = EventBatch(pa.array(["ann"]), pa.array(["bob"]), time=np.array([60_000_000]))
        >>> Engine("1h", "recency").feed(SourceBatch(events, position={"line": 1}))
        []
        """
        if self._learner.sealed and len(batch.events):
            raise StateError(f"A state cut into {self.config.window} cannot take further events.")
        return self._apply(lambda buffer: buffer.take(batch), on_window)

    def advance(self, time: Any) -> list[WindowReport]:
        """Close and learn every window that ends at or before a time, and return their reports.

        Raises
        ------
        InputError
            If `time` is not one time in the stream's own form.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> engine.push("ann", "bob", 60), engine.advance(3599), len(engine.advance(3600))
        ([], [], 1)
        """
        return self._apply(lambda buffer: buffer.windower.advance(buffer.validator.moment(time)))

    def flush(self) -> list[WindowReport]:
        """Close and learn every open window, and return their reports. Later events for them will be late.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> engine.push("ann", "bob", 60), len(engine.flush()), engine.knows("ann")
        ([], 1, True)
        """
        return self._apply(lambda buffer: buffer.windower.close_open())

    def close_idle(self, trusted_until: int = EARLIEST) -> list[WindowReport]:
        """Close and learn the open windows of a stream that has fallen silent, and return their reports.

        Unlike `flush`, this leaves events pending whose time is far ahead of the stream and not yet confirmed,
        unless they lie before `trusted_until`, in microseconds since 1970.
        """
        return self._apply(lambda buffer: buffer.windower.close_open(trusted_until))

    def forget(self, node: Id, side: Side = None) -> bool:
        """Remove a node, with its pairs and pending events, from memory and from the state directory.

        Parameters
        ----------
        node
            Its id.
        side
            "src" or "dst". It is needed only if both sides of a bipartite network have the id.

        Returns
        -------
        bool
            Whether the node was there.

        Raises
        ------
        InputError
            If the id is on both sides and `side` is not given.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> engine.push("ann", "bob", 60), engine.forget("ann"), engine.forget("ann")
        ([], True, False)
        """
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
        """Commit everything pushed so far, open windows included, to the state directory.

        Parameters
        ----------
        position
            Any JSON value that says how far the caller has read its input. It is committed together with the
            events, and is `engine.position` after the state is opened again.

        Raises
        ------
        StateError
            If there is no state directory, or it cannot be written. The last checkpoint stays intact.
        InputError
            If the position is not made of JSON values.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder, Engine("1h", "recency", state=folder) as engine:
        ...     engine.checkpoint({"offset": 1500})
        ...     Engine.open(folder, read_only=True).position
        {'offset': 1500}
        """
        with self._changing():
            if self._directory is None:
                raise StateError("This engine has nowhere to keep a checkpoint: give it a state directory.")
            persistence.save(self._learner, self._directory, position)

    def finish(self, position: Any = None) -> list[WindowReport]:
        """End a replay, and return the reports of its last windows. The engine then only answers queries.

        It commits twice: with the last windows still open, which is where a later writer continues, and with
        them closed, which is what readers see. `position` is as for `checkpoint`.
        """
        with self._changing():
            self._learner.sealed = self.config.cuts is not None
            if self._directory:
                self.checkpoint(position)
            self._learner.settled = self._learner.network.windows
            reports = self.flush()
            if self._directory:
                persistence.save(self._learner, self._directory, position, flushed=True)
            self._refusal = "This engine has finished. Open its state again to go on."
            return reports

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Let several queries see the same state. Other threads wait meanwhile, so keep the block short.

        Raises
        ------
        StateError
            From a call in the block that writes, copies or closes the engine while another thread is writing.
            Each would otherwise wait for the other.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> with engine.frozen():
        ...     engine.status()["nodes"] == len(engine.nodes())
        True
        """
        with self._learner.lock:
            outer, self._frozen_by = self._frozen_by, threading.get_ident()
            try:
                yield
            finally:
                self._frozen_by = outer

    @property
    def config(self) -> Config:
        """The arguments that affect this engine's results."""
        return self._learner.config

    @property
    def position(self) -> Any:
        """The position of the last checkpoint, or None."""
        return self._directory.manifest.position if self._directory and self._directory.manifest else None

    @property
    def settled_windows(self) -> int:
        """The number of windows that are closed for good. Those that ended a replay reopen if the stream goes on."""
        return self._learner.network.windows if self._learner.settled is None else self._learner.settled

    @property
    def checkpoint_time(self) -> float | None:
        """When the last checkpoint was made, in seconds since 1970, or None."""
        return self._directory.manifest.time if self._directory and self._directory.manifest else None

    @property
    def clock(self) -> StreamClock:
        """The stream's latest accepted time, and the times of the events that wait to be confirmed."""
        with self._learner.lock:
            return self._learner.buffer.windower.clock

    def status(self) -> dict[str, Any]:
        """Counts and scores so far, as `streamtemp status --json` prints them.

        Returns
        -------
        dict
            `events` counts the rows `read`, which are `learned`, `pending`, `skipped` or `rejected`, and those
            that were `late`. `metrics` has each model's mean scores. The rest are totals over all windows.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> _ = engine.push(["ann", None], "bob", 60)
        >>> engine.status()["events"]
        {'read': 2, 'learned': 0, 'pending': 1, 'skipped': 0, 'rejected': 1, 'late': 0}
        """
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
        """An Arrow table with a row for each closed window and model: the fields of `WindowReport`, and the scores.

        Without a state directory, at least the last 100,000 rows are kept.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> _ = engine.push("ann", "bob", 60), engine.flush()
        >>> engine.metrics().select(["window", "model", "events"]).to_pylist()[0]
        {'window': 1, 'model': 'recency', 'events': 1}
        """
        return in_own_time(self._table("metrics"), self._learner.buffer.validator.own_unit)

    def costs(self) -> dict[str, dict[str, float]]:
        """For each model: the seconds spent learning and scoring since this engine was opened, and its size.

        On a cluster the size is NaN, since most of the state is on the workers.

        Examples
        --------
        >>> sorted(Engine("1h", "recency").costs()["recency"])
        ['learn_seconds', 'score_seconds', 'state_bytes']
        """
        with self._learner.lock:
            unknown = {"state_bytes": math.nan} if self._shards else {}
            return {name: model.costs() | unknown for name, model in self._learner.metered.items()}

    def traffic(self) -> dict[str, int]:
        """On a cluster: the number of `shards`, and the bytes sent to and from the `client` and among `workers`."""
        return self._shards.traffic() if self._shards else {"shards": 0, "client": 0, "workers": 0}

    def rejects(self) -> pa.Table:
        """An Arrow table of the unusable rows, with the columns `file`, `line`, `reason` and `text`.

        Without a state directory, at least the last 100,000 rows are kept.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> _ = engine.push(["ann", None], "bob", 60)
        >>> engine.rejects().select(["line", "reason"]).to_pylist()
        [{'line': 2, 'reason': 'the source is missing'}]
        """
        return self._table("rejects")

    def parse_id(self, text: str) -> Id:
        """The id that some typed text stands for: an integer if this stream's ids are, and otherwise the text.

        Raises
        ------
        InputError
            If the ids are integers and the text is not one.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> engine.push(1, 2, 60), engine.parse_id("2")
        ([], 2)
        """
        if self._learner.buffer.validator.id_type != pa.int64():
            return text
        try:
            return int(text)
        except ValueError:
            raise InputError(f"The ids here are integers, and {text!r} is not one.") from None

    def close(self) -> None:
        """Release the state directory and any cluster. What came after the last checkpoint is not committed."""
        with self._exclusive():
            self._refusal = "This engine is closed."
            if self._shards:
                self._shards.close()
            if self._directory:
                self._directory.close()

    def __getstate__(self) -> dict[str, Any]:
        """Lets an engine be copied, as River does with estimators. A copy has no state directory."""
        if self._shards:
            raise StateError("An engine on a cluster cannot be copied. Make a checkpoint, and open that.")
        with self._exclusive(), self._learner.lock:
            state = self._learner.state() | {"journal": self._learner.output_rows.state()}
            return {"config": self.config, "classes": self._classes, "state": deepcopy(state)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._start(saved["config"], saved["classes"])
        self._refusal, self._directory = "", None
        persistence.restore(self._learner, saved["state"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, config: Config, classes: dict[str, type[Model]]) -> None:
        self._classes, self._learner = classes, Learner(config, classes)
        self._writing = threading.RLock()

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Be the only writer. The order of the locks is `_writing`, then the learner's, which queries take.

        A thread in `frozen` already has the second, so it may take the first only if that is free.
        """
        if not self._writing.acquire(blocking=self._frozen_by != threading.get_ident()):
            raise StateError(
                "Another thread is writing, and waits for frozen() to end. Make this call after it."
            )
        try:
            yield
        finally:
            self._writing.release()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._exclusive():
            if self._refusal:
                raise StateError(self._refusal)
            with self._learner.lock:
                self._learner.buffer.settle()
            yield
            self._learner.buffer.expect_singles()

    def _apply(
        self, change: Callable[[EventBuffer], None], on_window: Callable[[WindowReport], None] | None = None
    ) -> list[WindowReport]:
        """Change the buffer of pending events, and then learn every window that has closed."""
        learner, reports = self._learner, list[WindowReport]()
        with self._changing(), ExitStack() as stack:
            with learner.lock:
                change(learner.buffer)
            while not self._refusal and (window := learner.buffer.windower.next_closed()):
                if not reports:  # Limiting BLAS anew for each would be a tenth of a small window's cost.
                    stack.enter_context(serial_blas())
                self._refusal = _HALF_WAY  # If learning fails, what is in memory must never be committed.
                reports.append(learner.learn(window))
                self._refusal = ""
                if on_window:
                    on_window(reports[-1])
            if self._directory is None:
                with learner.lock:
                    learner.output_rows.trim()
        return reports

    def _table(self, name: str) -> pa.Table:
        with self._learner.lock:
            output_rows = self._learner.output_rows
            output, latest = output_rows.stored.get(name), output_rows.table(name)
        if not (output and self._directory):
            return latest
        return pa.concat_tables([outputs.read(self._directory.folder, output), latest])
