"""`streamtemp serve`: answer over HTTP from the checkpoints that another process writes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamtemp.cli import options
from streamtemp.cli.terminal import say
from streamtemp.errors import SettingsError
from streamtemp.service.endpoint import TOKEN_VARIABLE, Endpoint
from streamtemp.signals import stop_signals

if TYPE_CHECKING:
    from streamtemp.service.replica import Served
    from streamtemp.service.write_queue import WriteQueue

Listen = Annotated[
    str | None,
    typer.Option(
        metavar="[HOST:]PORT",
        help="Answer HTTP here. The host is 127.0.0.1 unless given; beyond loopback, a token is needed.",
        rich_help_panel="HTTP",
    ),
]
TokenFile = Annotated[
    Path | None,
    typer.Option(
        help=f"Holds the token that requests must send. Or set {TOKEN_VARIABLE}.", rich_help_panel="HTTP"
    ),
]


def serve(
    state: options.State,
    listen: Listen = "8080",
    token_file: TokenFile = None,
    workers: Annotated[
        int,
        typer.Option(
            min=1, help="Processes that answer. They share the state's memory.", rich_help_panel="HTTP"
        ),
    ] = 1,
    config: options.Config = None,
) -> None:
    """Answer queries over HTTP from the last commit. It writes nothing."""
    endpoint = Endpoint.parse(listen or "", token_file)
    with stop_signals() as stopping:
        from streamtemp.service.replica import POLL, Replica
        from streamtemp.service.server import address_of, require_extra

        require_extra()
        replica = Replica(state)
        if workers > 1 and sys.platform == "win32":
            raise SettingsError(
                "--workers needs fork, which Windows lacks. Run several on ports of their own."
            )
        if sys.platform != "win32" and workers > 1:
            from streamtemp.service.workers import Workers

            with endpoint.bind() as listener:
                pool = Workers(replica, listener, endpoint.token, workers, stopping)
                _announce(address_of(listener))
                pool.run()
            return
        with announced(replica, endpoint):
            while not stopping():
                time.sleep(POLL)
                replica.refresh()


@contextmanager
def announced(served: "Served", endpoint: Endpoint, writes: "WriteQueue | None" = None) -> Iterator[None]:
    """Serve HTTP for the length of the block, and print the address."""
    from streamtemp.service.server import serving

    with serving(served, endpoint, writes) as address:
        _announce(address)
        yield


def _announce(address: str) -> None:
    say(f"Listening on {address} (the routes are described at /docs).")
