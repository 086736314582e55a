"""Delta Lake tables, whose folders also hold files that are no longer part of the table."""

from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from streamtemp.errors import InputError, require
from streamtemp_connectors.files.paths import absolute

_REWRITES = {"OPTIMIZE", "DELETE", "UPDATE"}  # Their new files hold only rows that were there before.


def table_files(found: Sequence[Path], saved: dict[str, Any], read: Collection[Path]) -> list[Path]:
    """Of the files that were found, leave out those of Delta tables that are outdated or hold only rows read before.

    `read` has the files read so far. `saved` has, for each table, the version that was read and the files that hold
    copies of its rows. It is brought up to date.
    """
    root_of = cache(_root)
    roots = {path: root_of(absolute(path).parent) if path.suffix == ".parquet" else None for path in found}
    wanted = set(read)
    for root in filter(None, dict.fromkeys(roots.values())):
        deltalake = require("deltalake", "delta")
        try:
            unread, saved[str(root)] = _unread_files(deltalake, root, saved.get(str(root)), set(read))
        except deltalake.exceptions.DeltaError as error:
            raise InputError(
                f"{root}: The Delta table cannot be read ({error}). Export it to Parquet."
            ) from None
        wanted |= unread
    return [path for path, root in roots.items() if not root or absolute(path) in wanted]


def _root(folder: Path) -> Path | None:
    for parent in (folder, *folder.parents):
        if (parent / "_delta_log").is_dir():
            return parent
        if (parent / ".hoodie").is_dir() or any(parent.glob("metadata/*.metadata.json")):
            raise InputError(
                f"{parent}: Hudi and Iceberg tables keep outdated files. Export this one to Parquet."
            )
    return None


def _unread_files(deltalake: Any, root: Path, saved: Any, read: set[Path]) -> tuple[set[Path], Any]:
    """Go through the commits since the version that was read. Returns the unread files, and what to save."""

    @cache
    def files(version: int) -> set[Path]:
        # As a dataset, a table with deletion vectors or renamed columns is refused.
        return {
            root / name for name in deltalake.DeltaTable(root, version=version).to_pyarrow_dataset().files
        }

    table = deltalake.DeltaTable(root)
    last = latest = table.version()
    if saved:
        last = min(saved["version"], latest)
    elif any(path.is_relative_to(root) for path in read):  # These were read as plain files.
        last = next((version for version in range(latest, -1, -1) if files(version) <= read), latest)
    known = read | {root / name for name in (saved["copies"] if saved else ())}
    unread = files(last) - known
    for commit in reversed(list(table.history(latest - last)) if latest > last else []):
        before, after = files(commit["version"] - 1), files(commit["version"])
        for partition in {path.parent for path in before ^ after}:
            removed = {path for path in before - after if path.parent == partition}
            added = {path for path in after - before if path.parent == partition}
            if not removed & known:
                unread = unread - removed | added
            elif commit.get("operation") in _REWRITES or not added:
                known |= added  # Any unread file among the removed ones is still to be read.
            else:
                raise _rewritten(root, last)
    if not all(map(Path.exists, unread)):
        raise _rewritten(root, last)
    copies = sorted(str(path.relative_to(root)) for path in (files(latest) & known) - read)
    return unread, {"version": latest, "copies": copies}


def _rewritten(root: Path, version: int) -> InputError:
    return InputError(
        f"{root}: The Delta table was rewritten after version {version}, so it is not clear which rows are new. "
        "Start a new state directory."
    )
