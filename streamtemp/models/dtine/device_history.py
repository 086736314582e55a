"""Gives the encoder the nodes' feature histories as tensors on its device."""

from collections.abc import Callable

import torch
from torch import Tensor

from streamtemp.models.dtine.history import History
from streamtemp.numeric.jit import Array


class DeviceHistory:
    """On a CPU this reads the history's own tables, and on a GPU it keeps a copy of them.

    A node's sequence is twelve times the size of its newest step. Gathering and sending it for every batch would keep
    a GPU waiting, so only that step passes between the two, once.
    """

    def __init__(self, history: History, device: torch.device) -> None:
        self._history, self._device = history, device
        self.is_copy = device.type != "cpu"
        self._copies: list[Tensor] = []

    def sequences(self, rows: Tensor, longest: int) -> tuple[Tensor, Tensor]:
        """Features by node, from the oldest step to the newest, and lengths. Steps past a length are padding."""
        base, offsets, counts = self._tables()
        steps, counts = offsets.shape[1], counts.index_select(0, rows)
        lengths = counts.clamp(max=steps).long()
        slots = ((counts - lengths)[:, None] + torch.arange(longest, device=self._device)) % steps
        features = offsets.flatten(0, 1).index_select(0, (rows[:, None] * steps + slots).ravel())
        return features.view(*slots.shape, -1).add_(base.index_select(0, rows)[:, None]), lengths

    def append(self, rows: Array, refitted: bool, move: Callable[[Tensor], Tensor], anchor: float) -> None:
        """Add a step to these rows on the device, by moving their newest features. The host gets it for checkpoints."""
        (base, offsets, counts), places = self._tables(), self._follow_base(rows, refitted)
        own, slots = base.index_select(0, places), counts.index_select(0, places).long()
        step = (1 - anchor) * (move(own + offsets[places, (slots - 1) % offsets.shape[1]]) - own)
        offsets[places, slots % offsets.shape[1]], counts[places] = step, slots.int() + 1
        self._history.append_offsets(rows, step.cpu().numpy())

    def follow(self, rows: Array, refitted: bool) -> None:
        """Copy over the step that the host has added to these rows."""
        if self.is_copy:
            history, (_, offsets, counts), places = (
                self._history,
                self._tables(),
                self._follow_base(rows, refitted),
            )
            counts[places] = self.send(history.counts.read(rows))
            offsets[places, (counts[places] - 1) % offsets.shape[1]] = self.send(history.newest_offsets(rows))

    def _follow_base(self, rows: Array, refitted: bool) -> Tensor:
        """Copy over the base vectors of these rows, or after a refit all. Returns the rows on the device."""
        base, places = self._tables()[0], self.send(rows).long()
        if refitted:
            base.copy_(torch.from_numpy(self._history.base.values))
        else:
            base[places] = self.send(self._history.base.read(rows))
        return places

    def expire(self) -> None:
        """Discard the copy, after any other change to the history."""
        self._copies = []

    def send(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device, copy=self.is_copy)

    def _tables(self) -> list[Tensor]:
        tables = self._history.base, self._history.offsets, self._history.counts
        if not self.is_copy:
            return [self.send(table.values) for table in tables]
        if not self._copies or len(self._copies[0]) != len(tables[0].values):
            self.expire()  # The device need not hold the old and the new at once.
            self._copies = [self.send(table.values) for table in tables]
        return self._copies
