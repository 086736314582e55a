"""Keeps an engine within `max_memory`, by shedding the idlest nodes and the oldest pairs.

Usage is worked out from counts and never asked of the system, so the same events always shed the same.
"""

import logging
import math
from collections.abc import Callable, Mapping

from streamtemp.engine.config import Config
from streamtemp.engine.costs import bytes_in
from streamtemp.graph.network import Network
from streamtemp.models.model import Model
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array

_log = logging.getLogger(__name__)
_FIXED = 768 << 20  # Python, compiled code, and the parts of a state that are bounded anyway.
_FIXED_MODELS = 64 << 20  # Of the models' own arrays, this much is taken to be among those parts.
_OPEN_EVENT = 4096  # Bytes of the limit for each event that the open windows may hold.
_NODE, _PAIR = 64, 48  # Bytes beside the tables: a node's id and slot, and a seen pair's slot and link.
_DENSE = 16  # With more pairs than this for each node, pairs are shed before nodes.
_FEWEST = 100  # Nodes that are never shed for memory.


def _available(config: Config) -> int:
    return max(config.max_memory - _FIXED, config.max_memory // 4)


def most_open_events(config: Config) -> int:
    """The events that the open windows may hold. Learning them takes far more memory than holding them."""
    return max(_available(config) // _OPEN_EVENT, 10_000)


class MemoryBudget:
    """The state may take two fifths of the memory. The rest is for learning a window, and for copying arrays."""

    def __init__(self, network: Network, models: Mapping[str, Model], beside: Callable[[], int]) -> None:
        """`beside` gives the bytes that a node takes outside the tables and the models."""
        self._network, self._models, self._beside = network, models, beside
        self._usage = self._events = 0  # The last measure, and the events learned by then.

    def usage(self) -> int:
        """The bytes of everything that grows with the stream. A model counts with its tables and its `state`."""
        nodes = self._network.nodes
        own = sum(bytes_in(model.state()) for model in self._models.values())
        shared = (
            nodes.count * (nodes.row_bytes + _NODE) + nodes.ids.text_bytes + self._network.seen.count * _PAIR
        )
        shared += self._network.aliases.nbytes
        if len(catalog := self._network.catalog):
            shared += len(catalog.untouched()) * (nodes.row_bytes + _NODE) + bytes_in(catalog.state() or {})
        return shared + nodes.count * self._beside() + max(own - _FIXED_MODELS, 0)

    def shed(self, config: Config, events: int, drop: Callable[[Array], None]) -> int:
        """Shed what the memory limit calls for, now that this many events are learned. Returns the pairs shed."""
        nodes, seen, budget = self._network.nodes, self._network.seen, _available(config) * 2 // 5
        growth = (events - self._events) * (
            2 * (nodes.row_bytes + self._beside()) + 1024
        )  # At most, with two new nodes an event.
        if self._usage + growth <= budget or growth < budget // 16:
            return 0
        self._usage, self._events, nodes_before, pairs = self.usage(), events, nodes.count, 0
        vacant = (nodes.size - nodes.count) * nodes.row_bytes  # Kept for newcomers, so pairs cannot have it.
        if seen.count > _DENSE * nodes.count and (pairs := _excess(seen.count, self._usage + vacant, budget)):
            seen.shed(pairs)
            for model in self._models.values():
                model.drop_pairs()
            self._usage = self.usage()
        if (count := min(_excess(nodes.count, self._usage, budget), nodes.count - _FEWEST)) > 0:
            drop(nodes.longest_idle(count))
            self._usage = self.usage()
        if pairs or nodes.count < nodes_before:
            _log.warning(
                "Near the memory limit of %s MiB: dropped the %s longest idle nodes and the %s oldest pairs.",
                *(f"{number:,}" for number in (config.max_memory >> 20, nodes_before - nodes.count, pairs)),
            )
        return pairs

    def state(self) -> State:
        return {"usage": self._usage, "events": self._events}

    def restore(self, state: State) -> None:
        self._usage, self._events = state["usage"], state["events"]


def _excess(count: int, usage: int, budget: int) -> int:
    """How many to shed. Shedding takes a pass over everything, so it frees a seventh of the budget at once."""
    return math.ceil(count * (1 - budget * 6 / 7 / usage)) if usage > budget else 0
