"""The `streamtemp` command. Its modules import nothing heavy until a command runs."""

import io
import logging
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from streamtemp.cli import (
    anomalies,
    change,
    compare,
    evaluate,
    export,
    follow,
    inspect,
    query,
    replay,
    report,
    serve,
    status,
)
from streamtemp.cli.startup import quick_start
from streamtemp.cli.terminal import TerminalLog, messages, say
from streamtemp.errors import StreamtempError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _add(command: Callable[..., None]) -> None:
    """Add a command, which shows its progress if it has kernels to compile."""

    @wraps(command)
    def announcing(**given: Any) -> None:
        # In a program that calls `main` and goes on, such as a test, the collector is best left alone.
        with nullcontext() if "pyarrow" in sys.modules else quick_start(), messages.compiling():
            command(**given)

    app.command()(announcing)


_add(replay.replay)
_add(follow.follow)
_add(serve.serve)
_add(inspect.inspect)
_add(compare.compare)
_add(evaluate.evaluate)
_add(status.status)
_add(report.report)
_add(query.recommend)
_add(query.similar)
_add(query.rank)
_add(query.audience)
_add(query.score)
_add(anomalies.alerts)
_add(anomalies.movers)
_add(export.export)
_add(change.catalog)
_add(change.block)
_add(change.unblock)
_add(change.retract)
_add(change.merge)
_add(query.forget)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"streamtemp {version('streamtemp')}")
        raise typer.Exit


@app.callback()
def _streamtemp(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Node embeddings and next-link recommendations for networks that change."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn an error that the user can put right into a message and exit status 1."""
    for package in ("streamtemp", "streamtemp_connectors"):
        logging.getLogger(package).handlers = [TerminalLog()]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Its encoding may be cp1252 or ASCII.
    sys.path.append(str(Path.cwd()))  # Where `--model module:Class` is usually found.
    try:
        app(arguments, prog_name="streamtemp")
    except (StreamtempError, OSError, MemoryError) as error:
        if isinstance(error, OSError) and error.filename:
            say(f"error: {error.filename}: {error.strerror}.")
        else:
            say(f"error: {str(error) or 'There is not enough memory.'}")
        sys.exit(1)
