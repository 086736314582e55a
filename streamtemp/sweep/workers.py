"""Perform runs on local processes or a Dask cluster. Each ends once, however many workers are lost."""

import logging
import signal
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from streamtemp.errors import ClusterError, require
from streamtemp.numeric.threads import default_threads, thread_count
from streamtemp.sweep.run import Outcome, Run, check_code, perform

Outcomes: TypeAlias = Generator[tuple[Run, Outcome], None, None]

_log = logging.getLogger(__name__)
_ATTEMPTS = 4  # As many as Dask gives a task.
_QUIET = 10  # Seconds without a result, after which the workers are counted.
_LOST = {"error": "Its process died again and again. It may need more memory: try fewer runs at a time."}
_THREADS = ("STREAMTEMP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def on_processes(runs: Sequence[Run], jobs: int | None) -> Outcomes:
    """Yield each run as it ends. Every process has a pool to itself, since one death breaks a whole pool."""
    from loky import ProcessPoolExecutor

    jobs = max(min(jobs or thread_count(), len(runs)), 1)
    limits = dict.fromkeys(_THREADS, str(max(thread_count() // jobs, 1)))
    ignore_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    waiting = deque((run, 1) for run in runs)
    idle: list[Any] = []
    busy: dict[Future[Outcome], tuple[Any, Run, int]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                # The timeout ends a process whose parent was killed.
                pool = idle.pop() if idle else ProcessPoolExecutor(1, timeout=30, env=limits, **ignore_ctrl_c)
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
    """Yield each run as it ends. Dask itself hands a lost worker's runs to another."""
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
        # Dask blames a worker's death on every task that it held, so each is tried again alone.
        for run in suspects:
            try:
                yield run, next(_as_they_end([run], client))[1].result()
            except distributed.KilledWorker:
                yield run, _LOST
    except (CancelledError, OSError) as error:
        raise ClusterError("The scheduler was lost, or has cancelled the runs.") from error


def _as_they_end(runs: Sequence[Run], client: Any) -> Iterator[tuple[Run, Any]]:
    """Submit the runs, and yield each with its future once done. While there are no workers, warn and wait."""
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
    """Dask counts a task as one thread, so a run uses one unless the worker has STREAMTEMP_THREADS."""
    context = copy_context()
    context.run(default_threads.set, 1)
    return context.run(perform, run)
