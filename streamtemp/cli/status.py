"""`streamtemp status`, and the summary that other commands end with."""

from typing import TYPE_CHECKING

from streamtemp.cli import options
from streamtemp.cli.terminal import print_json, say, show

if TYPE_CHECKING:
    from streamtemp.engine.status import Status


def status(
    state: options.State,
    json: options.Json = False,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Show what became of the events, and how the model scores beside the baselines."""
    engine = options.reader(state, cluster)
    show_status(engine.status(), json)
    if isinstance(engine.position, dict) and (lost := engine.position.get("lost")):
        say(f"warning: The broker dropped {lost} messages before they could be read.")


def show_status(status: "Status", as_json: bool) -> None:
    (print_json if as_json else show)(status)
