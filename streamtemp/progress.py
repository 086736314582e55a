"""Messages, tables and progress, for a terminal, a log file or a notebook. Users' text never acts as markup."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

from rich.console import Console

PAUSE = 5  # Seconds between lines of progress.


def console(**options: Any) -> Console:
    """A console that prints text as it stands."""
    return Console(markup=False, emoji=False, highlight=False, **options)


def printable(text: object, keep: str = "\n", encoding: str = "utf-8") -> str:
    """The text with escapes for control characters, and for those that the encoding lacks."""
    shown = "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in str(text))
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def text_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    numbers: range = range(1, 99),
    width: int | None = None,
    encoding: str = "utf-8",
) -> str:
    """Rows as aligned text, with the columns whose indices are in `numbers` on the right, folded at a `width`."""
    from rich.table import Table

    table, text = Table(box=None, pad_edge=False), io.StringIO()
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(printable(cell, "", encoding) for cell in row))
    console(file=text, width=width or 10_000, force_jupyter=False, color_system=None).print(table)
    return text.getvalue().rstrip("\n")


class Messages:
    """Tells the user what a long call is doing, unless it is `quiet`."""

    def __init__(self, quiet: bool = False) -> None:
        # rich's own display in a notebook needs ipywidgets, whereas every notebook can redraw one line of text.
        notebook = {"force_jupyter": False, "force_terminal": True, "no_color": True, "width": 90}
        self.console = console(
            stderr=True, soft_wrap=True, quiet=quiet, **notebook if Console().is_jupyter else {}
        )

    def say(self, message: object) -> None:
        self.console.print(printable(message, encoding=self.console.encoding))

    @contextmanager
    def bar(self, title: str, line: str = "") -> Iterator[Callable[[int, int], None]]:
        """Show a progress bar, and yield a function that takes what is done and the total.

        Where nothing can be redrawn, `line` is printed now and then instead, formatted with those two numbers.
        """
        from rich.progress import Progress

        live, printed = self.console.is_terminal and not self.console.quiet, monotonic()
        with Progress(
            console=self.console, transient=True, disable=not live, redirect_stderr=False
        ) as progress:
            task = progress.add_task(title, total=None)

            def update(done: int, total: int) -> None:
                nonlocal printed
                progress.update(task, completed=done, total=total)
                if line and not live and monotonic() > printed + PAUSE:
                    self.say(line.format(done, total))
                    printed = monotonic()

            yield update
            progress.update(task, completed=1, total=1)  # A notebook keeps the last line.

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Say why a first run pauses, and how far it has come, if numba compiles anything meanwhile."""
        from numba.core import event

        messages = self

        class Counter(event.Listener):  # type: ignore[misc]
            """Compiling one function starts and ends the compiling of those that it calls."""

            depth = kernels = 0
            explained = False
            since = spent = 0.0  # `spent` counts the seconds of compiling since the last line.

            def on_start(self, _: Any) -> None:
                self._tick()
                self.depth += 1

            def on_end(self, compiled: Any) -> None:
                self._tick()
                self.depth -= 1
                self.kernels += compiled.data["dispatcher"].py_func.__module__.startswith("streamtemp")

            def _tick(self) -> None:
                now = monotonic()
                self.spent, self.since = self.spent + (now - self.since if self.depth else 0), now
                if not self.explained and (messages.console.is_terminal or self.spent > PAUSE):
                    self.explained, self.spent = True, 0
                    messages.say(
                        "Compiling kernels, which can take a minute. Later runs load them from a cache."
                    )
                elif self.spent > PAUSE:
                    self.spent = 0
                    messages.say(f"Compiled {self.kernels} kernels so far.")

        with event.install_listener("numba:compile", Counter()):
            yield
