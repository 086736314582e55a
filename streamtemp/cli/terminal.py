"""Terminal output. Results go to stdout and all else to stderr. Users' text never acts as markup or control code."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.table import Table

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def printable(text: object, keep: str = "\n") -> str:
    """The text with escapes for control characters, and for those that the output's encoding lacks."""
    shown = "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in str(text))
    return shown.encode(out.encoding, "backslashreplace").decode(out.encoding)


def say(message: object) -> None:
    """Print a message for the user on stderr."""
    err.print(printable(message))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], numbers: range = range(1, 99)
) -> None:
    """Print a table on stdout, with the columns whose indices are in `numbers` aligned right."""
    table = Table(box=None, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(printable(cell, keep="") for cell in row))
    wide = Console(markup=False, emoji=False, highlight=False, width=None if out.is_terminal else 10_000)
    wide.print(table)


@contextmanager
def announce_compiling() -> Iterator[None]:
    """Tell someone at a terminal why a first run pauses, if numba compiles anything meanwhile."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        due = err.is_terminal

        def on_start(self, _: Any) -> None:
            if self.due:
                self.due = False
                say("Compiling kernels, which can take a minute or two. Later runs load them from a cache.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


class TerminalLog(logging.Handler):
    """Shows log records as plain messages on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())
