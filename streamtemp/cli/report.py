"""`streamtemp report`: a state's results as one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from streamtemp.cli import options
from streamtemp.cli.terminal import say


def report(
    state: options.State,
    output: Annotated[Path, typer.Option("-o", "--output", help="An .html file.")] = Path("report.html"),
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Colour the nodes by this CSV file of id and label.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Write a page with the scores, the embedding's health and an animation of the nodes."""
    from streamtemp.report.pages import check_destination, report_page, write_page

    check_destination(output)
    engine = options.reader(state)
    write_page(output, report_page(engine, labels, title=state.resolve().name))
    say(f"Wrote {output}, as of window {engine.status()['windows']}.")
