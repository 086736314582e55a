"""One Arrow file of a checkpoint: the main one, or that of a shard."""

from pathlib import Path
from typing import Any, NamedTuple

from streamtemp.numeric.arrays import State
from streamtemp.store import arrow_files as arrays
from streamtemp.store import disk
from streamtemp.store.delta import PatchableState
from streamtemp.store.journal import Journal
from streamtemp.store.manifest import DamageError

# Begins the name of a folder in which shards are saved between checkpoints. Writers delete any that they find.
RECOVERY = ".streamtemp-recovery-"


class Piece(NamedTuple):
    """What a manifest records of a checkpoint's Arrow file: enough to verify it and to rebuild its state."""

    file: str
    checksums: list[int]
    outline: Any
    size: int = 0
    changes: tuple[str, int, int] | None = (
        None  # A journal's file and seed, and its last change to this file.
    )

    @staticmethod
    def write(folder: Path, file: str, state: State) -> "Piece":
        outline = disk.write(folder / file, lambda opened: arrays.write_file(opened, state))
        return Piece(file, arrays.checksums(folder / file), outline, (folder / file).stat().st_size)

    def verify(self, folder: Path) -> None:
        if arrays.checksums(folder / self.file) != self.checksums:
            raise DamageError(f"{self.file} does not match its checksum")

    def view(self, folder: Path) -> State:
        """The state. Unless a journal has changed it, its arrays are read-only, and are read as they are used."""
        state = arrays.MappedFile(folder / self.file, self.outline).state
        if self.changes:
            file, seed, last = self.changes
            records, patchable = Journal(folder / file, seed).changes(last), PatchableState(state)
            patchable.reserve(records)
            state |= patchable.patch(records)
        return state
