"""Saving a learner to its state directory, and loading it again."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from streamtemp.cluster.division import central, united
from streamtemp.engine.config import refuse_differences
from streamtemp.engine.learner import Learner
from streamtemp.errors import InputError, SettingsError
from streamtemp.numeric.arrays import State
from streamtemp.store.arrow_files import copied
from streamtemp.store.directory import StateDirectory
from streamtemp.store.manifest import Manifest
from streamtemp.store.migrations import migrate
from streamtemp.store.pieces import Piece


def save(learner: Learner, directory: StateDirectory, position: Any, flushed: bool = False) -> None:
    """Commit the learner with a position. `flushed` marks the end of a replay, which only readers open."""
    try:
        position = json.loads(json.dumps(position, default=lambda number: number.item()))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"A position must be made of plain JSON values, unlike {position!r}.") from error
    config = learner.config.saved(learner.models)
    save_shards = learner.shards.save if learner.shards else None
    while True:
        # The flushed end of a replay is set aside by the next run, so it adds nothing to the output files.
        overflow: dict[str, pa.Table] = {} if flushed else learner.output_rows.overflow()
        with learner.lock:
            state = learner.state()
        state["journal"] = learner.output_rows.state(without=overflow)
        directory.commit(config, position, state, overflow, flushed, save_shards)
        if learner.shards and directory.manifest:
            learner.shards.saved(directory.folder, _shards_of(directory.manifest))
        with learner.lock:
            learner.output_rows.clear(overflow)
            learner.output_rows.stored = dict(directory.outputs)
        if flushed or directory.has_spare:  # The very first checkpoint is written twice, to have a spare.
            return


def restore(learner: Learner, state: State) -> None:
    """Give a learner what `load` returned."""
    learner.restore(state)
    learner.output_rows.restore(state["journal"])


def load(learner: Learner, directory: StateDirectory) -> State | None:
    """The state in the last checkpoint, whose settings must agree. On a cluster, each shard loads its own part."""
    folder = directory.folder

    def assemble(manifest: Manifest, main: Piece) -> State:
        refuse_differences(manifest.config, learner.config.saved(learner.models))
        pieces = _shards_of(manifest)
        if learner.shards:
            learner.shards.load(folder, pieces or [main._replace(size=(folder / main.file).stat().st_size)])
            state = central(main.view(folder), learner.network)
        elif pieces:
            for piece in pieces:
                piece.verify(folder)
            state = united(main.view(folder), [piece.view(folder) for piece in pieces], learner.network)
        else:
            state = copied(main.view(folder))
        migrate(state, manifest.format)
        return state

    return directory.load(assemble)


def _shards_of(manifest: Manifest) -> list[Piece]:
    return [Piece(*shard) for shard in manifest.shards]


def resume(learner: Learner, directory: StateDirectory, given: Mapping[str, Any]) -> None:
    """Load the last checkpoint, if there is one and its settings agree with those given."""
    state = load(learner, directory)
    if state is None or directory.manifest is None:
        return
    saved = directory.manifest.config
    unit, stated = state["inbox"]["intake"]["unit"], given["time_unit"]
    if unit and stated and unit != stated:
        raise SettingsError(f"time_unit is {unit} in the state, but {stated} here.")
    inherited = {name: saved[name] for name in ("time_unit", "max_nodes", "cuts") if given[name] is None}
    learner.config = learner.config.model_copy(update=inherited)
    restore(learner, state)
    learner.output_rows.stored = dict(directory.outputs)
