"""Shortens a first run: while it compiles the kernels that it needs now, spare cores compile those it needs later.

numba compiles on one thread, so these are other processes. They leave their kernels in the cache on disk. Each part
here only has to call its kernels with the same types as a real run does.
"""

import gc
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from numba.core import event

from streamtemp.engine.config import DEFAULT_MODEL
from streamtemp.engine.engine import Engine
from streamtemp.evaluation.live_rules import rule_lists
from streamtemp.graph.network import Network
from streamtemp.ingest.events import EventBatch
from streamtemp.numeric.threads import thread_count
from streamtemp.windows.windower import Window

_ROW = np.zeros(1, np.int32)


def _describe_pairs(model: str) -> None:
    Engine(model=model)._learner.model.score(_ROW - 1, _ROW - 1)


def _train_ranker(model: str) -> None:
    from streamtemp.models.blend.describe import WIDTH
    from streamtemp.models.blend.mlp import BATCH, GROUP
    from streamtemp.models.blend.ranker import Ranker

    Ranker(0).train(np.zeros((BATCH, GROUP, WIDTH), np.float32), np.ones((BATCH, 3, GROUP), np.float32), 0)


def _apply_rules(model: str) -> None:
    network, bans = Network(), (np.zeros(2, np.int64), _ROW)
    rule_lists(network.recent.arrays, network.at_close(_ROW), (bans, bans), 1)


def _learn_windows(model: str) -> None:
    """Go straight to the model, since the first process is busy with the reader's and the clock's kernels."""
    learner = Engine(model=model)._learner
    network, ids = learner.network, pa.array(list("abc"))
    for number in range(2):
        window = Window(number, number, number + 1, 1, EventBatch(ids[:2], ids[1:], np.full(2, number)))
        snapshot = network.open(window, *network.find(window))
        learner.model.learn(snapshot)
        network.absorb(snapshot)


# For each model, in the order in which they are worth a core.
PARTS: dict[str, list[Callable[[str], None]]] = {
    "blend": [_describe_pairs, _apply_rules, _train_ranker, _learn_windows],
    "factors": [_learn_windows, _apply_rules],
    "retrofit": [_learn_windows, _apply_rules],
}


@contextmanager
def compiling_ahead(model: str | None) -> Iterator[None]:
    """Start the other processes if a kernel turns out not to be in the cache, and end them with the block."""
    name = model or DEFAULT_MODEL
    workers = min(thread_count() - 1, len(PARTS.get(name, ())))

    class Starter(event.Listener):  # type: ignore[misc]
        waiting = range(workers)

        def on_start(self, _: Any) -> None:
            for first in self.waiting:
                command = [sys.executable, "-P", "-m", __name__, name, str(first), str(workers)]
                quiet = subprocess.DEVNULL
                process = stack.enter_context(
                    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
                )
                stack.callback(process.kill)
            self.waiting = range(0)

        def on_end(self, _: Any) -> None:
            pass

    with ExitStack() as stack, event.install_listener("numba:compile", Starter()):
        yield


if __name__ == "__main__":
    gc.disable()
    for part in PARTS[sys.argv[1]][int(sys.argv[2]) :: int(sys.argv[3])]:
        part(sys.argv[1])
