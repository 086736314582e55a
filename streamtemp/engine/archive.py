"""A learner's way to and from its state directory."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from streamtemp.engine.config import refuse_differences
from streamtemp.engine.learner import Learner
from streamtemp.errors import InputError, SettingsError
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
        with learner.lock:
            learner.journal.clear(overflow)
            learner.journal.stored = dict(directory.outputs)
        if flushed or directory.has_spare:  # The very first checkpoint is written twice, to have a spare.
            return


def restore(learner: Learner, state: State) -> None:
    learner.restore(state)
    learner.journal.restore(state["journal"])


def resume(learner: Learner, directory: StateDirectory, given: Mapping[str, Any]) -> None:
    """Load the last checkpoint, if there is one and its settings agree with those given."""
    state = directory.load()
    if state is None or directory.manifest is None:
        return
    saved = directory.manifest.config
    refuse_differences(saved, learner.config.saved(learner.models))
    unit, stated = state["inbox"]["intake"]["unit"], given["time_unit"]
    if unit and stated and unit != stated:
        raise SettingsError(f"time_unit is {unit} in the state, but {stated} here.")
    inherited = {name: saved[name] for name in ("time_unit", "max_nodes", "cuts") if given[name] is None}
    learner.config = learner.config.model_copy(update=inherited)
    restore(learner, state)
    learner.journal.stored = dict(directory.outputs)
