"""Shortens the first run of `blend`, by compiling its largest kernel on another core.

That kernel, which describes pairs, takes nearly as long as all the others together. numba compiles on one thread,
so a second process does it, and leaves the result in the cache on disk.
"""

import gc
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from streamtemp.engine.config import DEFAULT_MODEL
from streamtemp.engine.engine import Engine
from streamtemp.evaluation.live_rules import rule_lists
from streamtemp.numeric.compiler import awaits_cache
from streamtemp.numeric.threads import thread_count
from streamtemp.sample import drifting_communities
from streamtemp.store.manifest import saved_config


@contextmanager
def compiling_ahead(model: str | None, state: Path | None) -> Iterator[Callable[[], None]]:
    """Run the second process during the block, if it can help.

    Yields a call that compiles the other kernels, once. Make it when the next step would wait for that process.
    """
    if thread_count() == 1 or not _lacks_pairs(model, state):
        yield lambda: None
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__], stdin=quiet, stdout=quiet, stderr=quiet
    ) as other:
        try:
            yield cache(compile_others)
        finally:
            other.kill()


def compile_pairs() -> None:
    """The live rules read the log with the same callees, so they cost little more here."""
    learner, unknown = Engine(model="blend")._learner, np.full(1, -1, np.int32)
    network, bans = learner.network, (np.zeros(2, np.int64), unknown)
    rule_lists(network.recent.arrays, network.at_close(unknown), (bans, bans), 1)
    learner.model.score(unknown, unknown)


def compile_others() -> None:
    """`blend` shares most of its kernels with `factors`. Its ranker has the largest of the rest."""
    from streamtemp.models.blend.describe import WIDTH
    from streamtemp.models.blend.mlp import BATCH, GROUP
    from streamtemp.models.blend.ranker import Ranker

    engine = Engine("1d", "factors")
    for events in drifting_communities(nodes=100, events=400, days=4):
        engine.push(events.src, events.dst, events.time)
    Ranker(0).train(np.zeros((BATCH, GROUP, WIDTH), np.float32), np.ones((BATCH, 3, GROUP), np.float32), 0)


def _lacks_pairs(model: str | None, state: Path | None) -> bool:
    saved = saved_config(state) if state and not model else None
    if (model or (saved["model"] if saved else DEFAULT_MODEL)) != "blend":
        return False
    from streamtemp.models.blend.pairs import build_pairs

    return awaits_cache(build_pairs)


if __name__ == "__main__":
    gc.disable()
    compile_pairs()
