"""Refusing a graph that will not fit, before the attempt brings the machine down."""

from contextlib import suppress
from pathlib import Path

import psutil

from streamtemp.errors import SettingsError


def require_memory(method: object, nodes: int, size: float) -> None:
    """Raise unless `size` bytes are free for embedding that many nodes."""
    # Asking the system costs more than embedding a small window does.
    if size > 2**26 and size > (free := _free_bytes()):
        raise SettingsError(
            f"The {type(method).__name__} base needs about {size / 1e9:,.1f} GB for a graph of {nodes:,} "
            f"nodes, and {free / 1e9:,.1f} GB are free. Lower dim, or choose a leaner base."
        )


def _free_bytes() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # A container sees its host's memory, but may not use all of it.
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return free
