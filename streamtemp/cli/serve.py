"""`streamtemp serve`: answer over HTTP from the checkpoints that another process writes."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamtemp.cli import options
from streamtemp.cli.terminal import say
from streamtemp.service.endpoint import TOKEN_VARIABLE, Endpoint

if TYPE_CHECKING:
    from streamtemp.service.replica import Served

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
    state: options.State, listen: Listen = "8080", token_file: TokenFile = None, config: options.Config = None
) -> None:
    """Answer queries over HTTP from the newest checkpoint. It writes nothing."""
    endpoint = Endpoint.parse(listen or "", token_file)
    with stop_signals() as stopping:
        from streamtemp.service.replica import Replica
        from streamtemp.store.policy import CheckpointPolicy

        replica, policy = Replica(state), CheckpointPolicy()
        with announced(replica, endpoint):
            while not stopping():
                time.sleep(0.1)
                if policy.due(caught_up=True):
                    with policy.timed():
                        replica.refresh()


@contextmanager
def announced(served: "Served", endpoint: Endpoint) -> Iterator[None]:
    """Serve HTTP for the length of the block, and print the address."""
    from streamtemp.service.server import serving

    with serving(served, endpoint) as address:
        say(f"Listening on {address} (the routes are described at /docs).")
        yield


@contextmanager
def stop_signals() -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether SIGTERM or Ctrl-C has come. A second signal ends the process at once."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        for other in before:
            signal.signal(other, signal.SIG_DFL)

    before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    for number in before:
        signal.signal(number, note)
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
