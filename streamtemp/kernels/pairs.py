"""An exact set of ordered pairs of rows.

`slots` is a hash table from a pair to the time of its last contact. Besides, the pairs of one source form
a chain, newest first: `heads[source]` and `links[entry] = (destination, next)` count entries from 1.
"""

import numpy as np

from streamtemp.kernels.jit import Array, inline, kernel
from streamtemp.kernels.primitives import mix, prefetch

NEVER = np.iinfo(np.int64).min
_AHEAD = 16


@inline
def _key(source: int, target: int) -> np.int64:
    return (np.int64(source) + 1) << 32 | np.int64(target)


@inline
def _home(slots: Array, key: np.int64) -> int:
    return np.int64(mix(key) >> np.uint64(1)) & (len(slots) - 1)  # type: ignore[return-value]


@inline
def _slot(slots: Array, key: np.int64) -> int:
    """Where a key stands, or would be put."""
    slot = _home(slots, key)
    while slots[slot, 0] != 0 and slots[slot, 0] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def last_contact(slots: Array, src: Array, dst: Array) -> Array:
    times = np.full(len(src), NEVER)
    for i in range(len(src)):
        ahead = min(i + _AHEAD, len(src) - 1)
        prefetch(slots, 2 * _home(slots, _key(src[ahead], dst[ahead])))
        if src[i] >= 0 and dst[i] >= 0:
            slot = _slot(slots, _key(src[i], dst[i]))
            if slots[slot, 0] != 0:
                times[i] = slots[slot, 1]
    return times


@kernel
def add(slots: Array, heads: Array, links: Array, count: int, src: Array, dst: Array, time: Array) -> int:
    """Note some contacts, and return the new number of pairs."""
    for i in range(len(src)):
        ahead = min(i + _AHEAD, len(src) - 1)
        prefetch(slots, 2 * _home(slots, _key(src[ahead], dst[ahead])))
        prefetch(heads, src[ahead])
        key = _key(src[i], dst[i])
        slot = _slot(slots, key)
        if slots[slot, 0] == 0:
            count += 1
            slots[slot, 0], slots[slot, 1] = key, time[i]
            links[count, 0], links[count, 1] = dst[i], heads[src[i]]
            heads[src[i]] = count
        else:
            slots[slot, 1] = max(slots[slot, 1], time[i])
    return count


@kernel
def refill(old: Array, slots: Array, gone_src: Array, gone: Array) -> None:
    """Move every pair of `old` into the empty `slots`, but for those with a source or destination that is gone."""
    for place in range(len(old)):
        prefetch(slots, 2 * _home(slots, old[min(place + _AHEAD, len(old) - 1), 0]))
        key = old[place, 0]
        if key != 0 and not (len(gone) and (gone_src[(key >> 32) - 1] or gone[key & 0xFFFFFFFF])):
            slot = _slot(slots, key)
            slots[slot, 0], slots[slot, 1] = key, old[place, 1]


@kernel
def rechain(heads: Array, old: Array, links: Array, gone_src: Array, gone: Array) -> int:
    """Copy the chains, in their order, without the rows that are gone. Returns the number of pairs."""
    count = 0
    for source in range(len(gone_src)):
        entry, first = heads[source], count + 1
        while entry != 0 and not gone_src[source]:
            if not gone[old[entry, 0]]:
                count += 1
                links[count, 0], links[count, 1] = old[entry, 0], count + 1
            entry = old[entry, 1]
        heads[source] = first if count >= first else 0
        links[count, 1] = 0
    return count


@kernel
def destinations(heads: Array, links: Array, sources: Array, limit: int) -> tuple[Array, Array]:
    """Up to `limit` of each source's destinations, newest first, as offsets and rows."""
    offsets, found = np.zeros(len(sources) + 1, np.int64), np.empty(16 * len(sources) + 16, np.int32)
    for i in range(len(sources)):
        entry, size = heads[sources[i]] if sources[i] >= 0 else 0, offsets[i]
        while entry != 0 and size - offsets[i] < limit:
            if size == len(found):
                found = np.concatenate((found, found))
            found[size], entry = links[entry, 0], links[entry, 1]
            size += 1
        offsets[i + 1] = size
    return offsets, found[: offsets[-1]]
