"""Dealing out a saved state anew: any share of the rows, from the pieces that any number of shards wrote."""

from collections.abc import Container

import numpy as np
import pyarrow as pa

from streamtemp.graph import seen as pairs
from streamtemp.numeric.arrays import State, aligned_zeros, table_size
from streamtemp.numeric.dense import BLOCK
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Share
from streamtemp.store.arrow_files import copied


def gathered(pieces: list[State], share: Share) -> State:
    """A copy of what belongs to one share. Of the pieces, which may be mapped files, only that much is read."""
    nodes = [piece["network"]["nodes"] for piece in pieces]
    tables = {
        name: {field: _blocks([own["tables"][name][field] for own in nodes], share) for field in table}
        for name, table in nodes[0]["tables"].items()
    }
    sides = {side: _members([own["sides"][side] for own in nodes], share) for side in nodes[0]["sides"]}
    plain = {
        "window": nodes[0]["window"],
        "size": len(tables["side"]["values"]),
        "free": np.empty(0, np.int32),
    }
    if len(pieces) == share.shards:
        seen = copied(pieces[share.shard]["network"]["seen"])
    else:
        seen = _seen(pieces, share, tables["seen"]["values"])
    models = {
        name: {"memory": _memory([piece["models"][name]["memory"] for piece in pieces], share)}
        for name, model in pieces[0]["models"].items()
        if "memory" in model
    }
    return {"network": {"nodes": plain | {"sides": sides, "tables": tables}, "seen": seen}, "models": models}


def united(central: State, pieces: list[State]) -> State:
    """The state as one process would have saved it."""
    state: State = copied(central)
    whole = gathered(pieces, Share())
    nodes, spread = state["network"]["nodes"], whole["network"]["nodes"]
    nodes["tables"] = spread["tables"] | nodes["tables"]
    for side, members in nodes["sides"].items():
        order = np.argsort(spread["sides"][side]["rows"])
        places = order[np.searchsorted(spread["sides"][side]["rows"], members["rows"], sorter=order)]
        members["ids"] = spread["sides"][side]["ids"].take(places)
    state["network"]["seen"] = whole["network"]["seen"]
    for name, model in whole["models"].items():
        state["models"][name]["memory"] |= model["memory"]
    return state


def central(state: State, tables: Container[str]) -> State:
    """A copy of what no shard holds, given the names of such tables. The state itself is spoilt."""
    nodes = state["network"]["nodes"]
    nodes["tables"] = {name: table for name, table in nodes["tables"].items() if name in tables}
    nodes["sides"] = {side: {"rows": members["rows"]} for side, members in nodes["sides"].items()}
    state["network"]["seen"] = {}
    for model in state["models"].values():
        if "memory" in model:
            model["memory"] |= {"graph": None, "links": None}
    return dict(copied(state))


def _homes(sizes: list[int], share: Share) -> list[tuple[int, int, int]]:
    """For each of the share's blocks: the piece that has it, and where it starts and stops there."""
    blocks = range(share.shard, -(-sum(sizes) // BLOCK), share.shards)
    starts = [(block % len(sizes), block // len(sizes) * BLOCK) for block in blocks]
    return [(piece, start, min(start + BLOCK, sizes[piece])) for piece, start in starts]


def _blocks(arrays: list[Array], share: Share) -> Array:
    sizes, like = [len(array) for array in arrays], arrays[0][:0]
    out = aligned_zeros((share.size(sum(sizes)), *like.shape[1:]), like.dtype)
    return np.concatenate([like, *(arrays[piece][i:j] for piece, i, j in _homes(sizes, share))], out=out)


def _members(sides: list[State], share: Share) -> State:
    rows = [Share(piece, len(sides)).rows(side["rows"]) for piece, side in enumerate(sides)]
    ids = [side["ids"].filter(share.holds(own)) for side, own in zip(sides, rows, strict=True)]
    return {
        "rows": np.concatenate([share.places(own[share.holds(own)]) for own in rows]),
        "ids": pa.concat_arrays([own for own in ids if len(own)] or ids[:1]),  # No id, no type.
    }


def _seen(pieces: list[State], share: Share, heads: Array) -> State:
    """Add each source's pairs again, oldest first, and set `heads` to the new chains."""
    contacts = []
    for piece, state in enumerate(pieces):
        old, seen = Share(piece, len(pieces)), state["network"]["seen"]
        old_heads = state["network"]["nodes"]["tables"]["seen"]["values"]
        sources = np.flatnonzero(share.holds(old.rows(np.arange(len(old_heads))))).astype(np.int32)
        offsets, dst = pairs.destinations(old_heads, seen["links"], sources, 2**31)
        src = sources.repeat(np.diff(offsets))
        contacts.append((share.places(old.rows(src)), dst, pairs.last_contact(seen["slots"], src, dst)))
    src, dst, time = (
        np.concatenate([part[::-1] for part in column]) for column in zip(*contacts, strict=True)
    )
    slots, links = np.zeros((table_size(len(src)), 2), np.int64), np.zeros((len(src) + 1, 2), np.int32)
    heads[:] = 0
    pairs.add(slots, heads, links, 0, src, dst, time)
    return {"slots": slots, "links": links}


def _memory(memories: list[State], share: Share) -> State:
    graphs, degrees = [memory["graph"] for memory in memories], []
    graph = {name: [graphs[0][name][:0]] for name in ("indices", "weights")}
    for piece, i, j in _homes([len(own["indptr"]) - 1 for own in graphs], share):
        bounds = graphs[piece]["indptr"][i : j + 1]
        degrees.append(np.diff(bounds))
        for name, blocks in graph.items():
            blocks.append(graphs[piece][name][bounds[0] : bounds[-1]])
    links = []
    for piece, waiting in enumerate(memory["links"] for memory in memories):
        src, dst = waiting["src"], waiting["dst"]
        # A link stands in the pieces of both its ends, and is taken from one.
        wanted = Share(piece, len(memories)).holds(src) & (share.holds(src) | share.holds(dst))
        links.append({name: column[wanted] for name, column in waiting.items()})
    return {
        "graph": {"indptr": np.concatenate([[0], *degrees]).cumsum()}
        | {name: np.concatenate(blocks) for name, blocks in graph.items()},
        "links": {name: np.concatenate([own[name] for own in links]) for name in links[0]},
    }
