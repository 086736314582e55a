"""Choose the source for what the user asked to follow."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from streamtemp.errors import InputError
from streamtemp.ingest.source import Source
from streamtemp_connectors.options import ReadOptions

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)


def open_live(
    inputs: Sequence[str], options: ReadOptions, position: Mapping[str, Any] | None = None
) -> Source:
    """Open the source that follows some files, standard input or a broker.

    Parameters
    ----------
    inputs : sequence of str
        Files, folders and globs; or else one of `-`, `kafka://host/topic` and `redis://host/key`.
    options : ReadOptions
        The columns, and how to read them. What is left out is found from the first rows.
    position : mapping, optional
        The position of the last batch that was checkpointed, as `engine.position` gives it.

    Returns
    -------
    Source
        Its `read` gives the next batch for `engine.feed`, or None if there is nothing new just now.

    Raises
    ------
    InputError
        If an address is malformed or holds credentials, or a broker is named with other inputs.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "app.log").write_text("src,dst,time\\nann,bob,1\\n")
    ...     with open_live([folder], ReadOptions()) as source:
    ...         len(source.read().events)
    1
    """
    schemes = [match[1].lower() for match in map(_SCHEME.match, inputs) if match]
    if not inputs:
        raise InputError("Name a log to follow: a file, - for standard input, or a broker's address.")
    if not schemes and "-" not in inputs:
        from streamtemp_connectors.tail import Tail

        return Tail(inputs, options, position)
    # An address may hold a password, so no message repeats it.
    if len(inputs) > 1:
        raise InputError("A broker or standard input is followed alone. Only files can be named together.")
    if not schemes:
        from streamtemp_connectors.stdin import StandardInput

        return StandardInput(options, position)
    if schemes[0] == "kafka":
        from streamtemp_connectors.kafka import Kafka

        return Kafka(inputs[0], options, position)
    if schemes[0] in ("redis", "rediss"):
        from streamtemp_connectors.redis import RedisStream

        return RedisStream(inputs[0], options, position)
    raise InputError(f"{schemes[0]}:// cannot be followed. Use kafka://, redis:// or a file.")
