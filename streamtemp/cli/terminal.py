"""Terminal output. Results go to stdout and all else to stderr. Users' text never acts as markup or control code."""

import json
import logging
from collections.abc import Iterable, Sequence
from typing import Any

from streamtemp import progress

messages = progress.Messages()
out, err, say = progress.console(soft_wrap=True), messages.console, messages.say


def printable(text: object, keep: str = "\n") -> str:
    """The text with escapes for control characters, and for those that the output's encoding lacks."""
    return progress.printable(text, keep, out.encoding)


def show(text: object) -> None:
    """Print a result on stdout."""
    out.print(printable(text))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], numbers: range = range(1, 99)
) -> None:
    """Print a table on stdout, with the columns whose indices are in `numbers` aligned right."""
    print(progress.text_table(header, rows, numbers, out.width if out.is_terminal else None, out.encoding))


class TerminalLog(logging.Handler):
    """Shows log records as plain messages on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())
