"""Saving a learner to its state directory, loading it again, and following another process's commits."""

import json
from collections.abc import Mapping
from typing import Any

from streamtemp.cluster.division import central, united
from streamtemp.engine.buffer_log import BufferLog, merged
from streamtemp.engine.config import CHANGEABLE, refuse_differences
from streamtemp.engine.learner import Learner
from streamtemp.engine.memory import most_open_events
from streamtemp.engine.reader_indexes import add_indexes, place_indexes
from streamtemp.errors import InputError, SettingsError
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.store.arrow_files import MappedFile, copied
from streamtemp.store.delta import Delta, PatchableState
from streamtemp.store.directory import StateDirectory
from streamtemp.store.journal import Update
from streamtemp.store.manifest import Manifest
from streamtemp.store.migrations import migrate
from streamtemp.store.pieces import Piece

_UNLEARNED = "inbox", "outputs", "journal"  # The parts beside `Learner.learned_state`, in any format.


class Persistence:
    """Keeps one learner and its state directory in step.

    A commit appends to the journal: the calls in `log`, and if a window has been learned, the blocks of the
    state that have changed. Where the journal has no room for that, it writes a full checkpoint.
    """

    def __init__(self, learner: Learner, directory: StateDirectory, log: BufferLog) -> None:
        self.learner, self.directory, self.log = learner, directory, log
        self.committed_rows = 0  # How many rows had been read at the last commit.
        self._committed = self._learned()
        self._hashes: dict[str, Array] | None = None  # Of the committed state, unless shards hold part of it.
        self._arrays: PatchableState | None = None  # A reader's, to which it applies the writer's changes.
        self._in_step = False  # Whether the log starts from what the directory holds.
        self._config: dict[str, Any] = {}

    @property
    def position(self) -> Any:
        return self.directory.manifest.position if self.directory.manifest else None

    @property
    def has_changes(self) -> bool:
        """Whether anything but the position differs from the last commit."""
        return self.log.changed or self._learned() != self._committed

    def resume(self, given: Mapping[str, Any]) -> bool:
        """Load the last commit, if there is one. Its settings must agree with the arguments that were `given`."""
        learner, directory = self.learner, self.directory
        loaded = directory.load(self._assemble)
        if loaded and directory.manifest:
            saved = directory.manifest.config
            kept = saved.keys() & {"time_unit", "cuts", *CHANGEABLE}
            inherited = {name: saved[name] for name in kept if given.get(name) is None}
            learner.config = learner.config.model_copy(update=inherited)
            state, commits = loaded
            learner.restore(state)
            self.log.committed()
            self._replay(commits)
            if not directory.read_only:  # A reader repeats the writer's calls, under the writer's limit.
                learner.buffer.windower.most_open = most_open_events(learner.config)
            unit, stated = learner.buffer.validator.state()["unit"], given.get("time_unit")
            if unit and stated and unit != stated:
                raise SettingsError(f"time_unit is {unit} in the state, but {stated} here.")
            self._note_commit()
        self._config = _plain(learner.config.saved(learner.models))
        return loaded is not None

    def commit(self, position: Any) -> None:
        """Commit the learner with a position. None keeps the saved position."""
        try:
            position = self.position if position is None else _plain(position)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"A position must be made of plain JSON values, unlike {position!r}.") from error
        directory = self.directory
        if directory.manifest and directory.manifest.config == self._config:
            changed = self.has_changes or position != self.position
            if not changed and (directory.room or directory.ends_flushed):
                return
            if self._in_step and directory.has_spare and directory.room and self._append(position):
                return
        self.spill()
        self.checkpoint(position)
        if not directory.has_spare:
            self.checkpoint(position)

    def checkpoint(self, position: Any, flushed: bool = False, alone: bool = False) -> None:
        """Write the whole state as a new generation.

        `flushed` marks the end of a replay, which only readers open. `alone` deletes every other generation.
        Metrics and rejects that have not been spilled go into the checkpoint itself.
        """
        learner, directory = self.learner, self.directory
        with learner.lock:
            state = learner.state()
            if flushed and not learner.shards:
                add_indexes(state, learner.network)
        save_shards = learner.shards.save if learner.shards else None
        self._in_step, self._hashes = False, None
        outputs = learner.output_rows.stored
        manifest = directory.commit(self._config, position, state, outputs, flushed, alone, save_shards)
        if learner.shards:
            learner.shards.saved(directory.folder, _shards_of(manifest))
        elif directory.room and directory.has_spare:  # Or else the next commit is a full checkpoint too.
            self._hashes = Delta(_learned_part(state), {}).hashes
        self.log.committed()
        self._note_commit()

    def spill(self) -> None:
        """Move the metrics and rejects from memory to their files. They count once a commit records the lengths."""
        rows = self.learner.output_rows
        for name in rows.waiting():
            entry = self.directory.append_rows(name, rows.stored.get(name), rows.table(name))
            with self.learner.lock:
                rows.moved(name, entry)

    def diverge(self) -> None:
        """Note that the directory has been rewritten, so that the next commit must be a full checkpoint."""
        self._in_step = False

    def catch_up(self) -> None:
        """In a reader: apply the commits that the writer has since appended. Queries see all of them or none."""
        changes, commits = self.directory.follow()
        if changes and self._arrays:
            self._arrays.reserve(changes)
        if commits:
            with self.learner.lock:
                if changes and self._arrays:
                    recent = self.learner.network.recent  # Its index is slow to build, and need only grow.
                    self.learner.reset_learned()
                    self.learner.network.recent = recent
                    self.learner.restore_learned(self._arrays.patch(changes))
                self.directory.reach(commits[-1])
                self._replay(commits)

    def _append(self, position: Any) -> bool:
        """Commit to the journal, if the changes fit. Says whether they did."""
        learner, delta = self.learner, None
        if self._learned() != self._committed:
            if self._hashes is None:
                return False
            with learner.lock:
                state = learner.learned_state()
            delta = Delta(state, self._hashes)
            if delta.size > self.directory.room:
                return False
        self.spill()
        with learner.lock:
            entry = self.log.entry()
        commit = entry | {"position": position, "outputs": dict(learner.output_rows.stored)}
        self.directory.append(commit, delta.records() if delta else (), merged, entry["snapshot"] is not None)
        self._hashes = delta.hashes if delta else self._hashes
        self.log.committed(entry)
        self._note_commit()
        return True

    def _assemble(self, manifest: Manifest, main: Piece, update: Update) -> tuple[State, list[State]]:
        """The state in a generation, and the commits still to replay. On a cluster, each shard loads its part."""
        learner, folder, pieces = self.learner, self.directory.folder, _shards_of(manifest)
        refuse_differences(manifest.config, learner.config.saved(learner.models))
        if learner.shards:
            learner.shards.load(folder, pieces or [main])
            state = central(main.view(folder), learner.network)
        elif pieces:
            for piece in pieces:
                piece.verify(folder)
            state = united(main.view(folder), [piece.view(folder) for piece in pieces], learner.network)
        else:
            state = self._patched(MappedFile(folder / main.file, main.outline), update.changes)
            place_indexes(state)
        migrate(state, manifest.format, learner.network.bipartite or learner.network.undirected)
        return state, update.commits

    def _patched(self, file: MappedFile, changes: list[State]) -> State:
        """A copy of a checkpoint's state with the journal's changes. It is what later changes will be relative to."""
        saved = file.state
        arrays = PatchableState(_learned_part(saved), file if self.directory.read_only else None)
        arrays.reserve(changes)
        state = arrays.patch(changes)
        if self.directory.read_only:
            self._arrays = arrays
        else:
            self._hashes = Delta(state, {}).hashes
        return state | {name: copied(saved[name]) for name in saved if name in _UNLEARNED}

    def _replay(self, commits: list[State]) -> None:
        rows, manifest = self.learner.output_rows, self.directory.manifest
        if commits:
            self.log.replay(commits)
            rows.clear()  # Before a commit goes to the journal, every row has gone to its file.
        rows.stored = dict(manifest.outputs) if manifest else {}

    def _note_commit(self) -> None:
        self.committed_rows, self._committed, self._in_step = self.learner.buffer.read, self._learned(), True

    def _learned(self) -> tuple[int, bool, int]:
        """While this stays the same, nothing has changed but the buffer and the output tables."""
        return (
            self.learner.buffer.corrections.windows,
            self.learner.sealed,
            self.learner.network.catalog.edits,
        )


def _learned_part(state: State) -> State:
    return {name: part for name, part in state.items() if name not in _UNLEARNED}


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda number: number.item()))


def _shards_of(manifest: Manifest) -> list[Piece]:
    return [Piece(*shard) for shard in manifest.shards]
