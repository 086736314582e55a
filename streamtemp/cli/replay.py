"""`streamtemp replay`: learn logs that are already written, in time order."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamtemp.cli import options, reading
from streamtemp.cli.status import show_status
from streamtemp.cli.terminal import announce_compiling, err, say
from streamtemp.errors import SettingsError

if TYPE_CHECKING:
    from rich.progress import Progress

    from streamtemp import Engine
    from streamtemp.windows.windower import StreamClock
    from streamtemp_connectors.options import ReadOptions
    from streamtemp_connectors.replay import Replay

Logs = Annotated[
    list[str], typer.Argument(metavar="LOG...", help="Files, folders or globs.", show_default=False)
]
Snapshots = Annotated[
    int | None,
    typer.Option(
        min=1, help="Instead of --window: cut the log into this many snapshots.", rich_help_panel="Engine"
    ),
]


def replay(
    context: typer.Context,
    logs: Logs,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the state here, or continue it.")
    ] = None,
    window: options.Window = None,
    snapshots: Snapshots = None,
    model: options.Model = None,
    settings: options.Settings = None,
    bipartite: options.Bipartite = None,
    undirected: options.Undirected = None,
    lateness: options.Lateness = None,
    seed: options.Seed = None,
    max_nodes: options.MaxNodes = None,
    max_memory: options.MaxMemory = None,
    catalog: options.Catalog = None,
    src_catalog: options.SrcCatalog = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    src: reading.Src = None,
    dst: reading.Dst = None,
    time: reading.Time = None,
    weight: reading.Weight = None,
    weights: reading.Weights = None,
    where: reading.Where = None,
    time_unit: reading.TimeUnit = None,
    time_format: reading.TimeFormat = None,
    encoding: reading.Encoding = None,
    decimal: reading.Decimal = None,
    explode: reading.Explode = None,
    missing: reading.Missing = None,
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Learn logs in time order, scoring every window before it is learned."""
    chosen = options.engine_options(context) | {"cluster": cluster}
    how, catalogs = reading.read_options(context.params), options.catalogs(context.params)
    with replayed(logs, how, chosen, snapshots, state, catalogs) as engine:
        status = engine.status()
        show_status(status, json)
        if status["events"]["rejected"] and state:
            say(f"To see the rejected rows: streamtemp export rejects --state {state} -o rejects.csv")
        elif status["events"]["rejected"]:
            for reject in engine.rejects().slice(0, 5).to_pylist():
                say("Rejected {file}, line {line}: {reason}".format(**reject))


@contextmanager
def replayed(
    logs: list[str],
    how: "ReadOptions",
    chosen: dict[str, Any],
    snapshots: int | None,
    state: Path | None,
    catalogs: dict[Any, Any] | None = None,
) -> Iterator["Engine"]:
    """An engine that has learned the logs to their end."""
    from rich.progress import Progress

    from streamtemp import Engine
    from streamtemp.store.manifest import saved_config
    from streamtemp_connectors.replay import Replay

    if snapshots and "window" in chosen:
        raise SettingsError("Give --window or --snapshots, not both.")
    chosen = chosen | {"window": f"{snapshots} snapshots"} if snapshots else chosen
    saved = saved_config(state) if state else None
    if chosen.get("cluster") is not None and not saved:  # Fail before a long log is read, if it is to fail.
        trial: dict[str, Any] = chosen | {"window": "1d"}
        Engine(**trial, state=state).close()
    with ExitStack() as stack:
        stack.enter_context(announce_compiling())
        with Progress(console=err, transient=True, disable=not err.is_terminal) as progress:
            engine = stack.enter_context(Engine.open(state, **chosen)) if state and saved else None
            if saved and not how.time_unit:
                how = replace(how, time_unit=saved["time_unit"])
            task, position = progress.add_task("Reading"), options.source_position(engine) if engine else None
            source = Replay(
                logs, how, position, lambda done, size: progress.update(task, completed=done, total=size)
            )
            stack.enter_context(source)
            for note in source.notes:
                say(note)
            if engine is None:
                chosen = inferred_options(source, chosen, snapshots)
                engine = stack.enter_context(Engine(**chosen, state=state))
            elif source.extends:
                options.refuse_snapshots(state, saved)
            elif not source.rows:
                say("Nothing is new: every row has been read before.")
            progress.remove_task(task)
            options.list_nodes(engine, catalogs or {})
            _learn(engine, source, progress, checkpoints=state is not None)
        yield engine


def inferred_options(source: "Replay", chosen: dict[str, Any], snapshots: int | None) -> dict[str, Any]:
    """A new engine's arguments, with what the log itself suggests where the user gave nothing."""
    inferred: dict[str, Any] = {"cuts": source.snapshot_cuts(snapshots).tolist()} if snapshots else {}
    if "window" not in chosen:
        inferred["window"] = source.suggested_window()
        say(f"Using --window {inferred['window']}, which suits this log.")
    if source.two_kinds and "bipartite" not in chosen:
        inferred["bipartite"] = True
        say("Using --bipartite, because the columns name two kinds of thing.")
    return inferred | chosen


def _learn(engine: "Engine", source: "Replay", progress: "Progress", checkpoints: bool) -> None:
    from streamtemp.store.policy import CheckpointPolicy

    task, total, position = progress.add_task("Learning", total=source.rows), source.rows, engine.position
    policy, printed, spacing = CheckpointPolicy(), monotonic(), 0.0
    while batch := source.read():
        position, times = batch.position, batch.events.time[: len(batch.events) // 2 + 1]
        spacing = spacing or (len(times) and (times[-1] - times[0]) / len(times))
        engine.feed(batch, on_window=lambda report: progress.advance(task, report.events))
        if monotonic() > printed + 5 and not err.is_terminal:
            say(f"Learned {total - source.rows:,} of {total:,} rows.")
            printed = monotonic()
        if checkpoints and policy.due() and not source.finished:
            with policy.timed():
                engine.checkpoint(position)
    _warn_of_far_times(engine.clock, spacing)
    engine.finish(position)


def _warn_of_far_times(clock: "StreamClock", spacing: float) -> None:
    """Warn of last events that lie over 100 windows, 100 usual gaps and, on real dates, a day past the others."""
    from streamtemp.service.idle import DAY, REAL_TIME

    if clock.length and clock.latest:
        limit = clock.latest + max(100 * clock.length, 100 * spacing, DAY * (clock.latest > REAL_TIME))
        if far := sum(time > limit for time in clock.doubtful):
            say(f"warning: The last {far} of the events lie far past all others. Check their times.")
