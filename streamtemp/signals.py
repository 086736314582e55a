"""Stopping a loop on SIGTERM or Ctrl-C, at a point of the loop's own choosing."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stop_signals() -> Iterator[Callable[[], bool]]:
    """Turn SIGTERM and Ctrl-C into a flag, so that a loop can finish its call, commit and stop.

    A signal that raises an exception in the middle of `Engine.push` leaves a state that cannot be committed.
    Inside this block the first signal only sets the flag. A second one ends the process at once, which leaves
    the last checkpoint intact. Use it on the main thread.

    Yields
    ------
    callable
        Returns whether a signal has come.

    Examples
    --------
    >>> import tempfile
    >>> from streamtemp import Engine, stop_signals
    >>> events = [("ann", "bob", 0), ("bob", "cy", 60)]
    >>> with tempfile.TemporaryDirectory() as folder, stop_signals() as stopping:
    ...     with Engine("1h", "recency", state=folder) as engine:
    ...         offset = engine.position or 0
    ...         while offset < len(events) and not stopping():
    ...             _ = engine.push(*events[offset])
    ...             offset += 1
    ...         engine.checkpoint(offset)
    """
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
