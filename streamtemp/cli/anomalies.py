"""`streamtemp alerts` and `movers`, and the options with which other commands watch for what is unusual."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamtemp.cli import options
from streamtemp.cli.query import K, Sides
from streamtemp.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from streamtemp import Engine

Since = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Compare contacts before and after this time, as the log writes times."
    ),
]
_SHOWN, _WORST = 3, 5  # Contacts in a cell, and incidents after a replay.


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Alerts", show_default=False)


Surprises = Annotated[
    Path | None,
    _option(
        "--surprises", "FILE", "Write how unexpected each event was, to a .csv, .parquet or .arrow file."
    ),
]
Alerts = Annotated[Path | None, _option("--alerts", "FILE", "Append a line of JSON for each incident.")]
AlertsPerDay = Annotated[
    float | None,
    _option("--alerts-per-day", "N", "The most alerts in a day of the log's time. By default 10."),
]


def alert_options(file: Path | None, alerts_per_day: float | None) -> dict[str, Any]:
    """The engine's arguments. Either option turns the detector on, and a state then keeps it."""
    budget = {} if alerts_per_day is None else {"alerts_per_day": alerts_per_day}
    return {"surprises": True} | budget if file or budget else {}


def say_worst(engine: "Engine") -> None:
    """Name the most unusual incidents, if the engine keeps any."""
    from streamtemp.engine.time_labels import labels_for

    if engine.config.surprises and (found := sorted(engine.alerts(), key=lambda alert: -alert.highest)):
        say(f"Incidents: {len(found):,}. The most unusual:")
        for time, alert in zip(
            labels_for(engine, [alert.time for alert in found[:_WORST]]), found, strict=False
        ):
            say(f"  {time}, {alert.events:,} events in all: {alert.message}")


def alerts(
    state: options.State,
    k: K = 20,
    json: options.Json = False,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Show the latest incidents: bursts on a pair, sources that fan out, destinations that are swamped."""
    from streamtemp.engine.time_labels import labels_for

    engine = options.reader(state, cluster)
    found = engine.alerts(k)
    if json:
        print_json([_plain(alert) for alert in found])
    elif found:
        times = labels_for(engine, [alert.time for alert in found])
        rows = [
            [time, alert.kind, f"{alert.events:,}", alert.highest, alert.message]
            for time, alert in zip(times, found, strict=True)
        ]
        print_table(["time", "kind", "events", "deviations", "when it was raised"], rows, numbers=range(2, 4))
    else:
        say("There has been no incident.")


def movers(
    state: options.State,
    k: K = 10,
    since: Since = None,
    side: Annotated[Sides | None, typer.Option(help="One side only, in a bipartite network.")] = None,
    json: options.Json = False,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Show the nodes whose contacts have changed most, with those gained and lost."""
    from streamtemp.engine.time_labels import labels_for

    engine = options.reader(state, cluster)
    found = engine.movers(k, since, side.value if side else None)
    if json:
        print_json([_plain(mover) for mover in found])
    elif found:
        rows = [
            [
                f"{mover.node} ({mover.side})" if mover.side else mover.node,
                mover.deviations,
                time,
                _some(mover.gained, mover.gained_count),
                _some(mover.lost, mover.lost_count),
            ]
            for time, mover in zip(labels_for(engine, [mover.since for mover in found]), found, strict=True)
        ]
        print_table(["node", "deviations", "since", "gained", "lost"], rows, numbers=range(1, 2))
    else:
        say("No node's contacts have changed beyond chance.")


def _plain(record: Any) -> dict[str, Any]:
    return {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in vars(record).items()
    }


def _some(contacts: list[Any], count: int) -> str:
    return ", ".join(map(str, contacts[:_SHOWN])) + (
        f" and {count - _SHOWN:,} more" if count > _SHOWN else ""
    )
