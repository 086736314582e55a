"""Finds what has changed in a state's arrays, and applies those changes to an earlier copy.

Each array is taken as bytes, in blocks of 128. The writer keeps a 64-bit hash of every block as it was last
committed, which costs a sixteenth of the state's size. So no model has to say which rows it wrote.
"""

import json
import mmap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.numeric.arrays import State, aligned_zeros
from streamtemp.numeric.jit import Array, kernel
from streamtemp.numeric.random import mix
from streamtemp.numeric.threads import over_blocks
from streamtemp.store.arrow_files import Leaf, MappedFile, copied, join, split

BLOCK = 128
_WORDS = BLOCK // 8
_RECORD = 1 << 17  # Blocks in one record, at most, so that writing a large change needs little memory.
_NOTHING = np.zeros(0, np.uint8)


class Delta:
    """The blocks in which a state differs from the one that had the hashes `before`.

    It refers to the state's own arrays, which must not change while it is in use. `hashes` are those of the new
    state, and `size` is about the number of bytes in `records`.
    """

    def __init__(self, state: State, before: dict[str, Array]) -> None:
        self._outline, self._buffers, self._others = _flatten(state)
        self.hashes = {name: _hashes(data) for name, data in self._buffers.items()}
        self._before = before
        changed = sum(int(self._changed(name).sum()) for name in self.hashes)
        self.size = changed * (BLOCK + 8) + sum(array.nbytes for array in self._others.values())

    def records(self) -> Iterator[State]:
        """The changed blocks with their places. The last record also says how the whole state is laid out."""
        places: dict[str, Array] = {}
        for name in self.hashes:
            changed = np.flatnonzero(self._changed(name))
            for start in range(0, len(changed), _RECORD):
                if sum(map(len, places.values())) >= _RECORD:
                    yield self._record(places)
                    places = {}
                places[name] = changed[start : start + _RECORD]
        layout = json.dumps([self._outline, {name: len(data) for name, data in self._buffers.items()}])
        yield self._record(places) | {
            "layout": np.frombuffer(layout.encode(), np.uint8),
            "others": self._others,
        }

    def _changed(self, name: str) -> Array:
        new = self.hashes[name]
        old = self._before.get(name, new[:0])[: len(new)]
        return np.concatenate([new[: len(old)] != old, np.ones(len(new) - len(old), bool)])

    def _record(self, places: dict[str, Array]) -> State:
        blocks = [_NOTHING.reshape(0, BLOCK)]
        for name, own in places.items():
            whole, last = _blocks(self._buffers[name])
            blocks += [whole.take(own[own < len(whole)], axis=0), last[: int(own[-1] == len(whole))]]
        return {
            "counts": [[name, len(own)] for name, own in places.items()],
            "places": np.concatenate([np.zeros(0, np.int64), *places.values()]),
            "blocks": np.concatenate(blocks),
        }


class PatchableState:
    """A state to whose arrays the records of `Delta` are applied in place.

    It starts as a view of `state`, which may be mapped from a file, and copies each array when it first needs it.
    Given that `file`, it maps the large arrays in place of copying them.
    """

    def __init__(self, state: State, file: MappedFile | None = None) -> None:
        self._file = file
        self._outline, self._buffers, self._others = _flatten(state)
        self._sizes = {name: len(data) for name, data in self._buffers.items()}
        self._own = False

    def reserve(self, records: Sequence[State]) -> None:
        """Make room for what `patch` will be given. No array that `patch` has returned is changed by this."""
        if records:
            self._outline, self._sizes = json.loads(records[-1]["layout"].tobytes())
            self._others = copied(records[-1]["others"])
        buffers = {}
        for name, size in self._sizes.items():
            buffers[name] = old = self._buffers.get(name, _NOTHING)
            if not self._own or len(old) < size:
                room = -(-(size + size // 2 * self._own) // BLOCK) * BLOCK
                if self._file and (pages := self._file.private(old[:size], room)) is not None:
                    buffers[name] = pages[: len(pages) // BLOCK * BLOCK]
                else:
                    buffers[name] = _zeros(room)
                    buffers[name][: min(len(old), size)] = old[:size]
        self._file = None
        self._buffers, self._own = buffers, True

    def patch(self, records: Sequence[State]) -> State:
        """Apply the records for which room was just reserved. The result shares its arrays with this object."""
        for record in records:
            start = 0
            for name, count in record["counts"]:
                if name in self._buffers:
                    words, blocks = self._buffers[name], record["blocks"][start : start + count]
                    _put(_as_words(words), record["places"][start : start + count], _as_words(blocks))
                start += count
        return dict(join(self._outline, self._leaf))

    def _leaf(self, entry: dict[str, Any]) -> Leaf:
        name = entry["array" if "array" in entry else "arrow"]
        if name in self._others:
            return copied(self._others[name])
        data = self._buffers[name][: self._sizes[name]]
        if "array" in entry:
            return data.view(entry["type"]).reshape(entry["shape"])
        offsets = [self._buffers[_offsets(name)]] if entry["type"] == "string" else []
        buffers = [None, *map(pa.py_buffer, [*offsets, data])]
        return pa.Array.from_buffers(pa.type_for_alias(entry["type"]), entry["shape"][0], buffers)


def _zeros(size: int) -> Array:
    """Aligned bytes that go back to the system when they are freed, so that a reader's memory stays flat.

    malloc would keep all but the largest, which numpy puts on huge pages.
    """
    if 0 < size < 1 << 25:
        return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
    return aligned_zeros((size,), np.uint8)


def _offsets(name: str) -> str:
    return f"offsets of {name}"


def _flatten(state: State) -> tuple[Any, dict[str, Array], dict[str, pa.Array]]:
    """A state's outline, its arrays as bytes, and the Arrow arrays that are too intricate to be taken as bytes."""
    leaves: dict[str, Leaf] = {}
    outline, buffers, others = split(state, leaves), {}, {}
    for name, leaf in leaves.items():
        if isinstance(leaf, np.ndarray):
            buffers[name] = leaf.ravel().view(np.uint8)
        elif leaf.null_count or not len(leaf) or leaf.type not in (pa.string(), pa.int64()):
            others[name] = leaf
        elif leaf.type == pa.int64():
            buffers[name] = leaf.to_numpy().view(np.uint8)
        else:
            offsets = np.frombuffer(leaf.buffers()[1], np.int32, len(leaf) + 1)
            buffers[_offsets(name)] = offsets.view(np.uint8)
            buffers[name] = np.frombuffer(leaf.buffers()[2], np.uint8, offsets[-1])
    return outline, buffers, others


def _blocks(data: Array) -> tuple[Array, Array]:
    """A view of the whole blocks, and the rest as one block padded with zeros, or as none."""
    whole, rest = divmod(len(data), BLOCK)
    last = np.zeros((int(rest > 0), BLOCK), np.uint8)
    last[:, :rest] = data[whole * BLOCK :]
    return data[: whole * BLOCK].reshape(whole, BLOCK), last


def _as_words(data: Array) -> Array:
    return data.reshape(-1).view(np.uint64).reshape(-1, _WORDS)


def _hashes(data: Array) -> Array:
    whole, last = map(_as_words, _blocks(data))
    whole.flags.writeable = last.flags.writeable = False  # One type for numba, so one compilation.
    hashes = np.empty(len(whole) + len(last), np.uint64)
    over_blocks(lambda i, j: _hash(whole[i:j], hashes[i:j]), len(whole), 1 << 16)
    _hash(last, hashes[len(whole) :])
    return hashes


@kernel
def _hash(blocks: Array, hashes: Array) -> None:
    """Write the hash of each row of `blocks` (n, 16) to `hashes` (n). A change of one word always changes it."""
    for block in range(len(blocks)):
        total = np.uint64(0)
        for word in range(_WORDS):
            total += mix(blocks[block, word] + np.uint64(word + 1) * np.uint64(0x9E3779B97F4A7C15))
        hashes[block] = total


@kernel
def _put(target: Array, places: Array, blocks: Array) -> None:
    """Write `blocks` (n, 16) to the rows `places` (n) of `target`, but for rows that it no longer has."""
    for i in range(len(places)):
        if places[i] < len(target):
            for word in range(_WORDS):
                target[places[i], word] = blocks[i, word]
