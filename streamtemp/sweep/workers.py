"""Where runs are performed. Each comes back once, in any order, however many workers are lost on the way."""

import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from streamtemp.errors import ClusterError, require
from streamtemp.numeric.threads import thread_count
from streamtemp.sweep.run import Outcome, Run, check_code, perform

Outcomes: TypeAlias = Generator[tuple[Run, Outcome], None, None]

_log = logging.getLogger(__name__)
_ATTEMPTS = 4  # As many as Dask gives a task.
_QUIET = 10  # Seconds without a result, after which the workers are counted.
_LOST = {"error": "Its process died again and again. It may need more memory: try fewer runs at a time."}
_THREADS = ("STREAMTEMP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def on_processes(runs: Sequence[Run], jobs: int | None) -> Outcomes:
    """The processes share the cores. Each has a pool to itself, since one death breaks a whole pool."""
    from loky import ProcessPoolExecutor

    jobs = max(min(jobs or thread_count(), len(runs)), 1)
    limits = dict.fromkeys(_THREADS, str(max(thread_count() // jobs, 1)))
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    waiting = deque((run, 1) for run in runs)
    idle: list[Any] = []
    busy: dict[Future[Outcome], tuple[Any, Run, int]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                # The timeout ends a process whose parent was killed.
                pool = idle.pop() if idle else ProcessPoolExecutor(1, timeout=30, env=limits, **deaf)
                run, attempt = waiting.popleft()
                busy[pool.submit(perform, run)] = pool, run, attempt
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                pool, run, attempt = busy.pop(future)
                if not isinstance(future.exception(), BrokenExecutor):
                    idle.append(pool)
                    yield run, future.result()
                elif attempt < _ATTEMPTS:
                    _log.warning("%s: its process died. Another goes on from the last checkpoint.", run)
                    waiting.appendleft((run, attempt + 1))
                else:
                    yield run, _LOST
    finally:
        for pool in (*idle, *(pool for pool, _, _ in busy.values())):
            pool.shutdown(kill_workers=pool not in idle)


def on_cluster(runs: Sequence[Run], client: Any) -> Outcomes:
    """Dask itself hands a lost worker's runs to another."""
    distributed, suspects = require("distributed", "dask"), []
    for model, code in {run.variant.model: run.code for run in runs}.items():
        for worker, fault in client.run(check_code, model, code, on_error="return").items():
            if fault:
                raise ClusterError(f"The worker {worker} cannot run {model}: {fault}")
    try:
        for run, future in _as_they_end(runs, client):
            try:
                yield run, future.result()
            except distributed.KilledWorker:
                suspects.append(run)
        # Dask blames a worker's death on every task that it held, so each gets a trial of its own.
        for run in suspects:
            try:
                yield run, next(_as_they_end([run], client))[1].result()
            except distributed.KilledWorker:
                yield run, _LOST
    except (CancelledError, OSError) as error:
        raise ClusterError("The scheduler was lost, or has cancelled the runs.") from error


def _as_they_end(runs: Sequence[Run], client: Any) -> Iterator[tuple[Run, Any]]:
    """A cluster with no workers may yet get some, so the wait goes on, but never in silence."""
    ended: SimpleQueue[Any] = SimpleQueue()
    futures, had_workers = dict(zip(client.map(_on_one_thread, runs, pure=False), runs, strict=True)), True
    for future in futures:
        future.add_done_callback(ended.put)
    while futures:
        try:
            future = ended.get(timeout=_QUIET)
        except Empty:
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                _log.warning("The cluster has no workers. Waiting for some to join.")
            had_workers = has_workers
        else:
            yield futures.pop(future), future


def _on_one_thread(run: Run) -> Outcome:
    with _one_thread():
        return perform(run)


_holders: list[str | None] = []
_holders_lock = threading.Lock()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Dask counts a task as one thread, unless the worker's owner has set more. The last to leave restores that."""
    with _holders_lock:
        _holders.append(_holders[0] if _holders else os.environ.get(_THREADS[0]))
        os.environ.setdefault(_THREADS[0], "1")
    try:
        yield
    finally:
        with _holders_lock:
            if _holders.pop() is None and not _holders:
                del os.environ[_THREADS[0]]
