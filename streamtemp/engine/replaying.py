"""Learning finished logs in time order. `Engine.replay` and the `replay` command are both this code."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import pyarrow as pa

from streamtemp.engine.config import Config
from streamtemp.engine.queries import Side
from streamtemp.engine.reports import WindowReport
from streamtemp.engine.surprises_file import SurprisesFile
from streamtemp.errors import InputError, SettingsError
from streamtemp.ingest.events import EventBatch
from streamtemp.ingest.frames import frame_table
from streamtemp.ingest.source import SourceBatch
from streamtemp.ingest.times import DAY, REAL_TIME
from streamtemp.progress import Messages
from streamtemp.store.manifest import saved_config
from streamtemp.store.policy import CheckpointPolicy
from streamtemp.windows.windower import StreamClock
from streamtemp_connectors.files.catalog import read_catalog
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay

if TYPE_CHECKING:
    from streamtemp.engine.engine import Engine

AnyEngine = TypeVar("AnyEngine", bound="Engine")
OnWindow: TypeAlias = Callable[[WindowReport], None]
Say: TypeAlias = Callable[[str], None]
_POSITIONS = {
    "reading",
    "files",
    "history",
    "kafka",
    "redis",
    "http",
}  # A source's position has one of these.


def replay(
    kind: type[AnyEngine], log: Any, state: Path | None, progress: bool, options: Mapping[str, Any]
) -> AnyEngine:
    """See `Engine.replay`."""
    given = {name: value for name, value in options.items() if value is not None}
    how = ReadOptions(**{own.name: given.pop(own.name) for own in fields(ReadOptions) if own.name in given})
    snapshots, chosen = given.pop("snapshots", None), {"time_unit": how.time_unit} if how.time_unit else {}
    on_window = given.pop("on_window", None)
    file = Path(given["surprises"]) if isinstance(given.get("surprises"), str | os.PathLike) else None
    given |= {"surprises": True} if file else {}
    catalogs = read_catalogs(given.pop("catalog", None), given.pop("src_catalog", None), how.encoding)
    if unknown := given.keys() - {*Config.model_fields, "cluster"}:
        raise SettingsError(f"Engine.replay has no argument {min(unknown)!r}.")
    logs, messages = _paths(log) or frame_table(log), Messages(quiet=not progress)
    with messages.compiling():
        engine = replayed(
            kind, logs, how, chosen | given, messages, snapshots, state, catalogs, on_window, file
        )
    if state and not given.get("cluster"):  # Release the directory, so that the call can be repeated.
        engine.close()
        engine._writer.refusal = (
            "This engine has finished its replay. To go on writing, use Engine.open(state)."
        )
    if (counts := engine.status()["events"])["rejected"]:
        messages.say(
            "{rejected:,} of {read:,} rows were rejected. engine.rejects() says why.".format(**counts)
        )
    return engine


def replayed(
    kind: type[AnyEngine],
    logs: list[str] | pa.Table,
    how: ReadOptions,
    chosen: dict[str, Any],
    messages: Messages,
    snapshots: int | None = None,
    state: Path | None = None,
    catalogs: Mapping[Side, Any] | None = None,
    on_window: OnWindow | None = None,
    surprises: Path | None = None,
) -> AnyEngine:
    """An engine that has learned the logs to their end. `chosen` holds those of its arguments that the user gave."""
    if snapshots and "window" in chosen:
        raise SettingsError("Give --window or --snapshots, not both.")
    chosen = chosen | {"window": f"{snapshots} snapshots"} if snapshots else chosen
    saved, say = saved_config(state) if state else None, messages.say
    if chosen.get("cluster") is not None and not saved:  # Fail before a long log is read, if it is to fail.
        trial: dict[str, Any] = chosen | {"window": "1d"}
        kind(**trial, state=state).close()
    with ExitStack() as undo, ExitStack() as files:
        engine: AnyEngine | None = None
        file = files.enter_context(closing(SurprisesFile(surprises, bool(saved)))) if surprises else None

        def learned(report: WindowReport) -> None:
            if file:
                file.add(report)
            if on_window:
                on_window(report)

        if state and saved:
            undo.push(engine := kind.open(state, **chosen))
        if saved and not how.time_unit:
            how = replace(how, time_unit=saved["time_unit"])
        with messages.bar("Reading") as update:
            source = Replay(logs, how, source_position(engine) if engine else None, update)
        with source:
            for note in source.notes:
                say(note)
            if engine is None:
                chosen = inferred_options(source, chosen, snapshots, say)
                undo.push(engine := kind(**chosen, state=state))
            elif source.extends:
                refuse_snapshots(state, saved)
                if isinstance(logs, pa.Table):
                    _refuse_overlap(source, engine.clock)
            elif not source.rows:
                say("Nothing is new: every row has been read before.")
            list_nodes(engine, catalogs or {}, say)
            # A run that went on from a checkpoint could not write the surprises before it.
            position = _learn(engine, source, messages, bool(state and not file), learned)
        for report in engine.finish(position) if state or snapshots else engine.flush():
            learned(report)
        if file:
            say(f"Wrote {file.finish():,} surprises to {surprises}.")
        undo.pop_all()
    return engine


def inferred_options(
    source: Replay, chosen: dict[str, Any], snapshots: int | None, say: Say
) -> dict[str, Any]:
    """A new engine's arguments, with what the log itself suggests where the user gave nothing."""
    inferred: dict[str, Any] = {"cuts": source.snapshot_cuts(snapshots).tolist()} if snapshots else {}
    if "window" not in chosen:
        inferred["window"] = source.suggested_window()
        say(f"Using --window {inferred['window']}, which suits this log.")
    if source.two_kinds and "bipartite" not in chosen:
        inferred["bipartite"] = True
        say("Using --bipartite, because the columns name two kinds of thing.")
    return inferred | chosen


def read_catalogs(dst: Any, src: Any, encoding: str | None) -> dict[Side, Any]:
    """The catalogs that are given, as tables by side. Read them first, so that a fault stops a run early."""
    given: dict[Side, Any] = {"dst": dst, "src": src}
    return {
        side: read_catalog(os.fspath(own), encoding)
        if isinstance(own, str | os.PathLike)
        else frame_table(own)
        for side, own in given.items()
        if own is not None
    }


def list_nodes(engine: "Engine", tables: Mapping[Side, pa.Table], say: Say) -> None:
    for side, table in tables.items():
        count, (key, *attributes) = engine.catalog.update(table, side=side), table.column_names
        say(f"The catalog lists {count:,} nodes by {key}, with {', '.join(attributes)}.")


def source_position(engine: "Engine") -> dict[str, Any] | None:
    """Where reading stopped, unless a program that embeds the engine keeps a position of its own there."""
    position = engine.position
    if position is None or (isinstance(position, dict) and (not position or _POSITIONS & set(position))):
        return position
    raise SettingsError("This state belongs to a program that keeps its own position. Use a new directory.")


def refuse_snapshots(state: Path | None, saved: Mapping[str, Any] | None) -> None:
    """A state that was cut into snapshots is complete."""
    if saved and saved["cuts"] is not None:
        raise SettingsError(f"{state} was cut into {saved['window']}, so it cannot take further events.")


def _paths(log: Any) -> list[str]:
    """The names in `log`, or none if it is a table."""
    names = log if isinstance(log, list | tuple) else [log]
    return list(map(os.fspath, names)) if all(isinstance(name, str | os.PathLike) for name in names) else []


def _refuse_overlap(source: Replay, clock: StreamClock) -> None:
    """A table has no name by which to tell that it has grown, and its old rows would be learned again."""
    first = next((times[0] for times in source.times() if len(times)), None)
    if first is not None and clock.latest is not None and first < clock.latest:
        raise InputError(
            "The table has rows from before the state's latest event, which may have been learned already. "
            "Give only the later rows, or use a new state directory."
        )


def _learn(
    engine: "Engine", source: Replay, messages: Messages, checkpoints: bool, on_window: OnWindow
) -> Any:
    """Feed the engine all that the source has, and return the position after it."""
    total, position, policy, done, spacing = source.rows, engine.position, CheckpointPolicy(), 0, 0.0
    with messages.bar("Learning", "Learned {:,} of {:,} rows.") as update:

        def advance(report: WindowReport) -> None:
            nonlocal done
            on_window(report)
            update(done := done + report.events, total)

        integers, unsaved = source.integer_ends, source.rows  # The rows after the last checkpoint.
        while batch := source.read():
            position, times = batch.position, batch.events.time[: len(batch.events) // 2 + 1]
            spacing = spacing or (len(times) and (times[-1] - times[0]) / len(times))
            engine.feed(_with_integers(engine, batch, integers), on_window=advance)
            if checkpoints and policy.due(left=source.rows / max(unsaved - source.rows, 1)):
                with policy.timed():
                    engine.checkpoint(position)
                unsaved = source.rows
    _warn_of_far_times(engine.clock, spacing, messages.say)
    return position


def _with_integers(engine: "Engine", batch: SourceBatch, ends: Mapping[str, pa.DataType]) -> SourceBatch:
    """Give back the integer ids of a table, which a source reads as text, so that answers can be joined to it."""
    if not ends:
        return batch

    def typed(events: EventBatch) -> EventBatch:
        events = replace(events, **{end: getattr(events, end).cast(kind) for end, kind in ends.items()})
        return engine._learner.buffer.validator.typed(events)

    if pairs := batch.retractions:
        own = typed(EventBatch(*pairs))
        pairs = pairs._replace(src=own.src, dst=own.dst)
    return replace(batch, events=typed(batch.events), retractions=pairs)


def _warn_of_far_times(clock: StreamClock, spacing: float, say: Say) -> None:
    """Warn of last events that lie over 100 windows, 100 usual gaps and, on real dates, a day past the others."""
    if clock.length and clock.latest:
        limit = clock.latest + max(100 * clock.length, 100 * spacing, DAY * (clock.latest > REAL_TIME))
        if far := sum(time > limit for time in clock.doubtful):
            say(f"warning: The last {far} of the events lie far past all others. Check their times.")
