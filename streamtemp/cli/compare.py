"""`streamtemp compare`: several models in one pass over a log, scored on the same samples; or a sweep."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamtemp.cli import options, reading
from streamtemp.cli.replay import Logs, Snapshots
from streamtemp.cli.terminal import messages, out, print_json, print_table, printable, say, show
from streamtemp.errors import SettingsError

if TYPE_CHECKING:
    from streamtemp import Engine

_COLUMNS = {"AUC": "auc", "AP": "ap", "MRR": "mrr", "new MRR": "new_mrr"}


def _sweep(flag: str, metavar: str, text: str, **details: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Sweep", **details)


Models = Annotated[
    str, typer.Option(metavar="A,B,C", help="The models. --set A.NAME=VALUE gives one a setting of its own.")
]
Output = Annotated[Path | None, typer.Option("-o", "--output", help="Also plot it, in an .html file.")]
Grid = Annotated[list[str] | None, _sweep("--grid", "NAME=A,B,C", "Try each value of a setting. Repeatable.")]
Seeds = Annotated[int | None, _sweep("--seeds", "N", "Run each with this many seeds.", min=1)]
Sort = Annotated[str | None, _sweep("--sort", "METRIC", "What the table is sorted by: mrr unless given.")]
Jobs = Annotated[int | None, _sweep("--jobs", "N", "Local processes: one a core unless given.", min=1)]
Cluster = Annotated[str | None, _sweep("--cluster", "ADDRESS", "Run on Dask, as in tcp://scheduler:8786.")]
SweepState = Annotated[
    Path | None, _sweep("--state", "DIR", "Keep progress and results here. Workers must share it.")
]


def compare(
    context: typer.Context,
    logs: Logs,
    models: Models,
    output: Output = None,
    grid: Grid = None,
    seeds: Seeds = None,
    sort: Sort = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    state: SweepState = None,
    window: options.Window = None,
    snapshots: Snapshots = None,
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
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show several models' accuracy, time and memory side by side, or sweep their settings."""
    from streamtemp import Engine
    from streamtemp.engine.replaying import read_catalogs, replayed
    from streamtemp.report.pages import check_destination, comparison_page, write_page
    from streamtemp.sweep.grid import parse_grid, variants

    if not (names := [name.strip() for name in models.split(",") if name.strip()]):
        raise SettingsError("--models takes names with commas between them, as in retrofit,static.")
    chosen = options.engine_options(context)
    first, *rivals = variants(names, chosen.pop("settings"), parse_grid(grid or ()), seeds or 1)
    # A state in a file of options is most likely a replay's, and asks for no sweep.
    if grid or seeds or sort or jobs or cluster is not None or options.typed(context, "state"):
        from streamtemp.cli.sweep import run_sweep

        if output:
            raise SettingsError("-o plots a single pass. For a sweep's figures, use --json.")
        if options.typed(context, "catalog") or options.typed(context, "src_catalog"):
            raise SettingsError("A sweep takes no catalog. Compare the models in a single pass.")
        given = context.params | {"state": state}
        run_sweep(given, reading.read_options(given), [first, *rivals], chosen)
        return
    if output:
        check_destination(output)
    chosen |= {"model": first.model, "settings": first.settings}
    chosen["rivals"] = {rival.model: rival.settings for rival in rivals}
    how, catalogs = reading.read_options(context.params), read_catalogs(catalog, src_catalog, encoding)
    _warm_up(chosen)
    with replayed(Engine, logs, how, chosen, messages, snapshots, catalogs=catalogs) as engine:
        if json:
            print_json(engine.status() | {"costs": engine.costs()})
        else:
            _show(engine)
        if output:
            write_page(output, comparison_page(engine, title=", ".join(Path(log).name for log in logs[:3])))
            say(f"Wrote {output}.")


def _warm_up(chosen: dict[str, Any]) -> None:
    """Run the models on a tiny log, so that none is charged for compiling or loading a kernel."""
    from streamtemp import Engine
    from streamtemp.sample import drifting_communities

    kept = ("model", "settings", "rivals", "bipartite", "undirected")
    engine = Engine("1d", **{name: chosen[name] for name in kept if name in chosen})
    for day in drifting_communities(nodes=200, events=2400, days=8):
        engine.push(day.src, day.dst, day.time)


def _show(engine: "Engine") -> None:
    from streamtemp.models.registry import BASELINES
    from streamtemp.report.scores import summary, verdict

    status, costs = engine.status(), engine.costs()
    standings, rows = summary(engine.metrics(), status["metrics"]), []
    for place, (model, cost) in enumerate(costs.items()):
        scores = [_with_margin(standings[name][place]) for name in _COLUMNS.values()]
        figures = cost["learn_seconds"], cost["score_seconds"], cost["state_bytes"] / 1e6
        rows.append(
            [model + " (baseline)" * (model in BASELINES), *scores, *(f"{figure:.2f}" for figure in figures)]
        )
    show("\n\n".join(filter(None, [status.counts(), status.served()])))
    out.print("\nSampled scores, and costs")
    print_table(["model", *_COLUMNS, "learn s", "score s", "state MB"], rows)
    asked = [engine.config.model, *engine.config.rivals]
    for title, metric in (("Served NDCG@10", "served_ndcg"), ("Sampled MRR", "mrr")):
        out.print(printable(f"\n{title}: " + "\n  ".join(verdict(standings[metric], asked))))


def _with_margin(standing: dict[str, Any]) -> str:
    if standing["mean"] is None:
        return "-"
    return f"{standing['mean']:.3f}" + ("" if standing["margin"] is None else f"±{standing['margin']:.3f}")
