"""A learner's way to and from its state directory."""

import json
from typing import Any

import pyarrow as pa

from streamtemp.engine.learner import Learner
from streamtemp.errors import InputError
from streamtemp.store.directory import StateDirectory
from streamtemp.stream.state import State


def save(learner: Learner, directory: StateDirectory, position: Any, flushed: bool = False) -> None:
    try:
        position = json.loads(json.dumps(position, default=lambda number: number.item()))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"A position must be made of plain JSON values, unlike {position!r}.") from error
    config = learner.config.saved(learner.models)
    while True:
        # The flushed end of a replay is set aside by the next run, so it adds nothing to the output files.
        overflow: dict[str, pa.Table] = {} if flushed else learner.journal.overflow()
        with learner.lock:
            state = learner.state()
        state["journal"] = learner.journal.state(without=overflow)
        directory.commit(config, position, state, overflow, flushed)
        learner.journal.clear(overflow)
        if flushed or directory.has_spare:  # The very first checkpoint is written twice, to have a spare.
            return


def restore(learner: Learner, state: State) -> None:
    learner.restore(state)
    learner.journal.restore(state["journal"])
