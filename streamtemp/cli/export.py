"""`streamtemp export`: a state's vectors, metrics, recommendations or rejects, as one file."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamtemp.cli import options
from streamtemp.cli.query import Allow, AllowFile, Exclude, ExcludeSeen, K, filters
from streamtemp.cli.terminal import say
from streamtemp.errors import SettingsError

if TYPE_CHECKING:
    import pyarrow as pa

    from streamtemp import Engine

_SOURCES = 4096  # Recommendations are made, and written, for this many at a time.


class Table(StrEnum):
    """What can be exported."""

    vectors = "vectors"
    metrics = "metrics"
    recommendations = "recommendations"
    rejects = "rejects"


_OWN_OPTIONS = {
    Table.vectors: ("--changed-since", "--forecast", "--query"),
    Table.recommendations: ("-k", "--exclude-seen", "--allow", "--allow-file", "--exclude"),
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
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Write the vectors, the metrics, everyone's recommendations or the rejected rows to a file."""
    from streamtemp.store.table_files import write_tables

    for table, flags in _OWN_OPTIONS.items():
        for flag in flags:
            if table != what and options.typed(context, flag.lstrip("-").replace("-", "_")):
                raise SettingsError(f"{flag} is for `export {table}`, and does nothing to {what}.")
    engine = options.reader(state, cluster)

    def tables() -> Iterator["pa.Table"]:
        if what == Table.recommendations:
            yield from _recommendations(engine, k, filters(engine, context))
        elif what == Table.vectors:
            yield from engine.vector_tables(changed_since, forecast, query)
        else:
            yield engine.metrics() if what == Table.metrics else engine.rejects()

    say(f"Wrote {write_tables(output, tables()):,} rows to {output}.")
    if what == Table.vectors:
        say(f"To get only what moves from now on: --changed-since {engine.settled_windows}")


def _recommendations(engine: "Engine", k: int, wanted: dict[str, Any]) -> Iterator["pa.Table"]:
    import pyarrow as pa

    sources = engine.nodes("src")
    kind = pa.array(sources[:1] or [""]).type
    schema = pa.schema({"node": kind, "rank": pa.int32(), "recommendation": kind, "score": pa.float64()})
    yield schema.empty_table()
    for start in range(0, len(sources), _SOURCES):
        nodes = sources[start : start + _SOURCES]
        rankings = zip(nodes, engine.recommend_many(nodes, k, **wanted), strict=True)
        rows = [(node, place, *pair) for node, ranking in rankings for place, pair in enumerate(ranking, 1)]
        if rows:
            yield pa.table(list(zip(*rows, strict=True)), schema=schema)
