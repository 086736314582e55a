"""How much memory there is, and refusing a graph that will not fit before the attempt brings the machine down."""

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


def machine_bytes() -> int:
    """The machine's memory, or less where a container or a systemd unit limits this process."""
    limits: list[int] = [psutil.virtual_memory().total]
    files = [Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip().lstrip("/"))
        files += [Path("/sys/fs/cgroup", folder, "memory.max") for folder in (group, *group.parents)]
    for file in files:
        with suppress(OSError, ValueError):  # A group without a limit says "max".
            limits.append(int(file.read_text()))
    return min(limits)


def _free_bytes() -> int:
    free: int = min(psutil.virtual_memory().available, machine_bytes() - psutil.Process().memory_info().rss)
    return free
