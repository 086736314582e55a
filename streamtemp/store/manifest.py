"""The small file whose renaming commits a checkpoint."""

import json
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from streamtemp.errors import StateError

FORMAT = 3


class DamageError(StateError):
    """A file that is not what was committed."""


@dataclass(frozen=True)
class Manifest:
    """Describes one generation: its settings, its position, and the files that hold its state."""

    generation: int
    flushed: bool  # The end of a replay as readers see it. Writers continue from the generation before.
    time: float
    config: dict[str, Any]
    position: Any
    outputs: dict[str, dict[str, Any]]  # For each table: its file, with the committed length and checksum.
    checksums: list[int]
    outline: Any
    shards: Sequence[Sequence[Any]] = ()  # If a cluster wrote it: the fields of each shard's `Piece`.
    format: int = FORMAT

    def encode(self) -> bytes:
        content = asdict(self)
        return json.dumps({"checksum": _checksum(content), "content": content}).encode()

    @staticmethod
    def read(path: Path) -> "Manifest":
        try:
            whole = json.loads(path.read_bytes())
            content, sound = whole["content"], whole["checksum"] == _checksum(whole["content"])
        except (ValueError, KeyError, TypeError):
            sound = False
        if not sound:
            raise DamageError(f"{path.name} does not match its checksum")
        if (version := content["format"]) > FORMAT:
            raise StateError(f"{path.parent} has format {version}, which needs a newer streamtemp than this.")
        return Manifest(**content)


def manifest_name(generation: int) -> str:
    return f"manifest-{generation:08}.json"


def arrays_name(generation: int) -> str:
    return f"checkpoint-{generation:08}.arrow"


def journal_name(generation: int) -> str:
    return f"journal-{generation:08}.log"


def part_name(generation: int) -> str:
    """The manifest's name until it is committed."""
    return f"manifest-{generation:08}.part"


def generations(folder: Path) -> list[int]:
    """The committed generations, newest first."""
    names = (re.fullmatch(r"manifest-(\d{8,})\.json", path.name) for path in folder.glob("manifest-*"))
    return sorted((int(name[1]) for name in names if name), reverse=True)


def orphans(folder: Path) -> list[int]:
    """The generations that have arrays but have lost their manifest. One that was never committed has a part."""
    names = {path.name for path in folder.glob("*-*")}
    numbers = {
        int(match[1]) for name in names if (match := re.fullmatch(r"checkpoint-(\d{8,})\.arrow", name))
    }
    return [number for number in numbers if not names & {manifest_name(number), part_name(number)}]


def _checksum(content: Any) -> int:
    return zlib.crc32(json.dumps(content).encode())


def saved_config(folder: Path) -> dict[str, Any] | None:
    """The settings of the state in a folder, or None if nothing was ever committed there."""
    listed = generations(folder)
    for generation in listed:
        with suppress(DamageError, FileNotFoundError):
            return Manifest.read(folder / manifest_name(generation)).config
    if generations(folder) != listed:
        return saved_config(folder)
    if listed:
        raise StateError(f"Every checkpoint in {folder} is damaged. Restore a backup, or use a new folder.")
    if orphans(folder) and not generations(folder):
        raise StateError(
            f"{folder} holds checkpoints but no manifest, so they cannot be read. "
            "Restore the manifest-*.json files from a backup, or use a new folder."
        )
    return None
