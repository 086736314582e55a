"""`streamtemp replay`: learn logs that are already written, in time order."""

from pathlib import Path
from typing import Annotated

import typer

from streamtemp.cli import options, reading
from streamtemp.cli.anomalies import AlertsPerDay, Surprises, alert_options, say_worst
from streamtemp.cli.status import show_status
from streamtemp.cli.terminal import messages, say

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
    retract: reading.Retract = None,
    time_unit: reading.TimeUnit = None,
    time_format: reading.TimeFormat = None,
    encoding: reading.Encoding = None,
    decimal: reading.Decimal = None,
    explode: reading.Explode = None,
    missing: reading.Missing = None,
    surprises: Surprises = None,
    alerts_per_day: AlertsPerDay = None,
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Learn logs in time order, scoring every window before it is learned."""
    from streamtemp import Engine
    from streamtemp.cli.ahead import compiling_ahead
    from streamtemp.engine.replaying import read_catalogs, replayed

    chosen = options.engine_options(context) | {"cluster": cluster} | alert_options(surprises, alerts_per_day)
    how, catalogs = reading.read_options(context.params), read_catalogs(catalog, src_catalog, encoding)
    with compiling_ahead(model, state) as meanwhile:  # The first window is the last that needs no pairs.
        given = snapshots, state, catalogs, lambda _: meanwhile(), surprises
        engine = replayed(Engine, logs, how, chosen, messages, *given)
    with engine:
        say_worst(engine)
        status = engine.status()
        show_status(status, json)
        if status["events"]["rejected"] and state:
            say(f"To see the rejected rows: streamtemp export rejects --state {state} -o rejects.csv")
        elif status["events"]["rejected"]:
            for reject in engine.rejects().slice(0, 5).to_pylist():
                say("Rejected {file}, line {line}: {reason}".format(**reject))
