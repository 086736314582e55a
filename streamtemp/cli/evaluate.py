"""`streamtemp evaluate`: a model's figure under a published protocol, beside the baselines'."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamtemp.cli import options, reading
from streamtemp.cli.replay import Logs
from streamtemp.cli.terminal import out, print_json, print_table, printable, say
from streamtemp.errors import SettingsError

if TYPE_CHECKING:
    from streamtemp.evaluation.protocols import Log
    from streamtemp_connectors.options import ReadOptions


class Name(StrEnum):
    ROLAND = "roland"
    UTG = "utg"
    DYGLIB = "dyglib"
    TGB = "tgb"


class Split(StrEnum):
    TEST = "test"
    VALIDATION = "validation"


Window = Annotated[
    str | None,
    typer.Option(
        help="How often the model learns: 20events, or 1h. Unless given, 200events (tgb, dyglib) or once a "
        "week (roland). For utg, the length of a snapshot: 7d."
    ),
]
Negatives = Annotated[
    str | None,
    typer.Option(help="dyglib: random, historical or inductive. tgb: a number, if not the data set's own."),
]
Live = Annotated[bool, typer.Option("--live", help="tgb: show the model the earlier events of each window.")]


def evaluate(
    context: typer.Context,
    protocol: Annotated[Name, typer.Argument(metavar="PROTOCOL", help="roland, utg, dyglib or tgb.")],
    logs: Logs,
    split: Annotated[Split, typer.Option(help="Choose settings on validation.")] = Split.TEST,
    seeds: Annotated[int, typer.Option(min=1, help="Run with this many seeds, from 0.")] = 5,
    window: Window = None,
    negatives: Negatives = None,
    live: Live = False,
    model: options.Model = None,
    settings: options.Settings = None,
    bipartite: options.Bipartite = None,
    undirected: options.Undirected = None,
    device: options.Device = None,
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
    """Score a model by a published protocol, so that its figure can stand beside the records."""
    from streamtemp.engine.config import DEFAULT_MODEL
    from streamtemp.evaluation import protocols
    from streamtemp.evaluation.spread import over_seeds
    from streamtemp.graph.network import Network
    from streamtemp.models.registry import BASELINES, model_class

    model, given = model or DEFAULT_MODEL, options.engine_options(context)["settings"]
    kind, choices = model_class(model), _choices(protocol, window, negatives, live)
    used = kind(Network(), kind.schema.parse(given)).settings.flat()  # Refused before a long log is read.
    log = _read(logs, reading.read_options(context.params), bipartite, bool(undirected))
    chosen = next(kind for kind in protocols.PROTOCOLS if kind.name == protocol)(log, split=split, **choices)
    runs = []
    for seed in range(seeds):
        runs.append(chosen.run(kind, given, seed))
        say(f"Seed {seed}: " + ", ".join(f"{name} {value:.4f}" for name, value in runs[-1].items()))
    figures = {model: over_seeds(runs)}
    for name in (name for name in BASELINES if name != model):
        draws = range(seeds if chosen.redraws else 1)  # A baseline itself draws nothing.
        figures[name] = over_seeds([chosen.run(model_class(name), seed=seed) for seed in draws])
    result = {
        "protocol": protocol,
        "split": split,
        "window": chosen.window,
        "model": model,
        "settings": used,
        "seeds": seeds,
        "events": {"used": len(log), "skipped": log.skipped, "rejected": log.rejected},
        "nodes": log.nodes,
        "scored": chosen.scored,
        "metrics": figures,
        "notes": chosen.notes,
    }
    (print_json if json else _show)(result)


def _choices(protocol: Name, window: str | None, negatives: str | None, live: bool) -> dict[str, Any]:
    choices: dict[str, Any] = {} if window is None else {"window": window}
    if live:
        if protocol != Name.TGB:
            raise SettingsError(f"{protocol} fixes what a model may see. --live is for tgb.")
        choices["live"] = True
    if negatives is None:
        return choices
    if protocol == Name.DYGLIB:
        return choices | {"negatives": negatives}
    if protocol != Name.TGB:
        raise SettingsError(f"{protocol} fixes its own negatives. --negatives is for dyglib and tgb.")
    if not negatives.isdecimal():
        raise SettingsError(f"For tgb, --negatives is a number such as 100, not {negatives!r}.")
    return choices | {"negatives": int(negatives)}


def _read(logs: list[str], how: "ReadOptions", bipartite: bool | None, undirected: bool) -> "Log":
    from streamtemp.evaluation.protocols import Log
    from streamtemp_connectors.replay import Replay

    source = Replay(logs, how)
    for note in source.notes:
        say(note)
    log = Log.read(source, bipartite, undirected)
    if log.bipartite and bipartite is None:
        say("Using --bipartite, because the columns name two kinds of thing.")
    if log.rejected:
        say(f"warning: {log.rejected:,} rows cannot be used. `streamtemp inspect` says why.")
    return log


def _show(result: dict[str, Any]) -> None:
    from streamtemp.evaluation.spread import format_spread

    figures = result["metrics"]
    out.print(f"{result['events']['used']:,} events, {result['nodes']:,} nodes")
    out.print("{protocol}, {split} split: {scored:,} edges scored, seeds: {seeds}\n".format(**result))
    print_table(
        ["model", *(name.upper().replace("HITS", "Hits") for name in figures[result["model"]])],
        [[model, *(format_spread(figure, 4) for figure in own.values())] for model, own in figures.items()],
    )
    out.print(printable("\n".join(["", *result["notes"]])))
