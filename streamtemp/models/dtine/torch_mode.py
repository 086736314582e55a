"""Keeps torch's global modes from affecting a result."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def own_mode(gradients: bool) -> Iterator[None]:
    """Work on one thread, where sums are repeatable, whatever mode the caller has put torch in."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.set_grad_enabled(gradients):
            yield
    finally:
        torch.set_num_threads(threads)
