"""A window's fixed cost: CollegeMsg in windows of a minute, most of which hold one event, and in windows of a day."""

import gzip
import os
import tempfile
from pathlib import Path

from benchmarks.race.replay import replay
from benchmarks.race.timing import Row, amount


def race(effort):
    lines = gzip.decompress(Path(os.environ["STREAMTEMP_DATA"], "CollegeMsg.txt.gz").read_bytes()).splitlines(
        True
    )
    with tempfile.TemporaryDirectory() as folder:
        little, log = Path(folder, "little.txt"), Path(folder, "all.txt")
        little.write_bytes(b"".join(lines[:1000]))
        log.write_bytes(b"".join(lines[: 3000 if effort.small else None]))
        replay(little, "blend", "1min")  # Puts the kernels in their cache.
        days, minutes = (replay(log, "blend", window) for window in ("1d", "1min"))
    each = (minutes.seconds - days.seconds) / (minutes.windows - days.windows)
    work, peer = f"`blend` replays CollegeMsg in {minutes.windows:,} minutes", f"{days.windows} days"
    yield Row(work, peer, minutes.seconds, days.seconds, f"{amount(each)} for each further window", within=3)
