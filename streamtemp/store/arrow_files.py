"""A nested state as an Arrow batch of arrays, and a JSON outline that holds everything else."""

import json
import mmap
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
from zlib_ng import zlib_ng

from streamtemp.errors import StateError
from streamtemp.numeric.arrays import State, aligned_zeros
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import over_blocks

Leaf: TypeAlias = Array | pa.Array
_BLOCK = 1 << 24
# A mapping keeps a file descriptor, and fails if someone overwrites the file, so small ones are not worth it.
_LEAST_ARRAY, _LEAST_FILE = 1 << 20, 64_000_000


def split(state: Any, arrays: dict[str, Leaf], name: str = "") -> Any:
    """Put a state's arrays into `arrays`, and return the outline from which `join` rebuilds it."""
    if isinstance(state, dict) and all(isinstance(key, str) for key in state):
        return {"state": {key: split(value, arrays, f"{name}/{key}") for key, value in state.items()}}
    if not isinstance(state, np.ndarray | pa.Array):
        return {"value": _plain(state, name)}
    while name in arrays:  # Keys with slashes can give two arrays one path.
        name += "'"
    if isinstance(state, np.ndarray):
        arrays[name] = state
        return {"array": name, "shape": state.shape, "type": state.dtype.str}
    arrays[name] = pa.concat_arrays([state])  # A slice would bring along bytes from beyond its ends.
    return {"arrow": name, "shape": [len(state)], "type": str(state.type)}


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


def join(outline: Any, leaf: Callable[[dict[str, Any]], Leaf]) -> Any:
    """The inverse of `split`. `leaf` gives the array for an entry of the outline."""
    if "state" in outline:
        return {key: join(value, leaf) for key, value in outline["state"].items()}
    return outline["value"] if "value" in outline else leaf(outline)


def copied(state: Any) -> Any:
    """A copy of a state, with writable and aligned arrays."""
    if isinstance(state, dict):
        return {key: copied(value) for key, value in state.items()}
    if isinstance(state, np.ndarray):
        copy = aligned_zeros(state.shape, state.dtype)
        copy[...] = state
        return copy
    return pa.concat_arrays([state]) if isinstance(state, pa.Array) else state


def write_file(file: BinaryIO, state: State) -> Any:
    """Write a state's arrays as an Arrow file, and return its outline."""
    outline, batch = _as_batch(state)
    with pa.ipc.new_file(file, batch.schema, options=pa.ipc.IpcWriteOptions(allow_64bit=True)) as writer:
        writer.write_batch(batch)
    return outline


class MappedFile:
    """The `state` in an Arrow file, as read-only arrays that come from the disk as they are used.

    A `private` copy of one takes no memory until it is written: all processes share the pages that are only read.
    """

    def __init__(self, path: Path, outline: Any) -> None:
        self._path, self._content = path, mapped(path)
        self.state = _from_batch(outline, pa.ipc.open_file(self._content).get_batch(0))

    def private(self, data: Array, least: int) -> Array | None:
        """Writable bytes that begin as `data` and then zeros up to `least`, with room to grow that holds anything.

        None if `data` or the file is small, if it is not in the file, or if the file ends too soon.
        """
        start, end = data.ctypes.data - self._content.address, self._content.size
        is_small = len(data) < _LEAST_ARRAY or end < _LEAST_FILE
        if sys.platform == "win32" or is_small or not 0 <= start <= end - least:
            return None
        skipped = start % mmap.ALLOCATIONGRANULARITY
        with self._path.open("rb") as file:
            length = skipped + min(least + least // 2, end - start)
            pages = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_COPY, offset=start - skipped)
        copy = np.frombuffer(pages, np.uint8, offset=skipped)
        copy[len(data) : least] = 0
        return copy


def encode(state: State) -> bytes:
    """A state as an Arrow stream, with its outline in the schema's metadata."""
    outline, batch = _as_batch(state)
    schema = batch.schema.with_metadata({"outline": json.dumps(outline, separators=(",", ":"))})
    return b"".join([schema.serialize(), batch.serialize()])


def decode(content: memoryview) -> State:
    """The inverse of `encode`. The arrays are read-only views of `content`."""
    stream = pa.ipc.open_stream(pa.py_buffer(content))
    return _from_batch(json.loads(stream.schema.metadata[b"outline"]), stream.read_next_batch())


def _as_batch(state: State) -> tuple[Any, pa.RecordBatch]:
    """One row, with a list column for each array."""
    leaves: dict[str, Leaf] = {}
    outline, lists = split(state, leaves), {}
    for name, leaf in leaves.items():
        array = pa.array(leaf.ravel()) if isinstance(leaf, np.ndarray) else leaf
        lists[name] = pa.LargeListArray.from_arrays(np.array([0, len(array)]), array)
    return outline, pa.record_batch(lists)


def _from_batch(outline: Any, batch: pa.RecordBatch) -> State:
    def leaf(entry: dict[str, Any]) -> Leaf:
        if "arrow" in entry:
            return batch[entry["arrow"]].values
        return batch[entry["array"]].values.to_numpy(zero_copy_only=False).reshape(entry["shape"])

    return dict(join(outline, leaf))


def mapped(path: Path) -> pa.Buffer:
    """A file's content. Windows gets a copy, since there a mapped file cannot be deleted or truncated."""
    with (pa.OSFile if sys.platform == "win32" else pa.memory_map)(str(path)) as file:
        return file.read_buffer()


def checksums(path: Path) -> list[int]:
    """The CRC-32 of each 16 MB. Arrow itself would read a flipped bit without complaint."""

    def checksum(start: int, stop: int) -> int:
        with mmap.mmap(file.fileno(), stop - start, access=mmap.ACCESS_READ, offset=start) as block:
            return zlib_ng.crc32(block)  # The same sum as zlib's, several times faster.

    with path.open("rb") as file:
        size = file.seek(0, 2)
        return over_blocks(checksum, size, _BLOCK) if size else []
