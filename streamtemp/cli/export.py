"""`streamtemp export`: one of a state's tables, as one file."""

import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamtemp.cli import options
from streamtemp.cli.anomalies import Since
from streamtemp.cli.query import (
    Allow,
    AllowFile,
    Attribute,
    Exclude,
    ExcludeSeen,
    K,
    Label,
    MaxPer,
    MaxRepeats,
    Offset,
    Where,
    filters,
)
from streamtemp.cli.terminal import say
from streamtemp.errors import SettingsError

if TYPE_CHECKING:
    import pyarrow as pa


class Table(StrEnum):
    """What can be exported."""

    vectors = "vectors"
    metrics = "metrics"
    recommendations = "recommendations"
    rejects = "rejects"
    alerts = "alerts"
    movers = "movers"


_OWN_OPTIONS = {
    Table.vectors: ("--changed-since", "--forecast", "--query"),
    Table.recommendations: (
        "-k",
        "--exclude-seen",
        "--allow",
        "--allow-file",
        "--exclude",
        "--where",
        "--max-per",
        "--max-repeats",
        "--offset",
        "--explain",
        "--attribute",
        "--label",
    ),
    Table.movers: ("-k", "--since"),
}


def export(
    context: typer.Context,
    what: Annotated[Table, typer.Argument(metavar="TABLE", help="What to write.", show_default=False)],
    state: options.State,
    output: Annotated[Path, typer.Option("-o", "--output", help="A .parquet, .arrow or .csv file.")],
    changed_since: Annotated[
        int,
        typer.Option(min=0, metavar="WINDOW", help="Only vectors that moved after this window."),
    ] = 0,
    forecast: Annotated[
        bool, typer.Option("--forecast", help="The vectors expected in the next window.")
    ] = False,
    query: Annotated[
        bool, typer.Option("--query", help="What each source searches with, by dot product.")
    ] = False,
    k: K = 10,
    exclude_seen: ExcludeSeen = False,
    allow: Allow = None,
    allow_file: AllowFile = None,
    exclude: Exclude = None,
    only: Where = None,
    max_per: MaxPer = None,
    max_repeats: MaxRepeats = None,
    offset: Offset = 0,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each recommendation's main reason.")
    ] = False,
    attribute: Attribute = None,
    label: Label = None,
    since: Since = None,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Write the vectors, the metrics, everyone's recommendations, the rejects, the alerts or the movers to a file."""
    from streamtemp.engine.recommendation_tables import recommendation_tables
    from streamtemp.store.table_files import write_tables

    for table, flags in _OWN_OPTIONS.items():
        for flag in flags:
            if flag not in _OWN_OPTIONS.get(what, ()) and options.typed(
                context, "only" if flag == "--where" else flag.lstrip("-").replace("-", "_")
            ):
                raise SettingsError(f"{flag} is for `export {table}`, and does nothing to {what}.")
    engine = options.reader(state, cluster)

    def tables() -> Iterator["pa.Table"]:
        if what == Table.recommendations:
            yield from recommendation_tables(
                engine, None, k, explain, attribute or (), label, **filters(engine, context)
            )
        elif what == Table.vectors:
            yield from engine.vector_tables(changed_since, forecast, query)
        elif what == Table.alerts:
            yield engine.alerts().to_arrow()
        elif what == Table.movers:
            yield engine.movers(k if options.typed(context, "k") else sys.maxsize, since).to_arrow()
        else:
            yield engine.metrics() if what == Table.metrics else engine.rejects()

    say(f"Wrote {write_tables(output, tables()):,} rows to {output}.")
    if what == Table.vectors:
        say(f"To get only what moves from now on: --changed-since {engine.settled_windows}")
