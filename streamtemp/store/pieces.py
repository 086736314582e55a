"""One Arrow file of a checkpoint: the main one, or that of a shard."""

from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from streamtemp.store import arrow_files as arrays
from streamtemp.store import disk
from streamtemp.store.manifest import DamageError

# Begins the name of a folder in which shards are saved between checkpoints. Writers delete any that they find.
RECOVERY = ".streamtemp-recovery-"


class Piece(NamedTuple):
    """What a manifest records of a checkpoint's Arrow file: enough to verify it and to rebuild its state."""

    file: str
    checksums: list[int]
    outline: Any
    size: int = 0

    @staticmethod
    def write(folder: Path, file: str, state: dict[str, Any]) -> "Piece":
        columns: dict[str, pa.Array] = {}
        outline = arrays.split(state, columns)
        disk.write(folder / file, lambda opened: arrays.write_arrays(opened, columns))
        return Piece(file, arrays.checksums(folder / file), outline, (folder / file).stat().st_size)

    def verify(self, folder: Path) -> None:
        if arrays.checksums(folder / self.file) != self.checksums:
            raise DamageError(f"{self.file} does not match its checksum")

    def view(self, folder: Path) -> dict[str, Any]:
        """The state, in read-only arrays that come from the file as they are used."""
        return dict(arrays.join(self.outline, arrays.read_arrays(arrays.mapped(folder / self.file))))
