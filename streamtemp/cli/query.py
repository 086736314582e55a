"""`streamtemp recommend`, `similar`, `rank`, `audience`, `score` and `forget`: commands about single nodes."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamtemp.cli import options
from streamtemp.cli.terminal import out, print_json, print_table, say
from streamtemp.errors import InputError

if TYPE_CHECKING:
    from streamtemp import Engine


class Sides(StrEnum):
    src = "src"
    dst = "dst"


Node = Annotated[str, typer.Argument(metavar="NODE", help="A node's id.", show_default=False)]
K = Annotated[int, typer.Option("-k", min=1, help="How many to give.")]
Side = Annotated[
    Sides | None, typer.Option(help="Which is meant, if a source and a destination share the id.")
]
ExcludeSeen = Annotated[
    bool, typer.Option("--exclude-seen", help="Leave out what the node has reached before.")
]
Allow = Annotated[list[str] | None, typer.Option(metavar="ID", help="Give only these. Repeatable.")]
AllowFile = Annotated[Path | None, typer.Option(help="Give only the ids in this file, one a line.")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="ID", help="Never give these. Repeatable.")]
Where = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        "--only",
        metavar="TEST",
        help="Give only nodes whose attributes meet it, as in 'price<5' or 'aisle=tea|jam'. Repeatable.",
    ),
]
MaxPer = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=N", help="At most N may share a value of this attribute, as in brand=2. Repeatable."
    ),
]
MaxRepeats = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, metavar="SHARE", help="The largest share of the list that may be repeats, as in 0.3."
    ),
]
Attribute = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Add this column of the catalog. Repeatable.")
]
Label = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Explain, and call the nodes in the reasons by this attribute."),
]
Offset = Annotated[int, typer.Option(min=0, metavar="N", help="Leave out the first N, for a later page.")]
At = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="The time of the question, as the log writes times. By default, just after the last event.",
    ),
]


def recommend(
    context: typer.Context,
    state: options.State,
    node: Annotated[
        str | None, typer.Argument(metavar="NODE", help="A source's id.", show_default=False)
    ] = None,
    k: K = 10,
    basket: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="An item that NODE, or an anonymous visitor, holds now. Repeatable."),
    ] = None,
    basket_weight: Annotated[
        list[float] | None,
        typer.Option(metavar="W", help="The weight of each --basket item, in the same order. Repeatable."),
    ] = None,
    at: At = None,
    exclude_seen: ExcludeSeen = False,
    allow: Allow = None,
    allow_file: AllowFile = None,
    exclude: Exclude = None,
    only: Where = None,
    max_per: MaxPer = None,
    max_repeats: MaxRepeats = None,
    offset: Offset = 0,
    attribute: Attribute = None,
    explain: Annotated[bool, typer.Option("--explain", help="Give each result's main reason.")] = False,
    label: Label = None,
    json: options.Json = False,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Give a node's likeliest next destinations."""
    from streamtemp.engine.recommending import weighed_basket

    if node is None and not basket:
        raise InputError("Give a NODE, a --basket, or both.")
    engine = options.reader(state, cluster)
    asker = None if node is None else engine.parse_id(node)
    items = weighed_basket(_ids(engine, basket), basket_weight or None)
    _note_unknown(engine, [] if node is None else [node], "src")
    _note_unknown(engine, basket or [], "dst")
    ranking = engine.recommend(asker, k, basket=items, at=at, **filters(engine, context))
    reasons = (
        engine.explain(asker, [item for item, _ in ranking], items, at=at, label=label)
        if explain or label
        else None
    )
    _show(ranking, json, _attributes(engine, ranking, attribute), reasons, ranking.fallback)


def similar(
    context: typer.Context,
    node: Node,
    state: options.State,
    k: K = 10,
    side: Side = None,
    exclude_seen: ExcludeSeen = False,
    allow: Allow = None,
    allow_file: AllowFile = None,
    exclude: Exclude = None,
    only: Where = None,
    max_per: MaxPer = None,
    offset: Offset = 0,
    attribute: Attribute = None,
    json: options.Json = False,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Give the nodes whose vectors are nearest to a node's."""
    engine = options.reader(state, cluster)
    ranking = engine.similar(own := engine.parse_id(node), k, _side(side), **filters(engine, context))
    among = _side(side) or ("src" if engine.knows(own, "src") else "dst")
    _show(ranking, json, _attributes(engine, ranking, attribute, among))


def rank(
    context: typer.Context,
    node: Node,
    items: Annotated[
        list[str], typer.Argument(metavar="ITEM...", help="Destinations' ids.", show_default=False)
    ],
    state: options.State,
    at: At = None,
    exclude_seen: ExcludeSeen = False,
    allow: Allow = None,
    allow_file: AllowFile = None,
    exclude: Exclude = None,
    only: Where = None,
    max_per: MaxPer = None,
    max_repeats: MaxRepeats = None,
    offset: Offset = 0,
    attribute: Attribute = None,
    json: options.Json = False,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Put given destinations in order for a node."""
    engine = options.reader(state, cluster)
    _note_unknown(engine, [node], "src")
    _note_unknown(engine, items, "dst")
    ranking = engine.rank(engine.parse_id(node), _ids(engine, items) or [], at=at, **filters(engine, context))
    _show(ranking, json, _attributes(engine, ranking, attribute), fallback=ranking.fallback)


def audience(
    context: typer.Context,
    item: Annotated[str, typer.Argument(metavar="ITEM", help="A destination's id.", show_default=False)],
    state: options.State,
    k: K = 100,
    exclude_seen: Annotated[
        bool, typer.Option("--exclude-seen", help="Leave out those who have had it.")
    ] = False,
    allow: Allow = None,
    allow_file: AllowFile = None,
    exclude: Exclude = None,
    only: Where = None,
    max_per: MaxPer = None,
    max_repeats: MaxRepeats = None,
    offset: Offset = 0,
    attribute: Attribute = None,
    json: options.Json = False,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Give the sources that are likeliest to reach an item soon."""
    engine = options.reader(state, cluster)
    ranking = engine.audience(engine.parse_id(item), k, **filters(engine, context))
    _show(
        ranking,
        json,
        _attributes(engine, ranking, attribute, "src"),
        fallback=ranking.fallback,
        note=f"{item!r} is not known, so these are the most active.",
    )


def score(
    src: Annotated[str, typer.Argument(metavar="SRC", help="The source's id.", show_default=False)],
    dst: Annotated[str, typer.Argument(metavar="DST", help="The destination's id.", show_default=False)],
    state: options.State,
    at: At = None,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Give the model's score for one pair."""
    engine = options.reader(state, cluster)
    _note_unknown(engine, [src], "src")
    _note_unknown(engine, [dst], "dst")
    out.print(repr(float(engine.score(engine.parse_id(src), engine.parse_id(dst), at=at)[0])))


def forget(
    node: Node,
    state: options.State,
    side: Side = None,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Remove a node from every file in the state directory. No writer may be running."""
    from streamtemp import Engine

    with Engine.open(state, cluster=cluster) as engine:
        found = engine.forget(engine.parse_id(node), _side(side))
    say(
        f"Forgot {node!r}."
        if found
        else f"{node!r} was not known. Any rejected row that named it is blanked."
    )


def filters(engine: "Engine", context: typer.Context) -> dict[str, Any]:
    """What a command's filters and caps say, as arguments of a query."""
    from streamtemp.engine.queries import caps_of

    given = context.params
    allowed = _ids(engine, given["allow"])
    if given["allow_file"]:
        allowed = [*(allowed or ()), *map(engine.parse_id, ids_in(Path(given["allow_file"])))]
    return {
        "exclude_seen": given["exclude_seen"],
        "allow": allowed,
        "exclude": _ids(engine, given["exclude"]),
        "where": given["only"] or None,
        "max_per": caps_of(given["max_per"] or ()) or None,
        "offset": given["offset"],
    } | {name: given[name] for name in given.keys() & {"max_repeats"}}


def ids_in(path: Path) -> list[str]:
    """The ids in a file that has one a line."""
    try:
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text.") from error


def _note_unknown(engine: "Engine", texts: list[str], side: Literal["src", "dst"]) -> None:
    """A mistyped id still gets an answer, so name such ids."""
    unknown = [text for text in texts if not engine.knows(engine.parse_id(text), side, pending=True)]
    if unknown:
        more = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
        role = "source" if side == "src" else "destination"
        say(f"Not known as a {role}: {', '.join(map(repr, unknown[:5]))}{more}.")


def _ids(engine: "Engine", texts: list[str] | None) -> list[str | int] | None:
    return [engine.parse_id(text) for text in texts] if texts else None


def _side(side: Sides | None) -> Any:
    return side.value if side else None


def _attributes(
    engine: "Engine", ranking: list[tuple[Any, float]], names: list[str] | None, side: Any = "dst"
) -> list[dict[str, str | None]]:
    return engine.catalog.lookup([node for node, _ in ranking], names, side) if names else []


def _show(
    ranking: list[tuple[Any, float]],
    as_json: bool,
    attributes: list[dict[str, str | None]],
    reasons: list[str] | None = None,
    fallback: bool = False,
    note: str = "Nothing personal is known, so this is what is popular now.",
) -> None:
    if fallback:
        say(note)
    rows: list[dict[str, Any]] = [{"node": node, "score": value} for node, value in ranking]
    for row, reason in zip(rows, reasons or (), strict=False):
        row["reason"] = reason
    if as_json:
        for row, own in zip(rows, attributes, strict=False):
            row["attributes"] = own
        print_json([row | {"fallback": True} for row in rows] if fallback else rows)
    else:
        cells = [list((row | {"score": f"{row['score']:.4f}"}).values()) for row in rows]
        for line, own in zip(cells, attributes, strict=False):
            line += [value or "" for value in own.values()]
        header = ["node", "score", *(["reason"] if reasons else []), *(attributes[0] if attributes else ())]
        print_table(header, cells, numbers=range(1, 2))
