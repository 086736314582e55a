"""Append-only tables, such as metrics and rejects. Each is one Arrow stream with a committed length."""

import zlib
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from streamtemp.store import disk
from streamtemp.store.arrow_files import mapped
from streamtemp.store.manifest import DamageError

Entry: TypeAlias = dict[str, Any]
"""A table's `file`, with the `length` and `checksum` of the rows that count."""


def append(folder: Path, output: Entry, rows: pa.Table) -> Entry:
    """Add rows after the committed length, dropping whatever a failed run left there. Returns the new entry."""
    parts = [] if output["length"] else [rows.schema.serialize()]
    parts += [batch.serialize() for batch in rows.combine_chunks().to_batches()]
    content = b"".join(parts)
    disk.write(folder / output["file"], lambda file: file.write(content), keep=output["length"])
    length, checksum = output["length"] + len(content), zlib.crc32(content, output["checksum"])
    return {"file": output["file"], "length": length, "checksum": checksum}


def is_whole(folder: Path, output: Entry) -> bool:
    """Whether the file still has its committed length."""
    path = folder / output["file"]
    return bool(path.exists() and path.stat().st_size >= output["length"])


def with_other_columns(folder: Path, output: Entry, schema: pa.Schema) -> pa.Table | None:
    """The committed rows, if an earlier release wrote them with fewer columns, so that they need a new file."""
    try:
        saved = pa.ipc.open_stream(mapped(folder / output["file"])).schema
        return None if saved == schema else read(folder, output)
    except (OSError, pa.ArrowException, DamageError):  # Reading the table will report that.
        return None


def read(folder: Path, output: Entry) -> pa.Table:
    """The committed rows. Raises DamageError if they do not match their checksum."""
    path = folder / output["file"]
    content = mapped(path)[: output["length"]] if path.exists() else b""
    if len(content) != output["length"] or zlib.crc32(content) != output["checksum"]:
        raise DamageError(f"{path} is damaged, so its rows cannot be read. The model itself is not affected.")
    return pa.ipc.open_stream(content).read_all()
