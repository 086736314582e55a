"""The indexes that the last checkpoint of a replay carries, so that a reader can map them instead of building them.

They are only a cache. Each is saved with a checksum of the code that built it, and is ignored by any other.
"""

import zlib
from pathlib import Path

from streamtemp.graph import ids, recent
from streamtemp.graph.network import Network
from streamtemp.numeric.arrays import State

_LEAST = 50_000  # Nodes and recent events. Fewer are indexed in milliseconds.


def add_indexes(state: State, network: Network) -> None:
    """Add a network's indexes to its engine's state. No window may be open."""
    if network.nodes.count + network.recent.closed >= _LEAST:
        state["indexes"] = {
            "code": _code(),
            "nodes": network.nodes.ids.index(),
            "recent": network.recent.index(),
        }


def place_indexes(state: State) -> None:
    """Put any saved indexes where `restore` finds them."""
    if (indexes := state.pop("indexes", None)) and indexes.pop("code") == _code():
        for part, index in indexes.items():
            state["network"][part]["index"] = index


def _code() -> int:
    return zlib.crc32(b"".join(Path(module.__file__ or "").read_bytes() for module in (ids, recent)))
