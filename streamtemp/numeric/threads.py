"""One thread pool that works on fixed blocks of rows, so that the thread count never changes a result."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import OpenBLASController, ThreadpoolController

Result = TypeVar("Result")
_WORTH_A_THREAD = 256
default_threads: ContextVar[int] = ContextVar("default_threads", default=0)  # 0: one for each core.


def thread_count() -> int:
    """STREAMTEMP_THREADS, or else the cores that the process's affinity and its container's CPU quota allow."""
    if (chosen := os.environ.get("STREAMTEMP_THREADS", "")).isdecimal() and int(chosen):
        return int(chosen)
    return default_threads.get() or _cores()


@cache
def _cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


def over_blocks(work: Callable[[int, int], Result], rows: int, block: int) -> list[Result]:
    """Call `work(start, stop)` on each block of rows, and return the results in block order.

    The caller takes blocks too, so a query never waits for the pool to finish training a window.
    """
    if rows <= block:
        return [work(0, rows)]
    starts = range(0, rows, block)
    todo, results = iter(starts), {}

    def take_blocks() -> None:
        for start in todo:
            results[start] = work(start, min(start + block, rows))

    threads = thread_count()
    others = [_pool(threads, os.getpid()).submit(take_blocks) for _ in range(min(threads, len(starts)) - 1)]
    try:
        take_blocks()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return [results[start] for start in starts]


def is_worth_threads(rows: int) -> bool:
    """Whether jobs on this many rows gain from running side by side."""
    return rows >= _WORTH_A_THREAD and thread_count() > 1


def side_by_side(jobs: Sequence[Callable[[], Result]], rows: int) -> list[Result]:
    """The results of independent jobs. If they work on many rows, all but the first may run on other threads."""
    if not is_worth_threads(rows):
        return [job() for job in jobs]
    others = [_pool(thread_count(), os.getpid()).submit(job) for job in jobs[1:]]
    try:
        first = jobs[0]()
        rest = [
            job() if other.cancel() else other.result()
            for job, other in zip(jobs[:0:-1], others[::-1], strict=True)
        ]
    finally:
        wait([other for other in others if not other.cancel()])
    return [first, *rest[::-1]]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A pool for each process, because threads do not survive a fork. One worker stands in for a waiting caller."""
    return ThreadPoolExecutor(threads, thread_name_prefix="streamtemp")


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  scipy's own BLAS can only be found once it is loaded.

    return ThreadpoolController().select(user_api="blas")


_holders: list[Any] = []
_holders_lock = threading.RLock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, where its sums are repeatable. The last holder to leave restores it."""
    with _holders_lock:
        _holders.append(_holders[0] if _holders else _from_any_thread(lambda: _blas().limit(limits=1)))
    try:
        yield
    finally:
        with _holders_lock:
            limit = _holders.pop()
            if not _holders:
                _from_any_thread(limit.restore_original_limits)


def _from_any_thread(set_limits: Callable[[], Result]) -> Result:
    """threadpoolctl silently ignores every thread but the one that last set OpenBLAS's limit, unless told.

    OpenBLAS would then run on its own pool, which changes results, and which a fork shuts down in mid-product.
    """
    OpenBLASController.clear_controlling_thread(force=True)
    result = set_limits()
    OpenBLASController.clear_controlling_thread()
    return result


if hasattr(
    os, "register_at_fork"
):  # A child could never release a lock that another thread held at the fork.
    for _lock in (_holders_lock, global_compiler_lock._lock):
        os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
