"""Connect to a Dask scheduler, and check that its workers have streamtemp and the shared folder."""

import re
import uuid
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from streamtemp.errors import ClusterError, require

TIMEOUT = 10  # Seconds.


def connect(address: str, direct: bool = False) -> Any:
    """A `distributed.Client`, which the caller closes. The cluster may have no workers yet.

    With `direct`, its data goes straight to the workers, and not through the scheduler.
    """
    parts = re.fullmatch(r"(?:(?:tcp|tls)://)?[^/\s]+:(\d{1,5})", address)
    if not parts or int(parts[1]) > 65_535:
        raise ClusterError(f"{address!r} is not a scheduler's address, such as tcp://scheduler:8786.")
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=TIMEOUT, set_as_default=False, direct_to_workers=direct)
    except (OSError, TypeError) as error:  # The latter if tls:// has no certificates in Dask's configuration.
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Check the address, and that `dask scheduler` runs there. "
            f"({error})"
        ) from error
    try:
        _check_versions(client)
    except BaseException:
        client.close()
        raise
    return client


def _check_versions(client: Any) -> None:
    ours = version("streamtemp")
    for worker in client.nthreads():
        try:
            theirs = client.run(version, "streamtemp", workers=[worker], callback_timeout=TIMEOUT)[worker]
        except PackageNotFoundError:
            theirs = None
        except OSError:
            if worker not in client.nthreads():  # It has just left.
                continue
            raise ClusterError(
                f"The scheduler cannot reach the worker {worker}. Open that port, or give the worker a "
                "--contact-address at which it can be reached."
            ) from None
        if theirs != ours:
            found = f"streamtemp {theirs}" if theirs else "no streamtemp"
            raise ClusterError(f"The worker {worker} has {found}. Install streamtemp {ours} on every worker.")


def check_shared(client: Any, folder: Path) -> None:
    """Make a folder, and stop unless every worker can read and write it under the same path."""
    folder.mkdir(parents=True, exist_ok=True)
    probe = folder.absolute() / f"probe-{uuid.uuid4().hex}"
    probe.touch()
    try:
        answers = client.run(_try_folder, probe, on_error="return")
    finally:
        probe.unlink()
    for worker, answer in answers.items():
        if isinstance(answer, Exception):
            fault = "cannot see" if isinstance(answer, FileNotFoundError) else "cannot write to"
            raise ClusterError(
                f"The worker {worker} {fault} {probe.parent}. "
                "Give --state a folder on storage that all machines share, under the same path."
            )


def _try_folder(probe: Path) -> None:
    probe.stat()
    reply = probe.with_suffix(f".{uuid.uuid4().hex}")
    reply.touch()
    reply.unlink()
