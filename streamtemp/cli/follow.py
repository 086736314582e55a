"""`streamtemp follow`: learn a live log, a pipe or a broker until told to stop."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamtemp.cli import options, reading
from streamtemp.cli.anomalies import Alerts, AlertsPerDay, alert_options
from streamtemp.cli.serve import Listen, TokenFile, announced
from streamtemp.cli.status import show_status
from streamtemp.cli.terminal import say
from streamtemp.errors import SettingsError
from streamtemp.service.endpoint import Endpoint
from streamtemp.signals import stop_signals

if TYPE_CHECKING:
    from streamtemp import Engine
    from streamtemp.engine.reports import WindowReport
    from streamtemp.service.follower import Follower
    from streamtemp.service.write_queue import WriteQueue

Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[LOG]...",
        help="Files, folders or globs; - for standard input; kafka://host/topic; or redis://host/key.",
        show_default=False,
    ),
]
Idle = Annotated[
    str | None,
    typer.Option(
        metavar="LENGTH",
        help="Close the open window after this long with nothing to read, or never. By default, one window.",
        rich_help_panel="Engine",
        show_default=False,
    ),
]
AcceptEvents = Annotated[
    bool,
    typer.Option(
        "--accept-events",
        help="Take events and other changes over HTTP too. A log is then optional.",
        rich_help_panel="HTTP",
    ),
]


def follow(
    context: typer.Context,
    state: options.State,
    logs: Inputs = None,
    window: options.Window = None,
    model: options.Model = None,
    settings: options.Settings = None,
    bipartite: options.Bipartite = None,
    undirected: options.Undirected = None,
    lateness: options.Lateness = None,
    idle: Idle = None,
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
    retract: reading.Retract = None,
    time_unit: reading.TimeUnit = None,
    time_format: reading.TimeFormat = None,
    encoding: reading.Encoding = None,
    decimal: reading.Decimal = None,
    explode: reading.Explode = None,
    missing: reading.Missing = None,
    alerts: Alerts = None,
    alerts_per_day: AlertsPerDay = None,
    listen: Listen = None,
    accept_events: AcceptEvents = False,
    token_file: TokenFile = None,
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Learn events as they arrive, in a new state or one that `replay` or `follow` left."""
    endpoint = None if listen is None else Endpoint.parse(listen, token_file)
    if accept_events and not endpoint:
        raise SettingsError("--accept-events needs an address, as in --listen 8080.")
    if not (logs or accept_events):
        raise SettingsError(
            "Name a log to follow, or take events over HTTP with --listen 8080 --accept-events."
        )
    with stop_signals() as stopping, ExitStack() as stack:
        from streamtemp.cli.ahead import compiling_ahead
        from streamtemp.service.write_queue import WriteQueue

        stack.enter_context(compiling_ahead(model, state))
        writes = WriteQueue() if accept_events else None
        chosen = (
            options.engine_options(context) | {"cluster": cluster} | alert_options(alerts, alerts_per_day)
        )
        follower = _follower(stack, logs, state, chosen, context.params, writes)
        if endpoint:
            stack.enter_context(announced(follower, endpoint, writes))
        follower.run(stopping)
        show_status(follower.engine.status(), json)


def _follower(
    stack: ExitStack,
    logs: list[str] | None,
    state: Path,
    chosen: dict[str, Any],
    given: Mapping[str, Any],
    writes: "WriteQueue | None",
) -> "Follower":
    """Open the state and the input. `chosen` holds the engine's arguments, and `given` all of the options."""
    from streamtemp import Engine
    from streamtemp.engine.replaying import list_nodes, read_catalogs, refuse_snapshots, source_position
    from streamtemp.service.alert_file import AlertFile
    from streamtemp.service.follower import Follower, NoInput
    from streamtemp.store.manifest import saved_config
    from streamtemp_connectors.live import open_live

    idle, saved, catalogs = (
        _idle_seconds(given["idle"]),
        saved_config(state),
        read_catalogs(given["catalog"], given["src_catalog"], given["encoding"]),
    )
    refuse_snapshots(state, saved)
    if not saved and "window" not in chosen:
        raise SettingsError(f"There is no state in {state} yet, so give a window, as in --window 1h.")
    engine = stack.enter_context(Engine.open(state, **chosen) if saved else Engine(**chosen, state=state))
    position = source_position(engine)
    alerts = AlertFile(Path(given["alerts"]), engine) if given["alerts"] else None
    saved_options = ((position or {}).get("reading") or (position or {}).get("http", {})).get("options", {})
    inherited = {"time_unit": (saved or {}).get("time_unit")} | saved_options
    how = reading.read_options(inherited | {name: value for name, value in given.items() if value})
    source = stack.enter_context(open_live(logs, how, position) if logs else NoInput())

    if saved_options and not logs:
        how.check_same(saved_options)
    list_nodes(engine, catalogs, say)
    if not (saved or logs or "bipartite" in chosen):
        say("Sources and destinations share their ids. For users and items, begin with --bipartite.")
    if catalogs and saved:
        engine.checkpoint()

    def as_bipartite() -> "Engine":
        say("Using --bipartite, because the columns name two kinds of thing.")
        reopened = stack.enter_context(Engine(**chosen, bipartite=True, state=state))
        for side, table in catalogs.items():
            reopened.catalog.update(table, side=side)
        return reopened

    reopen = None if saved or "bipartite" in chosen else as_bipartite
    follower = Follower(
        engine,
        source,
        idle,
        as_bipartite=reopen,
        on_commit=_announce,
        writes=writes,
        weights=how.weights,
        alerts=alerts,
    )
    if how.weights and not (logs or saved_options):  # A source would save them with its position.
        follower.position = (position or {}) | {"http": {"options": how.plain}}
    return follower


def _idle_seconds(text: str | None) -> float | None:
    from streamtemp.ingest.times import SECOND, parse_length

    if text is None:
        return None
    seconds = math.inf if text == "never" else parse_length(text, "s", "idle time") / SECOND
    if not seconds:
        raise SettingsError(
            "--idle must be longer than 0. To close windows by event time alone, say --idle never."
        )
    return seconds


def _announce(report: "WindowReport") -> None:
    model, metrics = next(iter(report.metrics.items()))
    score = "" if metrics["mrr"] is None else f" {model} had predicted it with MRR {metrics['mrr']:.3f}."
    say(f"Saved window {report.window:,}, from {report.start}: {report.events:,} events.{score}")
