"""A state directory: one writer commits generations to it, and any number of readers load them."""

import logging
import re
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from streamtemp.errors import StateError
from streamtemp.store import disk, outputs
from streamtemp.store.manifest import DamageError, Manifest, arrays_name, generations, manifest_name
from streamtemp.store.pieces import RECOVERY, Piece

_log = logging.getLogger(__name__)
_OURS = re.compile(r"manifest-\d{8,}\.(json|part)|checkpoint-\d{8,}[-\w]*\.arrow|[a-z]+-\d{8,}\.arrows")


class StateDirectory:
    """The files of one state. Unless it is read-only, it holds the writer's lock until it is closed."""

    def __init__(self, folder: Path, read_only: bool) -> None:
        self.folder, self._read_only = folder, read_only
        self.manifest: Manifest | None = None  # The generation last loaded or committed.
        self.outputs: dict[str, dict[str, Any]] = {}
        self._resumable: list[Manifest] = []  # The newest, at most two, that are known to be sound.
        self._lock = FileLock(folder / "lock", blocking=False, thread_local=False)
        if not read_only:
            try:
                self._made = [path for path in (folder, *folder.parents) if not path.exists()]
                folder.mkdir(parents=True, exist_ok=True)
                self._lock.acquire()
                for stale in folder.glob(f"{RECOVERY}*"):  # Left by a writer that was killed.
                    shutil.rmtree(stale, ignore_errors=True)
            except Timeout:
                raise StateError(f"Another writer is using {folder}. Stop it first.") from None
            except OSError as error:
                raise StateError(f"{folder} cannot be a state directory: {error.strerror}.") from error

    def load(self, assemble: Callable[[Manifest, Piece], dict[str, Any]]) -> dict[str, Any] | None:
        """The newest sound state, or None if nothing was ever committed.

        `assemble` makes it from the main file, which has been verified, and from any shards, which it verifies.
        """
        listed, damage = generations(self.folder), []
        for generation in listed:
            try:
                manifest = Manifest.read(self.folder / manifest_name(generation))
                if manifest.flushed and not self._read_only:
                    continue
                main = Piece(arrays_name(generation), manifest.checksums, manifest.outline)
                main.verify(self.folder)
                state = assemble(manifest, main)
            except (DamageError, FileNotFoundError) as error:
                if generations(self.folder) != listed:  # The writer has moved on meanwhile.
                    return self.load(assemble)
                damage.append(str(error))
                continue
            if damage:
                _log.warning(
                    "The newest checkpoint in %s is damaged (%s). Using the one before it: "
                    "any events that came after that one must be read again.",
                    *(self.folder, "; ".join(damage)),
                )
            self.manifest, self.outputs, self._resumable = manifest, dict(manifest.outputs), [manifest]
            return state
        if listed:
            raise StateError(
                f"Every checkpoint in {self.folder} is damaged ({'; '.join(damage)}). "
                "Restore it from a backup, or start again in a new directory."
            )
        return None

    def commit(
        self,
        config: dict[str, Any],
        position: Any,
        state: dict[str, Any],
        rows: Mapping[str, pa.Table],
        flushed: bool = False,
        save_shards: Callable[[Path, str], list[Piece]] | None = None,
    ) -> None:
        """Save a state, and add rows to the output tables. Either all of it is committed, or none.

        `save_shards` has the rest of the state written to this folder, in files that begin with the given name.
        """
        generation = max(generations(self.folder), default=0) + 1
        data, part = self.folder / arrays_name(generation), self.folder / f"manifest-{generation:08}.part"
        try:
            grown = self.outputs | {name: self._append(name, rows[name], generation) for name in rows}
            main = Piece.write(self.folder, data.name, state)
            shards = save_shards(self.folder, data.stem) if save_shards else []
            files = grown, main.checksums, main.outline, shards
            manifest = Manifest(generation, flushed, time.time(), config, position, *files)
            disk.write(part, lambda file: file.write(manifest.encode()))
            disk.sync_folder(self.folder)
            disk.rename(part, self.folder / manifest_name(generation))
            disk.sync_folder(self.folder)
        except OSError as error:
            for path in (self.folder / manifest_name(generation), part, *self.folder.glob(f"{data.stem}*")):
                with suppress(OSError):
                    disk.remove(path)
            raise StateError(
                f"A checkpoint could not be written to {self.folder}: {error.strerror or error}. "
                "The last one is intact, and the next run continues from it."
            ) from error
        self.manifest, self.outputs = manifest, grown
        if not flushed:
            self._resumable = [manifest, *self._resumable[:1]]
        self._prune(manifest)

    @property
    def has_spare(self) -> bool:
        """Whether a second generation could stand in for the newest."""
        return len(self._resumable) > 1

    @property
    def ends_flushed(self) -> bool:
        """Whether readers now see the flushed end of a replay."""
        with suppress(DamageError, IndexError):
            return Manifest.read(self.folder / manifest_name(generations(self.folder)[0])).flushed
        return False

    def rewrite(self, name: str, change: Callable[[pa.Table], pa.Table]) -> None:
        """Put a changed copy in an output table's place, from the next commit on."""
        if output := self.outputs.pop(name, None):
            try:
                rows = change(outputs.read(self.folder, output))
            except DamageError as error:
                _log.warning("%s It is replaced by an empty table.", error)
            else:
                self.outputs[name] = self._append(name, rows, generations(self.folder)[0] + 1)

    def close(self) -> None:
        """Release the lock. If nothing was ever committed, remove it and the folders that were made for it."""
        if self._lock.is_locked and not generations(self.folder):
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()
                for path in self._made:
                    path.rmdir()
        self._lock.release(force=True)

    def _append(self, name: str, rows: pa.Table, generation: int) -> dict[str, Any]:
        output = self.outputs.get(name)
        if output and not outputs.is_whole(self.folder, output):
            _log.warning("%s was removed or cut short, so a new one is begun.", self.folder / output["file"])
            output = None
        fresh = {"file": f"{name}-{generation:08}.arrows", "length": 0, "checksum": 0}
        return outputs.append(self.folder, output or fresh, rows)

    def _prune(self, newest: Manifest) -> None:
        """Delete the files that no kept generation needs."""
        kept = set()
        for manifest in (newest, *self._resumable):
            kept |= {manifest_name(manifest.generation), arrays_name(manifest.generation)}
            kept |= {output["file"] for output in manifest.outputs.values()}
            kept |= {Piece(*shard).file for shard in manifest.shards}
        stale = [
            path for path in self.folder.glob("*") if _OURS.fullmatch(path.name) and path.name not in kept
        ]
        try:
            # Manifests go first, so that none is ever left without its arrays.
            for path in sorted(stale, key=lambda path: path.suffix != ".json"):
                disk.remove(path)
        except OSError as error:
            _log.warning("An old checkpoint could not be removed: %s", error)
