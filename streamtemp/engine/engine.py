"""Push events in, ask questions, commit checkpoints."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from streamtemp.cluster.shards import Shards
from streamtemp.engine.alerts import AlertQueries
from streamtemp.engine.audiences import AudienceQueries
from streamtemp.engine.catalog_access import CatalogAccess
from streamtemp.engine.config import (
    DEFAULT_MODEL,
    Config,
    refuse_unshardable,
    with_changes,
    with_saved_embedding,
)
from streamtemp.engine.correcting import CorrectingCalls
from streamtemp.engine.forgetting import forget_in_memory, forget_on_disk, identities, sides_holding
from streamtemp.engine.learner import Learner
from streamtemp.engine.movers import MoverQueries
from streamtemp.engine.queries import Id, IfFree, Side, ends_of
from streamtemp.engine.recommendation_tables import recommendation_tables
from streamtemp.engine.recommending import LinkQueries
from streamtemp.engine.reports import SCHEMAS, WITHOUT_STATE, WindowReport, in_own_time
from streamtemp.engine.status import Status
from streamtemp.engine.vectors import VectorQueries
from streamtemp.engine.writer import Writer
from streamtemp.errors import InputError, StateError
from streamtemp.ingest.frames import frame_columns
from streamtemp.ingest.kinds import Weights
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.times import EARLIEST, TimeUnit
from streamtemp.models.model import Model
from streamtemp.models.settings import checked
from streamtemp.store import outputs
from streamtemp.store.directory import StateDirectory
from streamtemp.store.manifest import saved_config
from streamtemp.windows.corrections import MERGE, RETRACT
from streamtemp.windows.windower import StreamClock

_TEXT_OR_UNKNOWN = pa.string(), None


class Engine(LinkQueries, VectorQueries, AudienceQueries, CorrectingCalls, AlertQueries, MoverQueries):
    """Cuts a stream of events into windows, scores each window before learning it, and answers queries.

    One thread at a time writes, and any number may ask meanwhile. A forked child may only ask.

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
    max_memory
        Bytes, or a size such as "8G". Near it, the idlest nodes and oldest pairs are dropped, and a very large
        window is learned in parts. By default the saved limit, or four fifths of the machine's or container's memory.
    surprises
        Whether to score how unexpected each event is, and raise alerts. See `WindowReport.surprises` and `alerts`.
    alerts_per_day
        The most alerts in any day of the stream's time. By default the saved budget, or 10.
    rivals
        Further models to learn and score beside the first, by name, each with its settings.
    cuts
        The times, in microseconds, at which to cut the stream, in place of a regular window.
    state
        A directory for checkpoints. If it holds one, the engine continues from it. See `checkpoint` and `close`.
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
        max_memory: int | str | None = None,
        surprises: bool | None = None,
        alerts_per_day: float | None = None,
        rivals: Mapping[str, Mapping[str, Any]] | None = None,
        cuts: Sequence[int] | None = None,
        state: str | os.PathLike[str] | None = None,
        read_only: bool = False,
        cluster: str | None = None,
    ) -> None:
        name = model if isinstance(model, str) else f"{model.__module__}:{model.__qualname__}"
        given: dict[str, Any] = {"window": window, "model": name, "settings": settings, "rivals": rivals}
        given |= {"bipartite": bipartite, "undirected": undirected, "lateness": lateness, "cuts": cuts}
        given |= {"time_unit": time_unit, "seed": seed, "max_nodes": max_nodes, "max_memory": max_memory}
        given |= {"surprises": surprises, "alerts_per_day": alerts_per_day}
        config: Config = checked(Config, {key: value for key, value in given.items() if value is not None})
        self._classes = {} if isinstance(model, str) else {name: model}
        folder = None if state is None else Path(state)
        if folder and (saved := saved_config(folder)):
            config = with_saved_embedding(config, saved)
        self._learner = Learner(config, self._classes)
        with ExitStack() as undo:
            self._directory = (
                undo.enter_context(closing(StateDirectory(folder, read_only))) if folder else None
            )
            if cluster is not None:
                refuse_unshardable(self._learner.models)
                shards = undo.enter_context(closing(Shards(cluster, config.bipartite, folder, read_only)))
                self._learner = Learner(config, self._classes, shards)
            self._writer = Writer(self._learner, self._directory)
            self._writer.refusal = "This engine is read-only." if read_only else ""
            if self._writer.persistence:
                self._writer.persistence.resume(given)
            undo.pop_all()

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
            Arguments of `Engine`. Only `max_nodes`, `max_memory`, `surprises`, `alerts_per_day`, `cluster` and a
            model's device may differ from the saved ones.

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

    @classmethod
    def replay(
        cls, log: Any, *, state: str | os.PathLike[str] | None = None, progress: bool = True, **options: Any
    ) -> Self:
        """Learn a log or a table in time order, as `streamtemp replay` does, and return the engine.

        The columns, the window and whether the network is bipartite are inferred unless you give them.

        Parameters
        ----------
        log
            A file, folder or glob, or a list of them; or a pandas, polars or Arrow table, in any order. A file's
            ids become text, and a table's integers stay integers.
        state
            A directory to keep the result in, or to continue. The engine that is returned then only answers
            queries, and `Engine.open(state)` goes on writing.
        progress
            Show a progress bar, and say what was inferred, on stderr.
        **options
            Arguments of `Engine`, such as `window` and `model`; the command's reading options, such as `src`, `dst`,
            `time`, `weights` and `where`; `snapshots`; `catalog` and `src_catalog`, each a file or a table; and
            `on_window`, which is called with each `WindowReport`. A message's `--time-unit` is `time_unit` here.
            `surprises` may name a file to write them to.

        Raises
        ------
        InputError
            If the log cannot be read or is ambiguous, or a table reaches back before the state's latest event.
        SettingsError, StateError
            As for `Engine`.

        Examples
        --------
        >>> dates = ["2024-05-02", "2024-05-01", "2024-05-03"]
        >>> orders = {"customer": [7, 8, 7], "product": [31, 31, 32], "date": dates}
        >>> engine = Engine.replay(orders, window="1d", model="recency", progress=False)
        >>> engine
        <Engine: recency, 3 events, 4 nodes, 3 windows of 1d>
        >>> [product for product, score in engine.recommend(7)]
        [32, 31]
        """
        from streamtemp.engine.replaying import replay  # The readers of files are slow to import.

        return replay(cls, log, None if state is None else Path(state), progress, options)

    def push(
        self,
        src: Any,
        dst: Any,
        time: Any,
        weight: Any = None,
        *,
        kind: Any = None,
        weights: Weights | None = None,
    ) -> list[WindowReport]:
        """Add one event, or columns of events, and learn every window that they close.

        A row with a missing id or time, or an unusable weight, is counted and kept in `rejects`.

        Parameters
        ----------
        src, dst
            Ids: text or integers. Each argument is one value, or a list, array or series.
        time
            Numbers, datetimes, or text in any form that a log may have.
        weight
            Positive numbers. By default every event weighs 1.
        kind
            Each event's kind, such as "view". Without `weights`, one such as "return" or "unfollow" retracts its pair.
        weights
            In place of `weight`, one for each kind, as in `{"view": 1, "buy": 5, "return": "retract"}`. Rows of other
            kinds are skipped.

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
        if weight is None and kind is None and weights is None and self._writer.take_single(src, dst, time):
            return []
        with self._writer.changing():
            columns = {"src": src, "dst": dst, "time": time, "weight": weight, "kind": kind}
            return self._writer.take(self._learner.buffer.sift(columns, weights=weights))

    def push_table(
        self,
        frame: Any,
        src: str = "src",
        dst: str = "dst",
        time: str = "time",
        weight: str | None = None,
        *,
        kind: str | None = None,
        weights: Weights | None = None,
    ) -> list[WindowReport]:
        """Add the rows of a table, as `push` does.

        Parameters
        ----------
        frame
            An Arrow, pandas or polars table, also a lazy one, in order of time. A column of lists gives an event
            for each element.
        src, dst, time, weight, kind
            The names of its columns. Of several ids, as in `src="user_id,anonymous_id"`, the first that is not
            missing is used.
        weights
            As for `push`.

        Returns
        -------
        list of WindowReport
            One for each window that closed.

        Raises
        ------
        InputError
            If a column is absent or of the wrong kind, or the rows are far from sorted by time.

        Examples
        --------
        >>> engine, table = Engine("1h", "recency"), pa.table({"user": [1], "item": [7], "time": [60]})
        >>> engine.push_table(table, src="user", dst="item")
        []
        """
        columns = frame_columns(frame, src, dst, time, weight, kind)
        with self._writer.changing():
            return self._writer.take(self._learner.buffer.sift(columns, is_table=True, weights=weights))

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
        with self._writer.changing():
            return self._writer.take(batch, on_window)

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
        with self._writer.changing():
            return self._writer.close_windows("advance", self._learner.buffer.validator.moment(time))

    def flush(self) -> list[WindowReport]:
        """Close and learn every open window, and return their reports. Later events for them will be late.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> engine.push("ann", "bob", 60), len(engine.flush()), engine.knows("ann")
        ([], 1, True)
        """
        with self._writer.changing():
            return self._writer.close_windows("close_open")

    def close_idle(self, trusted_until: int = EARLIEST) -> list[WindowReport]:
        """Close and learn the open windows of a stream that has fallen silent, and return their reports.

        Unlike `flush`, this leaves events pending whose time is far ahead of the stream and not yet confirmed,
        unless they lie before `trusted_until`, in microseconds since 1970.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> _ = engine.push("ann", "bob", [60, 120, 180, 10**7])
        >>> [report.events for report in engine.close_idle()], engine.status()["events"]["pending"]
        ([3], 1)
        """
        with self._writer.changing():
            return self._writer.close_windows("close_open", trusted_until)

    @property
    def catalog(self) -> CatalogAccess:
        """The attributes of the nodes. `catalog.update(table)` sets them, and `catalog.table()` gives them back.

        Examples
        --------
        >>> Engine().catalog.update({"item": ["tea", "jam"], "aisle": ["drinks", "spreads"]})
        2
        """
        return CatalogAccess(self._writer)

    def forget(self, node: Id, side: Side = None) -> bool:
        """Remove a node, with its aliases, pairs and pending events, from memory and from the state directory.

        Parameters
        ----------
        node
            Its id, or any of its aliases.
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
        StateError
            If the state directory cannot be written. Nothing is lost, and the call can be made again.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> engine.push("ann", "bob", 60), engine.forget("ann"), engine.forget("ann")
        ([], True, False)
        """
        learner, writer = self._learner, self._writer
        with writer.changing():
            ids, ends = self._ids([node]), ends_of(side, learner.network.bipartite)
            holding = sides_holding(learner, ids, ends)
            if len(holding) > 1:
                raise InputError(f"{node!r} is on both sides: say which, src or dst.")
            names = {end: identities(learner, ids, end) for end in holding or ends}
            with writer.step(StateError):
                if writer.persistence:
                    forget_on_disk(writer.persistence, self._classes, names)
                with learner.lock:
                    forget_in_memory(learner, names)
            return bool(holding)

    def checkpoint(self, position: Any = None) -> None:
        """Commit everything pushed so far, open windows included, to the state directory.

        Usually this appends to the journal, at a cost that follows what is new. From the first call on, `close` no
        longer commits.

        Parameters
        ----------
        position
            Any JSON value that says how far the caller has read its input. It is committed together with the
            events, and is `engine.position` after the state is opened again. By default the saved one stays.

        Raises
        ------
        StateError
            If there is no state directory, or it cannot be written. The last checkpoint stays intact.
            Also from a signal handler that has interrupted another call, or after a call failed half way.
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
        with self._writer.changing():
            self._writer.commit(position)

    def finish(self, position: Any = None) -> list[WindowReport]:
        """End a replay, and return the reports of its last windows. The engine then only answers queries.

        It commits twice: with the last windows still open, which is where a later writer continues, and with
        them closed, which is what readers see. `position` is as for `checkpoint`.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> _ = engine.push("ann", "bob", 60)
        >>> len(engine.finish()), engine.status()["windows"], engine.settled_windows
        (1, 1, 0)
        """
        with self._writer.changing():
            return self._writer.finish(position)

    def catch_up(self) -> None:
        """In a read-only engine: take in what the writer has added to the journal since this engine read it.

        It does not look past the writer's next full checkpoint. `streamtemp.service.replica.Replica` does both.

        Raises
        ------
        StateError
            If the engine is not read-only, or the journal is no longer the one that was read. Open the state again.
        """
        persistence = self._writer.persistence
        if not (persistence and persistence.directory.read_only) or self._learner.shards:
            raise StateError("Only a read-only engine, in one process, can follow a state directory.")
        with self._writer.exclusive():
            self._writer.require_whole()
            with self._writer.step():
                persistence.catch_up()

    def frozen(self, wait: bool = True) -> AbstractContextManager[bool]:
        """Let several queries see the same state. Other threads wait meanwhile, so keep the block short.

        With `wait=False`, as on an event loop, it yields False and holds nothing if another thread has the engine.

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
        return self._learner.lock if wait else IfFree(self._learner.lock)

    @property
    def config(self) -> Config:
        """The arguments that affect this engine's results.

        Examples
        --------
        >>> Engine("1h", "recency").config.window
        '1h'
        """
        return self._learner.config

    @property
    def position(self) -> Any:
        """The position of the last checkpoint, or None.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder, Engine(model="recency", state=folder) as engine:
        ...     engine.checkpoint({"offset": 7})
        ...     engine.position
        {'offset': 7}
        """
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
        """The stream's latest accepted time, and the times of the events that wait to be confirmed.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> _ = engine.push("ann", "bob", [60, 120])
        >>> engine.clock.latest, engine.clock.doubtful  # In microseconds.
        (120000000, [])
        """
        with self._learner.lock:
            return self._learner.buffer.windower.clock

    @property
    def time_unit(self) -> TimeUnit | None:
        """What this stream's numeric times count, as far as is known: "s", "ms", "us" or "ns". None if it has dates."""
        return self._learner.buffer.validator.own_unit

    def status(self) -> Status:
        """Counts and scores so far, as `streamtemp status --json` prints them.

        Returns
        -------
        Status
            A dict that prints as the command's summary.
            `events` counts the rows `read`, which are `learned`, `pending`, `skipped` or `rejected`, and those
            that were `late`. `metrics` has each model's mean scores: `served_ndcg` is that of the top ten
            it would have served, `rule_ndcg` that of a simple live rule, and `ndcg` one among sampled negatives. The
            rest are totals over all windows.

        Examples
        --------
        >>> engine = Engine("1h", "recency")
        >>> _ = engine.push(["ann", None], "bob", 60)
        >>> engine.status()["events"]
        {'read': 2, 'learned': 0, 'pending': 1, 'skipped': 0, 'rejected': 1, 'late': 0}
        """
        learner = self._learner
        with learner.lock:
            figures = {
                "model": learner.config.model,
                "window": learner.config.window,
                "events": learner.buffer.counts(),
                "nodes": learner.network.nodes.count,
                "windows": learner.network.windows,
                **learner.totals,
                "retractions": learner.buffer.corrections.totals[RETRACT],
                "merges": learner.buffer.corrections.totals[MERGE],
                "split_windows": learner.buffer.windower.splits,
                **learner.health,
                "metrics": learner.scoreboard.means(),
            }
        return Status(figures)

    def recommendation_table(
        self,
        nodes: Iterable[Id] | None = None,
        k: int = 10,
        *,
        explain: bool = False,
        attributes: Sequence[str] = (),
        label: str | None = None,
        **filters: Any,
    ) -> pa.Table:
        """An Arrow table of `node`, `rank`, `recommendation` and `score`, as `export recommendations` writes it.

        Parameters
        ----------
        nodes
            The sources' ids. By default, all that closed windows have held, but for blocked sources.
        k, **filters
            As for `recommend_many`, which also says what is raised.
        explain
            Add each row's `reason`.
        attributes
            Add these columns of the catalog, such as a product's name.
        label
            Explain, and call the other nodes in the reasons by this attribute.

        Examples
        --------
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push("ann", "tea", 0), shop.flush(), shop.catalog.update({"id": ["tea"], "aisle": ["drinks"]})
        >>> shop.recommendation_table(attributes=["aisle"]).drop("score").to_pylist()
        [{'node': 'ann', 'rank': 1, 'recommendation': 'tea', 'aisle': 'drinks'}]
        """
        return pa.concat_tables(recommendation_tables(self, nodes, k, explain, attributes, label, **filters))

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
            unknown = {"state_bytes": math.nan} if self._learner.shards else {}
            return {name: model.costs() | unknown for name, model in self._learner.metered.items()}

    def traffic(self) -> dict[str, int]:
        """On a cluster: the number of `shards`, and the bytes sent to and from the `client` and among `workers`."""
        return (
            self._learner.shards.traffic()
            if self._learner.shards
            else {"shards": 0, "client": 0, "workers": 0}
        )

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
        if self._learner.buffer.validator.id_type in _TEXT_OR_UNKNOWN:
            return text
        try:
            return int(text)
        except ValueError:
            raise InputError(f"The ids here are integers, and {text!r} is not one.") from None

    def close(self, commit: bool = True) -> None:
        """Commit, and release the state directory and any cluster. Leaving a `with` block normally does the same.

        Nothing is committed if the caller has taken charge of commits, since it will push those events again:
        that is, if the state holds a position, `checkpoint` has been called, or a batch with a position has been
        fed. Nor is anything committed when an exception leaves the `with` block. In these cases a warning is
        logged with the number of events that were left out.

        Parameters
        ----------
        commit
            False discards what came after the last checkpoint, without a warning.

        Raises
        ------
        StateError
            If the commit cannot be written. The directory is released all the same.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with Engine("1h", "recency", state=folder) as engine:
        ...         _ = engine.push("ann", "bob", 60)
        ...     Engine.open(folder, read_only=True).status()["events"]["read"]
        1
        """
        self._writer.close(commit, quietly=not commit)

    def __getstate__(self) -> dict[str, Any]:
        """Lets an engine be copied, as River does with estimators. A copy has no state directory."""
        if self._learner.shards:
            raise StateError("An engine on a cluster cannot be copied. Make a checkpoint, and open that.")
        with self._writer.exclusive(), self._learner.lock:
            self._writer.require_whole()
            tables = {
                name: self._table(name)[-WITHOUT_STATE:].to_struct_array().combine_chunks()
                for name in SCHEMAS
            }
            state = deepcopy(self._learner.state()) | {"outputs": tables}
            return {"config": self.config, "classes": self._classes, "state": state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._classes, self._learner = saved["classes"], Learner(saved["config"], saved["classes"])
        self._learner.restore(saved["state"])
        self._directory, self._writer = None, Writer(self._learner)

    def __repr__(self) -> str:
        learner = self._learner  # No lock is taken, so that a debugger cannot hang here.
        sizes = f"{learner.buffer.read:,} events, {learner.network.nodes.count:,} nodes"
        return f"<Engine: {self.config.model}, {sizes}, {learner.network.windows:,} windows of {self.config.window}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._writer.close(commit=kind is None)

    def _table(self, name: str) -> pa.Table:
        with self._learner.lock:
            output_rows = self._learner.output_rows
            output, latest = output_rows.stored.get(name), output_rows.table(name)
        if not (output and self._directory):
            return latest
        return pa.concat_tables(
            [outputs.read(self._directory.folder, output), latest], promote_options="default"
        )
