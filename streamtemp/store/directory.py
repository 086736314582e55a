"""A state directory: one writer commits generations to it, and any number of readers load them."""

import logging
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from filelock import FileLock, Timeout

from streamtemp.errors import StateError
from streamtemp.numeric.arrays import State
from streamtemp.store import disk, outputs, positions
from streamtemp.store.journal import Journal, Update
from streamtemp.store.manifest import (
    FORMAT,
    DamageError,
    Manifest,
    arrays_name,
    generations,
    journal_name,
    manifest_name,
    orphans,
    part_name,
    saved_config,
)
from streamtemp.store.pieces import RECOVERY, Piece

Loaded = TypeVar("Loaded")
_log = logging.getLogger(__name__)
_OURS = re.compile(
    r"manifest-\d{8,}\.(json|part)|checkpoint-\d{8,}[-\w]*\.arrow|journal-\d{8,}\.log|[a-z]+-\d{8,}\.arrows"
)
SMALLEST = 2_000_000  # A smaller checkpoint still allows its journal this many bytes.


class StateDirectory:
    """The files of one state. Unless it is read-only, it holds the writer's lock until it is closed.

    A generation is a full checkpoint and the journal of the commits since. The one before is kept as a spare.
    """

    def __init__(self, folder: Path, read_only: bool) -> None:
        self.folder, self.read_only = folder, read_only
        self.manifest: Manifest | None = None  # The generation in use, with the position of its last commit.
        self._spare: Manifest | None = None
        self._journal: Journal | None = None  # None if the next commit must begin a generation.
        self._base: Any = None  # The position in the generation's checkpoint.
        self._size = 0  # Of the generation's checkpoint.
        self._written: dict[str, str] = {}  # Each output table's file, which no commit may name yet.
        self._lock = FileLock(folder / "lock", blocking=False, thread_local=False)
        if not read_only:
            try:
                self._made = [path for path in (folder, *folder.parents) if not path.exists()]
                folder.mkdir(0o700, parents=True, exist_ok=True)
                self._lock.acquire()
                for stale in folder.glob(f"{RECOVERY}*"):  # Left by a writer that was killed.
                    shutil.rmtree(stale, ignore_errors=True)
            except Timeout:
                raise StateError(f"Another writer is using {folder}. Stop it first.") from None
            except OSError as error:
                raise StateError(f"{folder} cannot be a state directory: {error.strerror}.") from error

    @property
    def has_spare(self) -> bool:
        """Whether a second generation could stand in for the one in use."""
        return self._spare is not None

    @property
    def ends_flushed(self) -> bool:
        """Whether readers now see the flushed end of a replay."""
        with suppress(DamageError, IndexError):
            return Manifest.read(self.folder / manifest_name(generations(self.folder)[0])).flushed
        return False

    @property
    def room(self) -> int:
        """The bytes that the journal can take before it is as large as its checkpoint, or slower to open."""
        journal, size = self._journal, max(self._size, SMALLEST)
        if not (
            journal and outputs.is_whole(self.folder, {"file": journal.path.name, "length": journal.end})
        ):
            return 0
        return max(min(size - journal.end, size * 3 // 4 - journal.opening_cost), 0)

    def load(self, assemble: Callable[[Manifest, Piece, Update], Loaded]) -> Loaded | None:
        """What `assemble` makes of the newest sound generation, or None if nothing was ever committed.

        It is given the main file and the journal's records, which have been verified, and verifies any shards.
        """
        listed = generations(self.folder)
        lost = [] if self.read_only else [number for number in orphans(self.folder) if [number] > listed]
        damage = [f"{manifest_name(number)} is missing" for number in lost]
        for generation in listed:
            try:
                manifest = Manifest.read(self.folder / manifest_name(generation))
                if manifest.flushed and not self.read_only:
                    continue
                journal, main, update = self._open(manifest)
                loaded = assemble(manifest, main, update)
            except (DamageError, FileNotFoundError) as error:
                if generations(self.folder) != listed:  # The writer has moved on meanwhile.
                    return self.load(assemble)
                damage.append(str(error))
                continue
            if journal and journal.damaged:
                damage.append(f"{journal.path.name} is missing or does not match its checksum")
            if damage:
                _log.warning(
                    "The newest checkpoint in %s is damaged (%s). Using the one before it: "
                    "any events that came after that one must be read again.",
                    *(self.folder, "; ".join(damage)),
                )
            self._use(
                manifest,
                main,
                journal if self.read_only or (generation == listed[0] and not damage) else None,
            )
            self._spare = self._older(generation)
            if update.commits:
                self.reach(update.commits[-1])
            return loaded
        if listed:
            raise StateError(
                f"Every checkpoint in {self.folder} is damaged ({'; '.join(damage)}). "
                "Restore it from a backup, or start again in a new directory."
            )
        return self.load(assemble) if saved_config(self.folder) else None

    def commit(
        self,
        config: dict[str, Any],
        position: Any,
        state: State,
        tables: Mapping[str, outputs.Entry],
        flushed: bool = False,
        alone: bool = False,
        save_shards: Callable[[Path, str], list[Piece]] | None = None,
    ) -> Manifest:
        """Begin a generation with a full checkpoint. Either all of it is committed, or none.

        With `alone`, no spare is kept. `save_shards` has the rest of the state written to this folder, in files
        that begin with the given name.
        """
        generation = max([*generations(self.folder), *orphans(self.folder)], default=0) + 1
        data, part, final, log = (
            self.folder / name(generation) for name in (arrays_name, part_name, manifest_name, journal_name)
        )
        self._journal = None
        with self._reporting():
            try:
                for path in (part, log):  # While the part is there, the arrays are known to be unfinished.
                    disk.write(path, lambda file: None)
                main = Piece.write(self.folder, data.name, state)
                shards = save_shards(self.folder, data.stem) if save_shards else []
                files = dict(tables), main.checksums, main.outline, shards
                manifest = Manifest(generation, flushed, time.time(), config, position, *files)
                disk.write(part, lambda file: file.write(manifest.encode()))
                disk.sync_folder(self.folder)
                disk.rename(part, final)
                disk.sync_folder(self.folder)
            except OSError:
                with suppress(OSError):
                    disk.rename(final, part)
                with suppress(OSError):
                    for path in (*self.folder.glob(f"{data.stem}*"), log, part):
                        disk.remove(path)
                raise
        older = [] if alone else [self.manifest, self._spare][: 1 + flushed]
        self._spare = next(iter(older), None)
        self._use(manifest, main, None if flushed else Journal(log, _seed(manifest)))
        self.prune(*older)
        return manifest

    def append(
        self, commit: State, changes: Iterable[State], merge: Callable[[list[State]], State], anew: bool
    ) -> None:
        """Commit to the journal, which must have `room`. As for `Journal.append`, with a `position` and `outputs`."""
        assert self._journal
        commit = commit | {
            "time": time.time(),
            "position": positions.difference(commit["position"], self._base),
        }
        with self._reporting():
            self._journal.append(commit, changes, merge, anew)
        self.reach(commit)

    def follow(self) -> Update:
        """In a reader: what has been appended to the journal since it was last read."""
        return self._journal.follow() if self._journal and self._journal.path.exists() else Update([], [])

    def reach(self, commit: State) -> None:
        """Take the time, the position and the output tables from a commit in the journal."""
        assert self.manifest
        position, tables = positions.patched(self._base, commit["position"]), commit["outputs"]
        self.manifest = replace(self.manifest, time=commit["time"], position=position, outputs=tables)

    def append_rows(self, name: str, entry: outputs.Entry | None, rows: pa.Table) -> outputs.Entry:
        """Add rows to an output table, or begin a file for it. They count once a commit holds the result."""
        with self._reporting():
            if entry and outputs.is_whole(self.folder, entry):
                if not (earlier := outputs.with_other_columns(self.folder, entry, rows.schema)):
                    return outputs.append(self.folder, entry, rows)
                rows = pa.concat_tables([earlier, rows], promote_options="default")
            elif entry:
                _log.warning(
                    "%s was removed or cut short, so a new one is begun.", self.folder / entry["file"]
                )
            numbers = [int(path.stem[-8:]) for path in self._ours() if path.name.startswith(f"{name}-")]
            file = f"{name}-{max(numbers, default=0) + 1:08}.arrows"
            entry = outputs.append(self.folder, {"file": file, "length": 0, "checksum": 0}, rows)
            disk.sync_folder(self.folder)
            self._written[name] = file
            return entry

    def prune(self, *others: Manifest | None, strictly: bool = False) -> None:
        """Delete the files that neither the generation in use nor these others need."""
        kept = set(self._written.values())
        for manifest in filter(None, (self.manifest, *others)):
            kept |= {name(manifest.generation) for name in (manifest_name, arrays_name, journal_name)}
            kept |= {entry["file"] for entry in manifest.outputs.values()}
            kept |= {Piece(*shard).file for shard in manifest.shards}
        try:
            # A manifest goes before its arrays, and a part after them.
            for path in sorted(self._ours(), key=lambda path: {".json": 0, ".part": 2}.get(path.suffix, 1)):
                if path.name not in kept:
                    disk.remove(path)
        except OSError as error:
            if strictly:
                raise StateError(f"An old checkpoint could not be removed: {error}") from error
            _log.warning("An old checkpoint could not be removed: %s", error)

    def close(self) -> None:
        """Release the lock. If nothing was ever committed, remove it and whatever else was made."""
        if self._lock.is_locked and not generations(self.folder):
            with suppress(OSError):
                for name in (*self._written.values(), "lock"):
                    disk.remove(self.folder / name)
                for path in self._made:
                    path.rmdir()
        self._lock.release(force=True)

    def _open(self, manifest: Manifest) -> tuple[Journal | None, Piece, Update]:
        path = self.folder / arrays_name(manifest.generation)
        main = Piece(path.name, manifest.checksums, manifest.outline, path.stat().st_size)
        journal, update = (
            Journal(self.folder / journal_name(manifest.generation), _seed(manifest)),
            Update([], []),
        )
        if manifest.format == FORMAT and journal.path.exists():
            update = journal.load()
        else:
            journal.damaged = True
        main.verify(self.folder)
        if update.changes:
            main = main._replace(changes=(journal.path.name, journal.seed, journal.last_change))
        return journal if manifest.format == FORMAT else None, main, update

    def _use(self, manifest: Manifest, main: Piece, journal: Journal | None) -> None:
        self.manifest, self._journal, self._base = manifest, journal, manifest.position
        self._size = main.size + sum(Piece(*shard).size for shard in manifest.shards)

    def _older(self, generation: int) -> Manifest | None:
        """The newest generation before this one from which a writer could continue."""
        for number in generations(self.folder):
            with suppress(DamageError, FileNotFoundError):
                if (
                    number < generation
                    and not (older := Manifest.read(self.folder / manifest_name(number))).flushed
                ):
                    return older
        return None

    def _ours(self) -> list[Path]:
        return [path for path in self.folder.iterdir() if _OURS.fullmatch(path.name)]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StateError(
                f"A checkpoint could not be written to {self.folder}: {error.strerror or error}. "
                "The last one is intact, and the next run continues from it."
            ) from error


def _seed(manifest: Manifest) -> int:
    return zlib.crc32(repr(manifest.time).encode())
