"""The options that several commands share, and the engine that they describe."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamtemp.errors import SettingsError

if TYPE_CHECKING:
    from streamtemp import Engine


def _load_config(context: typer.Context, path: Path | None) -> None:
    """Make a TOML file's values the defaults of this command's options."""
    if path is None:
        return
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SettingsError(f"{path} is not a TOML file in UTF-8: {error}") from error
    # One file may serve several commands, so an option of any of them is allowed in it.
    commands = getattr(context.find_root().command, "commands", {}).values()
    known = {flag.lstrip("-") for command in commands for option in command.params for flag in option.opts}
    own = {flag.lstrip("-"): option for option in context.command.params for flag in option.opts}
    if "only" in own:  # In a file, `where` is about a log's rows, and `only` about a query's answers.
        del own["where"]
    context.default_map = {}
    for key, value in values.items():
        if (flag := key.replace("_", "-")) not in known:
            raise SettingsError(f"{path} sets {key!r}, which is not an option.")
        if flag in own:
            items = _assignments(value) if isinstance(value, dict) else value
            texts = [str(item) for item in (items if isinstance(items, list) else [items])]
            many = own[flag].multiple or own[flag].nargs != 1
            context.default_map[own[flag].name or flag] = texts if many else ",".join(texts)
    context.meta["configured settings"] = context.default_map.get("settings", [])


def _assignments(table: Mapping[str, Any], prefix: str = "") -> list[str]:
    """A nested TOML table as the NAME=VALUE texts that --set takes."""
    lines = []
    for key, value in table.items():
        name = f"{prefix}{key}"
        lines += _assignments(value, f"{name}.") if isinstance(value, dict) else [f"{name}={value}"]
    return lines


def _engine(*flags: str, **details: Any) -> Any:
    return typer.Option(*flags, rich_help_panel="Engine", show_default=False, **details)


Config = Annotated[
    Path | None,
    typer.Option(
        "--config", help="A TOML file that holds any of the options.", callback=_load_config, is_eager=True
    ),
]
State = Annotated[
    Path, typer.Option("--state", metavar="DIR", help="The state directory.", show_default=False)
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Window = Annotated[str | None, _engine("--window", help="1d, 6h, 15min; 1 for plain steps; or 5000events.")]
Model = Annotated[
    str | None,
    _engine(
        "--model",
        help="blend (the default), factors, retrofit, static, homo-lt, heter-lt, bcgd, dtine, edgebank, recency, "
        "popularity, buy-again, or package.module:Class.",
    ),
]
Settings = Annotated[
    list[str] | None, _engine("--set", metavar="NAME=VALUE", help="A model's setting. Repeatable.")
]
Bipartite = Annotated[
    bool | None,
    _engine("--bipartite/--no-bipartite", help="Sources and destinations are two kinds of thing."),
]
Undirected = Annotated[bool | None, _engine("--undirected/--directed", help="A link holds both ways.")]
Lateness = Annotated[
    str | None, _engine("--lateness", help="How long a window stays open past its end, as in 5min.")
]
Seed = Annotated[int | None, _engine("--seed", help="Seeds every random draw.")]
MaxNodes = Annotated[
    int | None,
    _engine("--max-nodes", help="Past this many nodes, the longest idle are dropped. By default 10 million."),
]
MaxMemory = Annotated[
    str | None,
    _engine(
        "--max-memory",
        help="Such as 8G. Near it, idle nodes and old pairs are dropped. By default 80% of RAM.",
    ),
]
Catalog = Annotated[
    Path | None,
    _engine("--catalog", metavar="FILE", help="The destinations' attributes. The first column is the id."),
]
SrcCatalog = Annotated[
    Path | None, _engine("--src-catalog", metavar="FILE", help="The same for the sources.")
]
Device = Annotated[str | None, _engine("--device", help="Where dtine trains: cpu or cuda.")]
Cluster = Annotated[
    str | None,
    _engine("--cluster", metavar="ADDRESS", help="Keep the nodes on Dask, as in tcp://scheduler:8786."),
]


def engine_options(context: typer.Context) -> dict[str, Any]:
    """The engine's arguments that the user gave. A saved state supplies the others."""
    given = context.params
    settings = {}
    for assignment in (*context.meta.get("configured settings", ()), *(given.get("settings") or ())):
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--set takes NAME=VALUE, not {assignment!r}.")
        settings[name.strip()] = value.strip()
    if given.get("device"):
        settings["device"] = given["device"]
    limits = "max_nodes", "max_memory"
    names = ("window", "model", "bipartite", "undirected", "lateness", "seed", "time_unit", *limits)
    chosen = {name: given[name] for name in names if given.get(name) is not None}
    if given.get("snapshots") and not typed(context, "window"):
        chosen.pop("window", None)  # --snapshots overrides a window from --config.
    return chosen | {"settings": settings}


def typed(context: typer.Context, name: str) -> bool:
    """Whether an option was typed on the command line, and not taken from --config."""
    return getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"


def reader(state: Path, cluster: str | None = None) -> "Engine":
    """The last checkpoint of a state, for queries only."""
    from streamtemp import Engine

    return Engine.open(state, read_only=True, cluster=cluster)
