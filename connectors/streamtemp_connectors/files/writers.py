"""Decide whether a last line without a line end is a whole row, or one that is still being written.

Linux tells a file's owner whether anyone has it open for writing. Nobody else can find out, so where a fragment
could pass for a row, as `item12` does for `item123`, the line waits for its end.
"""

import os
import signal
import sys
import time
from typing import IO

from streamtemp_connectors.files.marks import Mark

SETTLED = 2.0  # Seconds after which a file's size and time of change can be trusted to show the next change.
DORMANT = 7 * 86_400  # Seconds after which a writer that cannot be seen is taken to be gone.
HELD_BACK = "its last line has no line end and may be half written, so it is left for later"


def is_finished(file: IO[bytes], mark: Mark | None, watch: bool = False) -> bool:
    """Whether a file's unended last line can be read. `mark` is how far it has been read, if at all.

    With `watch`, a file of the user's own counts as finished if it stays unchanged for a moment.
    """
    if (writer := has_writer(file)) is not None:
        return not writer
    status = os.fstat(file.fileno())
    quiet = abs(time.time() - status.st_mtime)
    if (mark and mark.layout.exposes_fragments) or quiet > DORMANT:
        return True
    if not watch or (hasattr(os, "geteuid") and status.st_uid != os.geteuid()):
        return False
    time.sleep(max(SETTLED - quiet, 0))
    return os.fstat(file.fileno()).st_size == file.tell()


def has_writer(file: IO[bytes]) -> bool | None:
    """Whether a process holds the file open for writing, or None if the system will not say."""
    if sys.platform != "linux":
        return None
    import fcntl

    try:
        # Opening the file during the lease sends a signal, so choose one that is ignored.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    return False
