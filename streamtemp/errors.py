"""The errors that a user can cause and mend. The command line prints them without a traceback."""

import importlib
from types import ModuleType


class StreamtempError(Exception):
    """Something that the message tells the user how to put right."""


class InputError(StreamtempError, ValueError):
    """A log, an event or a query that cannot be understood."""


class SettingsError(StreamtempError, ValueError):
    """A setting that is unknown, out of range or at odds with the saved state."""


class StateError(StreamtempError):
    """A state directory that is missing, locked, damaged or cannot be written."""


class ClusterError(StreamtempError):
    """A Dask cluster that is out of reach, or whose workers lack something."""


class UnknownNodeError(StreamtempError, LookupError):
    """A question about a node that no closed window has held."""


class MissingExtraError(StreamtempError, ImportError):
    """An optional dependency that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}. In the streamtemp checkout, run: pip install '.[{extra}]'"
        ) from error
