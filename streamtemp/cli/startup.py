"""Makes a process that runs one command start and end sooner."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)


@contextmanager
def quick_start() -> Iterator[None]:
    """Import the engine without the two things that would double the time for that, and spare the collector."""
    gc.disable()  # Importing makes many objects and no garbage.
    import pyarrow as pa

    # Arrow imports pandas, if it can, to see whether its first list is a series. It does so again if it needs to.
    sys.meta_path.insert(0, _NoPandas())
    pa.array([0])
    del sys.meta_path[0]
    from numba.core import event

    import streamtemp.engine.engine  # noqa: F401

    class Freezer(event.Listener):  # type: ignore[misc]
        """numba keeps most of the millions of objects that it makes, so looking through them is wasted."""

        def on_start(self, _: object) -> None:
            pass

        def on_end(self, _: object) -> None:
            gc.freeze()

    gc.freeze()
    gc.enable()
    with event.install_listener("numba:compile", Freezer()):
        yield
    gc.freeze()  # Spares the interpreter its last collections.
