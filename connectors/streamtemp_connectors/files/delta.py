"""Delta Lake tables, whose folders also hold files that are no longer part of the table."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from streamtemp.errors import InputError, require
from streamtemp_connectors.files.paths import absolute

_REWRITES = {
    "OPTIMIZE",
    "DELETE",
    "UPDATE",
}  # Operations whose new files hold only rows that were there before.


def table_files(found: Sequence[Path], versions: dict[str, int], read: Collection[str]) -> list[Path]:
    """Of the files that were found, those outside any Delta table and those with rows that are new in theirs.

    `versions` holds the version of each table that was last read, and is updated. `read` has the paths read so far.
    """
    root_of = cache(_root)
    roots = {path: root_of(absolute(path).parent) if path.suffix == ".parquet" else None for path in found}
    wanted: set[Path] = set()
    for root in filter(None, dict.fromkeys(roots.values())):
        deltalake = require("deltalake", "delta")
        try:
            wanted |= _new_files(deltalake.DeltaTable, root, versions, {Path(path) for path in read})
        except deltalake.exceptions.DeltaError as error:
            raise InputError(
                f"The Delta table cannot be read ({error}). Export it to plain Parquet."
            ) from None
    return [path for path, root in roots.items() if not root or absolute(path) in wanted]


def _root(folder: Path) -> Path | None:
    for parent in (folder, *folder.parents):
        if (parent / "_delta_log").is_dir():
            return parent
        if (parent / ".hoodie").is_dir() or any(parent.glob("metadata/*.metadata.json")):
            raise InputError(
                "This is a Hudi or Iceberg table, whose files may be outdated. Export it to plain Parquet."
            )
    return None


def _new_files(
    open_table: Callable[..., Any], root: Path, versions: dict[str, int], read: set[Path]
) -> set[Path]:
    @cache
    def files(version: int) -> set[Path]:
        # As a dataset, a table with deletion vectors or renamed columns is refused.
        return {root / name for name in open_table(root, version=version).to_pyarrow_dataset().files}

    table = open_table(root)
    last, versions[str(root)] = versions.get(str(root)), (latest := table.version())
    if last is None and any(path.is_relative_to(root) for path in read):
        last = next((version for version in range(latest, -1, -1) if files(version) <= read), None)
    if last is None or last >= latest:
        return files(latest) if last != latest else files(latest) & read
    new = files(latest) & read
    for commit in table.history(latest - last):
        before, after = files(commit["version"] - 1), files(commit["version"])
        added = set() if commit.get("operation") in _REWRITES else after - before
        if (added and before - after) or not all(map(Path.exists, added)):
            raise InputError(
                f"The Delta table was rewritten after version {last} was read, so it is not clear which rows are "
                "new. Start a new state directory."
            )
        new |= added
    return new
