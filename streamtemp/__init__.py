"""Node embeddings and next-link recommendations for networks that change."""

import importlib
from typing import TYPE_CHECKING, Any

from streamtemp.errors import (
    ClusterError,
    InputError,
    MissingExtraError,
    SettingsError,
    StateError,
    StreamtempError,
    UnknownNodeError,
)

if TYPE_CHECKING:
    from streamtemp.engine.alerts import Alert
    from streamtemp.engine.engine import Engine
    from streamtemp.engine.movers import Mover
    from streamtemp.engine.rankings import Recommendations
    from streamtemp.engine.reports import WindowReport
    from streamtemp.graph.questions import Moment
    from streamtemp.models.live_model import LiveModel
    from streamtemp.models.model import Model
    from streamtemp.models.settings import Settings
    from streamtemp.signals import stop_signals
    from streamtemp.windows.snapshot import Snapshot

__all__ = [
    "Alert",
    "ClusterError",
    "Engine",
    "InputError",
    "LiveModel",
    "MissingExtraError",
    "Model",
    "Moment",
    "Mover",
    "Recommendations",
    "Settings",
    "SettingsError",
    "Snapshot",
    "StateError",
    "StreamtempError",
    "UnknownNodeError",
    "WindowReport",
    "stop_signals",
]

_HOMES = {
    "Alert": "engine.alerts",
    "Engine": "engine.engine",
    "LiveModel": "models.live_model",
    "Model": "models.model",
    "Moment": "graph.questions",
    "Mover": "engine.movers",
    "Recommendations": "engine.rankings",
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
