"""The errors that a user can cause and put right. The command line prints them without a traceback."""

import importlib
from types import ModuleType


class StreamtempError(Exception):
    """The base of every error that the user can put right. Its message says how.

    Any other exception is a fault in streamtemp, or in a model of your own.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> try:
    ...     Engine(window="soon")
    ... except StreamtempError as error:
    ...     print(type(error).__name__)
    SettingsError
    """


class InputError(StreamtempError, ValueError):
    """A log, an event or a query that cannot be understood. It is also a `ValueError`.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> Engine("1d", "recency").push(["ann", "bob"], ["tea", "jam", "tea"], 1)
    Traceback (most recent call last):
        ...
    streamtemp.errors.InputError: ...
    """


class SettingsError(StreamtempError, ValueError):
    """A setting that is unknown, out of range or at odds with the saved state. It is also a `ValueError`.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> Engine("1d", "retrofit", settings={"dim": 0})
    Traceback (most recent call last):
        ...
    streamtemp.errors.SettingsError: ...
    """


class StateError(StreamtempError):
    """A state directory that is missing, locked, damaged or cannot be written.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> Engine.open("no-such-folder")
    Traceback (most recent call last):
        ...
    streamtemp.errors.StateError: ...
    """


class ClusterError(StreamtempError):
    """A Dask cluster that is out of reach, or whose workers lack streamtemp or the shared folder.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> Engine("1d", "retrofit", cluster="no-port")
    Traceback (most recent call last):
        ...
    streamtemp.errors.ClusterError: 'no-port' is not a scheduler's address, such as tcp://scheduler:8786.
    """


class UnknownNodeError(StreamtempError, LookupError):
    """A request for the vector or the neighbours of a node that no closed window has held.

    It is also a `LookupError`. Recommending to an unknown node is no error.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> Engine("1d", "retrofit").similar("ann")
    Traceback (most recent call last):
        ...
    streamtemp.errors.UnknownNodeError: ...
    """


class MissingExtraError(StreamtempError, ImportError):
    """An optional dependency that is not installed. It is also an `ImportError`.

    Examples
    --------
    >>> require("no_such_module", extra="kafka")
    Traceback (most recent call last):
        ...
    streamtemp.errors.MissingExtraError: This needs no_such_module. ... pip install '.[kafka]'
    """


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}. In the streamtemp checkout, run: pip install '.[{extra}]'"
        ) from error
