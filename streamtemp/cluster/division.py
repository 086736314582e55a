"""Repartition a checkpoint: build any shard's state from the files that any number of shards wrote.

Each file has the shape of a whole checkpoint, so one that a single process wrote is the case of one shard.
Node tables and ids are divided here. The seen pairs, and the models' partitioned objects, divide themselves.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from streamtemp.graph.network import Network
from streamtemp.graph.seen import SeenPairs
from streamtemp.numeric.arrays import State, aligned_zeros
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Share
from streamtemp.store.arrow_files import copied


def divided(pieces: list[State], share: Share, part_kinds: Mapping[tuple[str, str], Any]) -> State:
    """A copy of one share's state. Only that much is read of the pieces, which may be mapped files."""
    nodes, pairs = ([piece["network"][name] for piece in pieces] for name in ("nodes", "seen"))
    tables = {
        name: {field: _rows([own["tables"][name][field] for own in nodes], share) for field in table}
        for name, table in nodes[0]["tables"].items()
    }
    sides = {side: _members([own["sides"][side] for own in nodes], share) for side in nodes[0]["sides"]}
    size, free = len(tables["side"]["values"]), np.empty(0, np.int32)
    own_nodes = {"window": nodes[0]["window"], "size": size, "free": free, "sides": sides, "tables": tables}
    if len(pieces) == share.shards:
        seen = copied(pairs[share.shard])
    else:
        heads = [own["tables"]["seen"]["values"] for own in nodes]
        seen = SeenPairs.divided(pairs, heads, share, tables["seen"]["values"])
    models: State = {}
    for (model, key), kind in part_kinds.items():
        states = [piece["models"][model][key] for piece in pieces]
        models.setdefault(model, {})[key] = kind.divided(states, share)
    return {"network": {"nodes": own_nodes, "seen": seen}, "models": models}


def united(central: State, pieces: list[State], network: Network) -> State:
    """The state as a single process would have saved it, given the client's part and the shards'."""
    state: State = copied(central)
    whole = divided(pieces, Share(), network.part_kinds)
    nodes, spread = state["network"]["nodes"], whole["network"]["nodes"]
    nodes["tables"] = spread["tables"] | nodes["tables"]
    for side, members in nodes["sides"].items():
        order = np.argsort(spread["sides"][side]["rows"])
        places = order[np.searchsorted(spread["sides"][side]["rows"], members["rows"], sorter=order)]
        members["ids"] = spread["sides"][side]["ids"].take(places)
    state["network"]["seen"] = whole["network"]["seen"]
    for model, key in network.part_kinds:
        state["models"][model][key] |= whole["models"][model][key]
    return state


def central(state: State, network: Network) -> State:
    """A copy of the part of a state that the client keeps for this network. `state` itself is stripped."""
    nodes, kept = state["network"]["nodes"], network.nodes.state()["tables"]
    nodes["tables"] = {name: table for name, table in nodes["tables"].items() if name in kept}
    nodes["sides"] = {side: {"rows": members["rows"]} for side, members in nodes["sides"].items()}
    state["network"]["seen"] = {}
    state.pop("indexes", None)
    for (model, key), kind in network.part_kinds.items():
        state["models"][model][key] |= dict.fromkeys(kind(Share()).state())
    return dict(copied(state))


def _rows(arrays: list[Array], share: Share) -> Array:
    """One share's rows of a table, given each saved shard's."""
    sizes, like = [len(array) for array in arrays], arrays[0][:0]
    out = aligned_zeros((share.size(sum(sizes)), *like.shape[1:]), like.dtype)
    return np.concatenate([like, *(arrays[shard][i:j] for shard, i, j in share.saved_blocks(sizes))], out=out)


def _members(sides: list[State], share: Share) -> State:
    """One share's nodes on one side, with their ids, given each saved shard's."""
    rows = [Share(shard, len(sides)).rows(side["rows"]) for shard, side in enumerate(sides)]
    ids = [side["ids"].filter(share.holds(own)) for side, own in zip(sides, rows, strict=True)]
    return {
        "rows": np.concatenate([share.places(own[share.holds(own)]) for own in rows]),
        "ids": pa.concat_arrays([own for own in ids if len(own)] or ids[:1]),  # An empty one may be mistyped.
    }
