"""The set of all pairs that have been in contact.

`slots` is a hash table from a pair to the time of its last contact. The pairs of one source also form a linked
list, newest first: `heads[source]` is its first entry, `links[entry]` is (destination, next entry), and 0 ends it.
An entry whose pair has been removed has the destination -1.
"""

import numpy as np

from streamtemp.graph.nodes import Nodes
from streamtemp.graph.row_edits import RowEdits
from streamtemp.ingest.times import LATEST
from streamtemp.numeric.arrays import State, pair_keys, table_size, with_room
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.parts import Share
from streamtemp.numeric.primitives import prefetch
from streamtemp.numeric.random import mix
from streamtemp.numeric.threads import over_blocks

NEVER = np.iinfo(np.int64).min
_AHEAD = 16


class SeenPairs:
    """The exact set of (source, destination) rows so far, each with the time of its last contact.

    Models read it as `self.network.seen`. In an undirected network it holds each pair both ways. Arguments are
    int32 arrays of rows, in which -1, an unknown node, has met nobody.

    Examples
    --------
    >>> seen = SeenPairs(Nodes(bipartite=False))
    >>> seen.add(np.int32([0, 0]), np.int32([1, 2]), np.array([10, 20]))
    >>> seen.holds(np.int32([0, 1]), np.int32([1, 0])).tolist()
    [True, False]
    >>> seen.destinations(np.int32([0]))[1].tolist()
    [2, 1]
    """

    edits: RowEdits | None = None  # The corrections since the last window, which queries see at once.

    def __init__(self, nodes: Nodes) -> None:
        self.count = self._linked = 0  # The pairs, and the entries of `links` in use.
        self._heads = nodes.table("seen", (), np.int32)
        self._slots = np.zeros((table_size(0), 2), np.int64)
        self._links = np.zeros((1, 2), np.int32)

    def last_contact(self, src: Array, dst: Array) -> Array:
        """When each pair last met, in microseconds, or `NEVER`."""
        if not (self.edits and self.edits.touch(src)):
            return self._last_contact(src, dst)
        by_source, sources = self.edits.members(src)
        by_target, targets = self.edits.members(dst[by_source])
        times = np.full(len(src), NEVER)
        np.maximum.at(times, by_source[by_target], self._last_contact(sources[by_target], targets))
        return np.where(self.edits.retracted(src, dst) | (src == dst), NEVER, times)

    def _last_contact(self, src: Array, dst: Array) -> Array:
        times = over_blocks(lambda i, j: last_contact(self._slots, src[i:j], dst[i:j]), len(src), 16_384)
        return np.concatenate(times) if len(times) > 1 else times[0]

    def holds(self, src: Array, dst: Array) -> Array:
        """Whether each pair has met."""
        seen: Array = self.last_contact(src, dst) != NEVER
        return seen

    def joins(self, left: Array, right: Array) -> Array:
        """Whether each two nodes have met, in either direction."""
        return self.holds(left, right) | self.holds(right, left)

    def destinations(self, sources: Array, limit: int = 2**31) -> tuple[Array, Array]:
        """Up to `limit` of each source's destinations, in the reverse order of their first contact.

        Returns `offsets` and `rows`: those of `sources[i]` are `rows[offsets[i] : offsets[i + 1]]`.
        """
        if not (self.edits and self.edits.touch(sources)):
            return self._destinations(sources, limit)
        places, rows = self.edits.lists(sources, self._destinations)
        kept = np.sort(np.unique(pair_keys(places, rows), return_index=True)[1])
        kept = kept[~self.edits.retracted(sources[places[kept]], rows[kept])]
        kept = kept[np.argsort(places[kept], kind="stable")]
        kept = kept[np.arange(len(kept)) - places[kept].searchsorted(places[kept]) < limit]
        return places[kept].searchsorted(np.arange(len(sources) + 1)), rows[kept]

    def _destinations(self, sources: Array, limit: int = 2**31) -> tuple[Array, Array]:
        return destinations(self._heads.values, self._links, sources, limit)

    def touching(self, marked: Array) -> tuple[Array, Array, Array]:
        """The sources, destinations and times of the pairs with a row that is true in `marked`, in any order."""
        slots = self._slots[self._slots_of(marked)]
        src = self._heads.nodes.share.rows((slots[:, 0] >> 32).astype(np.int32) - 1)
        return src, slots[:, 0].astype(np.int32), slots[:, 1]

    def reserve(self, extra: int) -> None:
        """Grow ahead of `add`. Queries may run meanwhile: the old and new tables hold the same."""
        self._links = with_room(self._links, self._linked + extra + 1)
        if table_size(self.count + extra) > len(self._slots):
            self._refill(table_size(self.count + extra), self._slots[:, 0] != 0)

    def add(self, src: Array, dst: Array, time: Array, now: int = LATEST) -> None:
        """Record some contacts. A pair's last time after `now` dates from a wrong clock, and is replaced."""
        self.reserve(len(src))
        linked = add(self._slots, self._heads.values, self._links, self._linked, src, dst, time, now)
        self.count, self._linked = self.count + linked - self._linked, linked

    def remove(self, src: Array, dst: Array) -> None:
        """Remove some pairs, at a cost that follows their sources' lists."""
        order = np.argsort(src, kind="stable")
        self.count -= remove(self._slots, self._heads.values, self._links, src[order], dst[order])
        if self._linked > 2 * self.count + 1024:
            self._keep(self._slots[:, 0] != 0)

    def drop(self, gone: Array) -> None:
        """Remove every pair with a row that is marked in `gone`."""
        if len(slots := self._slots_of(gone)):
            kept = self._slots[:, 0] != 0
            kept[slots] = False
            self._keep(kept)

    def _slots_of(self, marked: Array) -> Array:
        share = self._heads.nodes.share
        return slots_of(self._slots, marked[share.rows(np.arange(share.size(len(marked))))], marked)

    def shed(self, count: int) -> None:
        """Remove the `count` pairs whose last contact is the oldest."""
        kept = self._slots[:, 0] != 0
        used = np.flatnonzero(kept)
        time = self._slots[used, 1]
        last = np.partition(time, count - 1)[count - 1]
        older, tied = used[time < last], used[time == last]
        # Slots are in the order of their hashes, so evenly spaced ones are a fair sample that leaves no cluster.
        kept[older] = kept[tied[np.linspace(0, len(tied), count - len(older), False, dtype=np.int64)]] = False
        self._keep(kept)

    def state(self) -> State:
        return {"slots": self._slots, "links": self._links[: self._linked + 1]}

    def restore(self, state: State) -> None:
        self._slots, self._links, self._linked = state["slots"], state["links"], len(state["links"]) - 1
        self.count = self._linked - int(np.count_nonzero(self._links[:, 0] < 0))

    @staticmethod
    def divided(states: list[State], old_heads: list[Array], share: Share, heads: Array) -> State:
        """One share's state, from the states and `seen` tables that any number of shards saved.

        Each source's pairs are added again, oldest first, and `heads` is set to the new chains.
        """
        contacts = []
        for shard, (state, saved) in enumerate(zip(states, old_heads, strict=True)):
            old = Share(shard, len(states))
            sources = np.flatnonzero(share.holds(old.rows(np.arange(len(saved))))).astype(np.int32)
            offsets, dst = destinations(saved, state["links"], sources, 2**31)
            src = sources.repeat(np.diff(offsets))
            contacts.append((share.places(old.rows(src)), dst, last_contact(state["slots"], src, dst)))
        src, dst, time = (np.concatenate(column[::-1])[::-1].copy() for column in zip(*contacts, strict=True))
        slots, links = np.zeros((table_size(len(src)), 2), np.int64), np.zeros((len(src) + 1, 2), np.int32)
        heads[:] = 0
        add(slots, heads, links, 0, src, dst, time, LATEST)
        return {"slots": slots, "links": links}

    def _keep(self, kept: Array) -> None:
        """Keep only the pairs in the marked slots."""
        self._refill(min(len(self._slots), table_size(self.count)), kept)
        links = np.zeros(self._links.shape, np.int32)
        self.count = self._linked = rechain(self._heads.values, self._links, links, self._slots)
        self._links = links

    def _refill(self, size: int, kept: Array) -> None:
        slots = np.zeros((size, 2), np.int64)
        refill(self._slots, slots, kept)
        self._slots = slots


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
def add(
    slots: Array, heads: Array, links: Array, count: int, src: Array, dst: Array, time: Array, now: int
) -> int:
    """Record some contacts in `slots`, `heads` and `links`, which hold `count` pairs. Returns the new count."""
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
            slots[slot, 1] = max(slots[slot, 1], time[i]) if slots[slot, 1] <= now else time[i]
    return count


@kernel
def remove(slots: Array, heads: Array, links: Array, src: Array, dst: Array) -> int:
    """Take some pairs, which are sorted by source, out of `slots`, `heads` and `links`. Returns how many were there."""
    removed, mask = 0, len(slots) - 1
    for i in range(len(src)):
        hole = slot = _slot(slots, _key(src[i], dst[i]))
        removed += slots[hole, 0] != 0
        while slots[slot, 0] != 0:  # A later pair moves into the hole, unless that lies before its home.
            slot = (slot + 1) & mask
            if slots[slot, 0] != 0 and (slot - _home(slots, slots[slot, 0])) & mask >= (slot - hole) & mask:
                slots[hole, 0], slots[hole, 1], hole = slots[slot, 0], slots[slot, 1], slot
        slots[hole, 0] = slots[hole, 1] = 0
        if i + 1 == len(src) or src[i + 1] != src[i]:
            entry, previous = heads[src[i]], 0
            while entry != 0:
                following = links[entry, 1]
                if slots[_slot(slots, _key(src[i], links[entry, 0])), 0] != 0:
                    previous = entry
                elif previous:
                    links[previous, 1], links[entry, 0], links[entry, 1] = following, -1, 0
                else:
                    heads[src[i]], links[entry, 0], links[entry, 1] = following, -1, 0
                entry = following
    return removed


@kernel
def slots_of(slots: Array, sources: Array, targets: Array) -> Array:
    """The slots of the pairs whose source is true in `sources`, or whose destination is in `targets`."""
    marks = np.zeros(len(slots), np.bool_)
    for slot in range(len(slots)):
        key = slots[slot, 0]
        marks[slot] = key != 0 and (sources[(key >> 32) - 1] or targets[key & 0xFFFFFFFF])
    return np.flatnonzero(marks)


@kernel
def refill(old: Array, slots: Array, kept: Array) -> None:
    """Move the pairs in the marked slots of `old` into the empty `slots`."""
    for place in range(len(old)):
        prefetch(slots, 2 * _home(slots, old[min(place + _AHEAD, len(old) - 1), 0]))
        if kept[place]:
            slot = _slot(slots, old[place, 0])
            slots[slot, 0], slots[slot, 1] = old[place, 0], old[place, 1]


@kernel
def rechain(heads: Array, old: Array, links: Array, slots: Array) -> int:
    """Copy the lists from `old` to `links`, with only the pairs in `slots`, and set `heads`. Returns their number."""
    count = 0
    for source in range(len(heads)):
        entry, first = heads[source], count + 1
        if entry == 0:
            continue
        while entry != 0:
            if slots[_slot(slots, _key(source, old[entry, 0])), 0] != 0:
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
        entry, size = heads[sources[i]] if 0 <= sources[i] < len(heads) else 0, offsets[i]
        while entry != 0 and size - offsets[i] < limit:
            if size == len(found):
                found = np.concatenate((found, found))
            found[size], entry = links[entry, 0], links[entry, 1]
            size += 1
        offsets[i + 1] = size
    return offsets, found[: offsets[-1]]
