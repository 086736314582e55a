"""Node embeddings and next-link recommendations for networks that change."""

import importlib
from typing import TYPE_CHECKING, Any

from streamtemp.errors import StreamtempError

if TYPE_CHECKING:
    from streamtemp.engine.engine import Engine
    from streamtemp.engine.reports import WindowReport
    from streamtemp.models.model import Model
    from streamtemp.models.settings import Settings
    from streamtemp.signals import stop_signals
    from streamtemp.windows.snapshot import Snapshot

__all__ = ["Engine", "Model", "Settings", "Snapshot", "StreamtempError", "WindowReport", "stop_signals"]

_HOMES = {
    "Engine": "engine.engine",
    "Model": "models.model",
    "Settings": "models.settings",
    "Snapshot": "windows.snapshot",
    "WindowReport": "engine.reports",
    "stop_signals": "signals",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `streamtemp --help` waits for neither numba nor Arrow."""
    if name not in _HOMES:
        raise AttributeError(f"module 'streamtemp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"streamtemp.{_HOMES[name]}"), name)
