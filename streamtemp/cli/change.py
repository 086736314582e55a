"""`streamtemp retract`, `merge`, `block`, `unblock` and `catalog`: changes to a state that no writer has open."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamtemp.cli import options, reading
from streamtemp.cli.query import Sides, ids_in
from streamtemp.cli.terminal import out, say
from streamtemp.errors import InputError

if TYPE_CHECKING:
    from streamtemp import Engine

Ids = Annotated[list[str] | None, typer.Argument(metavar="ID...", help="The nodes' ids.", show_default=False)]
IdFile = Annotated[Path | None, typer.Option("--file", help="Further ids, one a line.")]
Side = Annotated[Sides, typer.Option(help="The side of a bipartite network that the ids are on.")]


def retract(
    src: Annotated[str, typer.Argument(metavar="SRC", help="The source's id.", show_default=False)],
    dst: Annotated[
        list[str], typer.Argument(metavar="DST...", help="Destinations' ids.", show_default=False)
    ],
    state: options.State,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Stop counting pairs as likings, as after a return. No writer may be running."""
    with _changing(state, cluster) as engine:
        for text, side in ((src, Sides.src), *((text, Sides.dst) for text in dst)):
            if not engine.knows(engine.parse_id(text), side.value, pending=True):
                raise InputError(
                    f"{text!r} is not known as a {'source' if side == 'src' else 'destination'}."
                )
        engine.retract(engine.parse_id(src), list(map(engine.parse_id, dst)))
    say(f"Retracted {src!r} with {', '.join(map(repr, dst))}.")


def merge(
    alias: Annotated[
        str, typer.Argument(metavar="ALIAS", help="The id that gives up its history.", show_default=False)
    ],
    into: Annotated[str, typer.Option(metavar="ID", help="The id that gets it.", show_default=False)],
    state: options.State,
    side: Side = Sides.src,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Give one node's history and later events to another, as after a login. No writer may be running."""
    with _changing(state, cluster) as engine:
        known = engine.knows(engine.parse_id(alias), side.value, pending=True)
        engine.merge(engine.parse_id(alias), engine.parse_id(into), side.value)
    say(f"Merged {alias!r}{'' if known else ', which has had no event yet,'} into {into!r}.")


def block(
    state: options.State,
    ids: Ids = None,
    file: IdFile = None,
    side: Side = Sides.dst,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Keep nodes out of every list. No writer may be running. Without ids, print those that are blocked."""
    if not (ids or file):
        for name in options.reader(state, cluster).catalog.blocked(side.value):
            out.print(name, markup=False, soft_wrap=True)
        return
    _change_blocklist("block", state, ids, file, side, cluster)


def unblock(
    state: options.State,
    ids: Ids = None,
    file: IdFile = None,
    side: Side = Sides.dst,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Take nodes off the blocklist. No writer may be running."""
    if not (ids or file):
        raise InputError("Give some ids, or a --file of them.")
    _change_blocklist("unblock", state, ids, file, side, cluster)


def catalog(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table whose first column is the id.", show_default=False)
    ],
    state: options.State,
    side: Side = Sides.dst,
    encoding: reading.Encoding = None,
    config: options.Config = None,
) -> None:
    """List nodes, or change their attributes, such as their stock. No writer may be running."""
    from streamtemp.engine.replaying import list_nodes
    from streamtemp_connectors.files.catalog import read_catalog

    table = read_catalog(file, encoding)
    with _changing(state, None) as engine:
        list_nodes(engine, {side.value: table}, say)


def _change_blocklist(
    call: str, state: Path, ids: list[str] | None, file: Path | None, side: Sides, cluster: str | None
) -> None:
    ids = [*(ids or ()), *(ids_in(file) if file else ())]
    with _changing(state, cluster) as engine:
        getattr(engine.catalog, call)(ids, side.value)
        count = len(engine.catalog.blocked(side.value))
    say(f"Ids on the blocklist: {count:,}.")


@contextmanager
def _changing(state: Path, cluster: str | None) -> Iterator["Engine"]:
    """Open a state, and commit the change. If a replay ended it, readers still see the last window as closed."""
    from streamtemp import Engine

    with Engine.open(state, cluster=cluster) as engine:
        was_finished = engine._directory and engine._directory.ends_flushed
        yield engine
        engine.finish() if was_finished else engine.checkpoint()
