"""Gives the encoder the nodes' feature histories as tensors on its device."""

import torch
from torch import Tensor

from streamtemp.models.dtine.history import History
from streamtemp.numeric.jit import Array


class DeviceHistory:
    """On a CPU this reads the history's own tables, and on a GPU it keeps a copy of them.

    A node's sequence is twelve times the size of its newest step. Gathering and sending it for every batch would keep
    a GPU waiting, so only that step is sent, once.
    """

    def __init__(self, history: History, device: torch.device) -> None:
        self._history, self._device = history, device
        self._copied = device.type != "cpu"
        self._copies: list[Tensor] = []

    def sequences(self, rows: Tensor, longest: int) -> tuple[Tensor, Tensor]:
        """Features by node, from the oldest step to the newest, and lengths. Steps past a length are padding."""
        base, offsets, counts = self._tables()
        steps, counts = offsets.shape[1], counts.index_select(0, rows)
        lengths = counts.clamp(max=steps).long()
        slots = ((counts - lengths)[:, None] + torch.arange(longest, device=self._device)) % steps
        features = offsets.flatten(0, 1).index_select(0, (rows[:, None] * steps + slots).ravel())
        return features.view(*slots.shape, -1).add_(base.index_select(0, rows)[:, None]), lengths

    def follow(self, rows: Array, refitted: bool) -> None:
        """Copy over the newest step and the base vector of these rows. After a refit, copy all base vectors."""
        if not self._copied:
            return
        history, (base, offsets, counts), places = self._history, self._tables(), self.send(rows).long()
        counts[places] = self.send(history.counts.read(rows))
        offsets[places, (counts[places] - 1) % offsets.shape[1]] = self.send(history.newest_offsets(rows))
        if refitted:
            base.copy_(torch.from_numpy(history.base.values))
        else:
            base[places] = self.send(history.base.read(rows))

    def expire(self) -> None:
        """Discard the copy, after any other change to the history."""
        self._copies = []

    def send(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device, copy=self._copied)

    def _tables(self) -> list[Tensor]:
        tables = self._history.base, self._history.offsets, self._history.counts
        if not self._copied:
            return [self.send(table.values) for table in tables]
        if not self._copies or len(self._copies[0]) != len(tables[0].values):
            self.expire()  # The device need not hold the old and the new at once.
            self._copies = [self.send(table.values) for table in tables]
        return self._copies
