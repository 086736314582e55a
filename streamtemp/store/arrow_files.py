"""A nested state as an Arrow file of arrays, and a JSON outline that holds everything else."""

import mmap
import sys
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from streamtemp.errors import StateError
from streamtemp.numeric.arrays import aligned_zeros
from streamtemp.numeric.threads import over_blocks

_BLOCK = 1 << 24


def split(state: Any, arrays: dict[str, pa.Array], name: str = "") -> Any:
    """Move a state's arrays into `arrays`, and return the outline from which `join` rebuilds it."""
    if isinstance(state, dict) and all(isinstance(key, str) for key in state):
        return {"state": {key: split(value, arrays, f"{name}/{key}") for key, value in state.items()}}
    if isinstance(state, np.ndarray):
        arrays[name] = pa.array(state.ravel())
        return {"array": name, "shape": state.shape}
    if isinstance(state, pa.Array):
        arrays[name] = pa.concat_arrays([state])  # A slice would bring along bytes from beyond its ends.
        return {"arrow": name}
    return {"value": _plain(state, name)}


def _plain(value: Any, name: str) -> Any:
    """Refuse whatever would come back from JSON as something else."""
    if isinstance(value, list | tuple):
        return [_plain(item, name) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _plain(item, name) for key, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise StateError(f"{name} cannot be saved: use arrays, plain values, and dicts whose keys are text.")
    return value


def join(outline: Any, arrays: dict[str, pa.Array]) -> Any:
    """The inverse of `split`. The arrays are read-only views."""
    if "state" in outline:
        return {key: join(value, arrays) for key, value in outline["state"].items()}
    if "array" in outline:
        return arrays[outline["array"]].to_numpy(zero_copy_only=False).reshape(outline["shape"])
    return arrays[outline["arrow"]] if "arrow" in outline else outline["value"]


def copied(state: Any) -> Any:
    """A copy of a state, with writable and aligned arrays."""
    if isinstance(state, dict):
        return {key: copied(value) for key, value in state.items()}
    if isinstance(state, np.ndarray):
        copy = aligned_zeros(state.shape, state.dtype)
        copy[...] = state
        return copy
    return pa.concat_arrays([state]) if isinstance(state, pa.Array) else state


def write_arrays(file: BinaryIO, arrays: dict[str, pa.Array]) -> None:
    """Write an Arrow file of one row, with a list column for each array."""
    lists = {name: pa.LargeListArray.from_arrays([0, len(array)], array) for name, array in arrays.items()}
    batch = pa.record_batch(lists)
    with pa.ipc.new_file(file, batch.schema, options=pa.ipc.IpcWriteOptions(allow_64bit=True)) as writer:
        writer.write_batch(batch)


def read_arrays(content: pa.Buffer) -> dict[str, pa.Array]:
    batch = pa.ipc.open_file(content).get_batch(0)
    return {name: batch[name].values for name in batch.schema.names}


def mapped(path: Path) -> pa.Buffer:
    """A file's content. Windows gets a copy, since there a mapped file cannot be deleted or truncated."""
    with (pa.OSFile if sys.platform == "win32" else pa.memory_map)(str(path)) as file:
        return file.read_buffer()


def checksums(path: Path) -> list[int]:
    """The CRC-32 of each 16 MB. Arrow itself would read a flipped bit without complaint."""

    def checksum(start: int, stop: int) -> int:
        with mmap.mmap(file.fileno(), stop - start, access=mmap.ACCESS_READ, offset=start) as block:
            return zlib.crc32(block)

    with path.open("rb") as file:
        size = file.seek(0, 2)
        return over_blocks(checksum, size, _BLOCK) if size else []
